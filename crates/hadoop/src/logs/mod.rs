//! Aggregated logs: what each NodeManager leaves on HDFS for an application.

mod ifile;
mod tfile;

use std::io::{self, BufReader, Read};

use flate2::read::ZlibDecoder;
use tokio::runtime::Runtime;

use crate::records::ApplicationId;
use crate::{Error, Files, Location, Result, Site, Status};

/// The most that an index may take in memory.
const MAX_INDEX: u64 = 64 << 20;

pub struct LogFile {
    pub container: String,
    pub name: String,
    pub length: u64,
}

/// Takes the logs of the containers that it wants, one after another.
pub trait LogSink {
    fn wants(&mut self, container: &str) -> bool;
    fn take(&mut self, file: &LogFile, content: &mut dyn Read) -> io::Result<()>;
}

/// Every root that the site's log formats write to.
pub fn roots(site: &Site) -> Result<Vec<Location>> {
    formats(site).iter().map(|format| root(site, format)).collect()
}

/// Streams an application's logs to `sink`. Returns how many nodes had left any.
pub fn read(
    files: &Files,
    runtime: &Runtime,
    id: ApplicationId,
    owner: &str,
    sink: &mut dyn LogSink,
) -> Result<usize> {
    let mut nodes = 0;
    for folder in folders(files.site(), id, owner)? {
        let entries = match runtime.block_on(files.list(&folder)) {
            Err(Error::NotFound(_)) => continue,
            entries => entries?,
        };
        for status in &entries {
            let name = status.location.name();
            if status.is_folder
                || status.length == 0
                || name.ends_with(".tmp")
                || name.ends_with("-checksum")
            {
                continue;
            }
            let source = Source { files, runtime, status };
            // Nothing in a file says which format wrote it but a TFile's magic number.
            match source.bytes(0, status.length.min(16))? == tfile::MAGIC {
                true => tfile::read(&source, sink)?,
                false => ifile::read(&source, &entries, sink)?,
            }
            nodes += 1;
        }
    }
    Ok(nodes)
}

fn formats(site: &Site) -> Vec<String> {
    let named = site.list("yarn.log-aggregation.file-formats");
    if named.is_empty() { vec!["TFile".into()] } else { named }
}

fn root(site: &Site, format: &str) -> Result<Location> {
    let own = site.get(&format!("yarn.log-aggregation.{format}.remote-app-log-dir"));
    let text = own.or_else(|| site.get("yarn.nodemanager.remote-app-log-dir"));
    Location::parse(text.as_deref().unwrap_or("/tmp/logs"), &Location::default_file_system(site)?)
}

/// Older releases of Hadoop leave out the bucket, and the format's name too.
fn folders(site: &Site, id: ApplicationId, owner: &str) -> Result<Vec<Location>> {
    let plain =
        site.get("yarn.nodemanager.remote-app-log-dir-suffix").unwrap_or_else(|| "logs".into());
    let mut folders = Vec::new();
    for format in formats(site) {
        let own = site.get(&format!("yarn.log-aggregation.{format}.remote-app-log-dir-suffix"));
        let suffix = own.unwrap_or_else(|| format!("{plain}-{}", format.to_lowercase()));
        let base = root(site, &format)?.join(owner);
        for middle in [format!("bucket-{suffix}/{:04}", id.id % 10_000), suffix, plain.clone()] {
            folders.push(base.join(&middle).join(&id.to_string()));
        }
    }
    folders.sort();
    folders.dedup();
    Ok(folders)
}

/// One node's file.
struct Source<'a> {
    files: &'a Files,
    runtime: &'a Runtime,
    status: &'a Status,
}

impl<'a> Source<'a> {
    fn bytes(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        if length > MAX_INDEX {
            return Err(self.damaged());
        }
        let mut bytes = Vec::new();
        self.block(offset, length, "none")?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn block(&self, offset: u64, length: u64, compression: &str) -> Result<Box<dyn Read + 'a>> {
        let stored = self.files.reader(self.runtime, &self.status.location, offset, length)?;
        match compression {
            "none" => Ok(stored),
            // Despite its name, this is Hadoop's zlib codec.
            "gz" => Ok(Box::new(BufReader::new(ZlibDecoder::new(stored)))),
            other => Err(Error::Invalid(format!(
                "{} is compressed with {other}, which only `yarn logs` reads",
                self.status.location
            ))),
        }
    }

    fn damaged(&self) -> Error {
        Error::Invalid(format!("{} is damaged, or is not an aggregated log", self.status.location))
    }
}

fn read_array<const N: usize>(from: &mut (impl Read + ?Sized)) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

fn read_text(from: &mut impl Read, length: u64) -> io::Result<String> {
    let mut bytes = vec![0; u16::try_from(length).map_err(|_| io::ErrorKind::InvalidData)?.into()];
    from.read_exact(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
