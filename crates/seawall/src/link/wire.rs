//! One multiplexed socket. The only file that names the `redis` crate.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::address::Address;
use super::reply::{Answer, Cause, Value};
use super::tls::Tls;

/// Pipelines that may queue for the socket. Further senders wait, within their own budgets.
const QUEUE: usize = 1024;

/// Commands that go in one write.
#[derive(Default)]
pub(super) struct Batch(redis::Pipeline);

impl Batch {
    pub fn push<'a>(&mut self, words: impl Iterator<Item = &'a [u8]> + Clone) {
        let sizes = words.clone().map(<[u8]>::len);
        let (count, bytes) = sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size));
        let mut command = redis::Cmd::with_capacity(count, bytes);
        for word in words {
            command.arg(word);
        }
        self.0.add_command(command);
    }
}

pub(super) struct Wire(MultiplexedConnection);

impl Wire {
    /// Also returns the future that drives the socket, which ends when the socket does.
    /// `pulse` goes up at each sign of life from the server.
    pub async fn open(
        address: &Address,
        tls: Option<&Tls>,
        pulse: Arc<AtomicU64>,
    ) -> Result<(Self, BoxFuture<'static, ()>), Cause> {
        let connected = TcpStream::connect((address.host.as_str(), address.port)).await;
        let socket = connected.and_then(|socket| socket.set_nodelay(true).map(|()| socket));
        let socket = Watched {
            socket: socket.map_err(|error| format!("cannot connect: {error}"))?,
            pulse,
            was_full: false,
        };
        match tls {
            None => Self::over(socket).await,
            Some(tls) => {
                let secured = tls.secure(&address.host, socket).await;
                Self::over(secured.map_err(|error| format!("TLS failed: {error}"))?).await
            }
        }
    }

    async fn over(
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<(Self, BoxFuture<'static, ()>), Cause> {
        let info = RedisConnectionInfo::default().set_skip_set_lib_name();
        let config =
            AsyncConnectionConfig::new().set_response_timeout(None).set_pipeline_buffer_size(QUEUE);
        let opened = MultiplexedConnection::new_with_config(&info, socket, config).await;
        let (connection, driver) = opened.map_err(|error| error.to_string())?;
        Ok((Self(connection), Box::pin(driver)))
    }

    /// One answer per command.
    pub async fn exchange(&self, batch: Batch) -> Result<impl Iterator<Item = Answer>, Cause> {
        let (mut connection, count) = (self.0.clone(), batch.0.len());
        match connection.send_packed_commands(&batch.0, 0, count).await {
            Ok(values) => Ok(values.into_iter().map(answer)),
            Err(error) if error.is_connection_dropped() => Err(super::connection::LOST.into()),
            Err(error) if error.is_io_error() => Err(format!("the connection failed: {error}")),
            // The parser's message quotes what it read, which an echo would make our password.
            Err(_) => Err("the server does not speak Redis's protocol".into()),
        }
    }
}

fn answer(value: redis::Value) -> Answer {
    Ok(match value {
        redis::Value::Nil => Value::Nil,
        redis::Value::Int(number) => Value::Int(number),
        redis::Value::BulkString(bytes) => Value::Bytes(bytes),
        redis::Value::SimpleString(text) => Value::Bytes(text.into()),
        redis::Value::Okay => Value::Bytes("OK".into()),
        redis::Value::Array(items) => {
            Value::List(items.into_iter().map(answer).collect::<Result<_, _>>()?)
        }
        redis::Value::ServerError(error) => {
            let detail = error.details().unwrap_or_default();
            return Err(format!("{} {detail}", error.code()));
        }
        _ => return Err("ERR the reply is not RESP2".into()),
    })
}

/// Tells a server that is busy with a large value from one that is silent.
struct Watched {
    socket: TcpStream,
    pulse: Arc<AtomicU64>,
    was_full: bool,
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.socket).poll_read(cx, buffer);
        if read.is_ready() {
            self.pulse.fetch_add(1, Ordering::Relaxed);
        }
        read
    }
}

impl AsyncWrite for Watched {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(cx, bytes);
        // The kernel takes bytes for a frozen server too. Only a full buffer that drains counts.
        if self.was_full && written.is_ready() {
            self.pulse.fetch_add(1, Ordering::Relaxed);
        }
        self.was_full = written.is_pending();
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
