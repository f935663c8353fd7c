//! A cached function's arguments, and the part that each plays.

use proc_macro2::{Ident, Span};
use quote::{ToTokens, format_ident};
use seawall_options::nearest;
use syn::{FnArg, Pat, PatType, Receiver, ReceiverKind, Signature, Type, parse_quote_spanned};

use super::key::{Form, MOST_PARTS};
use super::options::Options;
use crate::function::{bound_names, is_conditional};
use crate::types;

pub struct Argument {
    /// What it is called in the signature that is emitted.
    pub name: Ident,
    /// The pattern that the user wrote, where that is more than `name`.
    pub pattern: Option<Pat>,
    pub ty: Type,
    pub role: Role,
}

pub enum Role {
    Skipped,
    Key(Form),
    /// The list of a batch function, with the form and the type of one element.
    Batch(Form, Box<Type>),
}

impl Argument {
    pub fn is_receiver(&self) -> bool {
        self.name == "self"
    }

    pub fn form(&self) -> Option<&Form> {
        match &self.role {
            Role::Skipped => None,
            Role::Key(form) | Role::Batch(form, _) => Some(form),
        }
    }

    /// The names by which the user knows it.
    pub fn names(&self) -> Vec<Ident> {
        match &self.pattern {
            Some(pattern) if !self.is_receiver() => bound_names(pattern),
            _ => vec![self.name.clone()],
        }
    }
}

/// Reads the arguments, and leaves each with a plain name in `signature`.
pub fn read(signature: &mut Signature, options: &Options) -> syn::Result<Vec<Argument>> {
    check_names(signature, options)?;
    let mut arguments = Vec::new();
    for (at, input) in signature.inputs.iter_mut().enumerate() {
        let argument = match input {
            FnArg::Receiver(receiver) => Some(read_receiver(receiver, options)?),
            FnArg::Typed(typed) => read_typed(typed, at, options)?,
        };
        arguments.extend(argument);
    }
    if let Some(extra) = arguments.iter().filter(|it| it.form().is_some()).nth(MOST_PARTS) {
        refuse!(&extra.name, "a key has at most {MOST_PARTS} arguments: put some in a struct");
    }
    Ok(arguments)
}

fn check_names(signature: &Signature, options: &Options) -> syn::Result<()> {
    let names = signature.inputs.iter().flat_map(|input| match input {
        FnArg::Receiver(receiver) => vec![receiver.self_token.into()],
        FnArg::Typed(typed) => bound_names(&typed.pat),
    });
    let names: Vec<_> = names.map(|name| name.to_string()).collect();
    for name in options.skip.iter().chain(&options.batch) {
        let typo = name.to_string();
        if names.is_empty() {
            refuse!(name, "this function has no arguments: remove `{name}`");
        } else if !names.contains(&typo) {
            let nearest = nearest(&typo, names.iter().map(String::as_str));
            refuse!(name, "there is no argument `{name}`; did you mean `{nearest}`?");
        }
    }
    match options.skip.iter().find(|name| options.batch.as_ref() == Some(name)) {
        Some(name) => refuse!(name, "`{name}` holds the batch's keys: remove it from `skip(..)`"),
        None => Ok(()),
    }
}

fn read_receiver(receiver: &Receiver, options: &Options) -> syn::Result<Argument> {
    let (name, span) = (Ident::from(receiver.self_token), receiver.self_token.span);
    let own: Type = parse_quote_spanned!(span=> Self);
    let ty = match &receiver.kind {
        ReceiverKind::Reference(and, lifetime, mutable) => {
            parse_quote_spanned!(span=> #and #lifetime #mutable #own)
        }
        ReceiverKind::Typed(_, ty) => Type::clone(ty),
        _ => own.clone(),
    };
    let role = match options.skip.contains(&name) {
        true => Role::Skipped,
        false if types::is_mutable_reference(&ty) => refuse!(
            receiver,
            "a hit would not change `self`: take `&self`, or add `skip(self)` if all instances may share entries"
        ),
        false => Role::Key(Form::Whole(own.into_token_stream())),
    };
    Ok(Argument { name, pattern: None, ty, role })
}

/// `None` for a skipped argument that `cfg` may remove: only the body can name it.
fn read_typed(typed: &mut PatType, at: usize, options: &Options) -> syn::Result<Option<Argument>> {
    let (names, ty) = (bound_names(&typed.pat), Type::clone(&typed.ty));
    let (skipped, kept): (Vec<_>, Vec<_>) =
        names.iter().partition(|name| options.skip.contains(name));
    if let (Some(skipped), Some(kept)) = (skipped.first(), kept.first()) {
        refuse!(kept, "`{kept}` and `{skipped}` are one argument: skip both, or neither");
    }
    if is_conditional(&typed.attrs) {
        if skipped.is_empty() {
            refuse!(&typed.pat, "a key cannot depend on `cfg`: add this argument to `skip(..)`");
        }
        return Ok(None);
    }
    let role = if !skipped.is_empty() {
        Role::Skipped
    } else if options.batch.as_ref().is_some_and(|batch| names.contains(batch)) {
        read_batch(&ty)?
    } else {
        Role::Key(Form::of(&ty)?)
    };
    let (name, is_plain) = match &*typed.pat {
        Pat::Ident(it) => (
            it.ident.clone(),
            it.mutability.is_none() && it.by_ref.is_none() && it.subpat.is_none(),
        ),
        _ => (format_ident!("argument_{at}", span = Span::mixed_site()), false),
    };
    let pattern = (!is_plain).then(|| std::mem::replace(&mut *typed.pat, syn::parse_quote!(#name)));
    Ok(Some(Argument { name, pattern, ty, role }))
}

fn read_batch(ty: &Type) -> syn::Result<Role> {
    let list = types::element(types::referent(ty)).filter(|_| !types::is_mutable_reference(ty));
    let Some(element) = list else {
        refuse!(ty, "the batch argument lists the keys: make it a `&[T]` or a `Vec<T>`");
    };
    let is_reference = matches!(types::bare(element), Type::Reference(_));
    if types::borrows(if is_reference { types::referent(element) } else { element }) {
        refuse!(
            element,
            "a batch's elements are owned values, or references to them such as `&str`"
        );
    }
    Ok(Role::Batch(Form::of(element)?, Box::new(element.clone())))
}
