//! How arguments become a key: its owned type, and a borrowed view that stands for it on a hit.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Type;
use syn::spanned::Spanned;

use crate::tokens::{located, private};
use crate::types::{self, borrows, element, holds, inside, is_named, referent};

/// The longest tuple that has `Hash` and `Eq`.
pub const MOST_PARTS: usize = 12;

/// An argument's type, taken apart as far as it borrows. References make no difference.
pub enum Form {
    /// The key holds what this type's `ToOwned` gives.
    Whole(TokenStream),
    Option(Box<Form>),
    Tuple(Vec<Form>),
    /// A list of `&str`.
    Strs,
}

impl Form {
    pub fn of(declared: &Type) -> syn::Result<Self> {
        let ty = referent(declared);
        if types::is_mutable_reference(declared) {
            refuse!(
                declared,
                "a hit would not change this argument: add it to `skip(..)`, or take it by `&`"
            );
        }
        if holds(ty, types::is_opaque) {
            refuse!(
                ty,
                "a key needs a type with a name: take a concrete type, such as `&str`, or add this argument to `skip(..)`"
            );
        }
        if is_named(ty, "f32") || is_named(ty, "f64") {
            refuse!(
                ty,
                "a float has no `Eq`, so it cannot be part of a key: take its `to_bits()`, or a whole number"
            );
        }
        if !borrows(ty) && !holds(ty, is_str_reference) {
            // Their borrowed forms let `evicts` take either.
            return Ok(Self::Whole(match inside(ty, "Vec") {
                Some(element) => quote::quote_spanned!(ty.span()=> [#element]),
                None if is_named(ty, "String") => code!(::core::primitive::str),
                None => ty.to_token_stream(),
            }));
        }
        if let Some(inner) = inside(ty, "Cow") {
            return Self::of(inner);
        }
        match (ty, inside(ty, "Option")) {
            (_, Some(inner)) => Ok(Self::Option(Box::new(Self::of(inner)?))),
            (Type::Tuple(tuple), _) => {
                tuple.elems.iter().map(Self::of).collect::<Result<_, _>>().map(Self::Tuple)
            }
            _ if element(ty).is_some_and(is_str_reference) => Ok(Self::Strs),
            _ if !borrows(ty) => Ok(Self::Whole(ty.to_token_stream())),
            _ => refuse!(
                ty,
                "a key outlives the call, and this type borrows: take one that owns its data, or add this argument to `skip(..)`"
            ),
        }
    }

    /// `bound` is the trait that each part must have.
    pub fn owned(&self, bound: &TokenStream) -> TokenStream {
        match self {
            Self::Whole(ty) => project(ty, bound, code!(Key)),
            Self::Option(inner) => {
                let inner = inner.owned(bound);
                code!(::core::option::Option<#inner>)
            }
            Self::Tuple(forms) => {
                let parts = forms.iter().map(|form| form.owned(bound));
                code!((#(#parts,)*))
            }
            Self::Strs => code!(::std::vec::Vec<::std::string::String>),
        }
    }

    /// An `AsKey` for what `reference` leads to, through any number of derefs.
    pub fn view(&self, reference: TokenStream) -> TokenStream {
        let private = private();
        match self {
            Self::Whole(ty) => code!(#private::Part::<#ty>(#reference)),
            Self::Option(inner) => {
                let inner = inner.view(code!(__part));
                code!(#private::Maybe(::core::option::Option::as_ref(#reference).map(|__part| #inner)))
            }
            Self::Tuple(forms) => {
                let parts = forms.iter().enumerate().map(|(at, form)| {
                    let at = syn::Index::from(at);
                    form.view(code!(&(#reference).#at))
                });
                code!(#private::Parts((#(#parts,)*)))
            }
            Self::Strs => code!(#private::Strs(#reference)),
        }
    }

    /// The type through which `evicts` passes this part.
    pub fn parameter(&self, declared: &Type) -> TokenStream {
        match self {
            Self::Whole(ty) => code!(&#ty),
            Self::Strs => code!(&[&::core::primitive::str]),
            Self::Option(_) | Self::Tuple(_) => {
                let ty = types::elide_lifetimes(referent(declared));
                code!(&#ty)
            }
        }
    }
}

pub fn is_str_reference(ty: &Type) -> bool {
    matches!(types::bare(ty), Type::Reference(reference) if is_named(&reference.elem, "str"))
}

/// `<ty as bound>::item`, with a failure reported on `ty`.
pub fn project(ty: &TokenStream, bound: &TokenStream, item: TokenStream) -> TokenStream {
    let open = located(code!(<), ty.span());
    let last = ty.clone().into_iter().last().map_or(ty.span(), |token| token.span());
    let close = located(code!(as #bound>::#item), last);
    code!(#open #ty #close)
}

/// One part is the key itself; any other number is a tuple.
pub fn join(parts: Vec<TokenStream>) -> TokenStream {
    match &parts[..] {
        [only] => only.clone(),
        parts => code!((#(#parts),*)),
    }
}

/// [`join`] for views.
pub fn join_views(views: Vec<TokenStream>) -> TokenStream {
    let (private, count, joined) = (private(), views.len(), join(views));
    match count {
        0 => code!(#private::Part(&())),
        1 => joined,
        _ => code!(#private::Parts(#joined)),
    }
}
