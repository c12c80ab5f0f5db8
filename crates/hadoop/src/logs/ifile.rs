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
    let graph = Graph::read(&index).map_err(|_| source.damaged())?;
    let compression = graph.root().field("compressName").and_then(Item::text).unwrap_or("none");
    for upload in graph.root().field("logMetas").into_iter().flat_map(Item::items) {
        let by_container = upload.field("logMetas").into_iter().flat_map(Item::items);
        let mut logs = by_container
            .flat_map(Item::items)
            .map(log)
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| source.damaged())?;
        logs.retain(|(file, ..)| sink.wants(&file.container));
        logs.sort_by_key(|(file, ..)| (file.container.clone(), file.name.clone()));
        for (file, offset, stored) in logs {
            sink.take(&file, &mut source.block(offset, stored, compression)?.take(file.length))?;
        }
    }
    Ok(())
}

fn log(item: Item) -> Option<(LogFile, u64, u64)> {
    let text = |name| Some(item.field(name)?.text()?.to_owned());
    let number = |name| u64::try_from(item.field(name)?.number()?).ok();
    let file = LogFile {
        container: text("containerId")?,
        name: text("fileName")?,
        length: number("fileSize")?,
    };
    Some((file, number("startIndex")?, number("fileCompressedSize")?))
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
