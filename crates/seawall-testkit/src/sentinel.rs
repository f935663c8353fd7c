//! A primary and a replica under three sentinels.

use std::collections::HashMap;

use crate::redis::{ADMIN, percent_encoded};
use crate::{Redis, RedisBuilder, eventually_blocking};

const SERVICE: &str = "main";

/// Fails over only when told to, so that an overloaded machine cannot set it off.
pub struct Sentinel {
    sentinels: Vec<Redis>,
    servers: [Redis; 2],
    password: Option<String>,
}

impl Sentinel {
    /// With no password and no TLS. See [`Redis::builder`] for those.
    pub fn start() -> Self {
        Redis::builder().start_sentinel()
    }

    pub(crate) fn with(options: &RedisBuilder, password: Option<&str>) -> Self {
        let primary = options.start();
        let replica = primary.start_replica();
        let mut watching = options.for_sentinels().config(&format!(
            "sentinel monitor {SERVICE} 127.0.0.1 {} 2\n\
            sentinel auth-user {SERVICE} {ADMIN}\nsentinel auth-pass {SERVICE} {ADMIN}\n\
            sentinel down-after-milliseconds {SERVICE} 120000\n\
            sentinel failover-timeout {SERVICE} 5000",
            primary.port()
        ));
        if let Some(password) = password {
            watching = watching.password(password);
        }
        let started = Self {
            sentinels: (0..3).map(|_| watching.start()).collect(),
            servers: [primary, replica],
            password: password.map(str::to_owned),
        };
        started.until_all_see("num-slaves", "1");
        started
    }

    fn until_all_see(&self, field: &str, value: &str) {
        for sentinel in &self.sentinels {
            eventually_blocking(&format!("a sentinel's {field} is {value}"), || {
                let state: HashMap<String, String> =
                    sentinel.query(&["SENTINEL", "MASTER", SERVICE]);
                state[field] == value
            });
        }
    }

    /// A `redis+sentinel` URL that names all the sentinels.
    pub fn url(&self) -> String {
        let ports = self.sentinels.iter().map(Redis::port);
        let url = self.servers[0].url_of("+sentinel", ports, &format!("/{SERVICE}"));
        let joint = if url.contains('?') { '&' } else { '?' };
        match &self.password {
            None => url,
            Some(password) => {
                format!("{url}{joint}sentinel_password={}", percent_encoded(password))
            }
        }
    }

    /// The sentinel processes. The helpers here use the first, so kill or freeze the others.
    pub fn sentinels(&self) -> &[Redis] {
        &self.sentinels
    }

    /// The server that the first sentinel calls the primary.
    pub fn primary(&self) -> &Redis {
        &self.servers[self.primary_index()]
    }

    /// The other server.
    pub fn replica(&self) -> &Redis {
        &self.servers[1 - self.primary_index()]
    }

    fn primary_index(&self) -> usize {
        let question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE];
        let (_host, port): (String, u16) = self.sentinels[0].query(&question);
        usize::from(port != self.servers[0].port())
    }

    /// Promotes the replica, whatever state the primary is in, and waits until the first sentinel
    /// names it. A live old primary goes on acknowledging writes for about ten seconds.
    pub fn fail_over(&self) {
        let old = self.primary_index();
        eventually_blocking("the replica is promoted", || {
            let is_done = self.primary_index() != old;
            if !is_done {
                // Refused while one is under way, and until the sentinel has met the replica.
                _ = self.sentinels[0].try_query::<()>(&["SENTINEL", "FAILOVER", SERVICE]);
            }
            is_done
        });
        self.primary().resume_replication();
    }

    /// Waits until all the sentinels name one primary, and makes sure that it is one. A sentinel that
    /// has yet to hear of a failover can turn the new primary back into a replica.
    pub fn settle(&self) {
        self.until_all_see("port", &self.primary().port().to_string());
        self.primary().run(&["REPLICAOF", "NO", "ONE"]);
    }

    /// From now on the sentinels replace a primary that is silent for a second.
    pub fn allow_automatic_failover(&self) {
        self.until_all_see("num-other-sentinels", "2");
        for sentinel in &self.sentinels {
            sentinel.run(&["SENTINEL", "SET", SERVICE, "down-after-milliseconds", "1000"]);
        }
    }
}
