//! Naming and building an attribute's cache.

use std::any::{Any, type_name};
use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::key::{Key, Value};
use crate::{Cache, CacheBuilder, Error};

type AnyCache = Box<dyn Any + Send>;

/// By place and name. A function without `self` cannot tell whether its accessor is `f_cache()` or
/// `Self::f_cache()`, so each of the two defines the cache, and they meet here.
static DEFINED: Mutex<BTreeMap<(&str, String), AnyCache>> = Mutex::new(BTreeMap::new());

/// Where an attribute stands.
pub struct Site {
    /// Its file, line and column.
    pub place: &'static str,
    /// The type name of a closure in the function or its accessor.
    pub closure: &'static str,
    /// The function's own name.
    pub function: &'static str,
    /// Those of the function's generic arguments that the result depends on.
    pub generics: Vec<String>,
    /// The option `name`.
    pub name: Option<String>,
}

impl Site {
    /// Starts on the cache.
    pub fn define<K: Key, V: Value>(self) -> Definition<K, V> {
        let owner = owner(self.closure);
        let generics = match &self.generics[..] {
            [] => String::new(),
            generics => without_lifetimes(&format!("<{}>", generics.join(", "))),
        };
        let path = format!("{owner}::{}{generics}", self.function);
        // Instantiations have different results, so they cannot share the name that they were given.
        let name = match &self.name {
            Some(name) => format!("{name}{}{generics}", type_arguments(&owner)),
            None => path.clone(),
        };
        let mut builder = Cache::builder(&name);
        if self.name.is_none() || path.contains('<') {
            builder = builder.origin(format!("{path} at {}", self.place).leak());
        }
        Definition { builder, id: (self.place, path) }
    }
}

/// A cache on its way to being built.
pub struct Definition<K, V> {
    builder: CacheBuilder<K, V>,
    id: (&'static str, String),
}

impl<K: Key, V: Value> Definition<K, V> {
    /// Applies the options and builds the cache, unless it exists.
    pub fn build(
        self,
        build: impl FnOnce(CacheBuilder<K, V>) -> Result<Cache<K, V>, Error>,
    ) -> Cache<K, V> {
        let Self { builder, id } = self;
        let path = &id.1;
        assert!(
            !type_name::<V>().starts_with("core::result::Result<"),
            "`{path}` would cache errors: its value is a `Result` inside a generic type or another \
             wrapper. Write the return type as `Result<_, _>` or `Result<Option<_>, _>`",
        );
        let cache = build(builder).unwrap_or_else(|error| panic!("on `{path}`: {error}"));
        let mut defined = DEFINED.lock();
        let first = defined.entry(id).or_insert_with(|| Box::new(cache.clone()));
        first.downcast_ref().cloned().unwrap_or(cache)
    }
}

impl<K: Key, V: Value + PartialEq> Definition<K, V> {
    /// Has debug builds compare each value with what another node would read.
    pub fn compared(self) -> Self {
        Self { builder: self.builder.compare_with(V::eq), ..self }
    }
}

/// For a value without `PartialEq`.
pub trait Incomparable: Sized {
    /// Does nothing.
    fn compared(self) -> Self {
        self
    }
}

impl<K, V> Incomparable for Definition<K, V> {}

/// The module or type that holds the function that holds `closure`.
fn owner(closure: &str) -> String {
    let function = closure.trim_end_matches("::{{closure}}");
    let last_cut = outside_brackets(function).filter(|&at| function[at..].starts_with("::")).last();
    without_lifetimes(&function[..last_cut.unwrap_or_default()])
}

/// The `<u8>` of `shop::Repo<u8>` or of `<shop::Repo<u8> as shop::Store>`.
fn type_arguments(owner: &str) -> &str {
    let ty = owner.strip_prefix('<').map_or(owner, |qualified| {
        let end = outside_brackets(qualified).find(|&at| qualified[at..].starts_with(" as "));
        &qualified[..end.unwrap_or(qualified.len())]
    });
    ty.find('<').map_or("", |at| &ty[at..])
}

fn outside_brackets(path: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    path.char_indices().filter_map(move |(at, c)| {
        match c {
            '<' => depth += 1,
            '>' if !path[..at].ends_with('-') => depth -= 1,
            _ => {}
        }
        (depth == 0).then_some(at)
    })
}

/// Compilers differ on whether they print lifetimes, and a name must outlast an upgrade.
fn without_lifetimes(path: &str) -> String {
    path.replace("'_, ", "").replace("<'_>", "")
}
