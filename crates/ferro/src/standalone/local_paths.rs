//! Nothing is uploaded, so a path on this machine's own disk may mean nothing to a worker.

use std::net::UdpSocket;
use std::path::Path;

use spark::checks::Finding;
use spark::{HostPort, Job, Problem, Resource};

const SHOWN: usize = 5;

pub fn check(job: &Job) -> Option<Finding> {
    let paths = job.all_files().filter_map(Resource::local_path);
    let own: Vec<_> = paths.filter(|path| is_shared(path) == Some(false)).collect();
    let problem = Problem::new(
        "nothing is uploaded: every worker must see these paths of this machine's disk",
    )
    .some_evidence(SHOWN, own.iter().map(|path| path.display()))
    .hint(format!("set {} to a place that they can read, copy them to each worker, or use an hdfs://, s3a:// or https:// URL", super::upload::PATH_KEY));
    (!own.is_empty()).then(|| Finding::warning("local-path", problem))
}

/// Whether the job's file is a path that the worker at `address` is not known to see.
pub fn is_doubtful(job: &Job, address: &str) -> bool {
    let Some(path) = job.application.file().and_then(Resource::local_path) else { return false };
    // Only an address of this machine can be bound.
    let is_here = |worker: HostPort| UdpSocket::bind(format!("{}:0", worker.host)).is_ok();
    is_shared(&path).is_none_or(|shared| !shared && !HostPort::parse(address).is_some_and(is_here))
}

/// Whether a file is on a network file system. `None` if it does not exist.
#[cfg(target_os = "linux")]
fn is_shared(path: &Path) -> Option<bool> {
    // NFS, CIFS, SMB2, FUSE, Ceph, Lustre, GPFS, BeeGFS, AFS, GFS2 and OCFS2.
    const KINDS: [u32; 11] = [
        0x6969,
        0xff53_4d42,
        0xfe53_4d42,
        0x6573_5546,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
        0x5346_414f,
        0x0116_1970,
        0x7461_636f,
    ];
    Some(KINDS.contains(&(rustix::fs::statfs(path).ok()?.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_shared(path: &Path) -> Option<bool> {
    const MNT_LOCAL: u64 = 0x1000;
    Some(u64::from(rustix::fs::statfs(path).ok()?.f_flags) & MNT_LOCAL == 0)
}
