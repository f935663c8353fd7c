//! The attributes. They are documented here, where their examples can run.

/// Caches a function: in the process, in Redis if there is one, and with every defence switched on.
///
/// ```
/// # use std::io;
/// # struct Pool;
/// # impl Pool { async fn name(&self, _: i64) -> io::Result<Option<String>> { Ok(Some("Rope".into())) } }
/// #[seawall::cached(ttl = "5m", skip(db))]
/// async fn name(db: &Pool, id: i64) -> io::Result<Option<String>> {
///     db.name(id).await
/// }
///
/// # seawall::block_on(async {
/// assert_eq!(name(&Pool, 7).await?.as_deref(), Some("Rope"));
/// name_cache().invalidate(&7).await;
/// # io::Result::Ok(()) }).unwrap();
/// ```
///
/// The function may be async or plain, free or a method, and its signature stays as written. `Err` is
/// never stored, and `None` is stored as "absent". Both are recognised through aliases.
///
/// # Keys
///
/// Every argument is part of the key, `self` too, unless it is in `skip(..)`. One argument is the key
/// itself and several are a tuple, in their owned forms: `(&str, Option<&str>)` gives
/// `(String, Option<String>)`. Keys need `Clone`, `Eq` and `Hash`, values need `Clone`, and unless the
/// cache is `local` both need `Serialize` and `Deserialize`.
///
/// Each instantiation of a generic function or `impl` has its own cache. Type parameters that only
/// skipped arguments use make no difference.
///
/// # Errors
///
/// A call can be refused or time out, so its error type needs `From<seawall::Error>` or the option
/// `error`. A function with no `Result` and no `fallback` waits its turn instead.
///
/// # Options
///
/// Every setting of [`CacheBuilder`](crate::CacheBuilder) is an option of the same name, and `ttl` is
/// required. Literals are read as in configuration (`"5m"`, `"64MiB"`, `"lru"`) and checked at compile
/// time. Other expressions go to the builder, and the first call panics if one is out of range.
///
/// | Option | Meaning |
/// |---|---|
/// | `skip(db, self)` | Arguments that are not part of the key. |
/// | `name = "product"` | The name in Redis and in configuration. Default: the function's full path. |
/// | `local` | The cache never leaves the process, and needs no serde. |
/// | `background` | Loads run as tasks, on clones of the arguments. Async functions only. |
/// | `tags = [format!("user:{id}"), ..]` | Tags made from key arguments. An item may end in `for x in xs`. |
/// | `fallback = expr` | The answer, without its `Ok`, to a refusal, a timeout or an outage. Never stored. |
/// | `error = mapper` | Turns a [`seawall::Error`](crate::Error) into the function's error. |
/// | `outage_if = f` | Which errors mean that the source is down. Default: connection errors, among an error's causes. |
/// | `cache = product` | Uses another function's cache. An upper-case name or any other expression is a [`Cache`](crate::Cache). |
/// | `batch = ids` | The argument that lists keys. |
/// | `via = products` | A hit comes from that batch function's cache, and otherwise the body runs. |
///
/// # Batches
///
/// The body gets only the missing ids, `batch_size` at a time, and returns a map or a `Vec` of pairs.
/// An id that it leaves out is absent. Other key arguments are part of each key.
///
/// ```
/// use std::collections::HashMap;
///
/// #[seawall::cached(ttl = "5m", batch = ids, merge = "2ms")]
/// async fn squares(ids: &[u32]) -> HashMap<u32, u32> {
///     ids.iter().map(|&id| (id, id * id)).collect()
/// }
///
/// // Concurrent misses become one call of `squares`.
/// #[seawall::cached(via = squares)]
/// async fn square(id: u32) -> Option<u32> {
///     squares(&[id]).await.remove(&id)
/// }
///
/// assert_eq!(seawall::block_on(square(3)), Some(9));
/// ```
///
/// # The accessor
///
/// Beside `f` the attribute puts `f_cache()`, which returns its [`Cache`](crate::Cache).
/// [`evicts`] and [`updates`] need it. A trait impl can hold no extra item, and a private method looks
/// the same to an attribute, so a method without `pub` or `pub(..)` is cached but has no accessor.
/// A bare `#[cached]` on the `impl` block supplies it:
///
/// ```
/// trait Prices {
///     fn get(&self, id: u32) -> u32;
///     fn set(&mut self, id: u32, price: u32);
/// }
///
/// struct Shop(u32);
///
/// #[seawall::cached]
/// impl Prices for Shop {
///     #[seawall::cached(ttl = "5m", skip(self))]
///     fn get(&self, _id: u32) -> u32 {
///         self.0
///     }
///
///     #[seawall::evicts(Self::get(id))]
///     fn set(&mut self, id: u32, price: u32) {
///         self.0 = price;
///     }
/// }
///
/// let mut shop = Shop(5);
/// assert_eq!(shop.get(1), 5);
/// shop.set(1, 6);
/// assert_eq!(shop.get(1), 6);
/// ```
///
/// A trait's function that mentions neither `self` nor `Self` always needs that line (error E0407).
#[doc(inline)]
pub use seawall_macros::cached;
/// Invalidates entries when a function ends, however it ends, and once more after `settle`.
///
/// ```
/// #[seawall::cached(ttl = "5m", tags = format!("shop:{shop}"))]
/// async fn price(shop: &str, id: u32) -> Option<u32> {
///     # None /*
///     ..
///     # */
/// }
///
/// #[seawall::evicts(price(shop, id) for id in ids)]
/// async fn discount(shop: String, ids: &[u32]) {}
///
/// #[seawall::evicts(tag(format!("shop:{shop}")))]
/// fn close(shop: &str) {}
/// ```
///
/// | Target | Invalidates |
/// |---|---|
/// | `product(id)`, `a::price(shop, id)`, `Self::find(self, id)` | One entry of a [`cached`] function. Pass its key arguments only, owned or borrowed. |
/// | `all(product)` | The whole cache. |
/// | `tag(text)` | Every entry with the tag, in every cache. |
/// | `key(CACHE, &key)` | One entry of a [`Cache`](crate::Cache) that was declared by hand. |
/// | `target for x in xs` | The target for each element. |
///
/// Targets are computed before the body runs. `use a::product` does not import the accessor, so name
/// a function from another module by its path.
///
/// Inside [`transaction`](crate::transaction), evictions wait for its end. A function that is handed a
/// database transaction outside one logs a warning, once.
#[doc(inline)]
pub use seawall_macros::evicts;
/// Stores a write's result as an entry's new value, as [`Cache::put`](crate::Cache::put) does.
///
/// The function returns the cache's value, in an `Option`, a `Result`, both or neither. If it fails, is
/// cancelled, runs in a transaction or races with anything else on that key, the key is invalidated
/// instead. The one target is written as for [`evicts`].
///
/// ```
/// #[seawall::cached(ttl = "5m")]
/// fn name(id: u32) -> String {
///     format!("product {id}")
/// }
///
/// #[seawall::updates(name(id))]
/// fn rename(id: u32, new: &str) -> String {
///     new.trim().to_owned()
/// }
///
/// rename(7, " Rope ");
/// assert_eq!(name(7), "Rope");
/// ```
#[doc(inline)]
pub use seawall_macros::updates;
