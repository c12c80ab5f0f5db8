//! A saved log: plain or gzipped, in UTF-8 or as PowerShell writes it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use spark::Installation;
use spark::app::is_job_file;
use spark::diagnosis::{Case, Diagnosis, Scanner};

const BUFFER: usize = 1 << 17;

pub fn is_meant(word: &str) -> bool {
    let ends = |ends: &[&str]| ends.iter().any(|end| word.ends_with(end));
    let exists = Path::new(word).metadata().is_ok_and(|it| !it.is_dir());
    word == "-"
        || word.contains('/')
        || ends(&[".log", ".txt", ".gz", ".out"])
        || (exists && !is_job_file(word))
}

pub fn diagnose(path: &str, spark: Option<&Installation>) -> Result<Diagnosis> {
    let mut scanner = Scanner::default();
    let outcome = match path {
        "-" => scan(Box::new(io::stdin().lock()), &mut scanner),
        _ => File::open(path).and_then(|file| scan(Box::new(file), &mut scanner)),
    };
    let is_cut = outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof);
    if !is_cut {
        outcome.with_context(|| format!("cannot read {path}"))?;
    }
    let mut diagnosis = scanner.diagnose(&Case { spark, ..Case::default() });
    diagnosis.notes.extend(is_cut.then(|| "the file is cut short".to_owned()));
    Ok(diagnosis)
}

fn scan(source: Box<dyn Read>, scanner: &mut Scanner) -> io::Result<()> {
    let (mut start, mut source) = peek(source)?;
    if start.starts_with(b"\x1f\x8b") {
        (start, source) = peek(Box::new(MultiGzDecoder::new(source)))?;
    }
    let encoding = match start[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some(encoding_rs::UTF_16LE),
        [b'P', b'K', 3, 4]
        | [0x28, 0xb5, 0x2f, 0xfd]
        | [0xfd, b'7', b'z', b'X']
        | [b'B', b'Z', b'h', _] => {
            return Err(io::Error::other(
                "it is compressed, and not by gzip; pipe its text to `ferro why -`",
            ));
        }
        _ => None,
    };
    // The decoder goes by the byte-order mark.
    let mut decoder = encoding.map(|encoding| encoding.new_decoder());
    let (mut source, mut text) = (BufReader::with_capacity(BUFFER, source), String::new());
    while let bytes @ [_, ..] = source.fill_buf()? {
        match &mut decoder {
            Some(decoder) => {
                text.clear();
                text.reserve(2 * BUFFER);
                let _ = decoder.decode_to_string(bytes, &mut text, false);
                scanner.feed(text.as_bytes());
            }
            None => scanner.feed(bytes),
        }
        let length = bytes.len();
        source.consume(length);
    }
    Ok(())
}

/// The first bytes, and a reader that still has them.
fn peek(mut source: Box<dyn Read>) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut start = Vec::new();
    source.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(source))))
}
