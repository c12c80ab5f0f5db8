//! Shows a submit and its application: stock's lines for a program, and fewer for a person.

use std::io::{IsTerminal, stderr};

use hadoop::records::{ApplicationId, Report};
use spark::Redactor;
use spark::app::State;

use super::report::{diagnostics, state};
use crate::{launcher, output};

pub struct Display {
    for_person: bool,
}

impl Display {
    pub fn new() -> Self {
        Self { for_person: stderr().is_terminal() }
    }

    pub fn submitting(&self, id: ApplicationId) {
        self.stock("Client", format!("Submitting application {id} to ResourceManager"));
    }

    pub fn submitted(&self, Report { id, name, queue, .. }: &Report) {
        self.stock("YarnClientImpl", format!("Submitted application {id}"));
        if self.for_person {
            output::note(format_args!("submitted {name} to queue {queue} as {id}"));
        }
    }

    pub fn unchanged(&self, report: &Report) {
        self.stock(
            "Client",
            format!("Application report for {} (state: {})", report.id, report.state()),
        );
    }

    pub fn changed(&self, report: &Report) {
        launcher::saw(state(report));
        self.unchanged(report);
        self.stock("Client", details(report));
        match state(report) {
            _ if !self.for_person => {}
            State::Running => output::note(format_args!("running at {}", report.tracking_url)),
            State::Succeeded => output::note(format_args!("{} succeeded", report.id)),
            _ => {}
        }
    }

    fn stock(&self, logger: &str, text: String) {
        if !self.for_person {
            output::stock_log(logger, Redactor::urls(&text));
        }
    }
}

fn details(report: &Report) -> String {
    let fields = [
        ("client token", String::new()),
        ("diagnostics", diagnostics(report)),
        ("ApplicationMaster host", report.host.clone()),
        ("ApplicationMaster RPC port", report.rpc_port.to_string()),
        ("queue", report.queue.clone()),
        ("start time", report.started_ms.to_string()),
        ("final status", report.outcome().to_string()),
        ("tracking URL", report.tracking_url.clone()),
        ("user", report.user.clone()),
    ];
    let line = |(name, value): (&str, String)| {
        format!("\n\t {name}: {}", if value.is_empty() { "N/A" } else { &value })
    };
    fields.map(line).concat()
}
