//! SIGINT, SIGTERM and SIGHUP, for commands that have something to undo or to say before they end.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use anyhow::{Result, bail};
use futures_util::future::select_all;
use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use spark::Problem;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::cluster::way_back;
use crate::{output, runtime};

/// How long requests under way may take after a signal. One that is cut off may still be carried out.
pub const GRACE: Duration = Duration::from_secs(3);
/// A closing terminal and `timeout` both signal the process and then its group. That is one request.
const ECHO: Duration = Duration::from_secs(1);

pub struct Signals {
    /// Each with the exit code that a shell would give.
    caught: Vec<(Signal, u8)>,
    /// The exit code for a signal that came too late to undo the work.
    late: Option<u8>,
    last: Option<Instant>,
}

impl Signals {
    /// From here on, no signal ends the process by itself. One that the caller ignores, as
    /// `nohup` does, stays ignored.
    pub fn catch() -> io::Result<Self> {
        let mut caught = Vec::new();
        for number in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|number| !is_ignored(*number)) {
            caught.push((signal(SignalKind::from_raw(number))?, 128 + number as u8));
        }
        Ok(Self { caught, late: None, last: None })
    }

    /// Waits for a signal, and gives the exit code that a shell would.
    pub async fn next(&mut self) -> u8 {
        if let Some(code) = self.late.take() {
            return code;
        }
        while !self.caught.is_empty() {
            let arrivals = self.caught.iter_mut().map(|(signal, _)| Box::pin(signal.recv()));
            let (_, index, _) = select_all(arrivals).await;
            if self.last.is_none_or(|last| last.elapsed() > ECHO) {
                self.last = Some(Instant::now());
                return self.caught[index].1;
            }
        }
        std::future::pending().await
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
                let hint = "`ferro list` shows whether there is a job; after an hour, \
                    `ferro cache prune` with the same --master and namespace removes the rest";
                let problem = Problem::new("interrupted again, so objects may be left").hint(hint);
                bail!(problem.exit_code(code))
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
        self.race(work).await.map_err(|code| stopped_waiting(id).exit_code(code))?
    }
}

/// `Signals` for work that blocks. A thread of its own listens, and ends the process.
pub struct Lookout(Arc<Mutex<Orders>>);

#[derive(Default)]
struct Orders {
    last_words: Option<Problem>,
    /// How long the work may go on after a signal.
    patience: Duration,
    heard: Option<u8>,
}

impl Lookout {
    /// After a signal the work gets `patience` to undo itself, or until a second signal.
    pub fn holding(last_words: Problem, patience: Duration) -> io::Result<Self> {
        let runtime = runtime::new()?;
        let mut signals = runtime.block_on(async { Signals::catch() })?;
        let orders = Orders { last_words: Some(last_words), patience, heard: None };
        let orders = Arc::new(Mutex::new(orders));
        let lookout = Self(orders.clone());
        thread::spawn(move || runtime.block_on(Self(orders).keep_watch(&mut signals)));
        Ok(lookout)
    }

    /// A signal ends the waiting for the application `id`, and not the job.
    pub fn detaching(id: &str) -> io::Result<Self> {
        Self::holding(stopped_waiting(id), Duration::ZERO)
    }

    /// Goes over to `detaching`, unless a signal has come. The error is that one's exit code.
    pub fn detach(&self, id: &str) -> Result<(), u8> {
        let mut orders = self.orders();
        orders.heard.map_or(Ok(()), Err)?;
        (orders.last_words, orders.patience) = (Some(stopped_waiting(id)), Duration::ZERO);
        Ok(())
    }

    /// The exit code for a signal that has come.
    pub fn heard(&self) -> Option<u8> {
        self.orders().heard
    }

    async fn keep_watch(&self, signals: &mut Signals) {
        let code = signals.next().await;
        let patience = {
            let mut orders = self.orders();
            orders.heard = Some(code);
            orders.patience
        };
        let _ = timeout(patience, signals.next()).await;
        // The lock is kept, so that the work cannot end as if nothing had been said.
        let mut orders = self.orders();
        if let Some(problem) = orders.last_words.take() {
            output::failure(&problem.into());
            process::exit(code.into())
        }
    }

    fn orders(&self) -> MutexGuard<'_, Orders> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        self.orders().last_words = None;
    }
}

pub fn stopped_waiting(id: impl Display) -> Problem {
    Problem::new("stopped waiting").hint(way_back(id))
}

#[allow(unsafe_code)]
fn is_ignored(number: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
