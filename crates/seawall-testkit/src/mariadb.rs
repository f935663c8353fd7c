//! A MariaDB server.

use std::process::Command;

use crate::Port;
use crate::process::{Process, Scratch, find_program, output};

/// A server with one empty database, `seawall`, which admits `root` without a password.
pub struct MariaDb {
    process: Process,
    scratch: Scratch,
    port: Port,
}

impl MariaDb {
    /// Takes a few seconds.
    pub fn start() -> Self {
        let mariadb = Self {
            process: Process::stopped_by("KILL"),
            scratch: Scratch::new().unprivileged(),
            port: Port::reserve(),
        };
        let mut install = mariadb.server_command("mariadb-install-db");
        install.args(["--auth-root-authentication-method=normal", "--skip-test-db"]);
        output(&mut install).unwrap_or_else(|error| panic!("mariadb-install-db failed: {error}"));
        mariadb.restart();
        mariadb
    }

    fn server_command(&self, name: &str) -> Command {
        // An ordinary user's `PATH` often lacks this directory.
        let program = find_program(name, ["/usr/sbin".into()]);
        let mut command = self.scratch.command_as_owner(program);
        command.args(["--no-defaults", "--innodb-log-file-size=8M"]);
        command.arg(self.path_option("datadir", "data"));
        // A starting server deletes the temporary tables that it finds, whoever made them.
        command.arg(self.path_option("tmpdir", ""));
        command
    }

    fn path_option(&self, option: &str, file: &str) -> String {
        format!("--{option}={}", self.scratch.file(file).display())
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// A `mysql://` URL.
    pub fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}/seawall", self.port())
    }

    /// Stops it without warning. The port stays reserved.
    pub fn kill(&self) {
        self.process.stop();
    }

    /// Kills it if it runs, and starts it on the same port with the same data.
    pub fn restart(&self) {
        let mut server = self.server_command("mariadbd");
        server.args(["--bind-address=127.0.0.1", "--max-connections=500"]);
        server.args(["--innodb-flush-log-at-trx-commit=2", "--character-set-server=utf8mb4"]);
        server.arg(format!("--port={}", self.port()));
        server.arg(self.path_option("socket", "socket"));
        let is_ready = || self.try_sql("CREATE DATABASE IF NOT EXISTS seawall").is_ok();
        self.process.start(server, &self.scratch.file("log"), is_ready);
    }

    /// Runs statements and returns their rows, one a line, with tabs between the columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let rows = self.try_sql(&format!("USE seawall; {statements}"));
        rows.expect("the mariadb client failed")
    }

    fn try_sql(&self, statements: &str) -> Result<String, String> {
        let mut client = self.scratch.command("mariadb");
        client.args(["--no-defaults", &self.path_option("socket", "socket")]);
        client.args(["--default-character-set=utf8mb4", "-uroot", "-BN"]);
        output(client.args(["-e", statements]))
    }
}
