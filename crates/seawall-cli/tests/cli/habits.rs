//! What every command-line tool owes its users.

use crate::command::{command, seawall};

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(seawall("completions", &[shell]).text().contains("drill"));
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    for (words, code) in [
        ("--help", 0),
        ("completions bash", 0),
        ("drill stampede --rate 20 --fail-above loads=0", 1),
        ("drill batches", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status =
            command(words, &[]).stdout(writer.try_clone().unwrap()).stderr(writer).status();
        assert_eq!(status.unwrap().code(), Some(code), "{words}");
    }
}

#[test]
fn a_misplaced_url_is_quoted_without_its_password() {
    seawall("drill redis://:hunter2@127.0.0.1", &[]).gave_up("invalid value").never_said("hunter2");
}
