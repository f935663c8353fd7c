//! Reaching another function's cache, or one that was declared outside.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath};

use crate::tokens::{located, private};

/// The name of the function that returns `function`'s cache.
pub fn accessor_name(function: &Ident) -> Ident {
    format_ident!("{}_cache", function.unraw(), span = function.span())
}

/// The name of the hidden function that returns the cache and a key, given the key arguments.
pub fn entry_name(function: &Ident) -> Ident {
    format_ident!("{}_cache_entry", function.unraw(), span = function.span())
}

/// Something that derefs to a `Cache`. A lower-case path that is not one of the `locals` names a
/// cached function; any other expression is the cache itself.
pub fn cache(expression: &Expr, locals: &[Ident]) -> TokenStream {
    match expression {
        Expr::Group(group) => cache(&group.expr, locals),
        Expr::Path(path) if is_function(path, locals) => {
            call_sibling(path, accessor_name, &[], path.span())
        }
        other => code!(&(#other)),
    }
}

/// A cached function's `(&Cache, key)` for these key arguments, which are only borrowed.
pub fn entry(function: &ExprPath, arguments: &[Expr], list: Span) -> TokenStream {
    let borrow = |argument: &Expr| {
        let (ampersand, mut group) = (
            located(code!(&), argument.span()),
            proc_macro2::Group::new(proc_macro2::Delimiter::Parenthesis, code!(#argument)),
        );
        group.set_span(Span::mixed_site().located_at(argument.span()));
        code!(#ampersand #group)
    };
    call_sibling(function, entry_name, &arguments.iter().map(borrow).collect::<Vec<_>>(), list)
}

fn is_function(path: &ExprPath, locals: &[Ident]) -> bool {
    let name = path.path.segments.last().map(|segment| segment.ident.to_string());
    name.is_some_and(|name| name.contains(char::is_lowercase))
        && !locals.iter().any(|local| path.path.is_ident(local))
}

/// Calls the item that `cached` put beside `function`.
fn call_sibling(
    function: &ExprPath,
    rename: fn(&Ident) -> Ident,
    arguments: &[TokenStream],
    list: Span,
) -> TokenStream {
    let mut sibling = function.clone();
    let mut segments = sibling.path.segments.iter_mut().rev();
    let Some(last) = segments.next() else { return function.to_token_stream() };
    last.ident = rename(&last.ident);
    let name = last.ident.clone();
    let is_method = segments
        .next()
        .is_some_and(|owner| owner.ident.to_string().starts_with(char::is_uppercase));
    let call = quote::quote_spanned!(list=> #sibling(#(#arguments),*));
    if !is_method {
        return call;
    }
    // An inherent function wins over this one, which is there for its error message.
    let (private, parameters) = (private(), arguments.iter().map(|_| code!(_: impl Sized)));
    code!({
        #[allow(dead_code)]
        trait __Missing {
            fn #name(#(#parameters),*) -> <Self as #private::HasAccessor>::Found
            where
                Self: #private::HasAccessor,
            {
                ::core::unreachable!()
            }
        }
        impl<__T: ?Sized> __Missing for __T {}
        #call
    })
}
