//! A PostgreSQL server.

use std::fs;
use std::path::PathBuf;

use crate::Port;
use crate::process::{Process, Scratch, find_program, output};

/// A server with one empty database, which admits the user `postgres` without a password.
pub struct Postgres {
    process: Process,
    scratch: Scratch,
    port: Port,
}

impl Postgres {
    /// Takes about a second.
    pub fn start() -> Self {
        let postgres = Self {
            // An immediate shutdown: as abrupt as a crash, but it frees the shared memory.
            process: Process::stopped_by("QUIT"),
            scratch: Scratch::new().unprivileged(),
            port: Port::reserve(),
        };
        let mut init = postgres.scratch.command_as_owner(program("initdb"));
        init.args(["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8"]);
        let made = output(init.args(["--no-locale", "--no-sync"]));
        made.unwrap_or_else(|error| panic!("initdb failed: {error}"));
        postgres.restart();
        postgres
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// A `postgres://` URL.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port())
    }

    /// Stops it without warning. The port stays reserved.
    pub fn kill(&self) {
        self.process.stop();
    }

    /// Kills it if it runs, and starts it on the same port with the same data.
    pub fn restart(&self) {
        let mut server = self.scratch.command_as_owner(program("postgres"));
        server.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-F", "-N", "500"]);
        server.args(["-p", &self.port().to_string()]);
        let is_ready = || self.try_sql("SELECT 1").is_ok();
        self.process.start(server, &self.scratch.file("log"), is_ready);
    }

    /// Runs statements and returns their rows, one a line, with tabs between the columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.try_sql(statements).expect("psql failed")
    }

    fn try_sql(&self, statements: &str) -> Result<String, String> {
        let mut client = self.scratch.command(program("psql"));
        output(client.args(["-XqAt", "-F", "\t", "-d", &self.url(), "-c", statements]))
    }
}

/// Debian keeps the server's programs off the `PATH`, in a directory per version.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let places = versions.flatten().map(|version| version.path().join("bin"));
    let newest = places.filter(|place| place.join("initdb").is_file()).max();
    find_program(name, newest)
}
