//! Kubernetes cluster mode: on the cluster of `lab/kube`, and on a scripted server for faults.

pub mod cluster;
pub mod lab;
pub mod scripted;

mod faults;
mod jobs;
mod objects;
mod sign_in;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::context::Outcome;

pub const NO_WAIT: &str = "-c spark.kubernetes.submission.waitAppCompletion=false";

/// Polls until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_mins(5), "gave up waiting for {what}");
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_secs(1)));
    }
}

/// A command that runs while the test goes on. It does not outlive the test.
pub struct Running {
    child: Child,
    folder: TempDir,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        // A shell's `&` ignores SIGINT, and ferro would keep to that.
        // SAFETY: no handler is installed.
        #[allow(unsafe_code)]
        let _ = unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        let folder = tempfile::tempdir().unwrap();
        let file = |name| File::create(folder.path().join(name)).unwrap();
        Self { child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(), folder }
    }

    /// What `out` or `err` holds so far.
    pub fn read(&self, name: &str) -> String {
        let path: PathBuf = self.folder.path().join(name);
        String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
    }

    /// Waits for the text on either stream.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        eventually(text, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let both = self.read("out") + &self.read("err");
            assert!(both.contains(text) || !has_ended, "no {text:?} in:\n{both}");
            both.contains(text).then_some(())
        });
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    #[track_caller]
    pub fn finish(&mut self) -> Outcome {
        let status = eventually("a command to end", || self.child.try_wait().unwrap());
        Outcome { code: status.code(), stdout: self.read("out"), stderr: self.read("err") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
