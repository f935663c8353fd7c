//! The operator's commands, against nodes that run in this process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use seawall::{Cache, Config, Filter, Seawall, Served, block_on};
use seawall_testkit::{Mode, Proxy, Redis, eventually_blocking};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::command::{Ran, file, path, seawall};

const LONG: Duration = Duration::from_secs(600);

#[derive(Clone, Serialize, Deserialize)]
struct Product {
    id: i64,
    name: String,
}

struct Node {
    products: Cache<i64, Product>,
    slugs: Cache<String, String>,
    rows_read: Arc<AtomicU64>,
}

struct Fleet {
    url: String,
    nodes: Vec<Node>,
}

impl Node {
    fn start(url: &str) -> Self {
        let config = Config::new().ignore_env().redis_url(url).max_lag(LONG);
        let handle = Seawall::new(config.redis_timeout(Duration::from_secs(30))).unwrap();
        eventually_blocking("the node has joined", || block_on(handle.connected()));
        let products = Cache::builder("shop::product").handle(&handle).ttl(LONG);
        Self {
            products: products.tags(|id| vec![format!("shelf{}", id % 2)]).build().unwrap(),
            slugs: Cache::builder("shop::slug").handle(&handle).ttl(LONG).build().unwrap(),
            rows_read: Arc::default(),
        }
    }

    fn served(&self, id: i64) -> io::Result<Served> {
        let load = || async {
            io::Result::Ok(Product { id, name: "x".repeat(id.unsigned_abs() as usize) })
        };
        let (product, served) = block_on(seawall::observe(self.products.get(&id, load)));
        product.map(|_| served)
    }

    fn warmer(&self, lists: &Arc<AtomicU64>) -> seawall::Warmer<io::Error> {
        let (lists, rows_read) = (lists.clone(), self.rows_read.clone());
        let list = move || {
            lists.fetch_add(1, SeqCst);
            stream::iter((1..=1_200).map(Ok))
        };
        self.products.warmer(list, move |ids: Vec<i64>| {
            rows_read.fetch_add(ids.len() as u64, SeqCst);
            let rows: Vec<_> =
                ids.iter().map(|&id| (id, Product { id, name: String::new() })).collect();
            std::future::ready(if ids.contains(&-1) {
                Err(io::Error::other("no such table"))
            } else {
                Ok(rows)
            })
        })
    }
}

impl Fleet {
    fn start(url: String, nodes: usize) -> Self {
        Self { nodes: (0..nodes).map(|_| Node::start(&url)).collect(), url }
    }

    fn run(&self, words: &str, rest: &[&str]) -> Ran {
        seawall(words, &[rest, &["--wait", "60s", "--redis", &self.url]].concat())
    }

    fn acted(&self, words: &str) -> [Value; 2] {
        let result = self.run(words, &["--json"]).json();
        [result["acted"].clone(), result["nodes"].clone()]
    }

    fn served(&self, id: i64) -> Vec<Served> {
        self.nodes.iter().map(|node| node.served(id).unwrap()).collect()
    }
}

const LOADED_ONCE: [Served; 3] = [Served::Loaded, Served::Redis, Served::Redis];

fn find_inspect_invalidate_degrade_and_restore(url: String) {
    let fleet = Fleet::start(url, 3);
    (1..=20).chain([7; 100]).for_each(|id| _ = fleet.served(id));

    let top = fleet.run("top --json --every 10ms", &[]).json();
    assert_eq!(top["nodes"].as_array().unwrap().len(), 3, "the command is not a node");
    let cache = &top["caches"][0];
    assert_eq!([&cache["hottest"][0]["key"], &cache["largest"][0]["key"]], ["7", "20"]);
    assert_eq!(cache["traffic"]["reads"], 0, "top shows what is happening now");
    let traffic = &fleet.run("inspect --json", &[]).json()["caches"][0]["traffic"];
    assert_eq!([&traffic["reads"], &traffic["loads"]], [360, 20]);
    assert!(fleet.run("inspect product", &[]).text().contains("Hottest keys of shop::product"));

    let entry = fleet.run("inspect product 7 --json", &[]).json();
    assert_eq!(entry["stored"]["value"], json!({"id": 7, "name": "xxxxxxx"}));
    assert_eq!((&entry["stored"]["state"], &entry["held_by"]), (&json!("fresh"), &json!(3)));

    assert_eq!(
        fleet.run("invalidate product 7", &[]).text(),
        "Invalidated shop::product 7: 3 of 3 nodes acted.\n"
    );
    assert_eq!(fleet.run("inspect product 7", &[]).code, Some(1));
    assert_eq!((fleet.served(7), fleet.served(8)), (LOADED_ONCE.into(), vec![Served::Local; 3]));

    assert_eq!(fleet.acted("degrade core-only --for 10m"), [3, 3]);
    assert!(fleet.nodes.iter().all(|node| node.served(99).is_err()));
    assert!(fleet.run("top --every 10ms", &[]).text().contains("DEGRADED to core-only"));
    assert_eq!(fleet.acted("degrade off"), [3, 3]);
    assert_eq!(fleet.served(99), LOADED_ONCE);
}

#[test]
fn an_operator_finds_the_hot_key_and_steers_the_fleet() {
    let redis = Redis::start();
    find_inspect_invalidate_degrade_and_restore(redis.url());
    assert_eq!(redis.query::<Vec<String>>(&["KEYS", "seawall:order:*"]), [""; 0]);
}

#[test]
fn it_all_works_on_a_cluster() {
    let cluster = Redis::builder().start_cluster(3, 0);
    find_inspect_invalidate_degrade_and_restore(cluster.url());
    let diagnosis = seawall("doctor --json --wait 60s --redis", &[&cluster.url()]).json();
    assert_eq!(diagnosis["servers"].as_array().unwrap().len(), 3);
}

#[test]
fn a_tag_or_a_clear_ends_its_entries_even_in_a_full_redis() {
    let redis = Redis::start();
    let fleet = Fleet::start(redis.url(), 3);
    for (words, other) in
        [("invalidate --tag shelf1", Served::Local), ("clear product", Served::Loaded)]
    {
        _ = (fleet.served(1), fleet.served(2));
        redis.run(&["CONFIG", "SET", "maxmemory", "1"]);
        assert_eq!(fleet.acted(words), [3, 3]);
        redis.run(&["CONFIG", "SET", "maxmemory", "0"]);
        assert_eq!(
            fleet.run("inspect product 1 --json", &[]).json()["stored"]["state"],
            "invalidated"
        );
        assert_eq!((fleet.served(1), fleet.served(2)[0]), (LOADED_ONCE.into(), other));
    }
}

#[test]
fn names_and_keys_are_read_as_people_type_them_and_stay_text() {
    let redis = Redis::start();
    let fleet = Fleet::start(redis.url(), 1);
    let hostile = "<b>\"x\"\x1b[2J\u{9b}\u{202e}{a}";
    for (key, typed) in [("42", "42"), ("abc", "abc"), ("abc", "\"abc\""), (hostile, hostile)] {
        fleet.nodes[0].slugs.get_blocking(key, || key.to_owned());
        assert_eq!(fleet.run("inspect --json slug", &[typed]).json()["stored"]["value"], key);
        let shown = [
            fleet.run("inspect slug", &[typed]),
            fleet.run("inspect slug", &[]),
            fleet.run("inspect slug --json", &[]),
            fleet.run("invalidate slug", &[typed]),
        ];
        assert!(shown.iter().all(|ran| !ran.text().contains(['\x1b', '\u{9b}', '\u{202e}'])));
        assert_eq!(fleet.nodes[0].slugs.stats().entries, 0);
    }
    fleet.served(-5);
    assert_eq!(fleet.acted("invalidate PRODUCT -5"), [1, 1]);
    fleet.run("invalidate product abc", &[]).gave_up("`abc` is not a key of `shop::product`");
    for words in [
        "inspect prodcut",
        "clear prodcut",
        "warm prodcut",
        "rebuild-filter prodcut",
        "invalidate prodcut 1",
    ] {
        fleet.run(words, &[]).gave_up("did you mean `shop::product`?");
    }
    fleet
        .run("clear product --namespace other", &[])
        .gave_up("no cache is in use in namespace `other`");
}

#[test]
fn inspect_shows_a_lease_and_garbage() {
    let redis = Redis::start();
    let fleet = Fleet::start(redis.url(), 1);
    fleet.nodes[0].slugs.get_blocking("loading", || {
        let entry = fleet.run("inspect slug loading --json", &[]).json();
        assert!(entry["lease_ms"].is_u64() && entry["stored"].is_null(), "{entry}");
        String::new()
    });
    redis.run(&["SET", "seawall:e:shop::product=3", "junk"]);
    assert!(fleet.run("inspect product 3", &[]).text().contains("4 B that are not an entry"));
}

#[test]
fn a_command_that_no_node_confirms_says_so() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port());
    let mut fleet = Fleet::start(redis.url(), 1);
    fleet.served(1);
    let deaf = Node::start(&redis.url_through(&proxy));
    proxy.set_for("XREAD", Mode::HoldReplies);
    eventually_blocking("the deaf node counts as silent", || {
        let ran = seawall("invalidate --tag t --wait 1s --redis", &[&redis.url()]);
        ran.code == Some(1) && ran.stdout.contains("1 of 2 nodes acted, and 1 did not answer")
    });

    drop(deaf);
    fleet.nodes.clear();
    eventually_blocking("both have left", || redis.query::<u32>(&["ZCARD", "seawall:nodes"]) == 0);
    let ran = fleet.run("invalidate shop::product 1", &[]);
    assert!(ran.code == Some(1) && ran.stdout.contains("No node is live"), "{}", ran.stdout);
    assert_eq!(redis.query::<u32>(&["EXISTS", "seawall:e:shop::product=1"]), 0);
}

#[test]
fn one_node_warms_from_its_own_list_or_a_file() {
    let (redis, lists) = (Redis::start(), Arc::default());
    let fleet = Fleet::start(redis.url(), 3);
    fleet.run("warm product", &[]).gave_up("no live node has a warmer");
    let _warmers: Vec<_> = fleet.nodes.iter().map(|node| node.warmer(&lists)).collect();
    let rows_read = || fleet.nodes.iter().map(|node| node.rows_read.load(SeqCst)).sum::<u64>();

    let warmed = fleet.run("warm product --json", &[]).json();
    assert_eq!([&warmed["acted"], &warmed["keys"], &warmed["loaded"]], [1, 1_200, 1_200]);
    assert_eq!((lists.load(SeqCst), rows_read()), (1, 1_200));

    let keys = file("\u{feff}product_id\r\n\r\n1\r\n2001\r\n 2002 \r\n");
    assert!(
        fleet.run("warm product --keys", &[path(&keys)]).text().contains("3 keys, of which 2 had")
    );
    assert_eq!((lists.load(SeqCst), rows_read()), (1, 1_202));

    let bad = file("1\n\n\x1b[2Jx\n");
    fleet.run("warm product --keys", &[path(&bad)]).gave_up(r"line 3: `\u{1b}[2Jx` is not a key");
    fleet.run("warm product --keys", &[path(&file("-1"))]).gave_up("no such table");
}

#[test]
fn a_filter_is_rebuilt_on_command() {
    let (redis, scans) = (Redis::start(), Arc::new(AtomicU64::new(0)));
    let fleet = Fleet::start(redis.url(), 2);
    fleet.run("rebuild-filter product", &[]).gave_up("has a filter");
    for node in &fleet.nodes {
        let filter = Filter::bloom(scans.clone(), |scans| {
            scans.fetch_add(1, SeqCst);
            stream::iter((1..=10).map(io::Result::Ok)).boxed()
        });
        block_on(node.products.filter(filter).into_future()).unwrap();
    }
    let before = scans.load(SeqCst);
    assert_eq!(fleet.acted("rebuild-filter product"), [2, 2]);
    eventually_blocking("a node has scanned", || scans.load(SeqCst) > before);
}
