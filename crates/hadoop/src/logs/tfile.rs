//! The default format (`AggregatedLogFormat`, on `TFile` and `BCFile`): blocks of records, one
//! record for each container, with the list of blocks at the end.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::rc::Rc;

use super::{LogFile, LogSink, Source, read_array, read_text};
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50";
/// The offset of the list of indexes, a version and the magic number.
const TAIL: u64 = 8 + 4 + 16;
/// Blocks have 256 KiB or more, so this is over 250 GiB of logs.
const MAX_BLOCKS: u64 = 1 << 20;

struct Block {
    compression: Rc<str>,
    offset: u64,
    stored: u64,
    raw: u64,
}

pub(super) fn read(source: &Source, sink: &mut dyn LogSink) -> Result<()> {
    let all = blocks(source).and_then(|blocks| {
        let mut blocks = blocks.iter();
        blocks.try_for_each(|(block, count)| {
            Ok(records(BufReader::new(open(source, block)?), *count, sink)?)
        })
    });
    match all {
        Err(Error::Io(error))
            if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData) =>
        {
            Err(source.damaged())
        }
        all => all,
    }
}

fn open<'a>(source: &Source<'a>, block: &Block) -> Result<impl Read + use<'a>> {
    Ok(source.block(block.offset, block.stored, &block.compression)?.take(block.raw))
}

/// Each with the number of its records.
fn blocks(source: &Source) -> Result<Vec<(Block, u64)>> {
    let end = source.status.length.checked_sub(TAIL).ok_or_else(|| source.damaged())?;
    let start = u64::from_be_bytes(read_array(&mut &source.bytes(end, 8)?[..])?);
    let indexes = source.bytes(start, end.checked_sub(start).ok_or_else(|| source.damaged())?)?;
    let indexes = &mut &indexes[..];
    let (mut blocks, mut counts) = (Vec::new(), Vec::new());
    for _ in 0..size(indexes)? {
        let (name, compression) = (text(indexes)?, text(indexes)?.into());
        let place = block(indexes, &compression)?;
        if name == "data:BCFile.index" {
            blocks = places(BufReader::new(open(source, &place)?.take(super::MAX_INDEX)))?;
        } else if name == "data:TFile.index" {
            counts = record_counts(BufReader::new(open(source, &place)?.take(super::MAX_INDEX)))?;
        }
    }
    if blocks.len() != counts.len() {
        return Err(source.damaged());
    }
    Ok(blocks.into_iter().zip(counts).collect())
}

fn places(mut index: impl Read) -> io::Result<Vec<Block>> {
    let (compression, count) = (text(&mut index)?.into(), size(&mut index)?);
    if count > MAX_BLOCKS {
        return Err(ErrorKind::InvalidData.into());
    }
    (0..count).map(|_| block(&mut index, &compression)).collect()
}

/// After the file's first key come, for each block, its last key and the number of its records.
fn record_counts(mut index: impl BufRead) -> io::Result<Vec<u64>> {
    text(&mut index)?;
    let mut counts = Vec::new();
    while !index.fill_buf()?.is_empty() {
        size(&mut index)?;
        text(&mut index)?;
        counts.push(size(&mut index)?);
    }
    Ok(counts)
}

fn block(from: &mut impl Read, compression: &Rc<str>) -> io::Result<Block> {
    Ok(Block {
        compression: compression.clone(),
        offset: size(from)?,
        stored: size(from)?,
        raw: size(from)?,
    })
}

fn records(mut block: impl BufRead, count: u64, sink: &mut dyn LogSink) -> io::Result<()> {
    for left in (0..count).rev() {
        size(&mut block)?;
        let key = java_text(&mut block)?;
        let is_wanted = key.starts_with("container_") && sink.wants(&key);
        // A large record always ends its block, so a large log that nobody wants is not read.
        if !is_wanted && left == 0 {
            break;
        }
        let mut value = BufReader::new(Chunks { from: &mut block, left: 0, last: false });
        while is_wanted && !value.fill_buf()?.is_empty() {
            let name = java_text(&mut value)?;
            let length = java_text(&mut value)?.parse().map_err(|_| ErrorKind::InvalidData)?;
            let mut content = value.by_ref().take(length);
            sink.take(&LogFile { container: key.clone(), name, length }, &mut content)?;
            io::copy(&mut content, &mut io::sink())?;
        }
        io::copy(&mut value, &mut io::sink())?;
    }
    Ok(())
}

/// A value comes in pieces, each after its length. The length is negative if more follow.
struct Chunks<R> {
    from: R,
    left: u64,
    last: bool,
}

impl<R: Read> Read for Chunks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 && !self.last {
            let length = number(&mut self.from)?;
            (self.left, self.last) = (length.unsigned_abs(), length >= 0);
        }
        let count = self.from.by_ref().take(self.left).read(buffer)?;
        if count == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.left -= count as u64;
        Ok(count)
    }
}

/// TFile's own variable-length integer. The first byte gives the high bits and how many bytes follow.
fn number(from: &mut impl Read) -> io::Result<i64> {
    let first = i64::from(i8::from_be_bytes(read_array(from)?));
    let (high, more) = match first {
        -32.. => (first, 0),
        -72.. => (first + 52, 1),
        -104.. => (first + 88, 2),
        -120.. => (first + 112, 3),
        -125.. => (i8::from_be_bytes(read_array(from)?).into(), first + 128),
        _ => return Err(ErrorKind::InvalidData.into()),
    };
    (0..more).try_fold(high, |sum, _| Ok(sum << 8 | i64::from(read_array::<1>(from)?[0])))
}

fn size(from: &mut impl Read) -> io::Result<u64> {
    number(from)?.try_into().map_err(|_| ErrorKind::InvalidData.into())
}

fn text(from: &mut impl Read) -> io::Result<String> {
    let length = size(from)?;
    read_text(from, length)
}

fn java_text(from: &mut impl Read) -> io::Result<String> {
    let length = u16::from_be_bytes(read_array(from)?);
    read_text(from, length.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_of_too_many_blocks_is_damage() {
        // No codec's name, 2^30 blocks, and zeros without end, as a compressed index can give.
        let index = [0, 0x83, 0x40, 0, 0, 0].chain(io::repeat(0));
        assert_eq!(places(index).err().unwrap().kind(), ErrorKind::InvalidData);
    }
}
