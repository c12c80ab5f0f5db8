//! What a log tells of the job's setup, so that advice can name a value.

use super::scan::Role;
use crate::Version;

#[derive(Debug, Default)]
pub struct Facts {
    pub version: Option<Version>,
    /// Sizes are in MiB, the driver's first.
    pub heap: [Option<u64>; 2],
    pub limit: [Option<u64>; 2],
    /// What the size of the driver's memory store implies. The JVM's rounding makes it a guess.
    pub likely_driver_heap: Option<u64>,
    pub attempts: u64,
    /// The tasks run in the driver's JVM.
    pub is_local: bool,
    /// YARN's first container holds no driver.
    pub is_yarn_client: bool,
    /// The driver logs at INFO, so a task that starts would show.
    pub shows_tasks: bool,
    /// An executor's own log shows a task.
    pub ran_task: bool,
}

type Read = fn(&mut Facts, Role, &str);

/// A phrase, and what to make of the text after it.
pub const FACTS: &[(&str, Read)] = &[
    ("Running Spark version ", |facts, _, rest| {
        facts.version = rest.split([' ', '"']).next().and_then(Version::parse);
    }),
    ("memory -> name: memory, amount: ", |facts, _, rest| {
        facts.heap[Role::Executor as usize] = number(rest);
    }),
    (" core(s) and ", |facts, _, rest| facts.limit[Role::Executor as usize] = number(rest)),
    // In `kubectl describe pod`, where Spark's request equals its limit.
    ("memory:  ", |facts, role, rest| {
        facts.limit[role as usize] = facts.limit[role as usize].or(mib(rest));
    }),
    ("MemoryStore started with capacity ", |facts, role, rest| {
        if role == Role::Driver {
            facts.likely_driver_heap = mib(rest).map(|store| store * 10 / 6 + 300);
        }
    }),
    ("ApplicationAttemptId: appattempt_", |facts, _, rest| {
        facts.attempts =
            facts.attempts.max(rest.splitn(3, '_').last().and_then(number).unwrap_or(0));
    }),
    ("AM Container for appattempt_", |facts, _, rest| {
        facts.attempts =
            facts.attempts.max(rest.splitn(3, '_').last().and_then(number).unwrap_or(0));
    }),
    ("Starting executor ID driver", |facts, _, _| facts.is_local = true),
    (" executor driver)", |facts, _, _| facts.is_local = true),
    ("yarn.ExecutorLauncher", |facts, _, _| facts.is_yarn_client = true),
    ("AMEndpoint: Driver terminated", |facts, _, _| facts.is_yarn_client = true),
    ("Adding task set ", |facts, _, _| facts.shows_tasks = true),
    ("Executor: Running task ", |facts, _, _| facts.ran_task = true),
];

fn number(text: &str) -> Option<u64> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok().map(u64::from)
}

/// Reads `8.2 GB`, `117.0 MiB` and `896Mi`. Spark and YARN count in powers of two throughout.
pub fn mib(text: &str) -> Option<u64> {
    let text = text.trim_start();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let power = "KMGT".find(unit.trim_start().chars().next()?)? as i32 - 1;
    let size = number.parse::<f64>().ok()? * 1024_f64.powi(power);
    (size < 1e10).then_some(size.ceil() as u64)
}
