//! Seawall beside its peers, with every default defence on. Prints Markdown tables.
//!
//! `cargo run --release -- [SECTION...] [TRACE.gz...]` runs the named sections, or all but `soak`.

mod filters;
mod fleet;
mod hits;
mod memory;
mod misses;
mod patterns;
mod ratios;
mod report;
mod shared;
mod shop;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // Sections that measure memory start this program again.
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fill", who, turnovers] => return memory::fill(who, turnovers.parse().unwrap()),
        ["filter", kind, keys] => return filters::measure(kind, keys.parse().unwrap()),
        _ => {}
    }
    let (traces, wanted): (Vec<_>, Vec<_>) =
        arguments.into_iter().partition(|argument| argument.ends_with(".gz"));
    let runtime = &tokio::runtime::Runtime::new().unwrap();
    let sections: &[(&str, &dyn Fn())] = &[
        ("misses", &misses::run),
        ("waiters", &|| misses::waiters(runtime)),
        ("ratios", &|| ratios::run(&traces)),
        ("memory", &memory::run),
        ("filters", &filters::run),
        ("redis", &|| shared::hits(runtime)),
        ("cold", &|| shared::cold_misses(runtime)),
        ("batches", &|| shared::batches(runtime)),
        ("invalidations", &|| shared::invalidations(runtime)),
        ("overload", &|| fleet::overload(runtime)),
        ("fleet", &|| fleet::size(runtime)),
        ("shop", &|| shop::run(runtime)),
        // Last, because it installs the process-wide handle.
        ("hits", &hits::run),
        ("soak", &|| memory::soak(10)),
    ];
    let names: Vec<_> = sections.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("no section is called `{unknown}`; there are: {}", names.join(", "));
        std::process::exit(2);
    }
    for (name, run) in sections {
        if wanted.iter().any(|wanted| wanted == name) || wanted.is_empty() && *name != "soak" {
            run();
        }
    }
}
