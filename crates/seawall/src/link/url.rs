//! Redis URLs. Any part of a malformed one may be a password, so no message quotes its input.

use std::fmt;
use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

use super::address::Address;
use super::tls::{Tls, TlsOptions};

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

pub(super) const NO_REDIS: &str = "this build has no Redis tier: enable seawall's `redis` feature";
const SCHEMES: &str = "the URL must start with redis://, redis+sentinel:// or redis+cluster:// \
    (rediss in place of redis for TLS)";
const OPTIONS: &str = "the options after `?` are ca_file, cert_file, key_file, tls_name, \
    sentinel_user and sentinel_password, each written name=value and joined by `&`";

/// How to reach Redis. `Debug` and `Display` hide passwords.
#[derive(Clone)]
pub(crate) struct RedisUrl {
    pub(super) topology: Topology,
    pub(super) hosts: Vec<Address>,
    pub(super) db: u32,
    pub(super) login: Option<Login>,
    pub(super) sentinel_login: Option<Login>,
    pub(super) tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Topology {
    /// One server, which may turn out to be a replica or a Cluster node.
    Direct,
    Sentinel {
        service: String,
    },
    Cluster,
}

#[derive(Clone)]
pub(super) struct Login {
    pub user: Option<String>,
    pub password: Vec<u8>,
}

#[derive(Default)]
struct Options {
    tls: TlsOptions,
    sentinel_user: Option<String>,
    sentinel_password: Option<String>,
}

impl RedisUrl {
    /// Also reads the certificate files that the URL names.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if !cfg!(feature = "redis") {
            return Err(NO_REDIS.into());
        }
        let (scheme, rest) = text.trim().split_once("://").ok_or(SCHEMES)?;
        let scheme = scheme.to_ascii_lowercase();
        let variant = scheme.strip_prefix("redis").ok_or(SCHEMES)?;
        let (secure, variant) = match variant.strip_prefix('s') {
            Some(variant) => (true, variant),
            None => (false, variant),
        };
        if rest.contains(|c: char| c == '#' || c.is_whitespace() || c.is_control()) {
            return Err("percent-encode `#` (%23), spaces (%20) and control characters".into());
        }
        let (login, rest) = match rest.rsplit_once('@') {
            Some((login, rest)) => (Some(parse_login(login)?), rest),
            None => (None, rest),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (topology, db) = parse_path(variant, path)?;
        let hosts = parse_hosts(hosts, &topology)?;
        let options = parse_options(query)?;

        let sentinel_login = match (options.sentinel_user, options.sentinel_password) {
            (None, None) => None,
            _ if !matches!(topology, Topology::Sentinel { .. }) => {
                return Err("sentinel_user and sentinel_password need redis+sentinel://".into());
            }
            (Some(_), None) => return Err("sentinel_user needs sentinel_password".into()),
            (user, Some(password)) => Some(Login { user, password: password.into_bytes() }),
        };
        if !secure && options.tls != TlsOptions::default() {
            return Err("ca_file, cert_file, key_file and tls_name need TLS: write rediss".into());
        }
        Ok(Self {
            topology,
            hosts,
            db,
            login: login.filter(|login| login.user.is_some() || !login.password.is_empty()),
            sentinel_login,
            tls: secure.then(|| Tls::new(&options.tls)).transpose()?,
        })
    }
}

fn parse_login(text: &str) -> Result<Login, String> {
    if text.contains(['/', '?']) {
        return Err("percent-encode `/` (%2F), `?` (%3F) and `@` (%40) \
            in user names, passwords and options"
            .into());
    }
    let (user, password) = text
        .split_once(':')
        .ok_or("write `user:password@` before the host, or `:password@` if there is no user")?;
    Ok(Login {
        user: Some(decode_text(user)?).filter(|user| !user.is_empty()),
        password: decode(password)?,
    })
}

fn parse_path(variant: &str, path: &str) -> Result<(Topology, u32), String> {
    let path = path.strip_suffix('/').unwrap_or(path);
    let (topology, db) = match variant {
        "" => (Topology::Direct, path),
        "+cluster" => (Topology::Cluster, path),
        "+sentinel" => {
            let (service, db) = path.split_once('/').unwrap_or((path, ""));
            if service.is_empty() {
                return Err("name the service: redis+sentinel://host:port/service".into());
            }
            let service = decode_text(service)?;
            (Topology::Sentinel { service }, db)
        }
        _ => return Err(SCHEMES.into()),
    };
    let db = match db {
        "" => 0,
        _ => number(db).ok_or("the database at the end of the path must be a number, as in /0")?,
    };
    if topology == Topology::Cluster && db != 0 {
        return Err("a Cluster has only database 0".into());
    }
    Ok((topology, db))
}

fn parse_hosts(text: &str, topology: &Topology) -> Result<Vec<Address>, String> {
    let default_port = match topology {
        Topology::Sentinel { .. } => SENTINEL_PORT,
        Topology::Direct | Topology::Cluster => REDIS_PORT,
    };
    let mut hosts = Vec::new();
    for host in text.split(',') {
        let host = parse_host(host, default_port)?;
        if !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    if *topology == Topology::Direct && hosts.len() > 1 {
        return Err("several hosts need redis+sentinel:// or redis+cluster://".into());
    }
    Ok(hosts)
}

fn parse_host(text: &str, default_port: u16) -> Result<Address, &'static str> {
    const IPV6: &str = "write an IPv6 address in brackets, as in [::1]:6379";
    let (host, port) = if let Some(bracketed) = text.strip_prefix('[') {
        let (host, port) = bracketed.split_once(']').ok_or(IPV6)?;
        host.parse::<Ipv6Addr>().map_err(|_| IPV6)?;
        (host, port)
    } else {
        let (host, port) = text.split_at(text.find(':').unwrap_or(text.len()));
        if port.matches(':').count() > 1 {
            return Err(IPV6);
        }
        if host.is_empty() {
            return Err("a host is missing");
        }
        if host.contains(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c)) {
            return Err("a host name may hold only letters, digits, `-`, `.` and `_`");
        }
        (host, port)
    };
    let port = match port {
        "" => Some(default_port),
        _ => port.strip_prefix(':').and_then(number),
    };
    match port {
        None | Some(0) => Err("a port must be a number from 1 to 65535"),
        Some(port) => Ok(Address::new(host, port)),
    }
}

fn parse_options(query: &str) -> Result<Options, String> {
    let mut options = Options::default();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').ok_or(OPTIONS)?;
        let option = match name {
            "ca_file" => &mut options.tls.ca_file,
            "cert_file" => &mut options.tls.cert_file,
            "key_file" => &mut options.tls.key_file,
            "tls_name" => &mut options.tls.name,
            "sentinel_user" => &mut options.sentinel_user,
            "sentinel_password" => &mut options.sentinel_password,
            _ => return Err(format!("unknown option: {OPTIONS}")),
        };
        if value.is_empty() {
            return Err(format!("{name} is empty"));
        }
        if option.replace(decode_text(value)?).is_some() {
            return Err(format!("{name} is given twice"));
        }
    }
    Ok(options)
}

/// Digits only: `parse` alone would take a sign.
fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    let digits = text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| digits)
}

fn decode(text: &str) -> Result<Vec<u8>, &'static str> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        return Err("`%` must be followed by two hex digits: write %25 for `%` itself");
    }
    Ok(percent_decode_str(text).collect())
}

fn decode_text(text: &str) -> Result<String, &'static str> {
    String::from_utf8(decode(text)?).map_err(|_| "a percent-encoded name is not UTF-8")
}

impl fmt::Display for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.tls.as_ref().map_or("redis", |_| "rediss");
        let (variant, service) = match &self.topology {
            Topology::Direct => ("", String::new()),
            Topology::Sentinel { service } => ("+sentinel", format!("/{}", service.escape_debug())),
            Topology::Cluster => ("+cluster", String::new()),
        };
        write!(f, "{scheme}{variant}://")?;
        if let Some(Login { user, .. }) = &self.login {
            write!(f, "{}:***@", user.as_deref().unwrap_or("").escape_debug())?;
        }
        let hosts: Vec<_> = self.hosts.iter().map(Address::to_string).collect();
        write!(f, "{}{service}", hosts.join(","))?;
        match self.db {
            0 => Ok(()),
            db => write!(f, "/{db}"),
        }
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
