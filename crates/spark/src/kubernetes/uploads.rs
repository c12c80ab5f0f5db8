//! Where the submitter's own files go, so that the driver can fetch them (`KubernetesUtils.uploadFileUri`).

use super::driver::Driver;
use crate::{Problem, Resource, Result, Upload};

pub const UPLOAD_PATH: &str = "spark.kubernetes.file.upload.path";

impl Driver<'_> {
    /// Plans the upload of a local file, and gives the URI by which the driver will know it.
    pub(super) fn upload(&mut self, source: &Resource) -> Result<String> {
        let root = self.conf.setting(UPLOAD_PATH).ok_or_else(|| {
            Problem::new(format!("{} is on this machine, where the driver cannot read it", source.path())).hint(format!(
                "set {UPLOAD_PATH} to a store that the cluster can read, such as s3a://BUCKET/spark; \
                 or, if the image holds the file, name it as local:///PATH"
            ))
        })?;
        let given = root.value.trim().trim_end_matches('/');
        if !given.starts_with('/') && !given.contains(":/") {
            return Err(root.must_be("a URI or an absolute path"));
        }
        let name = source.uri.rsplit('/').next().unwrap_or_default();
        let (uuid, number) = (&self.inputs.ids.uuid, self.uploads.len());
        let reused = self.inputs.reusable.get(&source.uri);
        let place = match reused {
            Some(folder) => format!("{given}/ferro-env-v1-{folder}/{name}"),
            None => format!("{given}/spark-upload-{}{number:06x}/{name}", &uuid[..uuid.len() - 6]),
        };
        let scheme = if given.starts_with('/') { "file:" } else { "" };
        let target = Resource::from_uri(&format!("{scheme}{place}"));
        if target.scheme() == "file" && self.uploads.is_empty() {
            let problem = Problem::new(
                "uploads go to a folder of this machine, which the pods must mount at the same path",
            );
            self.warn("local-upload-path", problem.evidence(root));
        }
        // Stock drops the alias, except for archives.
        let known_as =
            Resource { uri: target.uri[scheme.len()..].to_owned(), alias: source.alias.clone() };
        self.uploads.push(Upload { source: source.clone(), target, is_reused: reused.is_some() });
        Ok(known_as.to_string())
    }
}
