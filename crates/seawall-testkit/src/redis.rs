//! One Redis server.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use redis::{FromRedisValue, RedisResult};

use crate::process::{Process, Scratch};
use crate::{Certificates, Cluster, Port, Proxy, Sentinel, eventually_blocking};

/// The name and the password of the user that helpers and replicas log in as.
pub(crate) const ADMIN: &str = "testkit";

/// Options for a server, or for all the servers of a topology.
#[derive(Clone, Default)]
pub struct RedisBuilder {
    lines: Vec<String>,
    /// The URL's `user:password@`.
    login: String,
    certificates: Option<Arc<Certificates>>,
    pub(crate) is_sentinel: bool,
}

impl RedisBuilder {
    /// Adds a line of `redis.conf`, such as `maxmemory 2mb`.
    pub fn config(mut self, line: &str) -> Self {
        self.lines.push(line.to_owned());
        self
    }

    /// Requires this password, which the URL then holds.
    pub fn password(mut self, password: &str) -> Self {
        self.login = format!(":{}@", percent_encoded(password));
        self.config(&format!("requirepass {password:?}"))
    }

    /// Admits only this ACL user, which the URL then names. `rules` are as in `~* +@all`.
    pub fn user(mut self, name: &str, password: &str, rules: &str) -> Self {
        self.login = format!("{}:{}@", percent_encoded(name), percent_encoded(password));
        let user = format!("user {name} on {:?} {rules}", format!(">{password}"));
        self.config("user default off").config(&user)
    }

    /// Speaks only TLS, with a certificate for `localhost` and `127.0.0.1`.
    pub fn tls(self) -> Self {
        self.tls_for(&["localhost", "127.0.0.1"])
    }

    /// Speaks only TLS, with a certificate for these names.
    pub fn tls_for(mut self, names: &[&str]) -> Self {
        self.certificates = Some(Arc::new(Certificates::new(names)));
        self
    }

    /// Starts one server.
    pub fn start(&self) -> Redis {
        let redis = Redis {
            process: Process::stopped_by("KILL"),
            scratch: Scratch::new(),
            port: Port::reserve(),
            options: self.clone(),
        };
        let written = fs::write(redis.scratch.file("redis.conf"), redis.config_text());
        written.expect("cannot write redis.conf");
        redis.restart_from_snapshot();
        redis
    }

    /// Starts a primary, one replica and three sentinels.
    pub fn start_sentinel(&self) -> Sentinel {
        Sentinel::with(self, None)
    }

    /// The same, with a password on the sentinels themselves.
    pub fn start_sentinel_with_password(&self, password: &str) -> Sentinel {
        Sentinel::with(self, Some(password))
    }

    /// Starts a Cluster of `shards` primaries, each with `replicas` replicas.
    pub fn start_cluster(&self, shards: usize, replicas: usize) -> Cluster {
        Cluster::with(self, shards, replicas)
    }

    /// Keeps only TLS.
    pub(crate) fn for_sentinels(&self) -> Self {
        Self { certificates: self.certificates.clone(), is_sentinel: true, ..Self::default() }
    }
}

/// A Redis server. It saves a snapshot only on `SAVE`.
pub struct Redis {
    process: Process,
    scratch: Scratch,
    port: Port,
    options: RedisBuilder,
}

impl Redis {
    /// Starts a server with no password and no TLS.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// For passwords, TLS and other settings.
    pub fn builder() -> RedisBuilder {
        RedisBuilder::default()
    }

    fn config_text(&self) -> String {
        let port = self.port();
        let mut text = format!(
            "bind 127.0.0.1\nunixsocket {:?}\nuser {ADMIN} on >{ADMIN} ~* &* +@all\n",
            self.scratch.file("socket")
        );
        if !self.options.is_sentinel {
            text += &format!("masteruser {ADMIN}\nmasterauth {ADMIN}\n");
            text += "save \"\"\nrepl-diskless-sync-delay 0\n";
        }
        text += &match &self.options.certificates {
            None => format!("port {port}\n"),
            Some(files) => format!(
                "port 0\ntls-port {port}\ntls-auth-clients no\ntls-replication yes\n\
                tls-cluster yes\ntls-ca-cert-file {:?}\ntls-cert-file {:?}\ntls-key-file {:?}\n",
                files.ca_file(),
                files.cert_file(),
                files.key_file()
            ),
        };
        text + &self.options.lines.join("\n") + "\n"
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// A URL with the scheme, login and CA file that the server needs.
    pub fn url(&self) -> String {
        self.url_of("", [self.port()], "")
    }

    /// The same, through `proxy`.
    pub fn url_through(&self, proxy: &Proxy) -> String {
        self.url_of("", [proxy.port()], "")
    }

    pub(crate) fn url_of(
        &self,
        variant: &str,
        ports: impl IntoIterator<Item = u16>,
        path: &str,
    ) -> String {
        let hosts = ports.into_iter().map(|port| format!("127.0.0.1:{port}"));
        let hosts = hosts.collect::<Vec<_>>().join(",");
        let rest = format!("{variant}://{}{hosts}{path}", self.options.login);
        match &self.options.certificates {
            None => format!("redis{rest}"),
            Some(files) => format!("rediss{rest}?ca_file={}", percent_encoded(&files.ca_file())),
        }
    }

    /// Panics unless the server speaks TLS.
    pub fn certificates(&self) -> &Certificates {
        let certificates = self.options.certificates.as_ref();
        certificates.expect("this server has no TLS")
    }

    /// Kills it without warning. The port stays reserved.
    pub fn kill(&self) {
        self.process.stop();
    }

    /// Kills it if it runs, and starts it on the same port with no data.
    pub fn restart_empty(&self) {
        self.kill();
        _ = fs::remove_file(self.scratch.file("dump.rdb"));
        self.restart_from_snapshot();
    }

    /// Kills it if it runs, and starts it on the same port with the data of the last `SAVE`.
    pub fn restart_from_snapshot(&self) {
        let program = env::var_os("TEST_REDIS_SERVER").filter(|program| !program.is_empty());
        let mut command = self.scratch.command(program.unwrap_or("redis-server".into()));
        command.arg(self.scratch.file("redis.conf"));
        command.args(self.options.is_sentinel.then_some("--sentinel"));
        let is_ready = || self.try_query::<()>(&["PING"]).is_ok();
        self.process.start(command, &self.scratch.file("log"), is_ready);
    }

    /// Stops the process. Its connections stay open, and say nothing.
    pub fn freeze(&self) {
        self.process.signal("STOP");
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        self.process.signal("CONT");
    }

    /// Runs a command with full rights, as in `redis.run(&["DEL", "key"])`. Panics on an error.
    #[track_caller]
    pub fn run(&self, words: &[impl AsRef<[u8]>]) {
        self.query(words)
    }

    /// Runs a command and converts its reply, as in `redis.query::<Option<String>>(&["GET", "k"])`.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, words: &[impl AsRef<[u8]>]) -> T {
        match self.try_query(words) {
            Ok(reply) => reply,
            Err(error) => panic!("{} failed: {error}", words[0].as_ref().escape_ascii()),
        }
    }

    /// [`query`](Self::query), for a command that may fail.
    pub fn try_query<T: FromRedisValue>(&self, words: &[impl AsRef<[u8]>]) -> RedisResult<T> {
        let socket = self.scratch.file("socket");
        let url = format!("redis+unix://{}?user={ADMIN}&pass={ADMIN}", socket.display());
        let limit = Duration::from_secs(60);
        let mut connection = redis::Client::open(url)?.get_connection_with_timeout(limit)?;
        connection.set_read_timeout(Some(limit))?;
        let mut command = redis::Cmd::new();
        for word in words {
            command.arg(word.as_ref());
        }
        command.query(&mut connection)
    }

    /// A field of `INFO everything`, such as `role` or `cmdstat_get`.
    pub fn info(&self, field: &str) -> Option<String> {
        let info: redis::InfoDict = self.query(&["INFO", "everything"]);
        info.get(field)
    }

    /// Starts a replica of this server, and waits until it has caught up.
    pub fn start_replica(&self) -> Redis {
        let replica = self.options.start();
        replica.follow(self);
        replica
    }

    /// Makes this server a replica of `primary`, and waits until it has caught up.
    pub fn follow(&self, primary: &Redis) {
        self.run(&["REPLICAOF", "127.0.0.1", &primary.port().to_string()]);
        self.catch_up_with(primary);
    }

    /// Waits until this replica has all that `primary` holds now.
    pub fn catch_up_with(&self, primary: &Redis) {
        let offset = |redis: &Redis| redis.info("master_repl_offset")?.parse::<u64>().ok();
        let goal = offset(primary);
        eventually_blocking("the replica has caught up", || {
            self.info("master_link_status").as_deref() == Some("up") && offset(self) >= goal
        });
    }

    /// Cuts this replica off from its primary's writes, in any topology.
    pub fn miss_writes(&self) {
        self.run(&["CONFIG", "SET", "masterauth", "wrong"]);
        self.run(&["CLIENT", "KILL", "TYPE", "master"]);
    }

    /// Undoes [`miss_writes`](Self::miss_writes).
    pub fn resume_replication(&self) {
        self.run(&["CONFIG", "SET", "masterauth", ADMIN]);
    }

    /// Makes this replica a primary. Its old primary is not told.
    pub fn promote(&self) {
        self.run(&["REPLICAOF", "NO", "ONE"]);
        self.resume_replication();
    }

    /// Whether it calls itself a primary.
    pub fn is_primary(&self) -> bool {
        self.info("role").as_deref() == Some("master")
    }
}

pub(crate) fn percent_encoded(text: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
