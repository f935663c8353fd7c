//! Sentinel: every sentinel is asked at every heartbeat, because a demoted primary goes on
//! acknowledging writes for many seconds. The highest configuration epoch wins.

use std::time::Duration;

use super::{Heard, Reports, Survey, Verdict};
use crate::link::address::Address;
use crate::link::connection::Connection;
use crate::link::context::Context;
use crate::link::heartbeat::HEARTBEAT;
use crate::link::reply::Cause;
use crate::link::router::Layout;
use crate::link::url::Topology;

pub(super) struct Sentinels {
    sentinels: Vec<Address>,
    believed: Option<Report>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Report {
    epoch: u64,
    primary: Address,
}

impl Sentinels {
    pub fn new(sentinels: Vec<Address>) -> Self {
        let believed = None;
        Self { sentinels, believed }
    }
}

impl Survey for Sentinels {
    type Report = Report;

    const INTERVAL: Duration = HEARTBEAT;

    async fn ask(context: &Context, _: &Address, connection: &Connection) -> Result<Report, Cause> {
        let Topology::Sentinel { service } = &context.url.topology else {
            return Err("the URL names no service".into());
        };
        // Until a failover has ended, the first pairs the new epoch with the old address.
        let [state, address] = connection
            .ask([
                &["SENTINEL", "MASTER", service],
                &["SENTINEL", "GET-MASTER-ADDR-BY-NAME", service],
            ])
            .await?;
        let report = || {
            let [host, port] = address.items() else {
                return None;
            };
            Some(Report {
                epoch: state.entry("config-epoch")?.number()?,
                primary: Address::new(host.text()?, port.number()?),
            })
        };
        report().ok_or_else(|| "the sentinel names no primary".into())
    }

    fn weigh(&mut self, reports: &Reports<Report>, _all_up: bool) -> Verdict {
        let heard: Vec<_> = reports.values().filter_map(Heard::report).collect();
        let best = heard.iter().copied().max_by_key(|&report| {
            let votes = heard.iter().filter(|&&other| other == report).count();
            (report.epoch, votes, Some(report) == self.believed.as_ref())
        });
        if let Some(best) = best {
            // A minority may be stale. It is believed only if it has news, or if at the start
            // nobody else can be reached.
            let is_majority = heard.len() * 2 > self.sentinels.len();
            let is_enough = match &self.believed {
                Some(believed) => best.epoch > believed.epoch,
                None => !reports.values().any(|heard| *heard == Heard::NotYet),
            };
            if is_majority || is_enough {
                self.believed = Some(best.clone());
            }
        }
        let primary = self.believed.as_ref().map(|it| it.primary.clone());
        Verdict::Follow { layout: primary.map(Layout::Single), ask: self.sentinels.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(port: u16) -> Address {
        Address::new("127.0.0.1", port)
    }

    fn says(epoch: u64, port: u16) -> Heard<Report> {
        let primary = at(port);
        Heard::Report(Report { epoch, primary })
    }

    fn port_after(sentinels: &mut Sentinels, heard: [Heard<Report>; 3]) -> Option<u16> {
        sentinels.weigh(&(1..=3).map(at).zip(heard).collect(), true);
        Some(sentinels.believed.as_ref()?.primary.port)
    }

    #[test]
    fn one_stale_sentinel_is_never_believed() {
        use Heard::{Failed, NotYet};
        let it = &mut Sentinels::new((1..=3).map(at).collect());
        assert_eq!(port_after(it, [says(1, 10), NotYet, NotYet]), None);
        assert_eq!(port_after(it, [says(1, 10), says(2, 20), NotYet]), Some(20));
        assert_eq!(port_after(it, [says(1, 10), Failed, Failed]), Some(20));
    }

    #[test]
    fn one_sentinel_with_news_is_believed() {
        let it = &mut Sentinels::new((1..=3).map(at).collect());
        let alone = [says(1, 10), Heard::Failed, Heard::Failed];
        assert_eq!(port_after(it, alone), Some(10));
        assert_eq!(port_after(it, [says(1, 10), says(1, 10), says(2, 20)]), Some(20));
    }

    #[test]
    fn sentinels_that_were_set_up_anew_are_believed() {
        let it = &mut Sentinels::new((1..=3).map(at).collect());
        assert_eq!(port_after(it, [says(9, 10), says(9, 10), says(9, 10)]), Some(10));
        assert_eq!(port_after(it, [says(0, 20), says(0, 20), Heard::Failed]), Some(20));
    }
}
