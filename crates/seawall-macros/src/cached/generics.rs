//! Which generic parameters tell one cache from another.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::{GenericParam, Generics, Type, WherePredicate};

use super::arguments::Argument;
use crate::tokens::find;
use crate::types;

pub struct Instantiation {
    /// The function's type and const parameters, except those that only skipped arguments use.
    kept: Vec<GenericParam>,
    /// The bounds among them.
    bounds: Vec<TokenStream>,
    /// Every type and const parameter in scope, as far as it can be seen.
    in_scope: Vec<Ident>,
    /// There may be an `impl` block with more.
    guessing: bool,
}

fn name(parameter: &GenericParam) -> &Ident {
    match parameter {
        GenericParam::Lifetime(it) => &it.lifetime.ident,
        GenericParam::Type(it) => &it.ident,
        GenericParam::Const(it) => &it.ident,
    }
}

fn is_lifetime(parameter: &GenericParam) -> bool {
    matches!(parameter, GenericParam::Lifetime(_))
}

impl Instantiation {
    pub fn new(
        generics: &Generics,
        enclosing: Option<&Generics>,
        arguments: &[Argument],
        output: &Type,
    ) -> Self {
        let matters = |parameter: &&GenericParam| {
            let uses = |ty: &Type| find(ty, &|ident| ident == name(parameter)).is_some();
            let users: Vec<_> = arguments.iter().filter(|it| uses(&it.ty)).collect();
            !is_lifetime(parameter)
                && (uses(output) || users.is_empty() || users.iter().any(|it| it.form().is_some()))
        };
        let (kept, dropped): (Vec<_>, Vec<_>) = generics.params.iter().partition(matters);
        let stands = |bound: &TokenStream| {
            find(bound, &|ident| dropped.iter().any(|it| name(it) == ident)).is_none()
        };
        let all = generics.params.iter().chain(enclosing.into_iter().flat_map(|it| &it.params));
        Self {
            bounds: each_bound(generics).into_iter().filter(stands).collect(),
            kept: kept.into_iter().cloned().collect(),
            in_scope: all.filter(|it| !is_lifetime(it)).map(name).cloned().collect(),
            guessing: enclosing.is_none(),
        }
    }

    /// Whether `ident` is surely a generic parameter.
    pub fn declares(&self, ident: &Ident) -> bool {
        self.in_scope.contains(ident)
    }

    /// Whether a constant or a `static` may be unable to name the type. Of an unseen `impl` block's
    /// parameters, only those named like `T` or `DB` are noticed; others are a compile error.
    pub fn is_generic(&self, ty: &Type) -> bool {
        let looks_generic = |ident: &Ident| {
            let name = ident.to_string();
            name.len() <= 2 && !name.contains(char::is_lowercase)
        };
        let is_parameter = |ident: &Ident| {
            ident == "Self" || self.declares(ident) || self.guessing && looks_generic(ident)
        };
        find(ty, &is_parameter).is_some()
    }

    /// The type with `()` for whatever [`is_generic`](Self::is_generic) in its arguments.
    pub fn with_placeholders(&self, ty: &Type) -> Type {
        types::replace(ty, |inner| {
            let has_arguments = types::last_segment(inner)
                .is_some_and(|it| it.ident == "Option" || it.ident.to_string().ends_with("Result"));
            (!has_arguments && self.is_generic(inner)).then(|| syn::parse_quote!(()))
        })
    }

    /// The accessor's parameters and `where` clause.
    pub fn declaration(&self) -> (TokenStream, TokenStream) {
        let parameters = self.kept.iter().map(|parameter| match parameter {
            GenericParam::Type(it) => it.ident.to_token_stream(),
            other => other.to_token_stream(),
        });
        let bounds = &self.bounds;
        (code!(<#(#parameters),*>), code!(where #(#bounds),*))
    }

    pub fn turbofish(&self) -> TokenStream {
        let names = self.kept.iter().map(name);
        code!(::<#(#names),*>)
    }

    /// Each parameter's value as a `String`, for the cache's name.
    pub fn texts(&self) -> impl Iterator<Item = TokenStream> {
        self.kept.iter().map(|parameter| {
            let name = name(parameter);
            match parameter {
                GenericParam::Const(_) => code!(::std::string::ToString::to_string(&#name)),
                _ => code!(::std::string::String::from(::core::any::type_name::<#name>())),
            }
        })
    }
}

/// Every `Type: Bound`, one bound at a time.
fn each_bound(generics: &Generics) -> Vec<TokenStream> {
    let mut each = Vec::new();
    for parameter in generics.type_params() {
        let name = &parameter.ident;
        each.extend(parameter.bounds.iter().map(|bound| code!(#name: #bound)));
    }
    for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate {
            let (binder, ty) = (&predicate.lifetimes, &predicate.bounded_ty);
            each.extend(predicate.bounds.iter().map(|bound| code!(#binder #ty: #bound)));
        }
    }
    each
}
