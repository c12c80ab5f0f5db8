//! What `ferro explain` shows of a Kubernetes submit. It does not touch the cluster.

use anyhow::Result;
use serde_json::{Value, json};
use spark::Redactor;
use spark::kubernetes::uploads::Upload;

use crate::commands::explain::Section;
use crate::submission::Submission;

pub fn explain(submission: &mut Submission) -> Result<Vec<Section>> {
    let plan = super::prepare(submission)?;
    let redactor = Redactor::new(&submission.job.conf);
    let (mounts, rest) = plan.around_pod();
    let in_order = mounts.into_iter().chain([&plan.pod]).chain(rest);
    let objects: Vec<_> = in_order.map(|object| object.redacted(&redactor)).collect();
    let documents = objects.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
    let text = documents.join("---\n").trim_end().to_owned();
    let mut sections = vec![Section { name: "objects", json: objects.into(), text }];
    if !plan.uploads.is_empty() {
        let ends = |Upload { source, target }: &Upload| {
            (source.path(), Redactor::urls(&target.uri).into_owned())
        };
        let uploads = plan.uploads.iter().map(ends);
        let lines: Vec<_> = uploads.clone().map(|(from, to)| format!("{from} to {to}")).collect();
        let json = Value::from_iter(uploads.map(|(from, to)| json!({"from": from, "to": to})));
        sections.push(Section { name: "uploads", json, text: lines.join("\n") });
    }
    Ok(sections)
}
