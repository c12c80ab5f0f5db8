//! `ferro why`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use spark::diagnosis::defuse;

use super::manage::Place;
use crate::{output, why};

#[derive(Args)]
pub struct Command {
    /// An application's id or name, `last`, a saved log, or `-` for standard input
    #[arg(value_name = "APP|FILE")]
    subject: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: Place,
}

pub fn run(Command { subject, json, place }: Command) -> Result<ExitCode> {
    let diagnosis = if why::file::is_meant(&subject) {
        // A saved log needs no Spark, so a broken one does not stand in the way.
        let spark = place.context().ok().and_then(|context| context.spark);
        why::file::diagnose(&subject, spark.as_ref())?
    } else {
        let mut context = place.context()?;
        let app = context.resolve(subject.trim())?;
        // The user may be thinking of a later job, in local or client mode.
        if subject.trim() == "last" {
            let name = defuse(&app.name);
            output::note(format!("this is about {name}, your last submit in cluster mode"));
        }
        why::application(&*context.connect(app.manager)?, &app.id, context.spark.as_ref())?
    };
    output::answer(match json {
        true => serde_json::to_string_pretty(&diagnosis)?,
        false => diagnosis.to_string(),
    })?;
    Ok(ExitCode::SUCCESS)
}
