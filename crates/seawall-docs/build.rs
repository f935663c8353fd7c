//! Turns the manual's fragments into whole programs. Rustdoc's hidden lines would show on the pages.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// What goes before and after each Rust example of a page.
struct Frame(&'static str, &'static str);

const AS_IT_IS: Frame = Frame("", "");
/// Runs, with a `db` and a `clock` of its own.
const REHEARSED: Frame =
    Frame("use seawall_docs::rehearsal::*; rehearse(async |db: Db, clock: Clock| {", "Ok(()) });");
/// Only compiles, among the names that the manual takes for granted.
const IN_A_SHOP: Frame = Frame(
    "use seawall_docs::shop::*;
     async fn _example(pool: PgPool, db: PgPool, config: Config, address: String, request: ())
     -> anyhow::Result<()> {",
    "Ok(()) }",
);

const PAGES: &[(&str, Frame)] = &[
    ("README", AS_IT_IS),
    ("docs/attributes", IN_A_SHOP),
    ("docs/coming-from", IN_A_SHOP),
    ("docs/filters", IN_A_SHOP),
    ("docs/follow", IN_A_SHOP),
    ("docs/walkthrough", REHEARSED),
    ("docs/warm-up", IN_A_SHOP),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut modules = String::new();
    for (page, frame) in PAGES {
        let path = format!("../../{page}.md");
        println!("cargo::rerun-if-changed={path}");
        let examples = examples(&fs::read_to_string(&path)?, frame);
        assert!(!examples.is_empty(), "{page}.md has no Rust example");
        for (line, code) in examples {
            let name = page.to_lowercase().replace(['/', '-'], "_");
            writeln!(modules, "#[doc = {:?}] mod {name}_{line} {{}}", format!("```\n{code}\n```"))?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("examples.rs"), modules)?)
}

/// Each Rust example, framed, with the number of its first line.
fn examples(page: &str, Frame(before, after): &Frame) -> Vec<(usize, String)> {
    let mut lines = page.lines().zip(1..);
    let mut examples = Vec::new();
    while let Some((_, start)) = lines.find(|(line, _)| *line == "```rust") {
        let code: Vec<_> =
            lines.by_ref().map(|(line, _)| line).take_while(|line| *line != "```").collect();
        let code = code.join("\n").replace("{ .. }", "{ todo!() }");
        examples.push((start, format!("{before}\n{code}\n{after}")));
    }
    examples
}
