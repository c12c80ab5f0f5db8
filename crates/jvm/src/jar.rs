//! Jars. Entries are looked up in the central directory as it streams by, so a fat jar is cheap.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::Path;

use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveWriter, ZipFileHeaderRecord};

use crate::class::Class;

pub const MANIFEST: &str = "META-INF/MANIFEST.MF";
/// The most that `read` unpacks. The JVM itself allows a manifest 16 MB.
const ENTRY_LIMIT: u64 = 32 << 20;
/// Room for an entry's name, extra field and comment, each at its longest.
const BUFFER: usize = 3 << 16;

pub struct Jar(ZipArchive<FileReader>);

/// Where an entry's content is, so that reading it takes no second pass over the directory.
#[derive(Clone, Copy)]
pub struct Place(rawzip::ZipArchiveEntryWayfinder, CompressionMethod);

impl Place {
    fn of(record: &ZipFileHeaderRecord) -> Self {
        Self(record.wayfinder(), record.compression_method())
    }

    /// As the directory states it.
    pub fn size(&self) -> u64 {
        self.0.uncompressed_size_hint()
    }
}

impl Jar {
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        ZipArchive::from_file(File::open(path)?, &mut vec![0; BUFFER]).map(Self).map_err(invalid)
    }

    /// The first answer that `visit` gives for an entry's name.
    pub fn find_name<T>(&self, mut visit: impl FnMut(&str) -> Option<T>) -> io::Result<Option<T>> {
        self.scan(|name, _| Ok(visit(name).map_or(ControlFlow::Continue(()), ControlFlow::Break)))
    }

    pub fn for_each_name(&self, mut visit: impl FnMut(&str)) -> io::Result<()> {
        self.for_each_entry(|name, _| visit(name))
    }

    pub fn for_each_entry(&self, mut visit: impl FnMut(&str, Place)) -> io::Result<()> {
        self.scan(|name, record| {
            visit(name, Place::of(record));
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        Ok(())
    }

    pub fn read(&self, wanted: &str) -> io::Result<Option<Vec<u8>>> {
        self.read_first(|name| name == wanted)
    }

    /// `name` is dotted, such as `org.example.Job`.
    pub fn class(&self, name: &str) -> io::Result<Option<Class>> {
        self.read(&class_entry(name))?
            .map(|bytes| Class::parse(&bytes).map_err(invalid))
            .transpose()
    }

    /// An attribute of the manifest's main section.
    pub fn attribute(&self, name: &str) -> io::Result<Option<String>> {
        // The JVM finds the manifest under any letter case.
        let manifest = self.read_first(|entry| entry.eq_ignore_ascii_case(MANIFEST))?;
        Ok(manifest.and_then(|manifest| attribute(&manifest, name)))
    }

    /// Writes a jar of the entries that `keep` accepts, uncompressed.
    pub fn copy(&self, to: impl Write, keep: impl Fn(&str) -> bool) -> io::Result<()> {
        let mut copy = ZipArchiveWriter::new(to);
        self.scan(|name, record| {
            if !record.is_dir() && keep(name) {
                let (mut entry, config) = copy.new_file(name).start().map_err(invalid)?;
                let mut writer = config.wrap(&mut entry);
                writer.write_all(&self.read_at(Place::of(record))?)?;
                let (_, descriptor) = writer.finish().map_err(invalid)?;
                entry.finish(descriptor).map_err(invalid)?;
            }
            Ok(ControlFlow::<()>::Continue(()))
        })?;
        copy.finish().map_err(invalid)?.flush()
    }

    fn scan<T>(
        &self,
        mut visit: impl FnMut(&str, &ZipFileHeaderRecord) -> io::Result<ControlFlow<T>>,
    ) -> io::Result<Option<T>> {
        let mut buffer = vec![0; BUFFER];
        let mut records = self.0.entries(&mut buffer);
        while let Some(record) = records.next_entry().map_err(invalid)? {
            let path = record.file_path();
            // The strict reader is several times faster, and a fat jar has megabytes of names.
            let name = str::from_utf8(path.as_bytes());
            let name = name.map_or_else(|_| String::from_utf8_lossy(path.as_bytes()), Into::into);
            if let ControlFlow::Break(found) = visit(&name, &record)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn read_first(&self, is_wanted: impl Fn(&str) -> bool) -> io::Result<Option<Vec<u8>>> {
        self.scan(|name, record| match is_wanted(name) {
            true => self.read_at(Place::of(record)).map(ControlFlow::Break),
            false => Ok(ControlFlow::Continue(())),
        })
    }

    pub fn read_at(&self, Place(wayfinder, method): Place) -> io::Result<Vec<u8>> {
        let entry = self.0.get_entry(wayfinder).map_err(invalid)?;
        let reader: Box<dyn Read> = match method {
            CompressionMethod::Store => Box::new(entry.reader()),
            CompressionMethod::Deflate => Box::new(DeflateDecoder::new(entry.reader())),
            other => return Err(invalid(format!("an entry is compressed with {other:?}"))),
        };
        let mut bytes = Vec::new();
        if reader.take(ENTRY_LIMIT + 1).read_to_end(&mut bytes)? as u64 > ENTRY_LIMIT {
            return Err(invalid(format!("an entry is larger than {} MiB", ENTRY_LIMIT >> 20)));
        }
        Ok(bytes)
    }
}

/// A zip of these entries.
pub fn pack(entries: &[(String, Vec<u8>)]) -> io::Result<Vec<u8>> {
    Packer::new(entries)?.finish()
}

/// A zip that can take more entries.
pub struct Packer {
    archive: ZipArchiveWriter<Vec<u8>>,
    /// Making one costs more than packing a small file.
    encoder: DeflateEncoder<Vec<u8>>,
}

impl Packer {
    /// How every zip starts.
    pub const MAGIC: &[u8] = b"PK";

    pub fn new(entries: &[(String, Vec<u8>)]) -> io::Result<Self> {
        let encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
        let mut packer = Self { archive: ZipArchiveWriter::new(Vec::new()), encoder };
        entries.iter().try_for_each(|(name, content)| packer.add(name, content))?;
        Ok(packer)
    }

    /// A name that ends in a slash is a folder. Files are deflated, since Java cannot stream a
    /// stored entry whose size comes after it.
    pub fn add(&mut self, name: &str, content: &[u8]) -> io::Result<()> {
        if name.ends_with('/') {
            return self.archive.new_dir(name).create().map_err(invalid);
        }
        let file = self.archive.new_file(name).compression_method(CompressionMethod::Deflate);
        let (mut entry, config) = file.start().map_err(invalid)?;
        let mut writer = config.wrap(&mut self.encoder);
        writer.write_all(content)?;
        let (encoder, descriptor) = writer.finish().map_err(invalid)?;
        entry.write_all(&encoder.reset(Vec::new())?)?;
        entry.finish(descriptor).map(drop).map_err(invalid)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.archive.finish().map_err(invalid)
    }
}

pub fn class_entry(class: &str) -> String {
    format!("{}.class", class.replace('.', "/"))
}

/// Whether an entry is a part of the jar's signature.
pub fn is_signature(name: &str) -> bool {
    let file = name.strip_prefix("META-INF/").filter(|file| !file.contains('/'));
    let ending = file.and_then(|file| file.rsplit_once('.')).map(|(_, end)| end.to_uppercase());
    matches!(ending.as_deref(), Some("SF" | "RSA" | "DSA" | "EC"))
}

pub(crate) fn attribute(manifest: &[u8], name: &str) -> Option<String> {
    let text = crate::decode(manifest).0.replace("\r\n", "\n").replace("\n ", "");
    let mut main_section = text.lines().take_while(|line| !line.is_empty());
    main_section.find_map(|line| {
        let (key, value) = line.split_once(':')?;
        key.eq_ignore_ascii_case(name).then(|| value.trim().to_owned())
    })
}

fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attribute_may_be_wrapped_and_only_the_main_section_counts() {
        let manifest = b"A: 1\r\nmain-class: org.exa\r\n mple.Job\r\n\r\nName: x\r\nB: 2\r\n";
        assert_eq!(attribute(manifest, "Main-Class").as_deref(), Some("org.example.Job"));
        assert_eq!(attribute(manifest, "B"), None);
    }
}
