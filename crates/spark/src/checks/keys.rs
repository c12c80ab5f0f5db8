//! Keys that Spark will not read. Jobs and libraries have keys of their own, so an unknown key is
//! a finding only if it is very close to one of Spark's.

use std::cell::LazyCell;

use super::known::{Known, Retired};
use super::{Finding, Subject};
use crate::{Origin, Problem, Setting};

/// How many unknown keys are compared with all the known ones.
const COMPARED: usize = 200;
const PREFIX_HINT: &str = "start the key with `spark.`, or remove it";

/// Families of keys that the classes with the declarations do not name, and ferro's own keys.
const UNDECLARED: &[&str] = &[
    "spark.executorEnv.",
    "spark.hadoop.",
    "spark.sql.catalog.",
    "spark.yarn.appMasterEnv.",
    super::SKIP_KEY,
    "spark.ferro.cache.maxSize",
    "spark.ferro.forceDownloadSchemes",
    "spark.ferro.java.downloadUrl",
    "spark.ferro.java.searchPath",
    "spark.ferro.kubernetes.secretsInConfigMap",
    "spark.ferro.project.build",
    "spark.ferro.project.kind",
    "spark.ferro.python.bundle",
    "spark.ferro.python.installer",
    "spark.ferro.python.platform",
    "spark.ferro.python.uploadOnce",
    "spark.ferro.python.version",
    "spark.ferro.sparkVersion",
    "spark.ferro.standalone.leaderTimeout",
    "spark.ferro.standalone.maxRestarts",
    "spark.ferro.standalone.sendEnv",
    "spark.ferro.standalone.startWait",
    "spark.ferro.history.url",
    "spark.ferro.standalone.tokenFile",
    "spark.ferro.standalone.uploadPath",
    "spark.ferro.startTimeout",
    "spark.ferro.tuning",
    "spark.ferro.why.timeout",
    "spark.ferro.yarn.shareJars",
];

/// Starts of keys that old guides still recommend, and of which the jars may keep no trace.
const FORGOTTEN: &[(&str, &str)] = &[
    ("spark.akka.frameSize", "use spark.rpc.message.maxSize"),
    ("spark.akka.", "remove it; the spark.rpc.* settings took its place"),
    ("spark.kubernetes.executorEnv.", "use spark.executorEnv.NAME"),
    ("spark.memory.useLegacyMode", "remove it"),
    ("spark.shuffle.consolidateFiles", "remove it"),
    ("spark.shuffle.memoryFraction", "use spark.memory.fraction"),
    ("spark.sql.tungsten.enabled", "remove it"),
    ("spark.storage.memoryFraction", "use spark.memory.storageFraction"),
    ("spark.yarn.driver.memoryOverhead", "use spark.driver.memoryOverhead"),
    ("spark.yarn.executor.memoryOverhead", "use spark.executor.memoryOverhead"),
];

/// Spark drops every key that does not start with `spark.`.
pub(super) fn foreign(Subject { layered, known, .. }: &Subject) -> Vec<Finding> {
    let finding = |Setting { key, origin, .. }: &Setting| {
        let (family, rest) = key.split_once('.').unwrap_or((key, ""));
        let in_file = matches!(origin, Origin::File { .. });
        // A stray line may be the second half of a secret, and an odd key may hold its value.
        let is_word = family.len() <= 16 && !family.contains(|c: char| c.is_ascii_digit());
        let is_shown = is_plain(key) && !rest.is_empty() && (is_word || family == "log4j");
        let hint = match family {
            _ if in_file && key.starts_with('-') => {
                "write `KEY VALUE` on each line, with no option before it".into()
            }
            "export" => "variables go in spark-env.sh".into(),
            _ if !is_shown => PREFIX_HINT.into(),
            "fs" | "dfs" | "hive" | "mapreduce" | "mapred" | "parquet" | "yarn" | "hadoop" => {
                format!("write spark.hadoop.{key}")
            }
            _ if known.kinds.contains_key(&format!("spark.{key}")) => format!("write spark.{key}"),
            _ if is_slip(&family.to_lowercase(), "spark") => format!("write spark.{rest}"),
            _ => PREFIX_HINT.into(),
        };
        let name = if is_shown { key } else { "a key" };
        let problem =
            Problem::new(format!("Spark ignores {name}, which does not start with `spark.`"));
        Finding::warning("unknown-key", problem.evidence(format!("from {origin}")).hint(hint))
    };
    let is_foreign = |key: &str| !key.starts_with("spark.") && super::slips::in_key(key).is_none();
    layered.iter().filter(|at| is_foreign(&at.key)).take(COMPARED).map(finding).collect()
}

pub(super) fn unknown(subject @ Subject { known, spark, .. }: &Subject) -> Vec<Finding> {
    let is_unknown = |key: &str| {
        let is_declared = known.kinds.contains_key(key) || known.retired.contains_key(key);
        let is_ours = |at: &&str| *at == key || (at.ends_with('.') && key.starts_with(at));
        !is_declared && !UNDECLARED.iter().any(is_ours) && is_plain(key) && !known.kinds.is_empty()
    };
    let declared = known.kinds.keys().chain(UNDECLARED.iter().copied());
    let (families, keys): (Vec<_>, Vec<_>) = declared.partition(|key| key.ends_with('.'));
    let keys = LazyCell::new(|| Vec::from_iter(keys.iter().map(|key| (*key, alphabet(key)))));
    let meant = |typed: &str| meant(typed, known, &keys, &families);
    let finding = |setting: &Setting| {
        let forgotten = FORGOTTEN.iter().find(|(start, _)| setting.key.starts_with(start));
        let (check, hint) = match forgotten {
            Some((_, advice)) => ("retired-key", advice.to_string()),
            None => ("unknown-key", format!("did you mean {}?", meant(&setting.key)?)),
        };
        let owner = match setting.key.starts_with("spark.ferro.") {
            true => "ferro".to_owned(),
            false => format!("Spark {}", spark.version),
        };
        let problem = Problem::new(format!("{owner} has no setting {}", setting.key));
        Some(Finding::warning(check, problem.evidence(subject.show(setting)).hint(hint)))
    };
    subject.written().filter(|at| is_unknown(&at.key)).take(COMPARED).filter_map(finding).collect()
}

pub(super) fn retired(subject: &Subject) -> Vec<Finding> {
    let finding = |setting: &Setting| {
        let key = &setting.key;
        let (message, hint) = match subject.known.retired.get(key)? {
            Retired::Renamed { to } => {
                (format!("{key} has been renamed"), Some(format!("use {to}")))
            }
            Retired::Deprecated { since, advice } => {
                (format!("{key} is deprecated since Spark {since}"), advice.clone())
            }
            Retired::Removed { since, default, advice } => {
                let fails = if *default == setting.value {
                    ""
                } else {
                    ", and a session refuses this value"
                };
                (format!("{key} was removed in Spark {since}{fails}"), advice.clone())
            }
        };
        let problem = Problem::new(message).evidence(subject.show(setting));
        let hint = hint.filter(|hint| !hint.is_empty()).unwrap_or("remove it".into());
        Some(Finding::warning("retired-key", problem.hint(hint)))
    };
    subject.written().filter_map(finding).collect()
}

/// The known key that `typed` is a slip for. Each of `keys` comes with its `alphabet`.
fn meant(typed: &str, known: &Known, keys: &[(&str, u64)], families: &[&str]) -> Option<String> {
    // The slowest test, so it comes last.
    let is_current = |key: &&str| !known.retired.contains_key(*key);
    let completed = [typed.replacen("spark.", "spark.sql.", 1), format!("{typed}.enabled")];
    // A slip is two edits at most, and each changes two letters at most.
    let own = alphabet(typed);
    let near = keys.iter().filter(|(_, its)| (own ^ its).count_ones() <= 4).map(|(key, _)| *key);
    let near = near.filter(|key| letters(key).eq(letters(typed)) || has_one_slip(typed, key));
    let near = near.filter(is_current);
    let in_family = |family: &str| {
        let start = family.strip_suffix('.')?;
        let (end, _) = typed.match_indices('.').nth(start.matches('.').count())?;
        let (head, rest) = typed.split_at(end);
        // Short names, such as `hive`, are a slip away from too many others.
        let is_long = start.rsplit('.').next()?.len() > 4;
        let is_near = is_long && head != start && has_one_slip(head, start);
        let all = || keys.iter().map(|(key, _)| key).chain(families);
        let is_taken = || all().any(|key| key.starts_with(head) && is_current(key));
        (is_near && is_current(&family) && !is_taken()).then(|| format!("{start}{rest}"))
    };
    near.min_by_key(|key| strsim::damerau_levenshtein(key, typed))
        .map(String::from)
        .or_else(|| completed.into_iter().find(|key| known.kinds.contains_key(key)))
        .or_else(|| families.iter().copied().find_map(in_family))
}

/// From the end, where keys differ soonest.
fn letters(key: &str) -> impl Iterator<Item = u8> {
    key.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
}

/// A bit for each letter or digit that a key holds.
fn alphabet(key: &str) -> u64 {
    key.chars().filter_map(|c| c.to_digit(36)).fold(0, |bits, digit| bits | 1 << digit)
}

/// Whether the keys differ in one of their dotted parts, and little.
fn has_one_slip(typed: &str, key: &str) -> bool {
    let dots = |key: &str| key.bytes().filter(|byte| *byte == b'.').count();
    if typed.len().abs_diff(key.len()) > 2 || dots(typed) != dots(key) {
        return false;
    }
    let mut differing = typed.split('.').zip(key.split('.')).filter(|(a, b)| a != b);
    match (differing.next(), differing.next()) {
        (Some((typed, part)), None) => is_slip(&typed.to_lowercase(), &part.to_lowercase()),
        _ => false,
    }
}

fn is_slip(typed: &str, word: &str) -> bool {
    // Each such letter takes an edit, and counting them is far quicker.
    if typed.bytes().filter(|letter| !word.as_bytes().contains(letter)).count() > 2 {
        return false;
    }
    let distance = strsim::damerau_levenshtein(typed, word);
    match word.len() {
        // Two letters swapped, or one added.
        ..4 => distance <= 1 && word.chars().all(|c| typed.contains(c)) && word.len() == 3,
        4..8 => distance <= 1,
        _ => distance <= 2,
    }
}

fn is_plain(key: &str) -> bool {
    key.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
}
