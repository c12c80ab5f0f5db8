//! gzip on every core. The header holds a digest, so an archive is known without being read.
//!
//! The pieces are deflated apart and make one member: Java's reader can stop early at a second.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread::{self, JoinHandle};

use fetch::cache::Cache;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use sha2::{Digest, Sha256};

const PIECE: usize = 1 << 20;
const LEVEL: u32 = 2;
/// Deflate, with a comment, no time and no system.
const HEADER: &[u8] = b"\x1f\x8b\x08\x10\0\0\0\0\0\xffferro-archive-v1 ";
const DIGEST_LENGTH: usize = 32;
/// The digest, a space, the file's length and the comment's end.
const LABEL_LENGTH: usize = DIGEST_LENGTH + 1 + 16 + 1;
const LAST_BLOCK: [u8; 2] = [3, 0];

pub struct Writer {
    file: File,
    piece: Vec<u8>,
    under_way: VecDeque<JoinHandle<io::Result<Deflated>>>,
    at_once: usize,
    crc: Crc,
    digests: Vec<[u8; 32]>,
}

struct Deflated {
    bytes: Vec<u8>,
    crc: Crc,
    digest: [u8; 32],
}

impl Writer {
    pub fn new(mut file: File) -> io::Result<Self> {
        file.write_all(&[HEADER, &[0; LABEL_LENGTH]].concat())?;
        let at_once = 2 * thread::available_parallelism().map_or(1, usize::from).min(32);
        let (piece, under_way) = (Vec::with_capacity(PIECE), VecDeque::new());
        Ok(Self { file, piece, under_way, at_once, crc: Crc::new(), digests: Vec::new() })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        let (sum, amount) = (self.crc.sum().to_le_bytes(), self.crc.amount().to_le_bytes());
        self.file.write_all(&[&LAST_BLOCK[..], &sum, &amount].concat())?;
        let label = format!("{} {:016x}", Cache::name(&self.digests), self.file.metadata()?.len());
        self.file.write_all_at(label.as_bytes(), HEADER.len() as u64)
    }

    fn start_piece(&mut self) {
        let piece = std::mem::replace(&mut self.piece, Vec::with_capacity(PIECE));
        self.under_way.push_back(thread::spawn(move || deflate(&piece)));
    }

    /// Writes the oldest pieces, until only `left` are under way.
    fn collect(&mut self, left: usize) -> io::Result<()> {
        for piece in self.under_way.drain(..self.under_way.len().saturating_sub(left)) {
            let Deflated { bytes, crc, digest } = piece.join().expect("deflate does not panic")?;
            self.file.write_all(&bytes)?;
            self.crc.combine(&crc);
            self.digests.push(digest);
        }
        Ok(())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(PIECE - self.piece.len());
        self.piece.extend_from_slice(&bytes[..count]);
        if self.piece.len() == PIECE {
            self.start_piece();
            self.collect(self.at_once)?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.piece.is_empty() {
            self.start_piece();
        }
        self.collect(0)
    }
}

fn deflate(piece: &[u8]) -> io::Result<Deflated> {
    let mut encoder = DeflateEncoder::new(Vec::with_capacity(PIECE / 2), Compression::new(LEVEL));
    encoder.write_all(piece)?;
    // This ends on a whole byte, and does not mark the block as the last.
    encoder.flush()?;
    let (bytes, mut crc) = (std::mem::take(encoder.get_mut()), Crc::new());
    crc.update(piece);
    Ok(Deflated { digest: Sha256::digest(&bytes).into(), bytes, crc })
}

/// What identifies the content of an archive that ferro wrote, if it is whole.
pub fn digest(archive: &Path) -> Option<String> {
    // Opening a pipe would wait.
    let length = archive.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
    let mut start = [0; HEADER.len() + LABEL_LENGTH - 1];
    File::open(archive).ok()?.read_exact(&mut start).ok()?;
    let (digest, stated) = str::from_utf8(start.strip_prefix(HEADER)?).ok()?.split_once(' ')?;
    let is_sound = digest.len() == DIGEST_LENGTH && digest.bytes().all(|it| it.is_ascii_hexdigit());
    (is_sound && u64::from_str_radix(stated, 16) == Ok(length)).then(|| digest.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_content_comes_back_from_one_member() {
        let (mut random, mut digests) = (fastrand::Rng::with_seed(8), Vec::new());
        for length in [0, 1, PIECE - 1, PIECE, PIECE + 1, 5 * PIECE + 7] {
            let mut content = vec![0; length];
            random.fill(&mut content[length / 3..]);
            let file = tempfile::NamedTempFile::new().unwrap();
            let mut writer = Writer::new(file.reopen().unwrap()).unwrap();
            content
                .chunks(random.usize(1000..2 * PIECE))
                .for_each(|it| writer.write_all(it).unwrap());
            writer.finish().unwrap();
            let mut read = Vec::new();
            flate2::read::GzDecoder::new(file.reopen().unwrap()).read_to_end(&mut read).unwrap();
            assert!(read == content, "{length}");
            let found = digest(file.path()).unwrap();
            assert!(!digests.contains(&found));
            digests.push(found);
            file.as_file().set_len(file.path().metadata().unwrap().len() - 1).unwrap();
            assert_eq!(digest(file.path()), None);
        }
    }
}
