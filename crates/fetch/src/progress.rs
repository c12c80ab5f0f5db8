//! Progress on stderr for a set of transfers: a bar on a terminal, else one plain line.

use std::io::{IsTerminal, Write, stderr};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const REDRAW: Duration = Duration::from_millis(80);
const BAR_WIDTH: u64 = 20;

/// Prints nothing until a transfer reports, and clears its bar when dropped.
pub struct Progress {
    label: String,
    terminal: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    done: u64,
    total: u64,
    drawn: Option<Instant>,
}

impl Progress {
    /// `label` says what is going on, such as "Downloading Spark 4.2.1".
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), terminal: stderr().is_terminal(), state: Mutex::default() }
    }

    /// The callback for one transfer. Any number may run at once, and each may start over.
    pub fn transfer(&self) -> impl FnMut(u64, Option<u64>) + Send + '_ {
        let mut counted = (0, 0);
        move |done, total| {
            let total = total.unwrap_or(done).max(done);
            let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            state.done = state.done - counted.0 + done;
            state.total = (state.total.saturating_sub(counted.1)).saturating_add(total);
            counted = (done, total);
            self.draw(&mut state);
        }
    }

    fn draw(&self, state: &mut State) {
        let text = match state.drawn {
            None if !self.terminal => format!("{}\n", self.label),
            Some(drawn) if !self.terminal || drawn.elapsed() < REDRAW => return,
            _ => format!("\r{} {}\x1b[K", self.label, bar(state.done, state.total)),
        };
        state.drawn = Some(Instant::now());
        // Progress is not worth failing for.
        let _ = stderr().write_all(text.as_bytes());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.terminal && self.state.get_mut().is_ok_and(|state| state.drawn.is_some()) {
            let _ = stderr().write_all(b"\r\x1b[K");
        }
    }
}

fn bar(done: u64, total: u64) -> String {
    let filled = "=".repeat((done * BAR_WIDTH / total.max(1)).min(BAR_WIDTH) as usize);
    let mib = |bytes| bytes as f64 / f64::from(1 << 20);
    format!("[{filled:width$}] {:.1}/{:.1} MiB", mib(done), mib(total), width = BAR_WIDTH as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_that_starts_over_is_counted_once() {
        let progress = Progress::new("Downloading");
        let (mut first, mut second) = (progress.transfer(), progress.transfer());
        first(3 << 20, Some(4 << 20));
        second(1 << 20, None);
        first(1 << 20, Some(4 << 20));
        let state = progress.state.lock().unwrap();
        assert_eq!(bar(state.done, state.total), "[========            ] 2.0/5.0 MiB");
    }
}
