//! The names that Spark gives to logs and their files (`EventLogFileWriters`).
//!
//! A log is one file, `APP[_ATTEMPT][.CODEC][.inprogress]`, or a rolled one: the folder
//! `eventlog_v2_APP[_ATTEMPT]` with `events_N_…` files and an empty `appstatus_…[.inprogress]`.

use crate::{Error, Result};

const ROLLED: &str = "eventlog_v2_";

/// Whether an entry of the log folder may be a log. Hadoop keeps checksums in hidden files.
pub fn may_be_log(name: &str, is_folder: bool) -> bool {
    if is_folder { name.starts_with(ROLLED) } else { !name.starts_with(['.', '_']) }
}

pub fn is_in_progress(name: &str) -> bool {
    name.ends_with(".inprogress") && !name.starts_with('.')
}

/// Whether the log is that of an application, or of one attempt written as `APP_ATTEMPT`.
pub fn is_log_of(name: &str, id: &str) -> bool {
    let stem = name.strip_prefix(ROLLED).unwrap_or(name).split('.').next().unwrap_or_default();
    let id = id.replace([' ', ':', '/'], "-").replace(['.', '$', '{', '}', '\'', '"'], "_");
    let is_attempt =
        |rest: &str| rest.strip_prefix('_').is_some_and(|it| it.parse::<u32>().is_ok());
    let rest = stem.strip_prefix(&id.to_lowercase());
    rest.is_some_and(|rest| rest.is_empty() || is_attempt(rest))
}

/// The number of a rolled log's file.
pub fn part_number(name: &str) -> Option<u64> {
    name.strip_prefix("events_")?.split_once('_')?.0.parse().ok()
}

/// Whether the History Server has rewritten this part, and all before it, without finished jobs.
pub fn is_compacted(name: &str) -> bool {
    name.ends_with(".compact")
}

/// Those of a rolled log's files that are to be read, in order.
pub fn parts<T>(mut files: Vec<T>, name: impl Fn(&T) -> &str) -> Result<Vec<T>> {
    let number = |file: &T| part_number(name(file));
    files.retain(|file| number(file).is_some());
    files.sort_by_key(|file| (number(file), is_compacted(name(file))));
    let compacted = files.iter().rposition(|file| is_compacted(name(file)));
    files.drain(..compacted.unwrap_or(0));
    // A part that was unpacked by hand lies beside its original.
    files.dedup_by_key(|file| number(file));
    let first = compacted.and_then(|_| number(&files[0])).unwrap_or(1);
    let expected = (first..=u64::MAX).zip(&files).find(|(at, file)| number(file) != Some(*at));
    match expected {
        Some((missing, _)) => Err(Error::MissingPart(missing)),
        None => Ok(files),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_finds_its_attempts_and_no_longer_id() {
        for name in ["app_1_7", "app_1_7_2.lz4.inprogress", "eventlog_v2_app_1_7_1"] {
            assert!(is_log_of(name, "App_1_7"), "{name}");
        }
        assert!(!is_log_of("app_1_70", "app_1_7"));
        assert!(!is_log_of("app_1_7_1", "app_1_7_2"));
    }

    #[test]
    fn parts_are_ordered_by_number_from_the_last_compaction() {
        let order = |names: &[&'static str]| parts(names.to_vec(), |name| name);
        let names =
            ["events_10_a", "appstatus_a", "events_9_a.compact", "events_9_a", "events_8_a"];
        assert_eq!(order(&names).unwrap(), ["events_9_a.compact", "events_10_a"]);
        assert_eq!(order(&["events_1_a", "events_1_a.zstd"]).unwrap(), ["events_1_a"]);
        assert!(matches!(order(&["events_1_a", "events_3_a"]), Err(Error::MissingPart(2))));
    }
}
