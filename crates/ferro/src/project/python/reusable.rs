//! An archive that ferro packed, which a cluster's store can keep for later submits.

use std::path::PathBuf;

use spark::{Conf, Resource, Result};

use super::gzip;
use crate::output;

const KEY: &str = "spark.ferro.python.uploadOnce";
/// A smaller archive, such as most projects' code, is sent about as fast as it is looked for.
const SMALLEST: u64 = 1 << 20;

pub struct Reusable {
    pub path: PathBuf,
    /// The same for the same content.
    pub digest: String,
    pub bytes: u64,
}

impl Reusable {
    pub const FOREIGN_FOLDER: &str = "another user owns the folder, and could replace the upload; \
        set spark.ferro.python.uploadOnce=false";

    pub fn of(file: &Resource, conf: &Conf) -> Result<Option<Self>> {
        let read = |path: PathBuf| {
            let bytes = path.metadata().ok()?.len();
            (bytes >= SMALLEST).then_some(Self { digest: gzip::digest(&path)?, bytes, path })
        };
        Ok(if conf.boolean(KEY, true)? { file.local_path().and_then(read) } else { None })
    }

    pub fn announce(&self) {
        output::note(format_args!("uploading the Python environment ({} MiB)", self.bytes >> 20));
    }
}
