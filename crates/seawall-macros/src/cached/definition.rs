//! The code that builds a function's cache, and the accessor that returns it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::arguments::Role;
use super::settings::Setting;
use super::{Cached, key, value};
use crate::target::{accessor_name, entry_name};
use crate::tokens::{located, private, replace_self, seawall, this};

impl Cached {
    fn is_shared(&self) -> bool {
        !self.options.local && self.options.cache.is_none()
    }

    fn key_bound(&self) -> TokenStream {
        let private = private();
        if self.is_shared() { code!(#private::SharedKey) } else { code!(#private::LocalKey) }
    }

    pub(super) fn key_type(&self) -> TokenStream {
        let bound = self.key_bound();
        key::join(self.keys().map(|(_, form)| form.owned(&bound)).collect())
    }

    fn value_type(&self) -> TokenStream {
        let (private, is_batch) = (private(), self.options.batch.is_some());
        let mut value = value::bare(&self.function.output, !is_batch, &self.instantiation);
        if is_batch {
            value = key::project(&value, &code!(#private::Rows), code!(Value));
        }
        let bound = if self.is_shared() { code!(SharedValue) } else { code!(LocalValue) };
        key::project(&value, &code!(#private::#bound), code!(Value))
    }

    /// Whether a `static` can name the cache's type, which saves each hit a downcast.
    fn is_concrete(&self) -> bool {
        let mut types = self.keys().map(|(it, _)| &it.ty).chain([&self.function.output]);
        !self.is_associated() && !types.any(|ty| self.instantiation.is_generic(ty))
    }

    /// An expression for the `&'static Cache`. Unless it is `for_accessor`, it may use `__returns`.
    pub(super) fn definition(&self, for_accessor: bool) -> TokenStream {
        let (seawall, private, key) = (seawall(), private(), self.key_type());
        let (function, generics) =
            (self.function.signature.ident.unraw().to_string(), self.instantiation.texts());
        let name = match &self.options.name {
            Some(name) => code!(::core::option::Option::Some(::std::string::String::from(#name))),
            None => code!(::core::option::Option::None),
        };
        let site = quote::quote!(#private::Site {
            place: ::core::concat!(::core::file!(), ":", ::core::line!(), ":", ::core::column!()),
            closure: ::core::any::type_name_of_val(&|| ()),
            function: #function,
            generics: ::std::vec![#(#generics),*],
            name: #name,
        });
        let value = self.value_type();
        let define = if for_accessor || self.makes_accessor() {
            code!(#site.define::<#key, #value>())
        } else {
            let define =
                if self.options.batch.is_some() { code!(define_rows) } else { code!(define) };
            code!(__returns.#define::<#key>(#site))
        };
        let slot = match self.is_concrete() && !self.options.has_accessor {
            true => code!(#private::Slot::<#seawall::Cache<#key, #value>>),
            false => code!(#private::AnySlot),
        };
        let settings = self
            .options
            .settings
            .iter()
            .map(|Setting { name, value }| quote::quote_spanned!(name.span()=> .#name(#value)));
        let tags = self.tags();
        let build = if self.options.local { code!(build_local) } else { code!(build) };
        let build = located(code!(.#build()), self.function.output.span());
        code!({
            static __SLOT: #slot = #slot::new();
            __SLOT.get(|| {
                #[allow(unused_imports)]
                use #private::otherwise::*;
                #define.compared().build(|__builder| __builder #(#settings)* #tags #build)
            })
        })
    }

    fn tags(&self) -> Option<TokenStream> {
        self.options.tags.first()?;
        let bindings = self.keys().map(|(argument, _)| match &argument.pattern {
            _ if argument.is_receiver() => this().into_token_stream(),
            Some(pattern) => pattern.to_token_stream(),
            None => argument.name.to_token_stream(),
        });
        let bindings = key::join(bindings.collect());
        let pushes = self.options.tags.iter().map(|tag| {
            let text = &tag.item;
            replace_self(
                tag.repeat(code!(__tags.push(::std::string::ToString::to_string(&(#text)));)),
            )
        });
        Some(code!(.tags(|__key| {
            #[allow(unused_variables, unused_mut)]
            let #bindings = ::core::clone::Clone::clone(__key);
            let mut __tags = ::std::vec::Vec::new();
            #(#pushes)*
            __tags
        })))
    }

    /// `f_cache()`, and the hidden function through which `evicts` and `updates` name a key.
    pub(super) fn accessors(&self, visibility: &TokenStream) -> TokenStream {
        let (seawall, function) = (seawall(), &self.function.signature.ident);
        let (accessor, entry) = (accessor_name(function), entry_name(function));
        let (key, value, definition) = (self.key_type(), self.value_type(), self.definition(true));
        let cache = code!(&'static #seawall::Cache<#key, #value>);
        let (generics, bounds) = self.instantiation.declaration();
        let (mut parameters, mut views) = (Vec::new(), Vec::new());
        for (argument, form) in self.keys() {
            let name = match argument.is_receiver() {
                true => format_ident!("__this"),
                false => argument.name.clone(),
            };
            let ty = form.parameter(match &argument.role {
                Role::Batch(_, element) => element,
                _ => &argument.ty,
            });
            parameters.push(code!(#name: #ty));
            views.push(form.view(code!(#name)));
        }
        let view = key::join_views(views);
        let own = if self.is_associated() || self.options.has_accessor {
            let turbofish = self.instantiation.turbofish();
            code!(Self::#accessor #turbofish())
        } else {
            definition.clone()
        };
        let doc = format!("The cache behind `{}`.", function.unraw());
        code! {
            #[doc = #doc]
            #[allow(dead_code, non_snake_case, private_interfaces, clippy::all, clippy::pedantic)]
            #[inline]
            #visibility fn #accessor #generics() -> #cache #bounds #definition

            #[doc(hidden)]
            #[allow(dead_code, non_snake_case, private_interfaces, clippy::all, clippy::pedantic)]
            #visibility fn #entry #generics(#(#parameters),*) -> (#cache, #key) #bounds {
                (#own, #seawall::AsKey::to_key(&#view))
            }
        }
    }
}
