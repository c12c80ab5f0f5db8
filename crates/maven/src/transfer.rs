//! Brings one file into the cache. Nothing gets there unless it is whole and matches its checksum.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::thread;

use fetch::cache::Cache;
use fetch::{Fault, Http, Link, Progress};
use sha1::{Digest, Sha1};

use crate::Error;
use crate::files::{Found, Wanted};
use crate::memo::Stamp;
use crate::repository::Root;
use crate::xml::{self, Element};

/// The kind of cache entry that holds one file of a repository.
pub const KIND: &str = "maven-v1";

pub(crate) struct Transfers<'a> {
    pub http: &'a Http,
    pub cache: &'a Cache,
    pub progress: Progress,
}

impl Transfers<'_> {
    pub fn cached(&self, link: &Link, wanted: &Wanted) -> Option<Found> {
        let entry =
            self.cache.get(KIND, &Cache::name([link.to_string()])).filter(|_| !wanted.changes)?;
        inspect(entry.path().join(wanted.file_name()), wanted).ok()
    }

    pub fn fill(&self, root: &Root, wanted: &Wanted) -> Result<Found, Error> {
        match root {
            Root::Folder(root) => {
                let source = root.join(&wanted.path);
                let name = Cache::name([format!("{source:?} {:?}", Stamp::of(&source))]);
                self.keep(&name, wanted, |to| {
                    let unreadable =
                        |cause| Error::invalid(format!("{}: {cause}", source.display()));
                    io::copy(
                        &mut File::open(&source).map_err(unreadable)?,
                        &mut File::create(to)?,
                    )?;
                    inspect(to.to_owned(), wanted).map(drop).map_err(|e| e.within(source.display()))
                })
            }
            Root::Remote(root) => {
                let [link, sum] =
                    ["", ".sha1"].map(|end| root.child(&format!("{}{end}", wanted.path)));
                let name = Cache::name([link.to_string()]);
                if wanted.changes {
                    self.cache.remove(KIND, &name)?;
                }
                self.keep(&name, wanted, |to| self.download(&link, &sum, wanted, to))
            }
        }
    }

    /// An entry that was damaged after it was written is built once more.
    fn keep(
        &self,
        name: &str,
        wanted: &Wanted,
        write: impl Fn(&Path) -> Result<(), Error>,
    ) -> Result<Found, Error> {
        let attempt = || {
            let build = |folder: &Path| write(&folder.join(wanted.file_name()));
            let entry = self.cache.get_or_build(KIND, name, &wanted.path, build)?;
            let found = inspect(entry.path().join(wanted.file_name()), wanted);
            let _in_use = Some(entry).filter(|_| wanted.changes && wanted.jar_name.is_some());
            Ok::<_, Error>(found.map(|found| Found { _in_use, ..found }))
        };
        attempt()?.or_else(|_| {
            self.cache.remove(KIND, name)?;
            attempt()?
        })
    }

    fn download(&self, link: &Link, sum: &Link, wanted: &Wanted, to: &Path) -> Result<(), Error> {
        let (downloaded, expected) = thread::scope(|scope| {
            let expected = scope.spawn(|| self.checksum(sum));
            let downloaded = match wanted.jar_name {
                Some(_) => self
                    .http
                    .download(link, to, self.progress.transfer())
                    .map(drop)
                    .map_err(Error::from),
                None => {
                    self.http.read(link, xml::MAX_BYTES).map_err(Error::from).and_then(|bytes| {
                        self.progress.transfer()(bytes.len() as u64, None);
                        Ok(std::fs::write(to, bytes)?)
                    })
                }
            };
            (downloaded, expected.join().expect("reading a checksum does not panic"))
        });
        downloaded?;
        match (expected?, sha1_of(to)?) {
            (Some(expected), actual) if expected != actual => {
                let message =
                    format!("{link}: checksum mismatch: SHA-1 {actual}, published {expected}");
                Err(Error::invalid(message))
            }
            _ => inspect(to.to_owned(), wanted).map(drop).map_err(|error| error.within(link)),
        }
    }

    /// `None` where the repository publishes none. A store behind it may say so with any 4xx.
    fn checksum(&self, link: &Link) -> Result<Option<String>, Error> {
        match self.http.read(link, 64 << 10) {
            Ok(text) => Ok(sha1_in(&String::from_utf8_lossy(&text))),
            Err(error) => match error.fault {
                Fault::Status(400..=407 | 410) | Fault::TooLarge(_) => Ok(None),
                _ => Err(error.into()),
            },
        }
    }
}

/// Tools write the digest alone, before the file's name or after it.
fn sha1_in(text: &str) -> Option<String> {
    let mut words = text.trim_start_matches('\u{feff}').split_whitespace();
    words
        .find(|word| word.len() == 40 && word.bytes().all(|b| b.is_ascii_hexdigit()))
        .map(str::to_lowercase)
}

fn sha1_of(path: &Path) -> io::Result<String> {
    let (mut file, mut digest, mut buffer) = (File::open(path)?, Sha1::new(), vec![0; 128 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            count => digest.update(&buffer[..count]),
        }
    }
}

/// Refuses what a proxy's error page or a cut-off copy leaves in place of the file.
fn inspect(path: PathBuf, wanted: &Wanted) -> Result<Found, Error> {
    let xml = match wanted.jar_name {
        Some(_) if is_spoiled(&path)? => return Err(Error::invalid("not a whole jar")),
        Some(_) => Element::default(),
        None => Element::read(&path)?,
    };
    if xml.name.eq_ignore_ascii_case("html") {
        return Err(Error::invalid("a web page, not a Maven file"));
    }
    Ok(Found { path, xml, _in_use: None })
}

fn is_spoiled(jar: &Path) -> io::Result<bool> {
    const END_RECORD_REACH: u64 = 22 + 0xffff;
    let (mut file, mut head, mut tail) = (File::open(jar)?, Vec::new(), Vec::new());
    (&file).take(64).read_to_end(&mut head)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(END_RECORD_REACH)))?;
    file.read_to_end(&mut tail)?;
    let has_end = || tail.windows(4).rev().any(|bytes| bytes == b"PK\x05\x06");
    Ok(head.trim_ascii_start().starts_with(b"<") || (head.starts_with(b"PK") && !has_end()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn checksums_are_read_as_tools_write_them() {
        let digest = "ab".repeat(20);
        for text in
            [format!("{digest}  a.jar\r\n"), format!("SHA1(a.jar)= {}", digest.to_uppercase())]
        {
            assert_eq!(super::sha1_in(&text), Some(digest.clone()));
        }
        assert_eq!(super::sha1_in("<html>Not found</html>"), None);
    }
}
