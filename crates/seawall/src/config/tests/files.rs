//! The file, as people save it.

use super::{from_code, from_file, mistake, policy, resolve};
use crate::config::Config;

const CLEAN: &str =
    "namespace = \"shop\"\n[caches.product]\nttl = \"1m\"\nmax_loads = 4\njitter = 0.5\n";

#[test]
fn untidy_files_read_like_clean_ones() {
    let expected = policy(&from_file(CLEAN).unwrap(), "product");
    assert_eq!((expected.ttl, expected.limits.max_loads, expected.jitter), (60_000, 4, 0.5));
    for file in [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        format!("\n# Caches\n\n{}", CLEAN.replace('\n', " \t\n\n  ")),
        CLEAN.trim_end().into(),
        CLEAN.replace("caches.product", "Caches.Product").replace("ttl", "TTL"),
        CLEAN.replace("max_loads = 4", "max-loads = \" 4 \""),
    ] {
        let settings = from_file(&file).unwrap();
        assert_eq!(settings.namespace, "shop");
        assert_eq!(policy(&settings, "product"), expected, "{file:?}");
    }
}

#[test]
fn errors_name_the_file_and_the_line() {
    for (last_line, cause) in [
        ("stale = 30", "needs a unit"),
        ("stale = 30s", "not valid TOML"),
        ("stale = [1]", "expected a string"),
        ("stale.a = 1", "expected a value"),
        ("TTL = '2m'", "also set as `caches.product.ttl`"),
        ("[caches.shop::user]", "quote the name"),
    ] {
        let file = format!("\u{feff}{CLEAN}\n{last_line}\n").replace('\n', "\r\n");
        let said = format!("{:?}", mistake(from_file(file)));
        for part in ["seawall.toml", "line 7", cause] {
            assert!(said.contains(part), "{said}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause() {
    let utf16: Vec<_> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (result, cause) in [
        (from_file(utf16), "save the file as UTF-8"),
        (from_file(b"\n# caf\xe9"), "line 2 is not UTF-8"),
        (from_file("#".repeat((1 << 20) + 1)), "over 1 MiB"),
        (from_file(format!("a = {}", "[".repeat(100_000))), "not valid TOML"),
        (from_code(Config::new().file("no/such.toml")), "cannot read `no/such.toml`"),
    ] {
        let (_, problem) = mistake(result);
        assert!(problem.contains(cause), "{problem}");
    }
}

#[test]
fn the_variable_names_a_file_in_place_of_the_one_in_code() {
    let other = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&other, "settle = '5s'").unwrap();
    let named = |path| resolve(Config::new(), CLEAN, &[("SEAWALL_CONFIG", path)]);
    let settings = named(other.path().to_str().unwrap()).unwrap();
    assert_eq!((&*settings.namespace, settings.settle), ("seawall", 5_000));
    assert_eq!(mistake(named("")).0, "SEAWALL_CONFIG");
}
