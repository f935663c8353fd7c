//! What can be told about a type from the way that it is written.

use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Lifetime, PathArguments, PathSegment, Type, TypeReference, parse_quote,
};

/// Without parentheses, visible or left by `macro_rules!`.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// Behind any references.
pub fn referent(ty: &Type) -> &Type {
    match bare(ty) {
        Type::Reference(reference) => referent(&reference.elem),
        ty => ty,
    }
}

pub fn last_segment(ty: &Type) -> Option<&PathSegment> {
    let Type::Path(path) = bare(ty) else { return None };
    path.path.segments.last()
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == name)
}

/// The `T` of `Wrapper<T, ..>`.
pub fn inside<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    arguments.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    })
}

/// The `T` of a slice, or of a `Vec`.
pub fn element(ty: &Type) -> Option<&Type> {
    match bare(ty) {
        Type::Slice(slice) => Some(&slice.elem),
        ty => inside(ty, "Vec"),
    }
}

pub fn is_mutable_reference(ty: &Type) -> bool {
    matches!(bare(ty), Type::Reference(reference) if reference.mutability.is_some())
}

/// What a future yields, if the type is visibly a future.
pub fn future_output(ty: &Type) -> Option<&Type> {
    if let Some(inner) = inside(ty, "Pin").or_else(|| inside(ty, "Box")) {
        return future_output(inner);
    }
    let bounds = match bare(ty) {
        Type::ImplTrait(opaque) => &opaque.bounds,
        Type::TraitObject(object) => &object.bounds,
        _ => return inside(ty, "BoxFuture").or_else(|| inside(ty, "LocalBoxFuture")),
    };
    bounds.iter().find_map(|bound| {
        let syn::TypeParamBound::Trait(bound) = bound else { return None };
        let future = bound.path.segments.last().filter(|segment| segment.ident == "Future")?;
        let PathArguments::AngleBracketed(arguments) = &future.arguments else { return None };
        let GenericArgument::AssocType(output) = arguments.args.first()? else { return None };
        Some(&output.ty)
    })
}

/// Whether the type, or any type in it, passes the test.
pub fn holds(ty: &Type, test: impl Fn(&Type) -> bool) -> bool {
    struct Search<F>(F, bool);
    impl<F: Fn(&Type) -> bool> Visit<'_> for Search<F> {
        fn visit_type(&mut self, ty: &Type) {
            self.1 |= self.0(ty);
            visit::visit_type(self, ty);
        }
    }
    let mut search = Search(test, false);
    search.visit_type(ty);
    search.1
}

pub fn is_opaque(ty: &Type) -> bool {
    matches!(ty, Type::ImplTrait(_))
}

/// Whether it shows a lifetime other than `'static`, or a reference that leaves one out.
pub fn borrows(ty: &Type) -> bool {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_lifetime(&mut self, lifetime: &Lifetime) {
            self.0 |= lifetime.ident != "static";
        }

        fn visit_type_reference(&mut self, reference: &TypeReference) {
            self.0 |= reference.lifetime.is_none();
            visit::visit_type_reference(self, reference);
        }

        // A function's parameters borrow nothing from us.
        fn visit_type_fn_ptr(&mut self, _: &syn::TypeFnPtr) {}
        fn visit_parenthesized_generic_arguments(
            &mut self,
            _: &syn::ParenthesizedGenericArguments,
        ) {
        }
    }
    let mut search = Search(false);
    search.visit_type(ty);
    search.0
}

/// With each type in it replaced by what `replacement` gives, if anything.
pub fn replace(ty: &Type, replacement: impl Fn(&Type) -> Option<Type>) -> Type {
    let mut ty = ty.clone();
    Replace(replacement).visit_type_mut(&mut ty);
    ty
}

pub struct Replace<F>(pub F);

impl<F: Fn(&Type) -> Option<Type>> VisitMut for Replace<F> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match self.0(ty) {
            Some(new) => *ty = new,
            None => visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// With every lifetime left to inference.
pub fn elide_lifetimes(ty: &Type) -> Type {
    struct Elide;
    impl VisitMut for Elide {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = parse_quote!('_);
        }
    }
    let mut ty = ty.clone();
    Elide.visit_type_mut(&mut ty);
    ty
}
