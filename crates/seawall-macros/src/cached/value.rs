//! The bare value's type, for the accessor's signature.
//!
//! `Result` and `Option` are taken off by name where they are spelled out, and else by a probe, which
//! sees through aliases. The function's body finds the type again by itself, so a mistake here cannot
//! compile.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Type;

use super::generics::Instantiation;
use super::key::project;
use crate::tokens::private;
use crate::types::{self, inside, last_segment};

/// Types that need no probe, which keeps signatures readable.
const PLAIN: [&str; 9] =
    ["Arc", "BTreeMap", "Box", "HashMap", "String", "Vec", "bool", "i64", "u64"];

pub fn check(output: &Type, instantiation: &Instantiation) -> syn::Result<()> {
    if types::holds(output, types::is_opaque) {
        refuse!(output, "a cached value needs a type with a name: return a concrete type");
    }
    if types::borrows(output) {
        refuse!(
            output,
            "a cached value outlives the call, so it cannot borrow: return an owned type, such as a `String` or an `Arc`"
        );
    }
    if let Type::Path(path) = types::bare(output)
        && path.path.segments.first().is_some_and(|first| instantiation.declares(&first.ident))
    {
        refuse!(
            output,
            "a generic return type may be a `Result`, whose errors must not be cached: return `Result<{0}, _>`, `Option<{0}>` or a concrete type",
            output.to_token_stream()
        );
    }
    Ok(())
}

/// `output` without its `Result`, and without its `Option` too if `optional`.
pub fn bare(output: &Type, optional: bool, instantiation: &Instantiation) -> TokenStream {
    let may_be_alias = |ty: &Type| {
        last_segment(ty).is_some_and(|segment| {
            let name = segment.ident.to_string();
            !PLAIN.contains(&&*name) && (name.ends_with("Result") || !instantiation.is_generic(ty))
        })
    };
    let real_and_probed =
        |ty: &Type| (ty.to_token_stream(), instantiation.with_placeholders(ty).to_token_stream());
    let spelled = inside(output, "Result").or_else(|| inside(output, "Option").map(|_| output));
    let (real, probed) = match spelled {
        Some(success) => match inside(success, "Option") {
            Some(value) if optional => return value.to_token_stream(),
            None if may_be_alias(success) => real_and_probed(success),
            _ => return success.to_token_stream(),
        },
        None if may_be_alias(output) => {
            let (real, probed) = real_and_probed(output);
            (peel(&real, &probed, code!(IS_RESULT)), peel(&probed, &probed, code!(IS_RESULT)))
        }
        None => return output.to_token_stream(),
    };
    if optional { peel(&real, &probed, code!(IS_OPTION)) } else { real }
}

fn peel(real: &TokenStream, probed: &TokenStream, question: TokenStream) -> TokenStream {
    let private = private();
    let bound = code!(#private::Peel<{
        #[allow(unused_imports)]
        use #private::otherwise::*;
        #private::Probe::<#probed>::#question
    }>);
    project(real, &bound, code!(Inner))
}
