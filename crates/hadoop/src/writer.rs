//! A new file, written in parts.

use std::fs;
use std::io::{Read, Write};
use std::time::Duration;

use hdfs_native::Client;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use tokio::time::sleep;

use crate::files::{At, CHUNK};
use crate::{Files, Location, Result, Status};

/// The timer rounds up to its next millisecond.
const FIRST_PAUSE: Duration = Duration::from_micros(125);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);
/// Then the library's own retries take over, and give up in the end.
const MOST_DROPS: usize = 12;

pub(crate) enum Sink {
    Local(fs::File),
    Hdfs(Client, Box<FileWriter>),
}

/// `Files::create` makes one.
pub struct Writer<'a> {
    pub(crate) files: &'a Files,
    pub(crate) at: &'a Location,
    pub(crate) sink: Sink,
    pub(crate) length: usize,
}

impl Writer<'_> {
    pub async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.length += bytes.len();
        match &mut self.sink {
            Sink::Local(file) => file.write_all(&bytes).at(self.at),
            Sink::Hdfs(_, file) => file.write_bytes(bytes.into()).await.map(drop).at(self.at),
        }
    }

    pub(crate) async fn copy(&mut self, mut content: impl Read) -> Result<()> {
        loop {
            let mut chunk = Vec::with_capacity(CHUNK as usize);
            if content.by_ref().take(CHUNK).read_to_end(&mut chunk)? == 0 {
                return Ok(());
            }
            self.write(chunk).await?;
        }
    }

    pub async fn finish(self) -> Result<Status> {
        if let Sink::Hdfs(hdfs, mut file) = self.sink {
            close(&hdfs, &mut file, &self.at.path, self.length).await.at(self.at)?;
        }
        self.files.status(self.at).await
    }
}

/// The NameNode closes a file only once a DataNode has reported the last block, which may be a
/// moment after the client asks. The library then sleeps for 500 ms. Once the file shows its whole
/// length the block is committed, and it is safe to drop that sleep and ask again.
async fn close(
    hdfs: &Client,
    writer: &mut FileWriter,
    path: &str,
    length: usize,
) -> hdfs_native::Result<()> {
    let whole = async || hdfs.get_file_info(path).await.ok().filter(|it| it.length == length);
    // A new file's two times are equal until it is closed.
    let is_open = |file: FileStatus| file.modification_time == file.access_time;
    let (mut pause, mut drops) = (FIRST_PAUSE, 0);
    let closed = loop {
        let put_off = async {
            loop {
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
                if whole().await.is_some_and(is_open) {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            closed = writer.close() => break closed,
            () = put_off, if drops < MOST_DROPS => drops += 1,
        }
    };
    // What was dropped may have been a request that succeeded. The next is then refused.
    let is_closed = async || matches!(hdfs.recover_lease(path).await, Ok(true));
    match closed {
        Err(_) if drops > 0 && is_closed().await && whole().await.is_some() => Ok(()),
        closed => closed,
    }
}
