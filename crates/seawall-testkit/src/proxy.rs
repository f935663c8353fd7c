//! A TCP proxy that misbehaves on request.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::Port;
use crate::requests::Requests;

/// How a [`Proxy`] treats a connection. Only `Cut` loses bytes: what is held flows on later.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    /// Carries everything.
    #[default]
    Pass,
    /// Closes it.
    Cut,
    /// Keeps it open and carries nothing either way.
    Silent,
    /// Carries requests, and holds replies.
    HoldReplies,
    /// Delays each reply by this much.
    Slow(Duration),
    /// Carries replies in pieces of 16 bytes, this far apart.
    Trickle(Duration),
}

#[derive(Default)]
struct Rules {
    all: Mode,
    by_command: HashMap<String, Mode>,
}

struct Shared {
    target: AtomicU16,
    rules: watch::Sender<Rules>,
    /// How many writes held each list of commands.
    writes: Mutex<HashMap<Vec<String>, usize>>,
    rewrite: Mutex<Option<(String, String)>>,
    connections: AtomicUsize,
    /// Goes up with each `Cut`, so that one which is healed at once still cuts.
    cuts: AtomicUsize,
    stop: Notify,
}

/// Stands between clients and one loopback port, on a thread of its own.
pub struct Proxy {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    port: Port,
}

impl Proxy {
    /// Forwards to this port on 127.0.0.1.
    pub fn to(target: u16) -> Self {
        let port = Port::reserve();
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port.number()));
        let listener = listener.expect("the proxy cannot listen");
        let shared = Arc::new(Shared {
            target: target.into(),
            rules: watch::Sender::default(),
            writes: Mutex::default(),
            rewrite: Mutex::default(),
            connections: AtomicUsize::new(0),
            cuts: AtomicUsize::new(0),
            stop: Notify::new(),
        });
        let serving = shared.clone();
        let thread = std::thread::spawn(|| serve(listener, serving).expect("the proxy failed"));
        Self { shared, thread: Some(thread), port }
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// A plain Redis URL. See [`Redis::url_through`](crate::Redis::url_through) for others.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    /// Applies to all connections, present and future.
    pub fn set(&self, mode: Mode) {
        let cuts = usize::from(mode == Mode::Cut);
        self.shared.cuts.fetch_add(cuts, SeqCst);
        self.shared.rules.send_modify(|rules| rules.all = mode);
    }

    /// Applies to the connections that have sent this command, such as `XREAD`, or come to.
    pub fn set_for(&self, command: &str, mode: Mode) {
        let add = |rules: &mut Rules| _ = rules.by_command.insert(command.to_uppercase(), mode);
        self.shared.rules.send_modify(add);
    }

    /// Drops every rule, which releases what was held.
    pub fn heal(&self) {
        self.shared.rules.send_replace(Rules::default());
    }

    /// Replaces a text in requests with another of the same length, unless two writes split it.
    pub fn rewrite(&self, from: &str, to: &str) {
        assert_eq!(from.len(), to.len(), "a change of length would break the protocol");
        *self.shared.rewrite.lock() = Some((from.into(), to.into()));
    }

    /// Sends new connections to another port, as a changed DNS record would.
    pub fn retarget(&self, target: u16) {
        self.shared.target.store(target, SeqCst);
    }

    /// How many times clients have sent this command. TLS hides commands.
    pub fn commands(&self, name: &str) -> usize {
        let writes = self.shared.writes.lock();
        let count = |names: &[String]| names.iter().filter(|it| *it == name).count();
        writes.iter().map(|(names, n)| count(names) * n).sum()
    }

    /// How many of the clients' writes held any of these commands.
    pub fn round_trips(&self, commands: &[&str]) -> usize {
        let writes = self.shared.writes.lock();
        let holds_any = |names: &[String]| names.iter().any(|it| commands.contains(&it.as_str()));
        let counted = writes.iter().filter(|(names, _)| holds_any(names));
        counted.map(|(_, count)| count).sum()
    }

    /// How many connections are open now.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stop.notify_one();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve(listener: std::net::TcpListener, shared: Arc<Shared>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    loop {
        let (client, _) = tokio::select! {
            accepted = listener.accept() => accepted?,
            () = shared.stop.notified() => return Ok(()),
        };
        let relay = Relay {
            shared: shared.clone(),
            cuts_before: shared.cuts.load(SeqCst),
            sent: Mutex::default(),
        };
        tokio::spawn(async move {
            relay.shared.connections.fetch_add(1, SeqCst);
            _ = relay.run(client).await;
            relay.shared.connections.fetch_sub(1, SeqCst);
        });
    }
}

struct Relay {
    shared: Arc<Shared>,
    cuts_before: usize,
    /// The commands that this client has sent.
    sent: Mutex<BTreeSet<String>>,
}

impl Relay {
    async fn run(&self, mut client: TcpStream) -> io::Result<()> {
        let target = (Ipv4Addr::LOCALHOST, self.shared.target.load(SeqCst));
        let mut server = TcpStream::connect(target).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        tokio::select! {
            _ = self.until(|mode| mode == Mode::Cut) => Ok(()),
            ended = self.carry_requests(from_client, to_server) => ended,
            ended = self.carry_replies(from_server, to_client) => ended,
        }
    }

    /// Waits until this connection's mode passes `test`.
    async fn until(&self, test: impl Fn(Mode) -> bool) -> Mode {
        let mut mode = Mode::Pass;
        let mut rules = self.shared.rules.subscribe();
        let passes = |rules: &Rules| {
            let sent = self.sent.lock();
            let special = sent.iter().find_map(|name| rules.by_command.get(name));
            let was_cut = self.shared.cuts.load(SeqCst) != self.cuts_before;
            mode = if was_cut { Mode::Cut } else { *special.unwrap_or(&rules.all) };
            test(mode)
        };
        _ = rules.wait_for(passes).await;
        mode
    }

    async fn carry_requests(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
    ) -> io::Result<()> {
        let mut requests = Requests::default();
        while let Some(mut chunk) = read(&mut from).await {
            if let Some((from, to)) = &*self.shared.rewrite.lock() {
                replace(&mut chunk, from.as_bytes(), to.as_bytes());
            }
            let names = requests.feed(&chunk);
            self.sent.lock().extend(names.iter().cloned());
            *self.shared.writes.lock().entry(names).or_default() += 1;
            if self.until(|mode| mode != Mode::Silent).await == Mode::Cut {
                break;
            }
            to.write_all(&chunk).await?;
        }
        Ok(())
    }

    async fn carry_replies(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        // Reading goes on during a delay, so that delays do not add up.
        let (queue, mut queued) = mpsc::channel(1024);
        let reading = async move {
            while let Some(chunk) = read(&mut from).await {
                _ = queue.send((Instant::now(), chunk)).await;
            }
            Ok(())
        };
        let flows = |mode| matches!(mode, Mode::Pass | Mode::Slow(_) | Mode::Trickle(_));
        let writing = async {
            while let Some((arrived, chunk)) = queued.recv().await {
                let mut rest = chunk.as_slice();
                while !rest.is_empty() {
                    let mut length = rest.len();
                    match self.until(flows).await {
                        Mode::Slow(delay) => sleep_until(arrived + delay).await,
                        Mode::Trickle(pause) => {
                            length = length.min(16);
                            sleep(pause).await;
                        }
                        _ => {}
                    }
                    to.write_all(&rest[..length]).await?;
                    rest = &rest[length..];
                }
            }
            // A silent link hides the server's end too.
            self.until(flows).await;
            Ok(())
        };
        tokio::try_join!(reading, writing).map(drop)
    }
}

fn replace(bytes: &mut [u8], from: &[u8], to: &[u8]) {
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(from) {
            bytes[start..][..to.len()].copy_from_slice(to);
        }
    }
}

/// `None` once the connection has ended.
async fn read(from: &mut ReadHalf<'_>) -> Option<Vec<u8>> {
    let mut chunk = Vec::with_capacity(64 * 1024);
    let length = from.read_buf(&mut chunk).await.ok()?;
    (length > 0).then_some(chunk)
}
