//! The options that are passed on to the cache's builder. To add one, add its line to [`SETTINGS`].

use std::time::Duration;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::ToTokens;
use seawall_options::check::{below_one, fits_redis, not_instant, positive, source_name};
use seawall_options::{Problem, parse};
use syn::{Expr, ExprLit, ExprUnary, Lit, UnOp};

use self::Kind::{Choice, Code, Count, Fraction, Size, Span as Time, Switch, Text};
use crate::tokens::{located, seawall};

type Check<T> = fn(&T) -> Result<(), Problem>;

/// How a literal is read and checked. Any other expression goes to the builder as it is.
enum Kind {
    Span(Check<Duration>),
    Size(Check<u64>),
    /// With its largest value.
    Count(u64, Check<u64>),
    Fraction(Check<f64>),
    Switch,
    Text(Check<str>),
    /// An enum of `seawall`, and its variants.
    Choice(&'static str, &'static [&'static str]),
    /// A function or a closure.
    Code,
}

const U32: u64 = u32::MAX as u64;

/// Each is a method of `CacheBuilder`.
const SETTINGS: &[(&str, Kind)] = &[
    ("ttl", Time(any)),
    ("stale", Time(any)),
    ("absent_ttl", Time(any)),
    ("jitter", Fraction(below_one)),
    ("early_refresh", Switch),
    ("capacity", Count(u64::MAX, positive)),
    ("max_bytes", Size(positive)),
    ("max_value_bytes", Size(fits_redis)),
    ("eviction", Choice("Eviction", &["Adaptive", "Lru", "Lfu", "Fifo"])),
    ("timeout", Time(not_instant)),
    ("version", Count(U32, any)),
    ("enabled", Switch),
    ("batch_size", Count(U32, positive)),
    ("merge", Time(any)),
    ("miss_budget", Count(U32, positive)),
    ("priority", Choice("Priority", &["Core", "Normal", "Optional"])),
    ("source", Text(source_name)),
    ("max_loads", Count(U32, positive)),
    ("max_queue", Count(U32, any)),
    ("max_wait", Time(not_instant)),
    ("rate", Count(U32, positive)),
    ("fleet_max_loads", Count(U32, positive)),
    ("breaker", Switch),
    ("weigher", Code),
    ("ttl_from", Code),
    ("skip_if", Code),
];

/// The settings that give a cache a source of its own.
pub const LIMITS: [&str; 6] =
    ["max_loads", "max_queue", "max_wait", "rate", "fleet_max_loads", "breaker"];

fn any<T>(_: &T) -> Result<(), Problem> {
    Ok(())
}

pub fn names() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|(name, _)| *name)
}

/// One call on the builder.
pub struct Setting {
    pub name: Ident,
    pub value: TokenStream,
}

impl Setting {
    /// `name` is one of [`names`]. A switch needs no value.
    pub fn new(name: Ident, value: Option<Expr>) -> syn::Result<Self> {
        let kind = SETTINGS.iter().find(|(known, _)| name == known).map_or(&Code, |(_, kind)| kind);
        let value = match (value, kind) {
            (None, Switch) => code!(true),
            (None, _) => refuse!(&name, "`{name}` needs a value: write `{name} = ..`"),
            (Some(value), _) => match literal_text(&value).map(|text| kind.read(text.trim())) {
                Some(Ok(read)) => located(read, syn::spanned::Spanned::span(&value)),
                Some(Err(problem)) => refuse!(value, "bad `{name}`: {problem}"),
                None => value.into_token_stream(),
            },
        };
        Ok(Self { name, value })
    }
}

impl Kind {
    fn read(&self, text: &str) -> Result<TokenStream, Problem> {
        fn checked<T>(value: T, check: Check<T>) -> Result<T, Problem> {
            check(&value).map(|()| value)
        }
        let whole = |number| Literal::u64_unsuffixed(number).into_token_stream();
        Ok(match *self {
            Time(check) => {
                let span = checked(parse::duration(text)?, check)?;
                let (seconds, nanos) = (span.as_secs(), span.subsec_nanos());
                code!(::core::time::Duration::new(#seconds, #nanos))
            }
            Size(check) => whole(checked(parse::size(text)?, check)?),
            Count(U32, check) => whole(checked(parse::count::<u32>(text)?.into(), check)?),
            Count(_, check) => whole(checked(parse::count(text)?, check)?),
            Fraction(check) => checked(parse::fraction(text)?, check)?.into_token_stream(),
            Switch => parse::switch(text)?.into_token_stream(),
            Text(check) => check(text).map(|()| text.into_token_stream())?,
            Choice(name, variants) => {
                let variant = variants
                    .iter()
                    .find(|variant| variant.eq_ignore_ascii_case(text))
                    .ok_or_else(|| format!("expected one of {variants:?}").to_lowercase())?;
                let [name, variant] = [name, variant].map(|it| Ident::new(it, Span::call_site()));
                let seawall = seawall();
                code!(#seawall::#name::#variant)
            }
            Code => return Err("expected a function or a closure, without quotes".into()),
        })
    }
}

/// A literal as it would be written in a configuration file.
pub fn literal_text(value: &Expr) -> Option<String> {
    match value {
        Expr::Group(group) => literal_text(&group.expr),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            literal_text(expr).map(|text| format!("-{text}"))
        }
        Expr::Lit(ExprLit { lit, .. }) => Some(match lit {
            Lit::Str(text) => text.value(),
            Lit::Int(number) if number.suffix().starts_with(['u', 'i']) => {
                number.base10_digits().into()
            }
            Lit::Int(number) => format!("{}{}", number.base10_digits(), number.suffix()),
            Lit::Float(number) => number.base10_digits().into(),
            other => other.to_token_stream().to_string(),
        }),
        _ => None,
    }
}
