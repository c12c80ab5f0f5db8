//! Which memory ran out, and what to set it to. Sizes are in MiB.

use super::advice::Clue;
use super::facts::mib;
use super::scan::Role;
use crate::units;

const LEAST_OVERHEAD: u64 = 384;

/// Rounds up to a figure that a person would choose.
fn spell(size: u64) -> String {
    units::spell(size.next_multiple_of(if size > 2048 { 1024 } else { 512 }) << 20)
}

fn known_heap(clue: &Clue) -> Option<u64> {
    let key = format!("spark.{}.memory", clue.side());
    clue.facts.heap[clue.role as usize].or_else(|| clue.setting(&key))
}

fn size_in(clue: &Clue, wanted: &str) -> Option<u64> {
    mib(clue.find(wanted)?)
}

pub fn heap(clue: &Clue) -> (String, String) {
    let is_driver = clue.role == Role::Driver;
    // The estimate may be a little over the true size.
    let estimate = clue.facts.likely_driver_heap.filter(|_| is_driver).map(|it| it - it / 32);
    let raise = match known_heap(clue).or(estimate) {
        Some(heap) => format!("set --{{side}}-memory {}", spell(heap * 2)),
        None => "double --{side}-memory".into(),
    };
    let otherwise = match is_driver {
        true => "bring less to the driver with collect, toPandas and broadcasts",
        false => {
            "make tasks smaller with more partitions, or run fewer at once with --executor-cores"
        }
    };
    ("{who} ran out of heap".into(), format!("{raise}, or {otherwise}"))
}

/// The JVM's own limits are not lifted by a larger overhead.
pub fn native(clue: &Clue) -> (String, String) {
    let number = |wanted| clue.find(wanted)?.parse::<u64>().ok().map(|bytes| bytes >> 20);
    let fix = if clue.text.contains("Metaspace") {
        "raise or remove -XX:MaxMetaspaceSize in spark.{side}.extraJavaOptions".into()
    } else if clue.find("(?i)(direct ?(?:buffer )?memory)").is_some() {
        let wanted = number(r"(?:reserve|allocate) (\d+) byte").unwrap_or(0);
        let size = number(r"(?:limit|max): (\d+)")
            .map(|limit| spell((2 * limit).max(limit + wanted).clamp(1, 1 << 32)));
        format!(
            "add -XX:MaxDirectMemorySize={} to spark.{{side}}.extraJavaOptions, and on a cluster \
             raise spark.{{side}}.memoryOverhead to hold it",
            size.as_deref().unwrap_or("SIZE")
        )
    } else {
        "raise spark.{side}.memoryOverhead; for threads, also the limit on processes".into()
    };
    ("{who} ran out of memory outside its heap".into(), fix)
}

/// A heap cannot outgrow its size, so a process over its limit needs more of everything else.
fn more_overhead(clue: &Clue, used: Option<u64>, limit: Option<u64>) -> String {
    let is_launcher = clue.role == Role::Driver && clue.facts.is_yarn_client;
    let key = format!("spark.{}.memoryOverhead", if is_launcher { "yarn.am" } else { clue.side() });
    let reason = "Python and native code live outside the heap, so a larger heap does not help";
    let heap = known_heap(clue);
    let Some(limit) = limit.or(heap.map(|heap| heap + (heap / 10).max(LEAST_OVERHEAD))) else {
        return format!("raise {key}. {reason}");
    };
    let given = clue.setting(&key).or(heap.map(|heap| limit.saturating_sub(heap)));
    let overhead = given.unwrap_or(limit / 11).max(LEAST_OVERHEAD);
    let more = (2 * used.unwrap_or(0).saturating_sub(limit)).max(limit / 4).max(overhead);
    let unless = match given {
        Some(_) => String::new(),
        None => format!(", or add {} if you set it already", spell(more)),
    };
    format!("set {key}={}{unless}. {reason}", spell(overhead + more))
}

pub fn physical_limit(clue: &Clue) -> (String, String) {
    let usage = clue.find(r"([\d.]+ \w+ of [\d.]+ \w+) physical memory");
    let (used, limit) = (usage.and_then(mib), size_in(clue, r"of ([\d.]+ \w+) physical memory"));
    let usage = usage.map(|usage| format!(" ({usage})")).unwrap_or_default();
    (
        format!("YARN killed {{who}} for going over its physical memory{usage}"),
        more_overhead(clue, used, limit.or(clue.facts.limit[clue.role as usize])),
    )
}

pub fn pod_limit(clue: &Clue) -> (String, String) {
    let limit = clue.facts.limit[clue.role as usize];
    let size = limit.map(|limit| format!(" of {limit} MiB")).unwrap_or_default();
    (
        format!("Kubernetes killed {{who}} for going over its memory limit{size}"),
        more_overhead(clue, None, limit),
    )
}

pub fn virtual_limit(clue: &Clue) -> (String, String) {
    let usage = clue.find(r"([\d.]+ \w+ of [\d.]+ \w+) virtual memory");
    let container = size_in(clue, r"of ([\d.]+ \w+) physical memory").filter(|size| *size > 0);
    let ratio =
        usage.and_then(mib).zip(container).map(|(used, size)| (used * 5).div_ceil(size * 4));
    let ratio = ratio.map(|ratio| format!(" to {ratio}")).unwrap_or_default();
    let usage = usage.map(|usage| format!(" ({usage})")).unwrap_or_default();
    (
        format!("YARN killed {{who}} for going over its virtual memory{usage}"),
        format!(
            "on the nodes, set yarn.nodemanager.vmem-check-enabled=false or raise \
             yarn.nodemanager.vmem-pmem-ratio{ratio}; the limit also grows with \
             spark.{{side}}.memoryOverhead"
        ),
    )
}

pub fn result_size(clue: &Clue) -> (String, String) {
    let size = size_in(clue, r"tasks \(([\d.]+ \w+)\)");
    let raise = size.map_or("raise spark.driver.maxResultSize".into(), |size| {
        format!("set spark.driver.maxResultSize={} or more", spell(2 * size))
    });
    (
        "the tasks' results are too large for the driver to collect".into(),
        format!(
            "write the data out in place of collecting it, or {raise}, with --driver-memory above that"
        ),
    )
}
