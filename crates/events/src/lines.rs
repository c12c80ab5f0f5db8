//! Splits a log into lines, and passes over unwanted events without holding them: one query's plan
//! can run to hundreds of megabytes.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::event::{self, Event, Kind};
use crate::{Error, Result, codec};

pub const LINE_LIMIT: u64 = 256 << 20;
/// Only one event above this size is in memory at a time.
pub const LARGE: usize = 8 << 20;
/// Enough of a line to tell its event.
const PEEK: u64 = 128;

/// Logs are listed side by side, and those with large events take turns.
static TURN: Mutex<()> = Mutex::new(());

pub struct Lines<'a> {
    text: BufReader<UpToCut<'a>>,
    wanted: fn(Kind) -> bool,
    count: u64,
    turn: Option<MutexGuard<'static, ()>>,
    pub is_compressed: bool,
}

pub struct Line {
    number: u64,
    /// Where it is in the caller's buffer.
    range: Range<usize>,
}

/// What one line turned out to be.
pub enum Parsed {
    Event(Event),
    Other,
    /// The writer had not finished it.
    CutOff,
}

impl<'a> Lines<'a> {
    pub fn new(raw: impl Read + 'a, wanted: fn(Kind) -> bool) -> Result<Self> {
        let (text, is_compressed) = codec::decompress(raw)?;
        let text = BufReader::with_capacity(256 << 10, UpToCut { text, is_cut: false });
        Ok(Self { text, wanted, count: 0, turn: None, is_compressed })
    }

    /// Appends the next line that may be wanted to `buffer`.
    pub fn next(&mut self, buffer: &mut Vec<u8>) -> Result<Option<Line>> {
        let start = buffer.len();
        loop {
            if self.text.by_ref().take(PEEK).read_until(b'\n', buffer)? == 0 {
                return Ok(None);
            }
            self.count += 1;
            let is_whole = buffer.ends_with(b"\n");
            let name = event::leading_name(&buffer[start..]);
            if name.is_some_and(|name| !Kind::of(name).is_some_and(self.wanted)) {
                buffer.truncate(start);
                if !is_whole {
                    self.text.skip_until(b'\n')?;
                }
                continue;
            }
            if !is_whole && self.is_longer(LARGE as u64, buffer)? {
                self.turn
                    .get_or_insert_with(|| TURN.lock().unwrap_or_else(PoisonError::into_inner));
                if self.is_longer(LINE_LIMIT - LARGE as u64, buffer)? {
                    return Err(Error::TooLong(self.count));
                }
            }
            return Ok(Some(Line { number: self.count, range: start..buffer.len() }));
        }
    }

    /// Reads on to the line's end, unless that is more than `limit` bytes away.
    fn is_longer(&mut self, limit: u64, buffer: &mut Vec<u8>) -> io::Result<bool> {
        let length = self.text.by_ref().take(limit).read_until(b'\n', buffer)?;
        Ok(length as u64 == limit && !buffer.ends_with(b"\n"))
    }

    /// Whether the compressed stream stopped inside a block.
    pub fn is_cut(&self) -> bool {
        self.text.get_ref().is_cut
    }
}

impl Line {
    pub fn parse(&self, buffer: &[u8]) -> Result<Parsed> {
        let line = &buffer[self.range.clone()];
        let json = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii();
        if json.is_empty() {
            return Ok(Parsed::Other);
        }
        match event::parse(json) {
            Ok(event) => Ok(event.map_or(Parsed::Other, Parsed::Event)),
            Err(_) if self.number == 1 && event::leading_name(json).is_none() => {
                Err(Error::NotALog)
            }
            Err(_) if !line.ends_with(b"\n") => Ok(Parsed::CutOff),
            Err(error) => {
                // The parser's own message may quote the log, and counts lines from this one.
                let cause =
                    if error.is_data() { "a field is missing or wrong" } else { "not JSON" };
                Err(Error::Damaged { line: self.number, cause: cause.into() })
            }
        }
    }
}

/// Ends where the writer of a compressed log has got to.
struct UpToCut<'a> {
    text: Box<dyn Read + 'a>,
    is_cut: bool,
}

impl Read for UpToCut<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A running application may have written more since, which would start inside a block.
        if self.is_cut {
            return Ok(0);
        }
        self.text.read(buffer).or_else(|error| {
            self.is_cut = error.kind() == io::ErrorKind::UnexpectedEof;
            if self.is_cut { Ok(0) } else { Err(error) }
        })
    }
}
