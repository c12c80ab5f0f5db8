//! Unpacks a `.tar.gz` from a path or a URL, once its checksum is right.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use fetch::{Http, Link, Progress};
use flate2::bufread::MultiGzDecoder;
use fs_err::File;
use sha2::{Digest, Sha256, Sha512};
use spark::Problem;

use crate::site::files;

pub enum Source {
    Path(PathBuf),
    Url(Link),
}

impl Source {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(match text.strip_prefix("file://") {
            None if text.contains("://") => Self::Url(Link::parse(text)?),
            path if Path::new(path.unwrap_or(text)).is_dir() => bail!(
                Problem::new(format!("{text} is a folder, not a tarball"))
                    .hint("a Spark that is unpacked needs no install: name it in SPARK_HOME")
            ),
            path => Self::Path(std::fs::canonicalize(path.unwrap_or(text)).map_err(|error| {
                Problem::new(format!("cannot read {text}: {error}"))
                    .hint("give a tarball's path or URL, or a version")
            })?),
        })
    }

    pub fn file_name(&self) -> String {
        let path = match self {
            Self::Path(path) => path,
            Self::Url(link) => Path::new(link.url().path()),
        };
        path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Reads the small file whose name is this one's with `ending` added.
    pub fn read_beside(&self, ending: &str) -> Result<String> {
        let bytes = match self {
            Self::Path(path) => files::read(&format!("{}{ending}", path.display()))?,
            Self::Url(link) => {
                let beside =
                    Link::parse(&format!("{link}{ending}"))?.or_login(link.login().cloned());
                Http::new().read(&beside, 1 << 16)?
            }
        };
        Ok(jvm::decode(&bytes).0.into_owned())
    }
}

/// In lower-case hex.
pub enum Checksum {
    Sha256(String),
    Sha512(String),
}

impl Checksum {
    /// Reads `HEX  name`, as `sha512sum` writes it, or `name: HEX HEX…`, as older releases have it.
    pub fn sha512(text: &str) -> Result<Self, Problem> {
        let words = text.rsplit(':').next().unwrap_or(text).split_whitespace();
        let hex: String =
            words.take_while(|word| word.bytes().all(|at| at.is_ascii_hexdigit())).collect();
        let valid = (hex.len() == 128).then(|| Self::Sha512(hex.to_lowercase()));
        valid.ok_or_else(|| {
            Problem::new("the checksum is not a SHA-512 of 128 hex digits")
                .hint("take it from the release's .sha512 file")
        })
    }

    pub fn hex(&self) -> &str {
        let (Self::Sha256(hex) | Self::Sha512(hex)) = self;
        hex
    }

    fn of(&self, path: &Path) -> io::Result<String> {
        fn hash(mut digest: impl Digest + io::Write, path: &Path) -> io::Result<String> {
            io::copy(&mut BufReader::with_capacity(1 << 18, File::open(path)?), &mut digest)?;
            Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
        }
        match self {
            Self::Sha256(_) => hash(Sha256::new(), path),
            Self::Sha512(_) => hash(Sha512::new(), path),
        }
    }
}

pub fn unpack(source: &Source, checksum: &Checksum, folder: &Path) -> Result<()> {
    let name = source.file_name();
    let download = tempfile::NamedTempFile::new_in(folder)?;
    let path = match source {
        Source::Path(path) => path,
        Source::Url(link) => {
            let progress = Progress::new(format!("Downloading {name}"));
            Http::new().download(link, download.path(), progress.transfer())?;
            download.path()
        }
    };
    let actual = checksum.of(path)?;
    if actual != checksum.hex() {
        bail!(
            Problem::new(format!("{name} does not match its checksum"))
                .all_evidence([
                    format!("expected {}", checksum.hex()),
                    format!("found    {actual}")
                ])
                .hint("download it again")
        );
    }
    extract(path, folder).with_context(|| format!("cannot unpack {name}"))
}

/// `tar` writes nothing outside the folder, but left to itself passes over a `..` in silence.
fn extract(path: &Path, folder: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(MultiGzDecoder::new(BufReader::new(File::open(path)?)));
    let unpack = |mut entry: tar::Entry<_>| match entry.unpack_in(folder)? {
        true => Ok(()),
        false => bail!("the entry {:?} leads out of the archive", entry.path()?),
    };
    let mut folders = Vec::new();
    for entry in archive.entries()? {
        match entry? {
            // A folder may be read-only, so it comes after its files.
            entry if entry.header().entry_type().is_dir() => folders.push(entry),
            entry => unpack(entry)?,
        }
    }
    folders.into_iter().rev().try_for_each(unpack)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_published_forms_of_a_checksum_are_read() {
        let hex = "0123abcd".repeat(16);
        let grouped = format!("spark.tgz: {}", "0123ABCD \r\n ".repeat(16));
        for text in [&hex, &format!("{hex}  spark.tgz\r\n"), &grouped] {
            assert_eq!(Checksum::sha512(text).unwrap().hex(), hex);
        }
        assert!(Checksum::sha512("<html>").is_err());
    }
}
