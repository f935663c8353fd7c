//! The process-wide default can be installed only once, so this has a process to itself.

use std::time::Duration;

use seawall::{Cache, Config, Seawall, install};
use seawall_testkit::{Redis, eventually};

#[tokio::test]
async fn a_cache_used_before_set_up_joins_the_fleet_with_its_invalidations() {
    let redis = Redis::start();
    let config =
        Config::new().ignore_env().redis_url(redis.url()).redis_timeout(Duration::from_secs(5));
    let builder = || Cache::<u32, u32>::builder("early").ttl(Duration::from_secs(600));
    let other_node = Seawall::new(config.clone()).unwrap();
    let (there, here) =
        (builder().handle(&other_node).build().unwrap(), builder().build().unwrap());
    let read = async |cache: &Cache<u32, u32>, key: u32, loaded: u32| {
        cache.get(&key, || async { loaded }).await
    };

    assert_eq!([read(&there, 1, 10).await, read(&there, 2, 20).await], [10, 20]);
    assert_eq!(read(&here, 1, 11).await, 11);
    here.invalidate(&2).await;

    install(config.clone()).unwrap();
    assert_eq!(read(&here, 1, 12).await, 10, "it reads the fleet's value, not its own early one");
    eventually("the early invalidation arrives", async || read(&there, 2, 21).await == 21).await;
    there.invalidate(&1).await;
    eventually("it follows the fleet", async || read(&here, 1, 13).await == 13).await;

    assert!(install(config).unwrap_err().to_string().contains("installed already"));
}
