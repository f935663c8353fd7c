//! A bare `#[cached]` on an `impl` block, which makes the accessors that its methods cannot.
//!
//! A method's own attribute cannot see whether it stands in a trait impl, where no item can be added.
//! This one can, and puts the accessors in an inherent `impl` beside the block.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::VisitMut;
use syn::{Attribute, ImplItem, ImplItemFn, ItemImpl, Meta, Type, Visibility, parse_quote};

use super::Cached;
use super::options::HAS_ACCESSOR;
use crate::function::is_conditional;
use crate::tokens::regroup;
use crate::types::Replace;

/// The block with empty bodies, which may be half typed. `None` if `item` is not an `impl` block.
pub fn outline(item: &TokenStream) -> Option<ItemImpl> {
    let outline = map_members(item, |group| match group.delimiter() {
        Delimiter::Brace => regroup(group, TokenStream::new()),
        _ => group.clone(),
    });
    syn::parse2(outline).ok()
}

pub fn expand(
    options: TokenStream,
    item: &TokenStream,
    block: &ItemImpl,
) -> syn::Result<TokenStream> {
    if !options.is_empty() {
        refuse!(
            options,
            "on an `impl` block this attribute takes no options: put them on each method's"
        );
    }
    let accessors = block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(method) => accessors(method, block),
        _ => None,
    });
    let marked = map_members(item, |group| match syn::parse2(group.stream()) {
        Ok(Meta::List(mut list))
            if group.delimiter() == Delimiter::Bracket && is_ours(&list.path) =>
        {
            let (mark, options) = (Ident::new(HAS_ACCESSOR, Span::call_site()), &list.tokens);
            list.tokens = code!(#mark, #options);
            regroup(group, list.into_token_stream())
        }
        _ => group.clone(),
    });
    let (ty, (generics, _, bounds)) = (&block.self_ty, block.generics.split_for_impl());
    let accessors: TokenStream = accessors.collect();
    let inherent =
        (!accessors.is_empty()).then(|| code!(impl #generics #ty #bounds { #accessors }));
    Ok(code!(#marked #inherent))
}

fn is_ours(path: &syn::Path) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == "cached")
}

/// `None` for a mistake too: the method's own attribute reports it.
fn accessors(method: &ImplItemFn, block: &ItemImpl) -> Option<TokenStream> {
    let attribute = method.attrs.iter().find(|attribute| is_ours(attribute.path()))?;
    let mut method = method.clone();
    Replace(|ty: &Type| associated_type(ty, block)).visit_signature_mut(&mut method.sig);
    let (options, function) = (attribute.parse_args().ok()?, syn::parse2(code!(#method)).ok()?);
    let mut cached = Cached::new(options, function, Some(&block.generics)).ok()?;
    cached.options.has_accessor = true;
    let visibility: Visibility =
        if block.trait_.is_some() { parse_quote!(pub(crate)) } else { method.vis };
    let conditions: Vec<&Attribute> =
        method.attrs.iter().filter(|it| is_conditional(std::slice::from_ref(it))).collect();
    cached.options.cache.is_none().then(|| cached.accessors(&code!(#(#conditions)* #visibility)))
}

/// What `Self::Name` stands for. An inherent `impl` cannot use that spelling.
fn associated_type(ty: &Type, block: &ItemImpl) -> Option<Type> {
    block.items.iter().find_map(|item| {
        let ImplItem::Type(item) = item else { return None };
        let name = &item.ident;
        (code!(#ty).to_string() == code!(Self::#name).to_string()).then(|| item.ty.clone())
    })
}

/// Changes each group that stands directly inside the item's last braces.
fn map_members(item: &TokenStream, change: impl Fn(&Group) -> Group) -> TokenStream {
    let mut tokens: Vec<_> = item.clone().into_iter().collect();
    if let Some(TokenTree::Group(members)) = tokens.last_mut() {
        let changed = members.stream().into_iter().map(|token| match &token {
            TokenTree::Group(group) => change(group).into(),
            _ => token,
        });
        *members = regroup(members, changed.collect());
    }
    tokens.into_iter().collect()
}
