//! Reads whole logs. The calling thread decompresses and sums, while others parse.
//! It reads no further while a large event is on its way.

mod sums;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::mem;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};

use crate::lines::{LARGE, Line, Lines, Parsed};
use crate::{Application, Result};
use sums::Sums;

const BATCH_BYTES: usize = 512 << 10;
/// More would only wait for the calling thread.
const MOST_PARSERS: usize = 4;
const BATCHES_PER_PARSER: usize = 2;

/// Takes a log's files in order.
#[derive(Default)]
pub struct Replay {
    sums: Sums,
}

struct Batch {
    text: Vec<u8>,
    lines: Vec<Line>,
}

struct Parser {
    batches: Sender<Batch>,
    results: Receiver<(Result<Vec<Parsed>>, Vec<u8>)>,
}

impl Replay {
    pub fn read(&mut self, raw: &mut dyn Read) -> Result<()> {
        let mut lines = Lines::new(raw, |_| true)?;
        let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_PARSERS);
        thread::scope(|scope| {
            let parsers: Vec<_> = (0..count).map(|_| Parser::start(scope)).collect();
            // Batches go round the parsers and are collected in the same order.
            let (mut sent, mut summed, mut has_more) = (0, 0, true);
            // A new buffer would cost a page fault for each 4 KiB of the log.
            let (mut spare, mut held) = (Vec::new(), 0);
            while has_more || summed < sent {
                if has_more && sent - summed < count * BATCHES_PER_PARSER && held < LARGE {
                    let batch = Batch::read(&mut lines, mem::take(&mut spare))?;
                    has_more = batch.text.len() >= BATCH_BYTES;
                    held += batch.text.len();
                    parsers[sent % count].batches.send(batch).expect("no parser panics");
                    sent += 1;
                } else {
                    let (results, text) =
                        parsers[summed % count].results.recv().expect("no parser panics");
                    held -= text.len();
                    spare = text;
                    results?.into_iter().for_each(|parsed| self.sums.apply(parsed));
                    summed += 1;
                }
            }
            if lines.is_cut() {
                self.sums.apply(Parsed::CutOff);
            }
            Ok(())
        })
    }

    /// `None` if the application's start is not in the log.
    pub fn finish(self) -> Option<Application> {
        Some(self.sums.finish()).filter(|application| application.outline.has_started)
    }
}

impl Batch {
    fn read(lines: &mut Lines, mut text: Vec<u8>) -> Result<Self> {
        text.clear();
        text.shrink_to(2 * BATCH_BYTES);
        let mut batch = Self { text, lines: Vec::new() };
        while batch.text.len() < BATCH_BYTES
            && let Some(line) = lines.next(&mut batch.text)?
        {
            batch.lines.push(line);
        }
        Ok(batch)
    }
}

impl Parser {
    fn start<'scope>(scope: &'scope Scope<'scope, '_>) -> Self {
        let ((batches, inbox), (outbox, results)) = (mpsc::channel::<Batch>(), mpsc::channel());
        scope.spawn(move || {
            for Batch { text, lines } in inbox {
                let parsed = lines.iter().map(|line| line.parse(&text)).collect();
                // The reader has left if an earlier batch was damaged.
                let _ = outbox.send((parsed, text));
            }
        });
        Self { batches, results }
    }
}
