//! What `ferro explain` shows of a submit. No master is asked.

use anyhow::Result;
use spark::{Redactor, standalone};

use super::inputs;
use crate::section::{Section, facts};
use crate::submission::Submission;

pub fn explain(submission: &mut Submission) -> Result<Vec<Section>> {
    let (plan, cluster, uploads) = inputs::prepare(submission)?;
    submission.add_findings(plan.withheld_finding());
    let job = &submission.job;
    let protocols = standalone::protocols(job)?;
    let names: Vec<_> =
        plan.variables(protocols[0]).iter().map(|(name, _)| name.as_str()).collect();
    let spelled: Vec<_> = protocols.iter().map(ToString::to_string).collect();
    let mut all = vec![
        ("masters", standalone::addresses(&job.master).join(", ")),
        ("protocol", spelled.join(", or else ")),
        ("driver", plan.demand.to_string()),
        ("supervised", plan.supervise.to_string()),
        ("waits", cluster.patience.for_completion.to_string()),
        ("variables", names.join(" ")),
    ];
    let options = plan.module_options.iter().chain(&plan.driver_options);
    all.push(("java_options", Redactor::new(&job.conf).command(options)));
    let sources: Vec<_> = uploads.iter().map(|upload| upload.source.path()).collect();
    all.push(("uploads", sources.join(", ")));
    all.retain(|(_, value)| !value.is_empty());
    Ok(vec![facts("request", all)])
}
