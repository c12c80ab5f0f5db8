//! Copies the submitter's files to `spark.kubernetes.file.upload.path`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use spark::kubernetes::uploads::Upload;
use spark::{Env, Job};

/// Whether `upload` can write to this kind of file system. Stock takes the others.
pub fn supports(scheme: &str) -> bool {
    scheme == "file"
}

/// All uploads of a submit go to one file system. If one fails, the caller calls `discard`.
pub async fn upload(uploads: &[Upload], _job: &Job, _env: &Env) -> Result<()> {
    for Upload { source, target } in uploads {
        let (from, to) = (source.path(), target.path());
        let copying = tokio::task::spawn_blocking(move || {
            copy(Path::new(&from), Path::new(&to))
                .with_context(|| format!("cannot upload {from} to {to}"))
        });
        copying.await??;
    }
    Ok(())
}

/// Removes what a failed submit uploaded, as far as it can.
pub async fn discard(uploads: &[Upload], _job: &Job, _env: &Env) {
    for path in uploads.iter().filter_map(|upload| upload.target.local_path()) {
        let _ = fs::remove_file(&path);
        let _ = path.parent().map(fs::remove_dir);
    }
}

/// The pods run as another user, so the copy's mode follows the umask and not the original.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    let mut source = fs::File::open(from)?;
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    std::io::copy(&mut source, &mut fs::File::create_new(to)?).map(drop)
}
