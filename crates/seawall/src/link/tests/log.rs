//! Collects the link's events. They come from Seawall's own thread, so the subscriber is global.

use std::fmt::{Debug, Write};
use std::sync::Once;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The events about one port, from now on.
pub struct Log {
    address: String,
    start: usize,
}

impl Log {
    pub fn about(port: u16) -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| tracing::subscriber::set_global_default(Collector).unwrap());
        let (address, start) = (format!("127.0.0.1:{port} "), LINES.lock().len());
        Self { address, start }
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = LINES.lock()[self.start..].to_vec();
        lines.retain(|line| line.contains(&self.address));
        lines
    }

    pub fn count(&self, words: &str) -> usize {
        self.lines().iter().filter(|it| it.contains(words)).count()
    }

    pub fn until(&self, words: &str) {
        super::eventually(&format!("the log says {words}"), || self.count(words) > 0);
    }
}

struct Collector;

impl Subscriber for Collector {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("seawall::link")
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| write!(line, "{value:?} ").unwrap());
        LINES.lock().push(line);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
