//! What `ferro explain` shows of a Kubernetes submit. It asks the cluster, and changes nothing there.

use anyhow::Result;
use serde_json::{Value, json};
use spark::checks::{Finding, SKIP_KEY};
use spark::kubernetes::Plan;
use spark::{Problem, Redactor, Upload};

use super::checks::Checks;
use super::client::Client;
use super::sign_in::Login;
use super::submit::WAITS;
use crate::runtime;
use crate::section::Section;
use crate::submission::Submission;

/// The check that stands for all questions to the cluster.
const CLUSTER: &str = "cluster";

pub fn explain(submission: &mut Submission) -> Result<Vec<Section>> {
    let plan = super::inputs::prepare(submission)?;
    if !submission.job.conf.list(SKIP_KEY).any(|name| name.eq_ignore_ascii_case(CLUSTER)) {
        let findings = runtime::run(ask(submission, &plan))?;
        submission.add_findings(findings);
    }
    let redactor = Redactor::new(&submission.job.conf);
    let (mounts, rest) = plan.around_pod();
    let in_order = mounts.into_iter().chain([&plan.pod]).chain(rest);
    let objects: Vec<_> = in_order.map(|object| object.redacted(&redactor)).collect();
    let documents = objects.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
    let text = documents.join("---\n").trim_end().to_owned();
    let mut sections = vec![Section { name: "objects", json: objects.into(), text }];
    if !plan.uploads.is_empty() {
        let ends = |Upload { source, target, .. }: &Upload| {
            (source.path(), Redactor::urls(&target.uri).into_owned())
        };
        let uploads = plan.uploads.iter().map(ends);
        let lines: Vec<_> = uploads.clone().map(|(from, to)| format!("{from} to {to}")).collect();
        let json = Value::from_iter(uploads.map(|(from, to)| json!({"from": from, "to": to})));
        sections.push(Section { name: "uploads", json, text: lines.join("\n") });
    }
    Ok(sections)
}

/// A job can be explained where its cluster is out of reach, so that is only a warning.
async fn ask(Submission { job, site, .. }: &Submission, plan: &Plan) -> Result<Vec<Finding>> {
    let unasked = |problem| Ok(vec![Finding::warning(CLUSTER, problem)]);
    let what = "cannot check against the cluster";
    let client = match Client::connect(Login::load(&job.conf, &site.env)?).await {
        Ok(client) => client,
        Err(error) => return unasked(Problem::new(format!("{what}: {error:#}"))),
    };
    let checks = match Checks::start(&client, job, plan).await {
        Ok(checks) => checks,
        Err(fault) => return unasked(client.problem(what, &fault)),
    };
    let refusal = match checks.submitter(job.conf.boolean(WAITS, true)?).await {
        None => checks.admission().await,
        missing => missing,
    };
    Ok(refusal.into_iter().chain(checks.advice().await).collect())
}
