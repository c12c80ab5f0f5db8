//! Keeps what is slow to read from an installed Spark's jars.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fetch::cache::Cache;
use serde::Serialize;
use serde::de::DeserializeOwned;
use spark::Installation;

const KIND: &str = "facts-v2";
const FILE: &str = "table.json";

/// What `read` gives, for as long as the files in `from` stay as they are. A cache that is damaged
/// or cannot be written costs only time.
pub fn cached<T: Serialize + DeserializeOwned, E: From<std::io::Error>>(
    cache: &Cache,
    spark: &Installation,
    what: &str,
    from: impl IntoIterator<Item = String>,
    read: impl Fn() -> Result<T, E>,
) -> Result<T, E> {
    let Installation { home, version, jars, .. } = spark;
    let stamps = from.into_iter().flat_map(fs::metadata);
    let stamps = stamps.map(|at| (at.len(), at.mtime(), at.mtime_nsec()));
    let parts = [what, env!("CARGO_PKG_VERSION"), home, &format!("{:?}", Vec::from_iter(stamps))];
    let name = Cache::name(parts.into_iter().chain(jars.iter().map(String::as_str)));
    let mut fresh = None;
    let write = |folder: &Path| {
        let bytes = serde_json::to_vec(fresh.insert(read()?)).map_err(std::io::Error::from)?;
        Ok::<_, E>(fs::write(folder.join(FILE), bytes)?)
    };
    let entry = cache.get_or_build(KIND, &name, &format!("the {what} of Spark {version}"), write);
    let stored =
        || serde_json::from_str(&fs::read_to_string(entry.ok()?.path().join(FILE)).ok()?).ok();
    fresh.or_else(stored).map(Ok).unwrap_or_else(|| {
        let _ = cache.remove(KIND, &name);
        read()
    })
}
