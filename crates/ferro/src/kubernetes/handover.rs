//! Whether a submit needs stock, as far as that depends on what ferro can read and write.

use spark::Resource;
use spark::kubernetes::uploads::UPLOAD_PATH;

use super::inputs;
use crate::site::LocalDisk;
use crate::storage::upload;
use crate::submission::Submission;

pub fn needs_stock(Submission { job, site, .. }: &Submission) -> Option<String> {
    let scheme = |place: &str| Resource::resolve(place.trim(), &LocalDisk).scheme().to_owned();
    let mut files = job.all_files();
    let target =
        job.conf.get(UPLOAD_PATH).filter(|_| files.any(|file| file.scheme() == "file")).map(scheme);
    if let Some(scheme) = target.filter(|scheme| !upload::supports(scheme)) {
        return Some(format!("ferro cannot upload to {scheme}:"));
    }
    let mut named =
        spark::kubernetes::inputs::named_files(&job.conf).map(|(key, place)| (key, scheme(place)));
    if let Some((key, scheme)) = named.find(|(_, scheme)| !inputs::supports(scheme)) {
        return Some(format!("ferro cannot read {key} from {scheme}:"));
    }
    inputs::wants_tokens(job, &site.env)
        .then(|| "the job needs Hadoop delegation tokens".to_owned())
}
