//! The statements that replace a cached function's body.

use proc_macro2::TokenStream;
use syn::spanned::Spanned;

use super::arguments::{Argument, Role};
use super::{Cached, key};
use crate::target::{self, accessor_name};
use crate::tokens::{located, mentions, private, seawall};

impl Cached {
    pub(super) fn statements(&self) -> syn::Result<TokenStream> {
        let (private, output) = (private(), &self.function.output);
        let without_option = self.options.batch.is_none().then(|| code!(.without_option()));
        let rest = if self.options.given("via").is_some() {
            self.hit_or_body()
        } else {
            self.hit_or_load()?
        };
        Ok(code! {
            let __returns = {
                #[allow(unused_imports)]
                use #private::otherwise::*;
                #private::Probe::<#output>::NEW.without_result() #without_option
            };
            #rest
        })
    }

    /// With `via`, the body calls a batch function, and that does the caching.
    fn hit_or_body(&self) -> TokenStream {
        let begin = self.begin();
        let patterns = self.arguments.iter().filter_map(|it| it.restore_pattern()).collect();
        let run = self.function.run(&patterns);
        code! {
            {
                #begin
                if let ::core::result::Result::Ok(__hit) = __begun {
                    return __returns.hit(__hit);
                }
            }
            #run
        }
    }

    /// Only the boxed load, and what is needed after it, outlives the first block. So the future of
    /// an async function stays small.
    fn hit_or_load(&self) -> syn::Result<TokenStream> {
        let (begin, errors, loader) = (self.begin(), self.errors(), self.loader()?);
        let load = if self.options.background { code!(load_in_background) } else { code!(load) };
        let (mut kept, mut answer) = (Vec::new(), self.function.wait(code!(__load)));
        let miss = if self.options.batch.is_some() {
            kept.push(code!(__keys));
            answer = code!(#answer.map(|__found| __keys.gather(__found)));
            code!(__begun)
        } else {
            code!(match __begun {
                ::core::result::Result::Ok(__hit) => return __returns.hit(__hit),
                ::core::result::Result::Err(__miss) => __miss,
            })
        };
        let fallback = self.fallback();
        if fallback.is_some() {
            kept.extend([code!(__errors), code!(__fallback)]);
            answer = code!(__returns.fall_back(#answer, __errors, __fallback));
        }
        let refusal = match &self.options.error {
            Some(mapper) => code!(#mapper),
            None => located(code!(|__error| __returns.refusal(__error)), self.error_span()),
        };
        Ok(code! {
            let (__load, #(#kept),*) = {
                #begin
                let __miss = #miss;
                let __errors = #errors;
                #fallback
                (__miss.#load(#loader, __errors), #(#kept),*)
            };
            __returns.conclude(#answer, #refusal)
        })
    }

    /// Binds `__begun`: the hit or the miss. For a batch it binds `__keys` too.
    fn begin(&self) -> TokenStream {
        let (seawall, private, key) = (seawall(), private(), self.key_type());
        let cache = match &self.options.cache {
            Some(cache) => target::cache(cache, &self.function.parameter_names()),
            None if self.options.has_accessor || self.makes_accessor() && self.is_associated() => {
                let accessor = accessor_name(&self.function.signature.ident);
                let turbofish = self.instantiation.turbofish();
                code!(Self::#accessor #turbofish())
            }
            None => self.definition(false),
        };
        let skipped = self.arguments.iter().filter(|it| it.form().is_none());
        let stray =
            self.function.stray_transaction(&skipped.map(|it| it.name.clone()).collect::<Vec<_>>());
        let views = self.keys().map(|(argument, form)| match (&argument.role, &argument.name) {
            (Role::Batch(..), _) => form.view(code!(__id)),
            (_, name) => form.view(code!(&#name)),
        });
        let view = key::join_views(views.collect());
        let begin = match self.keys().find(|(it, _)| matches!(it.role, Role::Batch(..))) {
            None => {
                // A lone `&str` stays in registers. Copying it into a view can stall the processor.
                let key = match self.keys().map(|(_, form)| form).collect::<Vec<_>>()[..] {
                    [key::Form::Whole(_)] => code!(#view.0),
                    _ => code!(&#view),
                };
                code! {
                    let __begun = #private::begin(__cache, #key, __returns.needs_value(), __stray);
                }
            }
            Some((Argument { name: ids, .. }, _)) => {
                let keys = self.batch_keys(
                    &code!(#ids.iter().map(|__id| #seawall::AsKey::to_key(&#view)).collect()),
                );
                code! {
                    let __keys = #keys;
                    let __begun = #private::begin_many(__cache, &__keys, __stray);
                }
            }
        };
        code! {
            let __cache: &#seawall::Cache<#key, _> = #cache;
            #[allow(clippy::used_underscore_binding)]
            let __stray = #stray;
            #[allow(clippy::used_underscore_binding)]
            #begin
        }
    }

    fn errors(&self) -> TokenStream {
        let (private, has_fallback) = (private(), self.options.fallback.is_some());
        let outage_if = self.options.outage_if.iter();
        code!({
            #[allow(unused_imports)]
            use #private::otherwise::*;
            __returns.errors(&__miss, #has_fallback).cloned().with_causes().with_boxed_causes()
                #(.outage_if(#outage_if))*
                .finish()
        })
    }

    /// Binds `__fallback`, with its own clones of the arguments that it uses: the load takes those.
    fn fallback(&self) -> Option<TokenStream> {
        let fallback = self.options.fallback.as_ref()?;
        let used = self.arguments.iter().filter(|argument| {
            !argument.is_receiver() && argument.names().iter().any(|name| mentions(fallback, name))
        });
        let clones = used.map(|argument| {
            let (name, pattern) = (&argument.name, argument.restore_pattern());
            let pattern = pattern.map(|it| code!(#[allow(unused_variables, unused_mut)] #it));
            code!(#[allow(unused_variables)] let #name = ::core::clone::Clone::clone(&#name); #pattern)
        });
        Some(code!(let __fallback = { #(#clones)* __returns.fallback(move || #fallback) };))
    }

    /// The error type if it is spelled out, or else the return type.
    fn error_span(&self) -> proc_macro2::Span {
        let output = &self.function.output;
        match crate::types::last_segment(output).map(|segment| &segment.arguments) {
            Some(syn::PathArguments::AngleBracketed(it)) if it.args.len() == 2 => it.args[1].span(),
            _ => output.span(),
        }
    }
}
