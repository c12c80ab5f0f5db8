//! Whether a submit needs stock, as far as that depends on what ferro can read.

use spark::Resource;

use crate::submission::Submission;

pub fn needs_stock(Submission { job, .. }: &Submission) -> Option<String> {
    let is_plain =
        |file: &Resource| matches!(file.scheme(), "file" | "local" | "http" | "https" | "ftp");
    let mut files = job.lists().into_iter().flat_map(|(_, list)| list);
    if let Some(pattern) = files.find(|file| file.is_glob() && !is_plain(file)) {
        return Some(format!("ferro cannot expand a pattern on {}:", pattern.scheme()));
    }
    let jar = job.application.jar().filter(|_| job.application.main_class.is_none())?;
    (!is_plain(jar) && !fetch::store::handles(jar.scheme()))
        .then(|| format!("without --class, the jar must be read from {}:", jar.scheme()))
}
