//! Asks a cluster about one application. Another thread may judge what has come in so far.

use std::io::{self, Write};
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use spark::Redactor;
use spark::app::{AppStatus, State};
use spark::diagnosis::{Case, Diagnosis, Scanner};

use crate::cluster::{Cluster, LogOptions};
use crate::yarn::LogChoice;

#[derive(Default)]
pub struct Inquiry(Mutex<Gathered>);

#[derive(Default)]
struct Gathered {
    scanner: Scanner,
    has_text: bool,
    notes: Vec<String>,
}

impl Inquiry {
    /// The cluster's account comes first: it quotes the logs in part, and the last word counts.
    pub fn gather(&self, cluster: &dyn Cluster, status: &AppStatus, tail: Option<u32>) {
        if status.state == State::Succeeded && !status.hides_result() {
            return;
        }
        let account = cluster.account(&status.id).unwrap_or_default();
        for line in account.lines().chain(status.reason.iter().flat_map(|reason| reason.lines())) {
            let is_marked = line.starts_with("[cluster] ") || line.starts_with("[executor ");
            let mark = if is_marked { "" } else { "[cluster] " };
            self.feed(format!("{mark}{line}\n").as_bytes());
        }
        let attempt = status.details.get("attempt").and_then(|number| number.parse::<i32>().ok());
        let read = |yarn| {
            let options = LogOptions { follow: false, executors: true, tail, yarn };
            let outcome = cluster.logs(&status.id, &options, &mut &*self);
            self.lock().scanner.feed(b"\n");
            outcome
        };
        // A later attempt often fails only on what the first one left behind.
        if attempt > Some(1) {
            let _ = read(LogChoice::of_attempt(1));
        }
        if !matches!(status.state, State::Pending | State::Killed)
            && let Err(error) = read(LogChoice::default())
        {
            let error = format!("{error:#}");
            let first_line = Redactor::urls(error.lines().next().unwrap_or_default());
            self.note(format!("not every log was read: {first_line}"));
        }
    }

    pub fn note(&self, text: String) {
        self.lock().notes.push(text);
    }

    pub fn is_empty(&self) -> bool {
        !self.lock().has_text
    }

    pub fn diagnose(&self, case: &Case) -> Diagnosis {
        let Gathered { scanner, notes, .. } = mem::take(&mut *self.lock());
        let mut diagnosis = scanner.diagnose(case);
        // With a cause in hand, a log that is missing makes no difference.
        if !diagnosis.is_certain || diagnosis.fix.is_none() {
            diagnosis.notes.extend(notes);
        }
        diagnosis
    }

    fn feed(&self, bytes: &[u8]) {
        let mut gathered = self.lock();
        gathered.has_text |= !bytes.is_empty();
        gathered.scanner.feed(bytes);
    }

    fn lock(&self) -> MutexGuard<'_, Gathered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for &Inquiry {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
