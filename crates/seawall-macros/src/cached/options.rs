//! What stands between the parentheses of `#[cached(..)]`.

use proc_macro2::{Ident, Span};
use seawall_options::nearest;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Token, bracketed, parenthesized, token};

use super::settings::{self, LIMITS, Setting, literal_text};
use crate::repeated::Repeated;

/// Added by the attribute on an `impl` block, which has made the accessor.
pub const HAS_ACCESSOR: &str = "__has_accessor";

/// Options that concern one function's calls, and so go with `cache = ..` too.
const OF_THE_CALL: [&str; 8] =
    ["skip", "background", "batch", "cache", "via", "error", "outage_if", "fallback"];
/// With the settings, the options that describe a cache.
const OF_THE_CACHE: [&str; 3] = ["name", "local", "tags"];

const LONGEST_NAME: usize = 1_024;

#[derive(Default)]
pub struct Options {
    given: Vec<Ident>,
    pub settings: Vec<Setting>,
    pub name: Option<Expr>,
    pub local: bool,
    pub tags: Vec<Repeated<Expr>>,
    pub skip: Vec<Ident>,
    pub background: bool,
    pub batch: Option<Ident>,
    /// From `cache` or `via`.
    pub cache: Option<Expr>,
    pub error: Option<Expr>,
    pub outage_if: Option<Expr>,
    pub fallback: Option<Expr>,
    pub has_accessor: bool,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let name = Ident::parse_any(input).map_err(|error| {
                syn::Error::new(error.span(), "expected an option, such as `ttl = \"5m\"`")
            })?;
            if options.given.contains(&name) {
                refuse!(&name, "`{name}` is given twice: keep one");
            }
            options.read(&name, input)?;
            options.given.push(name);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        options.validate()?;
        Ok(options)
    }
}

impl Options {
    fn read(&mut self, name: &Ident, input: ParseStream) -> syn::Result<()> {
        let equals = || {
            let missing = format!("`{name}` needs a value: write `{name} = ..`");
            input.parse::<Token![=]>().map_err(|_| syn::Error::new(name.span(), missing))
        };
        let value = || equals().and_then(|_| input.parse::<Expr>());
        let code = || match value()? {
            Expr::Lit(text) => refuse!(text, "`{name}` takes code: remove the quotes"),
            code => Ok(Some(code)),
        };
        let flag = || match input.peek(Token![=]) {
            true => Ok(equals().and_then(|_| input.parse::<syn::LitBool>())?.value),
            false => Ok::<_, syn::Error>(true),
        };
        match name.to_string().as_str() {
            "name" => self.name = Some(value()?),
            "local" => self.local = flag()?,
            "background" => self.background = flag()?,
            "cache" | "via" => self.cache = code()?,
            "error" => self.error = code()?,
            "outage_if" => self.outage_if = code()?,
            "fallback" => self.fallback = Some(value()?),
            "batch" => self.batch = Some(equals().and_then(|_| input.parse())?),
            "skip" if input.peek(token::Paren) => {
                let names;
                parenthesized!(names in input);
                self.skip.extend(names.parse_terminated(Ident::parse_any, Token![,])?);
            }
            "skip" => refuse!(name, "list the arguments in parentheses, as in `skip(db)`"),
            "tags" if equals().map(|_| input.peek(token::Bracket))? => {
                let tags;
                bracketed!(tags in input);
                self.tags.extend(tags.parse_terminated(Repeated::parse, Token![,])?);
            }
            "tags" => self.tags.push(input.parse()?),
            HAS_ACCESSOR => self.has_accessor = true,
            known if settings::names().any(|setting| setting == known) => {
                let value = input.peek(Token![=]).then(value).transpose()?;
                self.settings.push(Setting::new(name.clone(), value)?);
            }
            "key" | "convert" | "skip_all" => refuse!(
                name,
                "there is no option `{name}`: every argument is part of the key unless it is in `skip(..)`"
            ),
            "max_size" | "size" | "max_capacity" => {
                refuse!(name, "there is no option `{name}`: `capacity` counts entries")
            }
            "time" | "ttl_secs" | "ttl_millis" | "time_to_live" => {
                refuse!(name, "there is no option `{name}`: write `ttl = \"5m\"`")
            }
            "unless" => refuse!(name, "there is no option `unless`: write `skip_if = |value| ..`"),
            "sync" | "sync_writes" | "result" | "option" | "cache_none" => {
                refuse!(name, "there is no option `{name}`: remove it, as Seawall always does that")
            }
            typo => {
                let names = settings::names().chain(OF_THE_CALL).chain(OF_THE_CACHE);
                refuse!(
                    name,
                    "there is no option `{typo}`; did you mean `{}`?",
                    nearest(typo, names)
                );
            }
        }
        Ok(())
    }

    /// The option's name as the user wrote it, if they did.
    pub fn given(&self, option: &str) -> Option<&Ident> {
        self.given.iter().find(|name| *name == option)
    }

    fn other_than(&self, allowed: &[&str]) -> Option<&Ident> {
        self.given.iter().find(|name| *name != HAS_ACCESSOR && !allowed.iter().any(|ok| name == ok))
    }

    fn validate(&self) -> syn::Result<()> {
        if let (Some(_), Some(name)) = (self.given("via"), self.other_than(&["via", "skip"])) {
            refuse!(name, "with `via`, the batch function does the loading: put `{name}` there");
        }
        if self.cache.is_some() {
            if let Some(name) = self.other_than(&OF_THE_CALL) {
                refuse!(name, "`{name}` belongs to the cache that `cache` names: set it there");
            }
            return Ok(());
        }
        if self.given("ttl").is_none() {
            let problem = "say how old a value may be, as in `#[seawall::cached(ttl = \"5m\")]`";
            return Err(syn::Error::new(Span::call_site(), problem));
        }
        if let Some(name) = &self.name
            && literal_text(name).is_some_and(|name| !(1..=LONGEST_NAME).contains(&name.len()))
        {
            refuse!(name, "a cache's name has 1 to {LONGEST_NAME} bytes");
        }
        if let (Some(_), Some(limit)) =
            (self.given("source"), LIMITS.iter().find_map(|limit| self.given(limit)))
        {
            refuse!(
                limit,
                "`{limit}` gives the cache a source of its own: remove `source`, or set the shared \
                 source's `{limit}` in the configuration"
            );
        }
        if let (true, Some(budget), None) =
            (self.local, self.given("max_bytes"), self.given("weigher"))
        {
            refuse!(
                budget,
                "a `local` cache encodes nothing: add `weigher = |key, value| ..` to count bytes"
            );
        }
        Ok(())
    }
}
