//! What `ferro explain` shows of a YARN submit. It asks the cluster, but goes on without an answer.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use spark::checks::Finding;
use spark::yarn::{Container, Plan};
use spark::{Problem, Redactor};

use super::inputs::{self, Prepared};
use super::{scheduler, submit};
use crate::output;
use crate::section::Section;
use crate::submission::Submission;

const PATIENCE: Duration = Duration::from_secs(5);
const APP_ID: &str = "APPLICATION_ID";

pub fn explain(submission: &mut Submission) -> Result<Vec<Section>> {
    let prepared = inputs::prepare(submission)?;
    let prepared = Prepared { connection: prepared.connection.impatient(), ..prepared };
    let Prepared { plan, conf, connection } = &prepared;
    let user = &connection.storage.files.login().user;
    // Only a new application's id comes with the size of the largest container. It stays unused.
    let answers = connection.block_on(async {
        let new = async { Ok(connection.manager.new_application().await?) };
        let both = async { tokio::try_join!(new, scheduler::read(connection)) };
        tokio::time::timeout(PATIENCE, both)
            .await
            .map_err(|_| anyhow::anyhow!("no ResourceManager answers"))?
    });
    let (mut max_mib, mut queue_mib) = (u64::MAX, None);
    match &answers {
        Ok((new, scheduler)) => {
            submission.add_findings(submit::check(&prepared, new, scheduler, user));
            max_mib = submit::limits(new).max_mib;
            queue_mib = scheduler.find(plan.options.queue.value.trim()).and_then(|it| it.max_mib);
        }
        Err(error) => {
            let problem = Problem::new("the sizes and the queue were not checked").evidence(error);
            submission.add_findings([Finding::warning("yarn-unreachable", problem)]);
        }
    }
    let (minimum, step) = scheduler::rounding(connection.site())?;
    let granted = |it: &Container| it.granted_mib(minimum, step).min(max_mib.max(it.total_mib()));
    let base = connection.storage.staging_base(conf, &submission.site.env, user)?;
    let staging = base.join(".sparkStaging").join(APP_ID).to_string();
    let redactor = Redactor::new(conf);
    Ok(vec![
        containers(plan, granted, queue_mib),
        files(plan, &staging),
        launch(plan, &staging, user, &redactor),
    ])
}

fn containers(plan: &Plan, granted: impl Fn(&Container) -> u64, queue_mib: Option<u64>) -> Section {
    let (sizes, queue) = (&plan.sizes, plan.options.queue.value.trim());
    let (mut lines, mut json) = (Vec::new(), json!({"queue": queue, "executors": sizes.executors}));
    for container in [&sizes.driver, &sizes.executor] {
        let Container { role, cores, .. } = container;
        let (asked, granted) = (container.total_mib(), granted(container));
        let plural = if *cores == 1 { "" } else { "s" };
        lines.push(format!(
            "{role}: {cores} core{plural} and {asked} MiB, for which YARN grants {granted} MiB"
        ));
        lines.extend(container.terms());
        json[role] = json!({"cores": cores, "asked_mib": asked, "granted_mib": granted});
    }
    if let Some(total) = queue_mib {
        let fit = total.saturating_sub(granted(&sizes.driver)) / granted(&sizes.executor);
        lines.push(format!(
            "queue {queue} can grow to {total} MiB: room for the driver and {fit} executors; the job starts with {}",
            sizes.executors
        ));
        (json["queue_mib"], json["executors_that_fit"]) = (total.into(), fit.into());
    }
    Section { name: "containers", json, text: lines.join("\n") }
}

fn files(plan: &Plan, staging: &str) -> Section {
    let row = |it: &spark::yarn::Shipment| {
        let source = it.file().map(|file| Redactor::urls(&file.uri).into_owned());
        let kind = if it.unpack { "archive" } else { "file" };
        [
            it.link.clone(),
            kind.to_owned(),
            source.unwrap_or_else(|| "the installed Spark's jars".into()),
        ]
    };
    let rows = Vec::from_iter(plan.shipments.iter().map(row));
    let links =
        rows.iter().map(|[link, kind, from]| json!({"link": link, "kind": kind, "from": from}));
    let json = json!({"staging": staging, "links": Value::from_iter(links)});
    Section { name: "files", json, text: format!("staged in {staging}\n{}", output::table(&rows)) }
}

fn launch(plan: &Plan, staging: &str, user: &str, redactor: &Redactor) -> Section {
    let variables = plan.environment(staging, user).into_iter();
    let variables = Vec::from_iter(
        variables.map(|(name, value)| (name.clone(), redactor.value(&name, &value))),
    );
    let command = plan.redacted_command(APP_ID, redactor);
    let lines = variables.iter().map(|(name, value)| format!("{name}={value}"));
    let text = Vec::from_iter(lines.chain([command.join(" ")])).join("\n");
    Section {
        name: "launch",
        json: json!({"environment": Value::from_iter(variables), "command": command}),
        text,
    }
}
