//! An operator's orders. Each is a line in the change log, and a hash in which nodes answer. The
//! hash lives only while the operator waits, so a node that reads an old order can tell.

use std::collections::HashMap;

use super::roster::text;
use super::{Remote, unique};
use crate::clock::Millis;
use crate::link::{Command, Fault, Script, Value};

static ANSWER: Script = Script::new(include_str!("lua/answer.lua"));

/// Starts an order's line in the log. Its id, a colon and its text follow.
pub(super) const ORDER: &str = "o:";

/// The hash's one field that is not an answer.
const OPEN: &str = "open";
const OPEN_FOR: Millis = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OrderId(u64);

impl OrderId {
    pub(crate) fn new() -> Self {
        Self(unique())
    }

    pub(crate) fn name(self) -> String {
        format!("order:{:016x}", self.0)
    }

    fn line(self, order: &str) -> String {
        format!("{ORDER}{:016x}:{order}", self.0)
    }

    pub(super) fn parse(line: &str) -> Option<(Self, &str)> {
        let (id, order) = line.strip_prefix(ORDER)?.split_once(':')?;
        Some((Self(u64::from_str_radix(id, 16).ok()?), order))
    }

    fn attachment(self) -> String {
        format!("{}:keys", self.name())
    }
}

impl Remote {
    /// `order` is one line. An `attachment` is for the few nodes that ask for it.
    pub(crate) async fn give_order(
        &self,
        id: OrderId,
        order: &str,
        attachment: Option<String>,
    ) -> Result<(), Fault> {
        if let Some(attachment) = attachment {
            self.post_notice(&id.attachment(), attachment, OPEN_FOR).await?;
        }
        let open = Command::script(&ANSWER, &self.key(&id.name()));
        self.request(open.arg(OPEN).arg("1").arg(OPEN_FOR)).await?;
        self.request(self.append([id.line(order).as_str()])).await.map(drop)
    }

    pub(crate) async fn attachment(&self, id: OrderId) -> Option<String> {
        Some(self.notice(&id.attachment()).await?.0)
    }

    pub(crate) async fn is_open(&self, id: OrderId) -> bool {
        let left = self.request(Command::new("PTTL", self.key(&id.name()))).await;
        matches!(left, Ok(Value::Int(1..)))
    }

    /// False if nobody waits for it any more.
    pub(crate) async fn answer(&self, id: OrderId, answer: String) -> bool {
        let file = Command::script(&ANSWER, &self.key(&id.name()));
        self.request(file.arg(self.node_id.as_str()).arg(answer)).await == Ok(Value::Int(1))
    }

    /// Also keeps the order open.
    pub(crate) async fn count_answers(&self, id: OrderId) -> Result<usize, Fault> {
        let key = self.key(&id.name());
        self.request(Command::new("PEXPIRE", &key).arg(OPEN_FOR)).await?;
        match self.request(Command::new("HLEN", &key)).await? {
            Value::Int(fields @ 1..) => Ok(fields as usize - 1),
            _ => Err(Fault::Refused("it has lost the order, perhaps for lack of memory".into())),
        }
    }

    /// By node id.
    pub(crate) async fn answers(&self, id: OrderId) -> Result<HashMap<String, String>, Fault> {
        let all = self.request(Command::new("HGETALL", self.key(&id.name()))).await?;
        let Value::List(all) = all else { return Err(Fault::Unreachable) };
        let mut all = all.into_iter().map(|value| text(value).unwrap_or_default());
        Ok(std::iter::from_fn(|| all.next().zip(all.next())).filter(|it| it.0 != OPEN).collect())
    }

    pub(crate) async fn close_order(&self, id: OrderId) {
        let delete = |name: String| Command::new("DEL", self.key(&name));
        self.request_all(vec![delete(id.name()), delete(id.attachment())]).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_s_line_and_keys_are_pinned() {
        let (id, line) = (OrderId(0xab), r#"o:00000000000000ab:{"order":"list"}"#);
        assert_eq!(id.line(r#"{"order":"list"}"#), line);
        assert_eq!(OrderId::parse(line), Some((id, r#"{"order":"list"}"#)));
        assert_eq!(id.attachment(), "order:00000000000000ab:keys");
        assert_eq!(OrderId::parse("o:xyz:{}"), None);
    }
}
