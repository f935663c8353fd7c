//! `#[cached]`.

mod arguments;
mod block;
mod call;
mod definition;
mod generics;
mod key;
mod loader;
mod options;
mod settings;
mod value;

use proc_macro2::TokenStream;
use syn::{Generics, Visibility};

use self::arguments::Argument;
use self::generics::Instantiation;
use self::key::Form;
use self::options::Options;
use crate::function::Function;
use crate::target::{accessor_name, entry_name};
use crate::tokens::{find, replace_self};
use crate::types;

/// A function and its options, which are known to fit together.
struct Cached {
    options: Options,
    function: Function,
    arguments: Vec<Argument>,
    instantiation: Instantiation,
}

pub fn expand(options: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    if let Some(block) = block::outline(&item) {
        return block::expand(options, &item, &block);
    }
    let function: Function = syn::parse2(item.clone())?;
    let stand_ins = may_have_siblings(&function).then(|| {
        let name = &function.signature.ident;
        (function.visibility.clone(), [accessor_name(name), entry_name(name)])
    });
    let expanded = syn::parse2(options).and_then(|options| {
        let cached = Cached::new(options, function, None)?;
        let function = cached.function.with_statements(cached.statements()?)?;
        let visibility = &cached.function.visibility;
        let accessors = cached.makes_accessor().then(|| cached.accessors(&code!(#visibility)));
        Ok(code!(#function #accessors))
    });
    match (expanded, stand_ins) {
        // With the error in their type, the accessors' users report nothing more.
        (Err(error), Some((visibility, names))) => {
            let error = error.into_compile_error();
            Ok(code! {
                #item
                #(#[allow(warnings)] #visibility const #names: [(); #error] = ::core::unreachable!();)*
            })
        }
        (expanded, _) => expanded,
    }
}

/// Whether it surely stands in an `impl` or a trait.
fn is_associated(function: &Function) -> bool {
    find(&function.signature, &|name| name == "self" || name == "Self" || name == "async_trait")
        .is_some()
}

/// False where it may be in a trait impl, which takes no extra items.
fn may_have_siblings(function: &Function) -> bool {
    !is_associated(function) || !matches!(function.visibility, Visibility::Inherited)
}

impl Cached {
    fn new(
        options: Options,
        mut function: Function,
        enclosing: Option<&Generics>,
    ) -> syn::Result<Self> {
        let arguments = arguments::read(&mut function.signature, &options)?;
        let instantiation = Instantiation::new(
            &function.signature.generics,
            enclosing,
            &arguments,
            &function.output,
        );
        let mut cached = Self { options, function, arguments, instantiation };
        cached.validate()?;
        if cached.rebinds_self() {
            cached.function.statements = replace_self(cached.function.statements);
        }
        Ok(cached)
    }

    fn validate(&self) -> syn::Result<()> {
        let Self { options, function, .. } = self;
        value::check(&function.output, &self.instantiation)?;
        if let (true, false) = (options.background, function.is_async()) {
            refuse!(
                options.given("background"),
                "a plain function would block the task that loads: make it `async`, or remove `background`"
            );
        }
        if let (Some(merge), Some(_), 2..) =
            (options.given("merge"), &options.batch, self.keys().count())
        {
            refuse!(
                merge,
                "calls that differ in their other key arguments cannot share a load: put those in the batch's elements, or remove `merge`"
            );
        }
        if options.batch.is_some()
            && let Some(receiver) = self.arguments.iter().find(|it| it.is_receiver())
            && types::is_mutable_reference(&receiver.ty)
        {
            refuse!(
                &receiver.ty,
                "a batch loads once for each chunk and cannot lend `&mut self` to each: take `&self`"
            );
        }
        let skipped = |name: &_| options.skip.contains(name);
        for tag in &options.tags {
            let (text, iterator) = (&tag.item, tag.each.as_ref().map(|(_, iterator)| iterator));
            if let Some(name) = find(code!(#text #iterator), &skipped) {
                refuse!(
                    &name,
                    "tags are made from the key, and `{name}` is skipped: use key arguments only"
                );
            }
        }
        Ok(())
    }

    fn keys(&self) -> impl Iterator<Item = (&Argument, &Form)> {
        self.arguments.iter().filter_map(|argument| Some((argument, argument.form()?)))
    }

    fn is_associated(&self) -> bool {
        is_associated(&self.function)
    }

    fn makes_accessor(&self) -> bool {
        self.options.cache.is_none()
            && !self.options.has_accessor
            && may_have_siblings(&self.function)
    }
}
