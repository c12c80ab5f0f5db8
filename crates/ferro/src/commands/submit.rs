//! `ferro submit`, and the shells that go the same way.

use std::process::ExitCode;

use anyhow::{Result, bail};
use spark::args::{Action, Arguments, Flag};
use spark::handover::{self, Engine};
use spark::{DeployMode, Master, Problem};

use super::front_end::FrontEnd;
use super::{explain, manage, version};
use crate::cluster::Context;
use crate::dependencies::{self, Purpose};
use crate::project::{self, Loaded};
use crate::site::Site;
use crate::submission::Submission;
use crate::{kubernetes, launcher, local, output, standalone, stock, why, yarn};

pub fn run(front_end: FrontEnd, given: &[String]) -> Result<ExitCode> {
    let hand_over = |site: &Site, words: &[String], reason: &str| {
        let mut site = site.clone();
        front_end.prepare_stock(&mut site);
        stock::exec(&site, front_end.script(), words, reason)
    };
    let words = front_end.words(given);
    let arguments = match Arguments::parse(&words) {
        Ok(arguments) => arguments,
        // A release that ferro does not know may have more flags. None is installed for a typo.
        Err(problem) => {
            let Ok(Some(site)) = Site::find(&Arguments::default()) else { bail!(problem) };
            return match handover::decide(&site.env, &site.spark, None) {
                Ok(Engine::Stock(reason)) => hand_over(&site, given, &reason),
                _ => bail!(problem),
            };
        }
    };
    let action = arguments.action()?;
    if words.is_empty() || action == Action::Help {
        return help(front_end, &arguments);
    }
    let Loaded { mut site, arguments, folder } = project::load(arguments)?;
    let for_stock = if folder.is_some() { arguments.to_words() } else { given.to_vec() };
    if let Engine::Stock(reason) = handover::decide(&site.env, &site.spark, None)? {
        return hand_over(&site, &for_stock, &reason);
    }
    match action {
        Action::Version => return version::run(&site),
        Action::Status(id) => return manage::stock(&site, &arguments, |it| it.stock_status(&id)),
        Action::Kill(id) => return manage::stock(&site, &arguments, |it| it.stock_kill(&id)),
        Action::Submit | Action::Help => front_end.prepare(&mut site)?,
    }
    let mut submission = Submission::read(site, arguments)?;
    standalone::report_or_hold(&mut submission)?;
    match submission.engine()? {
        Engine::Stock(reason) => {
            submission.report_findings()?;
            hand_over(&submission.site, &for_stock, &reason)
        }
        Engine::Native => submit(submission),
    }
}

fn submit(mut submission: Submission) -> Result<ExitCode> {
    dependencies::prepare(&mut submission, Purpose::Submit).keep();
    crate::checks::shipped(&mut submission);
    standalone::report_or_hold(&mut submission)?;
    if submission.job.deploy_mode == DeployMode::Client {
        yarn::share_with_client(&mut submission)?;
        return local::run(submission);
    }
    // In client mode the driver answers --verbose.
    if submission.is_verbose() {
        output::line(explain::settings(&submission).text);
    }
    let (context, conf) = (Context::of_submission(&submission), submission.job.conf.clone());
    let outcome = launcher::attend(submission, |submission| match &submission.job.master {
        Master::Kubernetes(_) => kubernetes::run(submission),

        Master::Yarn => yarn::run(submission),

        Master::Standalone(_) | Master::Mesos(_) => standalone::run(submission),

        Master::Local | Master::Connect => unreachable!("a job has these in client mode only"),
    });
    outcome.map_err(|error| why::explain_failure(error, || Ok(context), Some(&conf)))
}

fn help(front_end: FrontEnd, arguments: &Arguments) -> Result<ExitCode> {
    if *arguments == Arguments::default() {
        bail!(
            Problem::new("no application was given")
                .hint("run `ferro submit [OPTIONS] FILE [ARGUMENTS]`; --help lists the options")
                .exit_code(255)
        );
    }
    output::answer(front_end.help())?;
    Ok(ExitCode::from(u8::from(arguments.has(Flag::UsageError))))
}
