//! SIGINT and SIGTERM, for commands that have something to undo or to say before they end.

use std::fmt::Display;

use anyhow::{Result, bail};
use spark::Problem;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::cluster::way_back;

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// The exit code for a signal that came too late to undo the work.
    late: Option<u8>,
}

impl Signals {
    /// From here on, neither signal ends the process by itself.
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            late: None,
        })
    }

    /// Waits for a signal, and gives the exit code that a shell would.
    pub async fn next(&mut self) -> u8 {
        if let Some(code) = self.late.take() {
            return code;
        }
        tokio::select! {
            _ = self.interrupt.recv() => 130,
            _ = self.terminate.recv() => 143,
        }
    }

    /// Drops `work` at a signal.
    pub async fn race<T>(&mut self, work: impl Future<Output = T>) -> Result<T, u8> {
        tokio::select! {
            biased;
            result = work => Ok(result),
            code = self.next() => Err(code),
        }
    }

    /// A signal tells the work to undo itself. A second one does not wait for that.
    pub async fn cancelling<T>(
        &mut self,
        cancel: &CancellationToken,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut work = std::pin::pin!(work);
        let code = match self.race(&mut work).await {
            Ok(result) => return result,
            Err(code) => code,
        };
        cancel.cancel();
        let result = match self.race(work).await {
            Ok(result) => result,
            Err(code) => {
                bail!(Problem::new("interrupted again, so objects may be left").exit_code(code))
            }
        };
        self.late = Some(code);
        result.map_err(|error| {
            error.downcast().map_or_else(|other| other, |it: Problem| it.exit_code(code).into())
        })
    }

    /// A signal ends the waiting for the application `id`, and not the job.
    pub async fn detaching<T>(
        &mut self,
        id: impl Display,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let stopped = |code| Problem::new("stopped waiting").hint(way_back(id)).exit_code(code);
        self.race(work).await.map_err(stopped)?
    }
}
