//! The function under an attribute. Plain and async functions differ only in this file.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit::Visit;
use syn::{Attribute, FnArg, Pat, ReturnType, Signature, Type, Visibility, parse_quote};

use crate::tokens::{private, regroup, seawall};
use crate::types;

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    braces: Group,
    /// `#![..]` at the top of the body.
    inner_attributes: Vec<Attribute>,
    /// What is inside the braces, or inside the `async` block of a function that returns one.
    pub statements: TokenStream,
    /// What a call yields, once awaited if need be.
    pub output: Type,
    style: Style,
}

enum Style {
    Plain,
    Async,
    /// It returns `async { .. }` or `Box::pin(async { .. })`, as `#[async_trait]` makes it.
    Future {
        boxed: bool,
    },
    /// It returns a future in some other way.
    Unsupported,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let signature: Signature = input
            .parse()
            .map_err(|_| syn::Error::new(Span::call_site(), "this attribute goes on a function"))?;
        let braces = match input.parse()? {
            TokenTree::Group(braces) => unwrapped(braces),
            other => refuse!(other, "this needs a body: put the attribute on each implementation"),
        };
        if let Some(constness) = signature.constness {
            refuse!(constness, "a cache cannot be used at compile time: remove `const`");
        }
        let split = |body: ParseStream| Ok((body.call(Attribute::parse_inner)?, body.parse()?));
        let (inner_attributes, mut statements): (_, TokenStream) = split.parse2(braces.stream())?;
        let mut output = match &signature.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => Type::clone(ty),
        };
        let mut style = if signature.asyncness.is_some() { Style::Async } else { Style::Plain };
        if let (Style::Plain, Some(yielded)) = (&style, types::future_output(&output)) {
            output = yielded.clone();
            style = Style::Unsupported;
            if let Some((boxed, inner)) = async_block(statements.clone()) {
                (style, statements) = (Style::Future { boxed }, inner);
            }
        }
        Ok(Self {
            attributes,
            visibility,
            signature,
            braces,
            inner_attributes,
            statements,
            output,
            style,
        })
    }
}

/// A `$body:block` from `macro_rules!` has its braces inside an invisible group.
fn unwrapped(group: Group) -> Group {
    match group.stream().into_iter().next() {
        Some(TokenTree::Group(braces)) if group.delimiter() == Delimiter::None => braces,
        _ => group,
    }
}

/// Whether the one `async` block that makes up a body is boxed, and its statements.
fn async_block(body: TokenStream) -> Option<(bool, TokenStream)> {
    let tokens: Vec<_> = body.into_iter().collect();
    let (TokenTree::Group(group), before) = tokens.split_last()? else { return None };
    match &*before.iter().map(ToString::to_string).collect::<String>() {
        "async" | "asyncmove" => Some((false, group.stream())),
        "Box::pin" | "std::boxed::Box::pin" | "::std::boxed::Box::pin" => {
            async_block(group.stream()).map(|(_, statements)| (true, statements))
        }
        _ => None,
    }
}

impl Function {
    pub fn is_async(&self) -> bool {
        !matches!(self.style, Style::Plain)
    }

    /// Runs the user's body to its end, after `bindings`.
    pub fn run(&self, bindings: &TokenStream) -> TokenStream {
        let (private, statements) = (private(), &self.statements);
        let output =
            types::replace(&self.output, |ty| types::is_opaque(ty).then(|| parse_quote!(_)));
        // A block of its own, so that the user's items are not in scope of the bindings.
        let block = Group::new(Delimiter::Brace, statements.clone());
        let block = code!({
            if let ::core::option::Option::Some(__output) = #private::never::<#output>() {
                return __output;
            }
            #bindings
            #block
        });
        if self.is_async() {
            code!(async move #block.await)
        } else {
            code!(#private::call(move || #block))
        }
    }

    /// Waits for one of Seawall's futures.
    pub fn wait(&self, future: TokenStream) -> TokenStream {
        let seawall = seawall();
        if self.is_async() { code!(#future.await) } else { code!(#seawall::block_on(#future)) }
    }

    /// An expression that says whether one of `arguments` is a transaction outside a scope.
    pub fn stray_transaction(&self, arguments: &[Ident]) -> TokenStream {
        if arguments.is_empty() {
            return code!(false);
        }
        let (private, name) = (private(), format!("::{}", self.signature.ident));
        code!({
            static __HANDED: #private::Handed =
                #private::Handed::new(::core::concat!(::core::module_path!(), #name));
            #[allow(unused_imports)]
            use #private::otherwise::*;
            __HANDED.stray_transaction(
                (#(#private::Argument(&#arguments).unless_asked(),)*),
                #(#private::Argument(&#arguments).says_transaction())||*
            )
        })
    }

    /// Every name that the parameters bind in every configuration, `self` included.
    pub fn parameter_names(&self) -> Vec<Ident> {
        let names = |input: &FnArg| match input {
            FnArg::Receiver(receiver) => vec![receiver.self_token.into()],
            FnArg::Typed(typed) if is_conditional(&typed.attrs) => Vec::new(),
            FnArg::Typed(typed) => bound_names(&typed.pat),
        };
        self.signature.inputs.iter().flat_map(names).collect()
    }

    /// The function as it was written, around other statements.
    pub fn with_statements(&self, statements: TokenStream) -> syn::Result<TokenStream> {
        let Self { attributes, visibility, signature, inner_attributes, .. } = self;
        let statements = match self.style {
            Style::Plain | Style::Async => statements,
            Style::Future { boxed: false } => code!(async move { #statements }),
            Style::Future { boxed: true } => {
                code!(::std::boxed::Box::pin(async move { #statements }))
            }
            Style::Unsupported => refuse!(
                &signature.output,
                "make this an `async fn`, or make its whole body one `async` block, in `Box::pin` or not"
            ),
        };
        let braces = regroup(&self.braces, code!(#(#inner_attributes)* #statements));
        Ok(code!(#(#attributes)* #visibility #signature #braces))
    }
}

pub fn is_conditional(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg"))
}

pub fn bound_names(pattern: &Pat) -> Vec<Ident> {
    struct Names(Vec<Ident>);
    impl Visit<'_> for Names {
        fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
            self.0.push(pattern.ident.clone());
        }
    }
    let mut names = Names(Vec::new());
    names.visit_pat(pattern);
    names.0
}
