//! Listing objects, and reading one as a stream.

use std::io::{self, Cursor, Read};

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStoreExt};
use percent_encoding::utf8_percent_encode;

use super::{NOT_IN_PATHS, Stores};
use crate::{Error, Fault};

pub struct Object {
    /// From the listed folder on, and escaped for a URI. It is empty for the listed object itself.
    pub path: String,
    pub size: u64,
    pub modified_ms: i64,
}

impl Stores {
    /// All objects under `uri`, at any depth; or, if there are none, the object of that name.
    pub fn list(&self, uri: &str) -> Result<Vec<Object>, Error> {
        self.with(uri, async |store, key| {
            let object = |found: ObjectMeta| {
                let path = found.location.as_ref().strip_prefix(key.as_ref()).unwrap_or_default();
                Object {
                    path: utf8_percent_encode(path.trim_matches('/'), NOT_IN_PATHS).to_string(),
                    size: found.size,
                    modified_ms: found.last_modified.timestamp_millis(),
                }
            };
            let found: Vec<_> = store.list(Some(key)).map_ok(&object).try_collect().await?;
            let is_folder = !found.is_empty() || key.as_ref().is_empty();
            Ok(if is_folder { found } else { vec![object(store.head(key).await?)] })
        })
    }

    /// An object's bytes from `offset` on.
    pub fn reader(&self, uri: &str, offset: u64) -> Result<impl Read + use<'_>, Error> {
        let range = (offset > 0).then_some(GetRange::Offset(offset));
        let options = GetOptions { range, ..GetOptions::default() };
        let object = self.with(uri, async |store, key| Ok(store.get_opts(key, options).await?))?;
        let chunks = object.into_stream().map_ok(Vec::from).fuse().boxed();
        Ok(Download { stores: self, chunks, chunk: Cursor::default() })
    }
}

struct Download<'a> {
    stores: &'a Stores,
    chunks: BoxStream<'static, object_store::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Some(chunk) = self.stores.runtime().block_on(self.chunks.next()) else { break };
            self.chunk = Cursor::new(chunk.map_err(|error| io::Error::other(Fault::from(error)))?);
        }
        self.chunk.read(buffer)
    }
}
