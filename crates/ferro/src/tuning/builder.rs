//! Builds archives, one at a time: at once for `ferro cache warm`, or else in a process of its own
//! once the job that missed one has ended.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::{CommandExt, parent_id};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use fetch::cache::Cache;

use super::archive::{Lookup, Recipe};
use crate::cache;

/// What a build needs at its peak, with as much to spare for the user's other jobs.
const MEMORY: u64 = 3 << 30;
const DISK: u64 = 1 << 30;

/// Builds the archive unless it is there, after any builder that is at work.
pub fn build_now(recipe: &Recipe) -> Result<()> {
    let turn = turn(&recipe.cache)?;
    turn.lock()?;
    match recipe.look_up() {
        Lookup::Ready(_) => Ok(()),
        Lookup::Missing | Lookup::Failed(_) => build(recipe),
    }
}

/// Leaves a builder behind. It has its own process group, so that Ctrl-C for the job spares it.
pub fn start(recipe: &Recipe) -> io::Result<()> {
    // Made now and never later: a cache that the caller then deletes stays deleted.
    turn(&recipe.cache)?;
    let mut input = tempfile::tempfile()?;
    input.write_all(&serde_json::to_vec(recipe)?)?;
    input.rewind()?;
    let mut builder = Command::new(std::env::current_exe()?);
    builder.args(["cache", "build", &std::process::id().to_string()]);
    builder.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    builder.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    builder.current_dir("/").process_group(0).spawn().map(drop)
}

/// The builder that `start` left. `job` is the id of the process that started it.
pub fn run(job: u32) -> Result<()> {
    close_inherited_files()?;
    let recipe: Recipe = serde_json::from_reader(io::stdin().lock())?;
    rustix::process::nice(19)?;
    // Short of memory, Linux is to end the builder first.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    while parent_id() == job {
        std::thread::sleep(Duration::from_millis(500));
    }
    let disk = rustix::fs::statvfs(&recipe.cache)?;
    let has_room =
        disk.f_bavail * disk.f_frsize >= DISK && free_memory().is_none_or(|at| at >= MEMORY);
    let turn = turn(&recipe.cache)?;
    if has_room
        && turn.try_lock().is_ok()
        && matches!(recipe.look_up(), Lookup::Missing)
        && recipe.recurs()?
    {
        build(&recipe)?;
    }
    Ok(())
}

fn build(recipe: &Recipe) -> Result<()> {
    let _in_use = recipe.build()?;
    cache::prune(&Cache::new(&recipe.cache), recipe.cache_limit).map(drop)
}

/// The file that a builder locks.
fn turn(cache: &Path) -> io::Result<File> {
    Cache::new(cache).lock_file("builder")
}

/// A caller that reads any pipe to its end must not have to wait for the builder.
#[allow(unsafe_code)]
fn close_inherited_files() -> io::Result<()> {
    let names: Vec<_> = std::fs::read_dir("/dev/fd")?.flatten().map(|at| at.path()).collect();
    for path in names.iter().filter(|path| path.symlink_metadata().is_ok()) {
        if let Some(number @ 3..) = path.file_name().and_then(|at| at.to_str()?.parse().ok()) {
            // SAFETY: the file is open, and this process has opened none of its own that lives.
            unsafe { rustix::io::close(number) };
        }
    }
    Ok(())
}

/// What Linux says is free, on the machine and within a container's limit.
fn free_memory() -> Option<u64> {
    let number = |file: &str, label: &str| -> Option<u64> {
        let text = std::fs::read_to_string(file).ok()?;
        let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
        rest.split_whitespace().next()?.parse().ok()
    };
    let within = |limit, stat, used| Some(number(limit, "")?.saturating_sub(number(stat, used)?));
    let known = [
        number("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10),
        within("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon "),
        within(
            "/sys/fs/cgroup/memory/memory.limit_in_bytes",
            "/sys/fs/cgroup/memory/memory.stat",
            "total_rss ",
        ),
    ];
    known.into_iter().flatten().min()
}
