//! An application's logs: from the nodes while they have them, and then from HDFS.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Write};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use hadoop::logs::{LogFile, LogSink};
use hadoop::records::{Aggregation, ApplicationId, Report};
use spark::app::Manager;
use spark::{Conf, Problem};

use super::connection::Connection;
use super::manage::unknown;
use super::node::Nodes;
use super::printer::Printer;
use crate::cluster::LogOptions;
use crate::output;

/// The first holds the errors of a container that never got to its command.
const USUAL_FILES: [&str; 3] = ["prelaunch.err", "stderr", "stdout"];
const FOLLOW_PAUSE: Duration = Duration::from_millis(500);
const AGGREGATION_PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args, Default, PartialEq)]
pub struct LogChoice {
    /// On YARN, print this container's log, not the driver's
    #[arg(long, value_name = "ID", conflicts_with_all = ["attempt", "executors"])]
    container: Option<String>,
    /// On YARN, print the log of this attempt, not of the last
    #[arg(long, value_name = "NUMBER")]
    attempt: Option<i32>,
    /// On YARN, print this file, not stderr and stdout. Give it again for more
    #[arg(long, value_name = "NAME")]
    file: Vec<String>,
}

impl LogChoice {
    pub fn of_attempt(number: i32) -> Self {
        Self { attempt: Some(number), ..Self::default() }
    }

    pub fn check(&self, app: &str) -> Result<()> {
        let is_elsewhere = Manager::of_id(app).is_some_and(|it| it != Manager::Yarn);
        anyhow::ensure!(
            !is_elsewhere || *self == Self::default(),
            "--container, --attempt and --file are for YARN only"
        );
        Ok(())
    }
}

pub fn print(
    connection: &Connection,
    conf: &Conf,
    id: ApplicationId,
    options: &LogOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let mut logs = Logs {
        connection,
        id,
        options,
        nodes: None,
        first_attempt: options.yarn.attempt,
        drivers: BTreeMap::new(),
        places: BTreeMap::new(),
        passed: HashMap::new(),
        printer: Printer::new(out, options.tail),
    };
    let report = logs.report()?;
    let is_known = report.is_some();
    match report {
        Some(report) => logs.of_known(report)?,
        None => logs.of_forgotten(&connection.block_on(connection.user(conf))?)?,
    }
    logs.printer.finish()?;
    match (logs.printer.has_found(), is_known) {
        (true, _) => Ok(()),
        (false, true) => bail!(logs.none_found()),
        (false, false) => {
            bail!(unknown(&id.to_string()).evidence("and HDFS has no such log of yours"))
        }
    }
}

struct Logs<'a> {
    connection: &'a Connection,
    id: ApplicationId,
    options: &'a LogOptions,
    nodes: Option<Nodes<'a>>,
    /// The attempt to start with. Following goes on into later ones, unless the user chose it.
    first_attempt: Option<i32>,
    /// Each attempt's first container.
    drivers: BTreeMap<i32, String>,
    /// The web address of each container's node, where that is known.
    places: BTreeMap<String, String>,
    /// How much of each log the current reading of HDFS has come past. A rolled log has many parts.
    passed: HashMap<(String, String), u64>,
    printer: Printer<'a>,
}

impl<'a> Logs<'a> {
    fn of_known(&mut self, mut report: Report) -> Result<()> {
        self.first_attempt = self.first_attempt.or(report.attempt.map(|it| it.number));
        while !report.state().is_final() {
            match self.read_nodes(&report) {
                // A node may be restarting. Its logs go on from where they were.
                Err(error) if self.options.follow && is_passing(&error) => {}
                result => result?,
            }
            if !self.options.follow {
                return Ok(());
            }
            self.printer.tail = None;
            sleep(FOLLOW_PAUSE);
            report = self.report()?.ok_or_else(|| unknown(&self.id.to_string()))?;
        }
        self.find_drivers()?;
        if self.drivers.is_empty() {
            return Ok(());
        }
        if report.aggregation.is_some_and(|it| it != Aggregation::Disabled as i32)
            || self.aggregates()
        {
            self.read_when_aggregated(&report)?;
            if self.printer.has_found() {
                return Ok(());
            }
        } else if self.printer.has_found() {
            // YARN calls a job finished while its driver is still shutting down.
            sleep(2 * FOLLOW_PAUSE);
        }
        self.read_nodes(&report)
    }

    /// The ResourceManager remembers only so many applications. Their logs stay for longer.
    fn of_forgotten(&mut self, owner: &str) -> Result<()> {
        let (mut index, storage) = (Index(&mut self.drivers), &self.connection.storage);
        hadoop::logs::read(&storage.files, &storage.runtime, self.id, owner, &mut index)?;
        self.first_attempt = self.first_attempt.or(self.drivers.keys().max().copied());
        self.read_aggregated(owner)
    }

    /// Each node uploads all its logs at once, a moment after the application ends.
    fn read_when_aggregated(&mut self, report: &Report) -> Result<()> {
        use Aggregation::{NotStarted, Running, RunningWithFailure};
        let ended = jiff::Timestamp::now().as_millisecond().saturating_sub(report.finished_ms);
        let patience =
            AGGREGATION_PATIENCE.saturating_sub(Duration::from_millis(ended.max(0) as u64));
        let (started, mut latest) = (Instant::now(), Some(report.clone()));
        while started.elapsed() < patience
            && latest.is_some_and(|it| {
                [NotStarted, Running, RunningWithFailure].contains(&it.aggregation())
            })
        {
            sleep(FOLLOW_PAUSE / 5);
            latest = self.report()?;
        }
        self.read_aggregated(&report.user)
    }

    fn read_aggregated(&mut self, owner: &str) -> Result<()> {
        let storage = &self.connection.storage;
        match hadoop::logs::read(&storage.files, &storage.runtime, self.id, owner, self) {
            // The caller knows a reader that has left by this type.
            Err(hadoop::Error::Io(error)) => Err(error.into()),
            result => Ok(result.map(drop)?),
        }
    }

    fn read_nodes(&mut self, report: &Report) -> Result<()> {
        self.find_containers(report)?;
        let wanted = self.places.iter().filter(|(container, _)| self.wants_container(container));
        let wanted =
            Vec::from_iter(wanted.map(|(container, node)| (container.clone(), node.clone())));
        for (container, node) in wanted {
            self.read_node(&container, &node)?;
        }
        Ok(())
    }

    /// Returns whether the node had anything of the container's.
    fn read_node(&mut self, container: &str, node: &str) -> Result<bool> {
        let mut found = false;
        for file in self.files() {
            let offset = self.printer.offset(container, file);
            if let Some(content) = self.nodes()?.read(node, container, file, offset)? {
                self.print(container, file, content)?;
                found = true;
            }
        }
        Ok(found)
    }

    fn find_drivers(&mut self) -> Result<()> {
        let attempts = self.connection.block_on(self.connection.manager.attempts(self.id))?;
        self.drivers
            .extend(attempts.iter().filter_map(|it| Some((it.id.number, it.master?.to_string()))));
        Ok(())
    }

    /// The ResourceManager's protocol tells of running containers only.
    fn find_containers(&mut self, report: &Report) -> Result<()> {
        let Connection { manager, storage } = self.connection;
        self.find_drivers()?;
        if let Some(attempt) = report.attempt.filter(|_| !report.state().is_final()) {
            let running = storage.runtime.block_on(manager.containers(attempt))?;
            let address = |url: &str| url.rsplit("://").next().unwrap_or_default().to_owned();
            self.places.extend(running.iter().map(|it| (it.id.to_string(), address(&it.node_url))));
        }
        let is_lost = |it: &&String| self.wants_container(it) && !self.places.contains_key(*it);
        if self.drivers.values().any(|it| is_lost(&it)) {
            let (connection, id) = (self.connection, self.id);
            let places = self.nodes()?.drivers(connection, id)?;
            self.places.extend(places);
        }
        let chosen = self.options.yarn.container.as_ref();
        if let Some(container) = chosen.filter(|it| !self.places.contains_key(*it)) {
            for node in storage.runtime.block_on(manager.running_nodes())? {
                match self.read_node(container, &node.http_address) {
                    Ok(true) => {
                        self.places.insert(container.clone(), node.http_address);
                        break;
                    }
                    Err(error) if !is_passing(&error) => return Err(error),
                    Err(error) => output::warning(format_args!("{error:#}")),
                    Ok(false) => {}
                }
            }
        }
        Ok(())
    }

    fn wants_container(&self, container: &str) -> bool {
        if let Some(chosen) = &self.options.yarn.container {
            return chosen == container;
        }
        let (attempt, LogOptions { follow, executors, yarn, .. }) =
            (attempt_of(container), self.options);
        let goes_on = *follow && yarn.attempt.is_none() && attempt > self.first_attempt;
        (attempt == self.first_attempt || goes_on) && (*executors || self.is_driver(container))
    }

    fn is_driver(&self, container: &str) -> bool {
        self.drivers.values().any(|driver| driver == container)
    }

    fn files(&self) -> Vec<&'a str> {
        match &self.options.yarn.file[..] {
            [] => USUAL_FILES.into(),
            chosen => chosen.iter().map(String::as_str).collect(),
        }
    }

    fn print(&mut self, container: &str, file: &str, content: impl Read) -> io::Result<()> {
        let prefix = match self.options.executors {
            true => format!("[{}] ", if self.is_driver(container) { "driver" } else { container }),
            false => String::new(),
        };
        self.printer.take(container, file, &prefix, content)?;
        if self.options.follow { Ok(()) } else { self.printer.finish() }
    }

    fn nodes(&mut self) -> Result<&Nodes<'a>> {
        let nodes = match self.nodes.take() {
            Some(nodes) => nodes,
            None => Nodes::new(self.connection.site(), self.connection.storage.files.login())?,
        };
        Ok(self.nodes.insert(nodes))
    }

    fn report(&self) -> Result<Option<Report>> {
        Ok(self.connection.block_on(self.connection.manager.report(self.id))?)
    }

    fn aggregates(&self) -> bool {
        self.connection.site().is_true("yarn.log-aggregation-enable")
    }

    fn none_found(&self) -> Problem {
        let id = self.id;
        if self.drivers.is_empty() {
            return Problem::new(format!("{id} has no log, since its driver has not started"))
                .hint(format!("`ferro status {id}` says why"));
        }
        let drivers =
            self.drivers.iter().map(|(attempt, it)| format!("attempt {attempt} ran in {it}"));
        let hint = match self.aggregates() {
            true => {
                "check --attempt, --container and --file, and yarn.log-aggregation.retain-seconds"
            }
            false => {
                "without yarn.log-aggregation-enable, a node keeps logs for yarn.nodemanager.log.retain-seconds"
            }
        };
        Problem::new(format!("found no such log of {id}")).all_evidence(drivers).hint(hint)
    }
}

impl LogSink for Logs<'_> {
    fn wants(&mut self, container: &str) -> bool {
        self.wants_container(container)
    }

    fn take(
        &mut self,
        LogFile { container, name, length }: &LogFile,
        content: &mut dyn Read,
    ) -> io::Result<()> {
        if !self.files().contains(&name.as_str()) {
            return Ok(());
        }
        let passed = self.passed.entry((container.clone(), name.clone())).or_default();
        let printed = self.printer.offset(container, name).saturating_sub(*passed);
        *passed += length;
        io::copy(&mut content.take(printed), &mut io::sink())?;
        self.print(container, name, content)
    }
}

/// Notes each attempt's first container, and reads no log.
struct Index<'a>(&'a mut BTreeMap<i32, String>);

impl LogSink for Index<'_> {
    fn wants(&mut self, container: &str) -> bool {
        if let Some(attempt) = attempt_of(container) {
            let first = self.0.entry(attempt).or_insert_with(|| container.to_owned());
            *first = container.min(first).to_owned();
        }
        false
    }

    fn take(&mut self, _: &LogFile, _: &mut dyn Read) -> io::Result<()> {
        Ok(())
    }
}

fn attempt_of(container: &str) -> Option<i32> {
    container.rsplit('_').nth(1)?.parse().ok()
}

/// Whether a node could not be reached, or broke off.
fn is_passing(error: &anyhow::Error) -> bool {
    let in_body = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    error.is::<reqwest::Error>() || in_body.is_some_and(|cause| cause.is::<reqwest::Error>())
}
