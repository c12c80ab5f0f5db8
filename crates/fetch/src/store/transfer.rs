//! Moves bytes between a file and an object, in bounded memory.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload};
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::Fault;

const PARTS_IN_MEMORY: usize = 6;
const PART_BYTES: u64 = 8 << 20;
/// S3's limit.
const MAX_PARTS: u64 = 10_000;

pub(super) async fn download(
    store: &dyn ObjectStore,
    key: &Key,
    path: &Path,
    mut progress: impl FnMut(u64, Option<u64>),
) -> Result<u64, Fault> {
    let object = store.get(key).await?;
    let (total, mut done) = (object.meta.size, 0);
    let mut file = File::create(path).map_err(Fault::Write)?;
    let mut chunks = object.into_stream();
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).map_err(Fault::Write)?;
        done += chunk.len() as u64;
        progress(done, Some(total));
    }
    Ok(done)
}

/// What all uploads share.
pub(super) struct Uploads {
    /// Bounds the parts in memory.
    buffers: Arc<Semaphore>,
    pub cancel: CancellationToken,
}

impl Uploads {
    pub fn new() -> Self {
        Self {
            buffers: Arc::new(Semaphore::new(PARTS_IN_MEMORY)),
            cancel: CancellationToken::new(),
        }
    }

    pub async fn send(
        &self,
        store: &dyn ObjectStore,
        key: &Key,
        path: &Path,
        mut progress: impl FnMut(u64, Option<u64>),
    ) -> Result<(), Fault> {
        let mut source = Source::open(path)?;
        let size = source.left;
        if size <= PART_BYTES {
            let whole = async {
                let _buffer = self.buffers.acquire().await;
                store.put(key, source.read(size)?).await?;
                progress(size, Some(size));
                Ok(())
            };
            return self.unless_cancelled(whole).await;
        }
        let mut upload = store.put_multipart(key).await?;
        let outcome =
            self.unless_cancelled(send_parts(&mut *upload, source, &self.buffers, progress)).await;
        if outcome.is_err() {
            // Parts of an unfinished upload are billed. The first fault is the one to report.
            let _ = upload.abort().await;
        }
        outcome
    }

    async fn unless_cancelled(
        &self,
        work: impl Future<Output = Result<(), Fault>>,
    ) -> Result<(), Fault> {
        let outcome = self.cancel.run_until_cancelled(work).await;
        outcome.unwrap_or_else(|| Err(Fault::Invalid("the upload was cancelled".into())))
    }
}

async fn send_parts(
    upload: &mut dyn MultipartUpload,
    mut source: Source<'_>,
    buffers: &Arc<Semaphore>,
    mut progress: impl FnMut(u64, Option<u64>),
) -> Result<(), Fault> {
    let (size, mut done) = (source.left, 0);
    let mut count = |sent: Result<object_store::Result<u64>, JoinError>| {
        done += sent.map_err(|cause| Fault::Invalid(cause.to_string()))??;
        progress(done, Some(size));
        Ok::<_, Fault>(())
    };
    let mut parts = JoinSet::new();
    while source.left > 0 {
        let buffer = buffers.clone().acquire_owned().await;
        let length = source.left.min(PART_BYTES.max(size.div_ceil(MAX_PARTS)));
        let part = upload.put_part(source.read(length)?);
        parts.spawn(async move {
            let _buffer = buffer;
            part.await.map(|()| length)
        });
        std::iter::from_fn(|| parts.try_join_next()).try_for_each(&mut count)?;
    }
    while let Some(sent) = parts.join_next().await {
        count(sent)?;
    }
    upload.complete().await?;
    Ok(())
}

struct Source<'a> {
    path: &'a Path,
    file: File,
    left: u64,
}

impl<'a> Source<'a> {
    fn open(path: &'a Path) -> Result<Self, Fault> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (left, file) = opened.map_err(|cause| unreadable(path, cause))?;
        Ok(Self { path, file, left })
    }

    fn read(&mut self, length: u64) -> Result<PutPayload, Fault> {
        let mut bytes = vec![0; length as usize];
        self.file.read_exact(&mut bytes).map_err(|cause| unreadable(self.path, cause))?;
        self.left -= length;
        Ok(bytes.into())
    }
}

fn unreadable(path: &Path, cause: std::io::Error) -> Fault {
    Fault::Invalid(format!("cannot read {}: {cause}", path.display()))
}
