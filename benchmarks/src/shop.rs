//! The shop over HTTP, on its default SQLite database.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use seawall_testkit::{Port, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::Mutex;

use crate::report::{self, micros_each, number};

const CLIENTS: u64 = 32;

pub fn run(runtime: &Runtime) {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    assert!(
        Command::new("cargo")
            .args(["build", "--quiet", "--release", "--workspace", "--bins"])
            .current_dir(root)
            .status()
            .unwrap()
            .success()
    );
    report::table("The shop over HTTP, 32 connections", &["Request", "Requests a second"]);
    let product: fn() -> String = || format!("/products/{}", fastrand::u32(1..=1_000));
    for (label, enabled, path) in [
        ("A product, cache off", "false", product),
        ("A product, cached", "true", product),
        ("`/healthz`, which does nothing", "true", || "/healthz".into()),
    ] {
        let port = Port::reserve();
        let address = format!("127.0.0.1:{}", port.number());
        let mut shop = Command::new(format!("{root}/target/release/shop"));
        let mut shop = shop
            .args(["--listen", &address])
            .env("SEAWALL_ENABLED", enabled)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let micros = runtime.block_on(async {
            eventually("the shop listens", async || TcpStream::connect(&address).await.is_ok())
                .await;
            let connect = async |_| Mutex::new(TcpStream::connect(&address).await.unwrap());
            let streams = Arc::new(futures_util::future::join_all((0..CLIENTS).map(connect)).await);
            let request = move |client| {
                let streams = streams.clone();
                async move {
                    let (mut stream, mut reply) =
                        (streams[client as usize].lock().await, [0; 1_024]);
                    stream
                        .write_all(
                            format!("GET {} HTTP/1.1\r\nhost: shop\r\n\r\n", path()).as_bytes(),
                        )
                        .await
                        .unwrap();
                    let length = stream.read(&mut reply).await.unwrap();
                    assert!(reply[..length].starts_with(b"HTTP/1.1 200"));
                }
            };
            micros_each(CLIENTS, Duration::from_secs(3), request).await
        });
        report::row([label.into(), number(1e6 / micros)]);
        shop.kill().unwrap();
        shop.wait().unwrap();
    }
}
