//! A new file, written in parts.

use std::fs;
use std::io::{Read, Write};
use std::time::Duration;

use hdfs_native::Client;
use hdfs_native::file::FileWriter;
use tokio::time::sleep;

use crate::files::{At, CHUNK};
use crate::{Files, Location, Result, Status};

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
    let is_whole = async || hdfs.get_file_info(path).await.is_ok_and(|it| it.length == length);
    let mut pauses = [2, 4, 8, 16, 32, 64, 128].map(Duration::from_millis).into_iter();
    let mut was_dropped = false;
    let closed = loop {
        let Some(pause) = pauses.next() else { break writer.close().await };
        let committed = async {
            sleep(pause).await;
            while !is_whole().await {
                sleep(pause).await;
            }
            sleep(pause).await;
        };
        tokio::select! {
            biased;
            closed = writer.close() => break closed,
            () = committed => was_dropped = true,
        }
    };
    // What was dropped may have been a request that succeeded. The next is then refused.
    let is_closed = async || matches!(hdfs.recover_lease(path).await, Ok(true));
    match closed {
        Err(_) if was_dropped && is_closed().await && is_whole().await => Ok(()),
        closed => closed,
    }
}
