//! Marks each line of a log with its source. Many lines make one write, since stdout would
//! otherwise make a system call for each.

use std::io::{self, Write};
use std::iter;

pub struct Marker {
    prefix: Vec<u8>,
    text: Vec<u8>,
    is_in_line: bool,
}

impl Marker {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.into(), text: Vec::new(), is_in_line: false }
    }

    /// The log's next pieces as one text. A piece may end anywhere.
    pub fn mark<'p>(&mut self, pieces: impl IntoIterator<Item = &'p [u8]>) -> &[u8] {
        self.text.clear();
        for line in pieces.into_iter().flat_map(lines) {
            if !self.is_in_line {
                self.text.extend_from_slice(&self.prefix);
            }
            self.text.extend_from_slice(line);
            self.is_in_line = !line.ends_with(b"\n");
        }
        &self.text
    }

    /// What keeps the next source's mark at the start of a line.
    pub fn end(self) -> &'static [u8] {
        if self.is_in_line && !self.prefix.is_empty() { b"\n" } else { b"" }
    }
}

/// Prints lines, between which those of other logs may come.
pub fn write(out: &mut dyn Write, prefix: &str, text: &[u8]) -> io::Result<()> {
    let mut marker = Marker::new(prefix);
    out.write_all(if prefix.is_empty() { text } else { marker.mark([text]) })?;
    out.write_all(marker.end())
}

/// Each line with its break, which only the last may lack.
pub fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text).map_or(text.len(), |at| at + 1);
        text.split_off(..end).filter(|line| !line.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_cut_anywhere_has_one_mark_on_each_line() {
        let log = b"one\n\ntwo\r\nthree";
        for (prefix, marked) in [("", &log[..]), ("> ", b"> one\n> \n> two\r\n> three\n")] {
            for (start, rest) in (0..=log.len()).map(|cut| log.split_at(cut)) {
                let mut marker = Marker::new(prefix);
                let mut printed = marker.mark([start]).to_vec();
                printed.extend(marker.mark([rest]));
                printed.extend(marker.end());
                assert_eq!(printed, marked);
            }
        }
    }
}
