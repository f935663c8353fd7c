//! What the compiler says about each misuse. This package knows `seawall` as `renamed`, so all of it
//! also shows that generated code does not depend on the crate's name.
//!
//! After a change of wording or of compiler, run with `TRYBUILD=overwrite` and read the difference.

#[test]
fn each_misuse_is_one_error_that_names_the_fix() {
    trybuild::TestCases::new().compile_fail("tests/refusals/*.rs");
}

#[test]
fn the_dependency_may_be_renamed() {
    #[renamed::cached(ttl = "5m", priority = "core")]
    fn double(number: u8) -> u8 {
        number * 2
    }
    #[renamed::updates(double(number))]
    fn cheat(number: u8) -> u8 {
        0
    }

    assert_eq!([double(2), cheat(2), double(2)], [4, 0, 0]);
}
