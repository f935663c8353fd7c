//! Helpers that work on raw tokens.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};

/// The path of the `seawall` crate, under whatever name the user's manifest gives it.
pub fn seawall() -> TokenStream {
    let name = match crate_name("seawall") {
        Ok(FoundCrate::Name(name)) => name,
        Ok(FoundCrate::Itself) | Err(_) => "seawall".into(),
    };
    let name = Ident::new(&name, Span::mixed_site());
    code!(::#name)
}

/// The path of the run-time support.
pub fn private() -> TokenStream {
    let seawall = seawall();
    code!(#seawall::__private)
}

/// Has errors in generated `tokens` point at `place`. Lints still see them as generated.
pub fn located(tokens: TokenStream, place: Span) -> TokenStream {
    let locate = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = regroup(group, located(group.stream(), place)).into();
        }
        token.set_span(token.span().located_at(place));
        token
    };
    tokens.into_iter().map(locate).collect()
}

/// The same delimiters, in the same place, around other tokens.
pub fn regroup(group: &Group, tokens: TokenStream) -> Group {
    let mut new = Group::new(group.delimiter(), tokens);
    new.set_span(group.span());
    new
}

/// The first identifier that is `wanted`, other than a field's or a later path segment's.
pub fn find(tokens: impl ToTokens, wanted: &dyn Fn(&Ident) -> bool) -> Option<Ident> {
    let mut before = String::new();
    tokens.into_token_stream().into_iter().find_map(|token| {
        if let TokenTree::Punct(punct) = &token {
            before.push(punct.as_char());
            return None;
        }
        let before = std::mem::take(&mut before);
        let is_member = before.ends_with("::") || before.ends_with('.') && !before.ends_with("..");
        match token {
            TokenTree::Group(group) => find(group.stream(), wanted),
            TokenTree::Ident(ident) if !is_member && wanted(&ident) => Some(ident),
            _ => None,
        }
    })
}

/// Whether `tokens` use the name, directly or in a format string.
pub fn mentions(tokens: impl ToTokens, name: &Ident) -> bool {
    let tokens = tokens.into_token_stream();
    let text = tokens.to_string();
    find(tokens, &|ident| ident == name).is_some()
        || [':', '}'].iter().any(|end| text.contains(&format!("{{{name}{end}")))
}

/// What `self` is called where it has to be bound anew.
pub fn this() -> Ident {
    format_ident!("__this", span = Span::mixed_site())
}

/// Renames `self` to [`this`], except in paths and in nested `impl` blocks.
pub fn replace_self(tokens: TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let (mut replaced, mut in_item) = (Vec::new(), false);
    while let Some(token) = tokens.next() {
        let starts_path =
            matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':');
        replaced.push(match token {
            TokenTree::Group(group) if !in_item => {
                regroup(&group, replace_self(group.stream())).into()
            }
            TokenTree::Ident(ident) if ident == "self" && !starts_path => {
                Ident::new(&this().to_string(), this().span().located_at(ident.span())).into()
            }
            token => {
                match &token {
                    TokenTree::Ident(ident) => in_item |= ident == "impl" || ident == "trait",
                    TokenTree::Group(group) => {
                        in_item = group.delimiter() != proc_macro2::Delimiter::Brace;
                    }
                    _ => {}
                }
                token
            }
        });
    }
    replaced.into_iter().collect()
}
