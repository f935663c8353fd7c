//! The attributes of the `seawall` crate, which documents them.
//!
//! Each one parses its input into a struct, validates that, and expands to calls into
//! `seawall::__private`. A function's body is passed on as tokens and never parsed, so a mistake in
//! it is the compiler's to report.

/// `quote!` whose local variables cannot meet the user's.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}

/// Returns a compile error on the given tokens.
macro_rules! refuse {
    ($tokens:expr, $($message:tt)*) => {
        return Err(syn::Error::new_spanned($tokens, format!($($message)*)))
    };
}

mod cached;
mod function;
mod repeated;
mod target;
mod tokens;
mod types;
mod writes;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "documented where `seawall` exports it, so that examples can run")]
#[proc_macro_attribute]
pub fn cached(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(cached::expand, options, item)
}

#[allow(missing_docs, reason = "as for `cached`")]
#[proc_macro_attribute]
pub fn evicts(targets: TokenStream, item: TokenStream) -> TokenStream {
    expand(writes::evicts, targets, item)
}

#[allow(missing_docs, reason = "as for `cached`")]
#[proc_macro_attribute]
pub fn updates(target: TokenStream, item: TokenStream) -> TokenStream {
    expand(writes::updates, target, item)
}

type Tokens = proc_macro2::TokenStream;

/// After an error the item stays as written, so that its callers still compile.
fn expand(
    attribute: fn(Tokens, Tokens) -> syn::Result<Tokens>,
    arguments: TokenStream,
    item: TokenStream,
) -> TokenStream {
    let item = Tokens::from(item);
    let expanded = attribute(arguments.into(), item.clone());
    expanded
        .unwrap_or_else(|error| error.into_compile_error().into_iter().chain(item).collect())
        .into()
}
