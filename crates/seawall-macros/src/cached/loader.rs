//! The function's body as a closure that the read path can call.
//!
//! An ordinary load runs once, inside its call, so it just takes the arguments. A batch load runs once
//! for each chunk, so it clones them. A `background` load outlives its call, so it owns them.

use proc_macro2::{Ident, TokenStream};
use syn::Type;
use syn::spanned::Spanned;

use super::Cached;
use super::arguments::{Argument, Role};
use crate::tokens::{located, private, this};
use crate::types::{self, borrows};

/// Statements that run before the closure is made, on each call of it, and at the top of the body.
#[derive(Default)]
struct Bindings {
    once: TokenStream,
    each_call: TokenStream,
    in_body: TokenStream,
}

/// How a `background` load comes to own an argument.
enum Ownership {
    Moved,
    Reference,
    OptionalReference,
}

impl Ownership {
    fn of(ty: &Type) -> syn::Result<Self> {
        let is_simple_reference = |ty: &Type| matches!(types::bare(ty), Type::Reference(it) if it.mutability.is_none() && !borrows(&it.elem));
        Ok(match types::inside(ty, "Option") {
            _ if !borrows(ty) => Self::Moved,
            _ if is_simple_reference(ty) => Self::Reference,
            Some(inner) if is_simple_reference(inner) => Self::OptionalReference,
            _ => refuse!(
                ty,
                "a `background` load outlives its call, so it cannot borrow this: take an owned type, a `&T` or an `Option<&T>`"
            ),
        })
    }
}

impl Cached {
    /// Whether the body's `self` has to be a copy, under another name.
    pub(super) fn rebinds_self(&self) -> bool {
        self.arguments.first().filter(|it| it.is_receiver()).is_some_and(|receiver| {
            let is_borrowed = borrows(&receiver.ty);
            if is_borrowed { self.options.background } else { self.options.batch.is_some() }
        })
    }

    /// A `Loader`.
    pub(super) fn loader(&self) -> syn::Result<TokenStream> {
        let mut bindings = Bindings::default();
        for argument in &self.arguments {
            match &argument.role {
                Role::Batch(_, element) => bindings.in_body.extend(list(argument, element)),
                _ => self.bind(argument, &mut bindings)?,
            }
            bindings.in_body.extend(argument.restore_pattern());
        }
        let Bindings { once, each_call, in_body } = bindings;
        let run = self.function.run(&in_body);
        let (private, can_merge) = (private(), self.keys().count() == 1);
        let Some(chunk) = self.batch_keys(&code!(__chunk)) else {
            let load = code!(move || async move { __returns.split(#run) });
            return Ok(code!({ #once #private::Single::new(#load) }));
        };
        let load = code!(move |__chunk| {
            #each_call
            let mut __chunk = #chunk;
            let __ids = __chunk.ids();
            async move { __returns.split(#run).map(|__rows| __chunk.rekey(__rows)) }
        });
        Ok(code!({ #once #private::Batch::new(#load, #can_merge) }))
    }

    /// Wraps a `Vec` of a batch's keys, with the way to the id in each. `None` if this is no batch.
    pub(super) fn batch_keys(&self, keys: &TokenStream) -> Option<TokenStream> {
        let at = self.keys().position(|(argument, _)| matches!(argument.role, Role::Batch(..)))?;
        let (private, key, at) = (private(), self.key_type(), syn::Index::from(at));
        let id = if self.keys().count() == 1 { code!(__key) } else { code!(&mut __key.#at) };
        Some(code!(#private::Keys::<#key, _>::new(#keys, |__key| #id)))
    }

    fn bind(&self, argument: &Argument, bindings: &mut Bindings) -> syn::Result<()> {
        let (private, Argument { name: outer, ty, .. }) = (private(), argument);
        let name =
            &if argument.is_receiver() && self.rebinds_self() { this() } else { outer.clone() };
        let rebind = |value: TokenStream| code!(#[allow(unused_variables, clippy::used_underscore_binding)] let #name = #value;);
        let call = |function: TokenStream, argument: &Ident| {
            let function = located(function, ty.span());
            code!(#function(#argument))
        };
        let ownership = self.options.background.then(|| Ownership::of(ty)).transpose()?;
        match ownership {
            Some(Ownership::Reference) => {
                bindings.once.extend(rebind(call(code!(#private::Owned::new), outer)));
                bindings.in_body.extend(rebind(code!(#name.get())));
            }
            Some(Ownership::OptionalReference) => {
                bindings.once.extend(rebind(code!(#name.map(#private::Owned::new))));
                bindings.in_body.extend(rebind(code!(#name.as_ref().map(#private::Owned::get))));
            }
            _ if name != outer => bindings.once.extend(rebind(code!(#outer))),
            _ => {}
        }
        if self.options.batch.is_some() && name != "self" {
            if types::is_mutable_reference(ty) {
                refuse!(
                    ty,
                    "a batch loads once for each chunk and cannot lend a `&mut` to each: take a pool or another shared handle"
                );
            }
            let clone = located(code!(::core::clone::Clone::clone), ty.span());
            bindings.each_call.extend(rebind(code!(#clone(&#name))));
        }
        Ok(())
    }
}

impl Argument {
    /// Binds what the user's pattern did, which the signature no longer holds.
    pub(super) fn restore_pattern(&self) -> Option<TokenStream> {
        let (pattern, name) = (self.pattern.as_ref()?, &self.name);
        Some(code!(let #pattern = #name;))
    }
}

/// Binds the batch argument to `__ids`, in the type that it was declared with.
fn list(argument: &Argument, element: &Type) -> TokenStream {
    let (name, ty) = (&argument.name, types::elide_lifetimes(&argument.ty));
    let lend = matches!(types::bare(element), Type::Reference(_)).then(|| {
        let element = types::elide_lifetimes(element);
        code!(let __ids: ::std::vec::Vec<#element> =
            __ids.iter().map(::core::borrow::Borrow::borrow).collect();)
    });
    let borrow = matches!(types::bare(&ty), Type::Reference(_)).then(|| code!(&));
    code!(#lend let #name: #ty = #borrow __ids;)
}
