//! Prints logs that arrive in pieces, from more than one source, with each byte once.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};

use crate::marker;

/// A longer line is printed before its end has come.
const LONGEST_LINE: usize = 1 << 20;

pub struct Printer<'a> {
    out: &'a mut dyn Write,
    /// Applies to the first piece of each log.
    pub tail: Option<u32>,
    logs: BTreeMap<(String, String), Progress>,
}

#[derive(Default)]
struct Progress {
    read: u64,
    prefix: String,
    /// Held back, so that lines of different logs do not run into each other.
    unfinished: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub fn new(out: &'a mut dyn Write, tail: Option<u32>) -> Self {
        Self { out, tail, logs: BTreeMap::new() }
    }

    /// Whether any log was found, even an empty one.
    pub fn has_found(&self) -> bool {
        !self.logs.is_empty()
    }

    /// How much of a log has been taken.
    pub fn offset(&self, container: &str, file: &str) -> u64 {
        self.logs.get(&(container.into(), file.into())).map_or(0, |log| log.read)
    }

    /// `content` goes on from `offset`.
    pub fn take(
        &mut self,
        container: &str,
        file: &str,
        prefix: &str,
        content: impl Read,
    ) -> io::Result<()> {
        let log = self.logs.entry((container.into(), file.into())).or_default();
        log.prefix = prefix.to_owned();
        let mut content = BufReader::with_capacity(1 << 16, content);
        if let Some(count) = self.tail.filter(|_| log.read == 0) {
            let (lines, length) = last_lines(&mut content, count as usize)?;
            log.read += length;
            return log.print(&Vec::from(lines).concat(), self.out);
        }
        while let piece @ [_, ..] = content.fill_buf()? {
            let length = piece.len();
            log.print(piece, self.out)?;
            log.read += length as u64;
            content.consume(length);
        }
        Ok(())
    }

    /// Prints the lines that have no end.
    pub fn finish(&mut self) -> io::Result<()> {
        let mut unfinished = self.logs.values_mut().filter(|log| !log.unfinished.is_empty());
        unfinished.try_for_each(|log| log.print(b"\n", self.out))
    }
}

impl Progress {
    fn print(&mut self, piece: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let is_long = self.unfinished.len() >= LONGEST_LINE;
        let end = memchr::memrchr(b'\n', piece).map(|at| at + 1);
        let Some(end) = end.or(is_long.then_some(piece.len())) else {
            self.unfinished.extend(piece);
            return Ok(());
        };
        self.unfinished.extend(&piece[..end]);
        marker::write(out, &self.prefix, &self.unfinished)?;
        self.unfinished.clear();
        self.unfinished.extend(&piece[end..]);
        Ok(())
    }
}

/// With the length of all that was read.
fn last_lines(content: &mut impl BufRead, count: usize) -> io::Result<(VecDeque<Vec<u8>>, u64)> {
    let (mut lines, mut total, mut line) = (VecDeque::new(), 0, Vec::new());
    while content.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut line)? > 0 {
        total += line.len() as u64;
        lines.push_back(line);
        line = if lines.len() > count { lines.pop_front().unwrap_or_default() } else { Vec::new() };
        line.clear();
    }
    Ok((lines, total))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_cut_anywhere_print_whole_lines_once() {
        let (first, second) = (b"one\ntwo\nthree", b"x\ny\n");
        for cut in 0..=first.len() {
            let mut out = Vec::new();
            let mut printer = Printer::new(&mut out, None);
            printer.take("a", "log", "[a] ", &first[..cut]).unwrap();
            printer.take("b", "log", "[b] ", &second[..]).unwrap();
            printer
                .take("a", "log", "[a] ", &first[printer.offset("a", "log") as usize..])
                .unwrap();
            printer.finish().unwrap();
            let mut lines = Vec::from_iter(str::from_utf8(&out).unwrap().lines());
            lines.sort_by_key(|line| &line[..3]);
            assert_eq!(lines, ["[a] one", "[a] two", "[a] three", "[b] x", "[b] y"]);
        }
    }

    #[test]
    fn a_tail_cuts_only_the_first_piece() {
        let mut out = Vec::new();
        let mut printer = Printer::new(&mut out, Some(1));
        printer.take("a", "log", "", &b"1\n2\n"[..]).unwrap();
        printer.take("a", "log", "", &b"3\n4\n"[..]).unwrap();
        assert_eq!(out, b"2\n3\n4\n");
    }
}
