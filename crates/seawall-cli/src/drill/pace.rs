//! A hard limit on the queries in any one second. A token bucket would allow twice as many.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

pub struct Pace {
    rate: usize,
    /// The latest turns, `rate` of them at most.
    turns: VecDeque<Instant>,
}

impl Pace {
    pub fn new(rate: usize) -> Self {
        Self { rate, turns: VecDeque::new() }
    }

    /// When one more query may start.
    pub fn book(&mut self, now: Instant) -> Instant {
        let oldest = if self.turns.len() < self.rate { None } else { self.turns.pop_front() };
        let turn = oldest.map_or(now, |oldest| now.max(oldest + Duration::from_secs(1)));
        self.turns.push_back(turn);
        turn
    }
}

#[test]
fn no_second_has_more_turns_than_the_rate() {
    let (zero, mut pace) = (Instant::now(), Pace::new(2));
    let book = |ms| (pace.book(zero + Duration::from_millis(ms)) - zero).as_millis();
    assert_eq!([0, 900, 900, 900, 900, 9_000].map(book), [0, 900, 1_000, 1_900, 2_000, 9_000]);
}
