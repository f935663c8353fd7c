//! `#[evicts]` and `#[updates]`.

use proc_macro2::{Ident, Span, TokenStream};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Token};

use crate::function::Function;
use crate::repeated::Repeated;
use crate::target;
use crate::tokens::{located, private, seawall};

const FORMS: &str = "`function(key arguments)`, `all(function)`, `tag(text)` or `key(cache, &key)`";

enum Target {
    Entry(Entry),
    All(Expr),
    Tag(Expr),
}

#[expect(clippy::large_enum_variant, reason = "there is one for each target of an attribute")]
enum Entry {
    /// With the place of its parentheses.
    Of(ExprPath, Vec<Expr>, Span),
    Outside {
        cache: Expr,
        key: Expr,
    },
}

impl Parse for Target {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut expression = input.parse()?;
        while let Expr::Group(group) = expression {
            expression = *group.expr;
        }
        let call = match expression {
            Expr::Call(call) => call,
            Expr::MethodCall(call) => refuse!(
                &call,
                "name a method by its type, as in `Self::{}(self, ..)`; leave out the arguments that it skips",
                call.method
            ),
            other => refuse!(other, "expected {FORMS}"),
        };
        let mut callee = &*call.func;
        while let Expr::Group(group) = callee {
            callee = &group.expr;
        }
        let Expr::Path(function) = callee else { refuse!(callee, "expected {FORMS}") };
        let arguments: Vec<_> = call.args.iter().cloned().collect();
        let word = function.path.get_ident().map(Ident::to_string).unwrap_or_default();
        Ok(match (word.as_str(), &arguments[..]) {
            ("all", [cache]) => Self::All(cache.clone()),
            ("tag", [tag]) => Self::Tag(tag.clone()),
            ("key", [cache, key]) => {
                Self::Entry(Entry::Outside { cache: cache.clone(), key: key.clone() })
            }
            ("all" | "tag" | "key", _) => {
                refuse!(
                    &call,
                    "expected {FORMS}; for a function called `{word}`, write `self::{word}`"
                )
            }
            _ => Self::Entry(Entry::Of(function.clone(), arguments, call.paren_token.span.join())),
        })
    }
}

impl Entry {
    /// Binds `__cache` and `__key`.
    fn bind(&self, locals: &[Ident]) -> TokenStream {
        let seawall = seawall();
        let pair = match self {
            Self::Of(function, arguments, list) => target::entry(function, arguments, *list),
            Self::Outside { cache, key } => {
                let cache = target::cache(cache, locals);
                code!((#cache, #seawall::AsKey::to_key(#key)))
            }
        };
        code!(let (__cache, __key) = #pair;)
    }
}

pub fn evicts(targets: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function: Function = syn::parse2(item)?;
    let targets = Punctuated::<Repeated<Target>, Token![,]>::parse_terminated.parse2(targets)?;
    if targets.is_empty() {
        return Err(syn::Error::new(Span::call_site(), format!("say what to evict: {FORMS}")));
    }
    let (private, locals) = (private(), function.parameter_names());
    let additions = targets.iter().map(|target| {
        target.repeat(match &target.item {
            Target::Entry(entry) => {
                let bind = entry.bind(&locals);
                code!({ #bind __evictions.key(__cache, __key); })
            }
            Target::All(cache) => {
                let cache = target::cache(cache, &locals);
                code!(__evictions.all(#cache);)
            }
            Target::Tag(tag) => code!(__evictions.tag(&(#tag));),
        })
    });
    let stray = function.stray_transaction(&locals);
    let run = function.run(&TokenStream::new());
    let send = function.wait(code!(::core::future::IntoFuture::into_future(__evictions.send())));
    function.with_statements(code! {
        let mut __evictions = #private::Evictions::new();
        #[allow(clippy::used_underscore_binding)]
        let _ = #stray;
        #(#additions)*
        let __output = #run;
        #send;
        __output
    })
}

pub fn updates(target: TokenStream, item: TokenStream) -> syn::Result<TokenStream> {
    let function: Function = syn::parse2(item)?;
    let targets =
        Punctuated::<Repeated<Target>, Token![,]>::parse_terminated.parse2(target.clone())?;
    let (Some(Repeated { item: Target::Entry(entry), each: None }), 1) =
        (targets.first(), targets.len())
    else {
        refuse!(
            target,
            "the result is one entry's new value: write `function(key arguments)` or \
             `key(cache, &key)`, and add `#[seawall::evicts(..)]` for anything else"
        );
    };
    let (seawall, private, locals) = (seawall(), private(), function.parameter_names());
    let (bind, stray) = (entry.bind(&locals), function.stray_transaction(&locals));
    let (output, run) = (&function.output, function.run(&TokenStream::new()));
    let returns = located(code!(#private::Returns::<#output, _, _, _>::of_write), output.span());
    let write =
        function.wait(code!(#private::put(__entry, __stray, async move { __returns.split(#run) })));
    function.with_statements(code! {
        #[allow(clippy::used_underscore_binding)]
        let __stray = #stray;
        let __entry = {
            #bind
            (<#seawall::Cache<_, _> as ::core::clone::Clone>::clone(__cache), __key)
        };
        let __returns = #returns(&__entry.0);
        __returns.join(#write)
    })
}
