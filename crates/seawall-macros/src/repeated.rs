//! `thing` or `thing for pattern in iterator`, as in `evicts` and `tags`.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Pat, Token};

pub struct Repeated<T> {
    pub item: T,
    pub each: Option<(Pat, Expr)>,
}

impl<T: Parse> Parse for Repeated<T> {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (item, mut each) = (input.parse()?, None);
        if input.parse::<Option<Token![for]>>()?.is_some() {
            let pattern = Pat::parse_single(input)?;
            input.parse::<Token![in]>()?;
            each = Some((pattern, input.parse()?));
        }
        Ok(Self { item, each })
    }
}

impl<T> Repeated<T> {
    /// Runs `statement` once, or for each element.
    pub fn repeat(&self, statement: TokenStream) -> TokenStream {
        match &self.each {
            Some((pattern, iterator)) => code!(for #pattern in #iterator { #statement }),
            None => statement,
        }
    }
}
