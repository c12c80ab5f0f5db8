//! Tokio, on the calling thread. A command has few requests under way, and more threads would
//! only slow its start.

use std::io;

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};

/// For a connection that outlives one call.
pub fn new() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Runs `work`, and does not wait for what it left running, such as a credential plugin or a copy
/// that a signal overtook.
pub fn run<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = new()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
