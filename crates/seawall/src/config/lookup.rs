//! Which cache a person means. A short name matches as it does in configuration.

use std::collections::BTreeSet;

use super::name::{Spelling, nearest, shown};

/// The error is in words for that person.
pub(crate) fn cache_called<'a>(
    typed: &str,
    names: &'a BTreeSet<String>,
) -> Result<&'a str, String> {
    if let Some(name) = names.get(typed) {
        return Ok(name);
    }
    let (spelling, names) = (Spelling::WithPunctuation, names.iter().map(String::as_str));
    let (folded, typed) = (spelling.fold(typed), shown(typed));
    let matching = names.clone().filter(|name| spelling.specificity(&folded, name).is_some());
    match matching.collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => {
            let as_typed = |name: &'a str| {
                name.rsplit("::").next().filter(|_| !folded.contains("::")).unwrap_or(name)
            };
            let near = nearest(&folded, names.clone().map(as_typed));
            let meant = names.clone().find(|name| as_typed(name) == near).unwrap_or_default();
            Err(format!("the fleet has used no cache called `{typed}`; did you mean `{meant}`?"))
        }
        ref several => Err(format!("`{typed}` could be any of `{}`", several.join("`, `"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_is_found_and_a_wrong_one_gets_a_suggestion() {
        let names =
            ["shop::catalog::product", "a::user", "b::user", "tax"].map(String::from).into();
        assert_eq!(cache_called("Product", &names), Ok("shop::catalog::product"));
        assert_eq!(cache_called("b::user", &names), Ok("b::user"));
        let error = |typed| cache_called(typed, &names).unwrap_err();
        assert!(error("prodcut").ends_with("did you mean `shop::catalog::product`?"));
        assert_eq!(error("user"), "`user` could be any of `a::user`, `b::user`");
    }
}
