//! The indexed format (`LogAggregationIndexedFileController`): each log compressed by itself, then
//! a Java object that says where they are.

use std::io::Read;

use jvm::serial::{Graph, Item};

use super::{LogFile, LogSink, Source, read_array, read_text};
use crate::{Result, Status};

/// The index's length and a hash of the application's id.
const TAIL: u64 = 4 + 32;

pub(super) fn read(source: &Source, siblings: &[Status], sink: &mut dyn LogSink) -> Result<()> {
    // A file that is shorter has only been opened.
    let Some(end) = complete_length(source, siblings)?.checked_sub(TAIL) else { return Ok(()) };
    let length = u32::from_be_bytes(read_array(&mut &source.bytes(end, 4)?[..])?).into();
    let index = source.bytes(end.checked_sub(length).ok_or_else(|| source.damaged())?, length)?;
    let wanted = Graph::read(&index).and_then(|graph| graph.extract(|root| wanted(root, sink)));
    let (compression, logs) = wanted.ok().flatten().ok_or_else(|| source.damaged())?;
    for Entry { file, offset, stored } in logs {
        sink.take(&file, &mut source.block(offset, stored, &compression)?.take(file.length))?;
    }
    Ok(())
}

/// The compression, and the logs that `sink` wants, upload by upload.
fn wanted(index: Item, sink: &mut dyn LogSink) -> Option<(String, Vec<Entry>)> {
    let compression = index.field("compressName").and_then(Item::text).unwrap_or("none");
    let mut logs = Vec::new();
    for upload in index.field("logMetas").into_iter().flat_map(Item::items) {
        let first = logs.len();
        for log in upload.field("logMetas").into_iter().flat_map(Item::items).flat_map(Item::items)
        {
            logs.extend(Some(Entry::read(log)?).filter(|log| sink.wants(&log.file.container)));
        }
        logs[first..].sort_by_cached_key(|log| (log.file.container.clone(), log.file.name.clone()));
    }
    Some((compression.to_owned(), logs))
}

/// One log in the index.
struct Entry {
    file: LogFile,
    offset: u64,
    stored: u64,
}

impl Entry {
    fn read(item: Item) -> Option<Self> {
        let text = |name| item.field(name)?.text().map(String::from);
        let number = |name| u64::try_from(item.field(name)?.number()?).ok();
        let (container, name) = (text("containerId")?, text("fileName")?);
        Some(Self {
            file: LogFile { container, name, length: number("fileSize")? },
            offset: number("startIndex")?,
            stored: number("fileCompressedSize")?,
        })
    }
}

/// While a node appends to a file, a `-checksum` file beside it says where the finished part ends.
fn complete_length(source: &Source, siblings: &[Status]) -> Result<u64> {
    let name = source.status.location.name();
    let is_marker = |status: &&Status| {
        status.length > 0
            && status
                .location
                .name()
                .strip_suffix("-checksum")
                .is_some_and(|node| name.starts_with(node))
    };
    for status in siblings.iter().filter(is_marker) {
        let marker = Source { status, ..*source }.bytes(0, status.length)?;
        let marker = &mut &marker[..];
        let length = u32::from_be_bytes(read_array(marker)?);
        if read_text(marker, length.into())? == name {
            return Ok(u64::from_be_bytes(read_array(marker)?));
        }
    }
    Ok(source.status.length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::site::tests::site;
    use crate::{Files, Location, Login};

    /// Each log's name and text.
    impl LogSink for String {
        fn wants(&mut self, container: &str) -> bool {
            container.starts_with("container_")
        }

        fn take(&mut self, file: &LogFile, content: &mut dyn Read) -> std::io::Result<()> {
            *self += &format!("{}: ", file.name);
            content.read_to_string(self).map(drop)
        }
    }

    fn logs_in(path: &str) -> Result<String> {
        let files = &Files::new(site(&[]), Login::new(&site(&[]), "me", None, None).unwrap());
        let runtime = &tokio::runtime::Builder::new_current_thread().build().unwrap();
        let status = &runtime.block_on(files.status(&Location::local(path))).unwrap();
        let mut logs = String::new();
        read(&Source { files, runtime, status }, &[], &mut logs).map(|()| logs)
    }

    #[test]
    fn a_file_gives_its_logs_in_order() {
        for name in ["ifile-none", "ifile-gz"] {
            let path = format!("{}/../../fuzz/seeds/yarn-logs/{name}", env!("CARGO_MANIFEST_DIR"));
            let expected = (1..=3).map(|number| format!("stderr: err {number}\nstdout: out\n"));
            assert_eq!(logs_in(&path).unwrap(), String::from_iter(expected), "{name}");
        }
    }

    /// One object that is a log, and a list that holds itself 5,000 times.
    fn endless_index() -> Vec<u8> {
        let field = |kind, name: &str| [&[kind, 0, name.len() as u8], name.as_bytes()].concat();
        let numbers = ["fileSize", "startIndex", "fileCompressedSize"].map(|it| field(b'B', it));
        let objects = ["containerId", "fileName", "logMetas"].map(|it| field(b'L', it));
        let itself = b"\x71\0\x7e\0\x01";
        let parts: [&[u8]; 6] = [
            b"\xac\xed\0\x05\x73\x72\0\0\0\0\0\0\0\0\0\0\x03\0\x06",
            &numbers.concat(),
            &objects.join(&0x70),
            b"\x70\x78\x70\0\0\0\x74\0\0\x74\0\0",
            &itself.repeat(5001),
            b"\x78",
        ];
        parts.concat()
    }

    #[test]
    fn an_index_that_refers_to_itself_is_damage() {
        let (file, index) = (tempfile::NamedTempFile::new().unwrap(), endless_index());
        assert!(Entry::read(Graph::read(&index).unwrap().root()).is_some());
        let length = (index.len() as u32).to_be_bytes();
        std::fs::write(&file, [&index[..], &length, &[0; 32]].concat()).unwrap();
        let error = logs_in(file.path().to_str().unwrap()).unwrap_err();
        assert!(error.to_string().contains("is damaged"), "{error}");
    }
}
