//! Hadoop's patterns. They are matched one level at a time, so that no more is listed than need be.

use glob::Pattern;
use object_store::ObjectStore;
use object_store::path::Path as Key;

use crate::{Fault, from_hadoop_glob};

pub(super) async fn matching(store: &dyn ObjectStore, pattern: &Key) -> Result<Vec<Key>, Fault> {
    let mut levels = pattern.as_ref().split('/').peekable();
    let mut found = vec![Key::default()];
    while let Some(level) = levels.next() {
        let is_last = levels.peek().is_none();
        if !is_last && !level.contains(['*', '?', '[', '{']) {
            let below = |folder: &Key| Key::parse(format!("{folder}/{level}"));
            found = found.iter().flat_map(below).collect();
            continue;
        }
        let pattern = Pattern::new(&from_hadoop_glob(level))
            .map_err(|cause| Fault::Invalid(cause.to_string()))?;
        for folder in std::mem::take(&mut found) {
            let listing = store.list_with_delimiter(Some(&folder)).await?;
            let files = listing.objects.into_iter().map(|object| object.location);
            let keys = if is_last { files.collect() } else { listing.common_prefixes };
            found.extend(
                keys.into_iter()
                    .filter(|key| key.filename().is_some_and(|name| pattern.matches(name))),
            );
        }
    }
    found.sort();
    Ok(found)
}
