//! Spark's four codecs, and gzip. The first bytes tell which it is, so a renamed log still opens.
//!
//! Three of them use the framing of a Java library, not the format's standard one. A stream that
//! stops inside a block fails with `UnexpectedEof`.

use std::io::{self, BufRead, BufReader, Cursor, Read};

const LZ4: &[u8] = b"LZ4Block";
const SNAPPY: &[u8] = b"\x82SNAPPY\0";
const LZF: &[u8] = b"ZV";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
const GZIP: &[u8] = b"\x1f\x8b";
const ZIP: &[u8] = b"PK\x03\x04";

/// lz4-java's own limit. Spark writes blocks of 32 KiB.
const BLOCK_LIMIT: usize = 32 << 20;
const LZ4_SEED: u32 = 0x9747_b28c;

/// The log's text, and whether it was compressed.
pub fn decompress<'a>(mut raw: impl Read + 'a) -> io::Result<(Box<dyn Read + 'a>, bool)> {
    let mut start = Vec::new();
    raw.by_ref().take(8).read_to_end(&mut start)?;
    let is = |magic| start.starts_with(magic);
    let raw = Cursor::new(start.clone()).chain(raw);
    let buffered = |raw| BufReader::with_capacity(128 << 10, raw);
    let blocks =
        |raw, next: NextBlock| Blocks { raw: buffered(raw), next, block: Cursor::default() };
    let text: Box<dyn Read> = match () {
        () if is(ZSTD) => Box::new(zstd::Decoder::with_buffer(buffered(raw))?),
        () if is(LZ4) => Box::new(blocks(raw, lz4_block)),
        () if is(SNAPPY) => Box::new(blocks(raw, snappy_block)),
        () if is(LZF) => Box::new(blocks(raw, lzf_block)),
        () if is(GZIP) => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(raw))),
        () if is(ZIP) => return Err(io::Error::other("it is a zip archive; unzip it first")),
        () => return Ok((Box::new(raw), false)),
    };
    Ok((text, true))
}

/// Gives the text of one block.
type NextBlock = fn(&mut dyn Read) -> io::Result<Vec<u8>>;

struct Blocks<R> {
    raw: R,
    next: NextBlock,
    block: Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Blocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() && !self.raw.fill_buf()?.is_empty() {
            self.block = Cursor::new((self.next)(&mut self.raw)?);
        }
        self.block.read(buffer)
    }
}

/// lz4-java's `LZ4BlockOutputStream`.
fn lz4_block(raw: &mut dyn Read) -> io::Result<Vec<u8>> {
    if array::<8>(raw)? != LZ4 {
        return Err(damaged("lz4"));
    }
    let [token] = array(raw)?;
    let mut number = || array(raw).map(u32::from_le_bytes);
    let (stored, length, checksum) = (number()?, number()?, number()?);
    let mut block = bytes(raw, stored as usize, "lz4")?;
    if token & 0xf0 == 0x20 {
        let mut text = room(length as usize, "lz4")?;
        lz4_flex::block::decompress_into(&block, &mut text).map_err(|_| damaged("lz4"))?;
        block = text;
    }
    // The library keeps 28 bits of the hash, and none for the empty block that ends a stream.
    let is_sound = twox_hash::XxHash32::oneshot(LZ4_SEED, &block) & 0x0fff_ffff == checksum;
    if is_sound || length == 0 { Ok(block) } else { Err(damaged("lz4")) }
}

/// snappy-java's `SnappyOutputStream`.
fn snappy_block(raw: &mut dyn Read) -> io::Result<Vec<u8>> {
    let start = array(raw)?;
    if SNAPPY.starts_with(&start) {
        return array::<12>(raw).map(|_| Vec::new());
    }
    let block = bytes(raw, u32::from_be_bytes(start) as usize, "snappy")?;
    let length = snap::raw::decompress_len(&block).map_err(|_| damaged("snappy"))?;
    let mut text = room(length, "snappy")?;
    snap::raw::Decoder::new().decompress(&block, &mut text).map_err(|_| damaged("snappy"))?;
    Ok(text)
}

/// compress-lzf's `LZFOutputStream`.
fn lzf_block(raw: &mut dyn Read) -> io::Result<Vec<u8>> {
    let [b'Z', b'V', kind @ (0 | 1), high, low] = array::<5>(raw)? else {
        return Err(damaged("lzf"));
    };
    let stored = u16::from_be_bytes([high, low]).into();
    if kind == 0 {
        return bytes(raw, stored, "lzf");
    }
    let length = u16::from_be_bytes(array(raw)?).into();
    lzf::decompress(&bytes(raw, stored, "lzf")?, length).map_err(|_| damaged("lzf"))
}

fn array<const N: usize>(raw: &mut dyn Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    raw.read_exact(&mut bytes).map(|()| bytes)
}

fn bytes(raw: &mut dyn Read, length: usize, codec: &str) -> io::Result<Vec<u8>> {
    let mut bytes = room(length, codec)?;
    raw.read_exact(&mut bytes).map(|()| bytes)
}

fn room(length: usize, codec: &str) -> io::Result<Vec<u8>> {
    if length > BLOCK_LIMIT { Err(damaged(codec)) } else { Ok(vec![0; length]) }
}

fn damaged(codec: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a block of {codec} data is damaged"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_after_any_magic_is_an_error_and_no_panic() {
        let mut random = fastrand::Rng::with_seed(7);
        let headers: [&[u8]; 4] = [
            b"LZ4Block\x25\x20\0\0\0\x40\0\0\0",
            b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01\0\0\0\x20",
            b"ZV\x01\0\x20\0\x40",
            ZSTD,
        ];
        for header in headers.repeat(500) {
            let noise = std::iter::repeat_with(|| random.u8(..)).take(64);
            let raw: Vec<_> = header.iter().copied().chain(noise).collect();
            let (mut text, is_compressed) = decompress(&raw[..]).unwrap();
            assert!(is_compressed && text.read_to_end(&mut Vec::new()).is_err(), "{raw:?}");
        }
    }
}
