//! Flights, invalidation and the guard under shuttle, which tries other orders at every lock that
//! they take and at every await.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures_lite::future::poll_once;
use shuttle::future::{block_on, yield_now};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Runner, thread};

use crate::{Cache, Clock, Config, Seawall, context};

const SEED: u64 = 0x5ea_3a11;
const SCHEDULES: usize = 1_500;

thread_local! {
    static EXPLORING: Cell<bool> = const { Cell::new(false) };
}

/// Lets shuttle run another thread. Its threads share one real thread, and so our context.
pub(crate) fn switch() {
    if EXPLORING.get() && !std::thread::panicking() {
        let mut ours = context::Context::default();
        ours.swap_in();
        thread::sleep(Duration::ZERO);
        ours.swap_in();
    }
}

fn explore(scenario: fn(World)) {
    let config =
        Config::new().ignore_env().clock(Clock::manual()).settle(Duration::ZERO).max_loads(1);
    let handle = Seawall::new(config).unwrap();
    let runs = AtomicU32::new(0);
    let run = Arc::new(move || {
        let builder = Cache::builder(format!("rows{}", runs.fetch_add(1, SeqCst)))
            .ttl(Duration::from_secs(60));
        let cache = builder.tags(|_| vec!["all".into()]).handle(&handle).build_local().unwrap();
        scenario(World { handle: handle.clone(), cache, counts: Arc::default() });
    });
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 20;
    config.failure_persistence = shuttle::FailurePersistence::Print;
    EXPLORING.set(true);
    let again = run.clone();
    Runner::new(RandomScheduler::new_from_seed(SEED, SCHEDULES), config.clone()).run(move || run());
    Runner::new(PctScheduler::new_from_seed(SEED, 3, SCHEDULES), config).run(move || again());
    EXPLORING.set(false);
}

#[derive(Clone)]
struct World {
    handle: Seawall,
    cache: Cache<u32, u32>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    row: AtomicU32,
    loads: AtomicU32,
    running: AtomicU32,
}

impl World {
    async fn query(&self) -> u32 {
        assert_eq!(self.counts.running.fetch_add(1, SeqCst), 0, "the ceiling is 1");
        self.counts.loads.fetch_add(1, SeqCst);
        let row = self.counts.row.load(SeqCst);
        switch();
        self.counts.running.fetch_sub(1, SeqCst);
        yield_now().await;
        row
    }

    async fn read(&self, key: u32) -> u32 {
        self.cache.get(&key, || self.query()).await
    }

    /// Runs each part on its own thread, and checks that no flight is left behind.
    fn race(&self, parts: &[fn(&World)]) {
        let spawn = |&part: &fn(&World)| {
            let world = self.clone();
            thread::spawn(move || part(&world))
        };
        parts
            .iter()
            .map(spawn)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(self.cache.store(None).unwrap().flights.len(), 0);
    }
}

fn reader(world: &World) {
    block_on(world.read(1));
}

fn write_then_read(world: &World, invalidate: impl FnOnce()) {
    world.counts.row.store(1, SeqCst);
    invalidate();
    assert_eq!(block_on(world.read(1)), 1, "a read that began after the invalidation");
}

#[test]
fn concurrent_readers_share_one_load() {
    explore(|world| {
        world.race(&[reader, reader, reader]);
        assert_eq!(world.counts.loads.load(SeqCst), 1);
    });
}

#[test]
fn an_invalidation_by_key_beats_every_earlier_load() {
    explore(|world| {
        world.race(&[reader, reader, |world| {
            write_then_read(world, || drop(world.cache.invalidate(&1)))
        }]);
        assert_eq!(block_on(world.read(1)), 1);
    });
}

#[test]
fn a_tag_or_a_clear_beats_every_earlier_load() {
    explore(|world| {
        world.race(&[reader, reader, |world| {
            write_then_read(world, || drop(world.handle.invalidate_tag("all")))
        }]);
        world.counts.row.store(0, SeqCst);
        drop(world.cache.invalidate(&1));
        world.race(&[reader, |world| write_then_read(world, || drop(world.cache.clear()))]);
        assert_eq!(block_on(world.read(1)), 1);
    });
}

#[test]
fn waiters_outlive_cancelled_and_failed_callers() {
    explore(|world| {
        let cancelled = |world: &World| _ = block_on(poll_once(world.read(1)));
        let failing = |world: &World| {
            _ = block_on(
                world.cache.get(&1, || async { io::Result::<u32>::Err(io::Error::other("no")) }),
            )
        };
        world.race(&[cancelled, cancelled, failing, reader]);
    });
}

#[test]
fn a_nested_call_that_joins_a_queued_flight_gets_through() {
    explore(|world| {
        let outer = |world: &World| {
            _ = block_on(
                world
                    .cache
                    .get::<_, u32, _>(&2, || async { world.read(1).await + world.query().await }),
            )
        };
        world.race(&[outer, reader, |world| _ = block_on(world.read(3))]);
        assert_eq!(world.counts.loads.load(SeqCst), 3);
    });
}

#[test]
fn overlapping_batches_load_each_key_once() {
    fn batch(world: &World, keys: [u32; 2]) {
        let load = |keys: Vec<u32>| async {
            world.counts.loads.fetch_add(keys.len() as u32, SeqCst);
            yield_now().await;
            io::Result::Ok(keys.into_iter().map(|key| (key, key)))
        };
        assert_eq!(
            block_on(world.cache.get_many(keys, load)).unwrap(),
            keys.map(|key| (key, key)).into()
        );
    }
    explore(|world| {
        world.race(&[
            |world| batch(world, [1, 2]),
            |world| batch(world, [2, 3]),
            |world| batch(world, [3, 1]),
        ]);
        assert_eq!(world.counts.loads.load(SeqCst), 3);
    });
}

#[test]
fn racing_writers_never_leave_the_older_value() {
    fn writer(world: &World) {
        let write = async {
            switch();
            let written = world.counts.row.fetch_add(1, SeqCst) + 1;
            switch();
            written
        };
        block_on(world.cache.put(&1, || write));
    }
    explore(|world| {
        world.race(&[writer, writer, reader]);
        assert_eq!(block_on(world.read(1)), 2);
    });
}
