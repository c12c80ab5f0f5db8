//! The logs of a driver and of its executors.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::stream::{FuturesUnordered, StreamExt};
use http::StatusCode;
use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use spark::kubernetes::names::{APP_ID_LABEL, EXECUTOR_ID_LABEL};
use spark::kubernetes::{Kind, Pod};
use tokio::time::sleep;

use super::client::{Client, Fault, backoff, with_query};
use crate::cluster::LogOptions;
use crate::marker::{Marker, lines};
use crate::output;

pub struct Logs<'a> {
    pub client: &'a Client,
    pub options: &'a LogOptions,
    pub out: RefCell<&'a mut dyn Write>,
}

impl Logs<'_> {
    pub async fn print(&self, driver: &Pod) -> Result<()> {
        if !self.options.executors {
            return self.copy(driver, "").await;
        }
        if self.options.follow && !driver.state().is_final() {
            return self.follow_all(driver).await;
        }
        self.copy(driver, "[driver] ").await?;
        for executor in self.executors(driver).await? {
            self.copy_executor(executor).await?;
        }
        Ok(())
    }

    /// Takes in executors as they start, for as long as the driver runs.
    async fn follow_all(&self, driver: &Pod) -> Result<()> {
        let mut own = std::pin::pin!(self.copy(driver, "[driver] "));
        let (mut copies, mut known) = (FuturesUnordered::new(), HashSet::new());
        let look = |pause| async move {
            sleep(pause).await;
            self.executors(driver).await
        };
        let mut looking = Box::pin(look(Duration::ZERO));
        loop {
            tokio::select! {
                result = &mut own => return result,
                Some(result) = copies.next() => result?,
                found = &mut looking => {
                    let new = found?.into_iter().filter(|pod| known.insert(pod.metadata.uid.clone()));
                    copies.extend(new.map(|executor| self.copy_executor(executor)));
                    looking = Box::pin(look(Duration::from_secs(2)));
                }
            }
        }
    }

    async fn executors(&self, driver: &Pod) -> Result<Vec<Pod>> {
        let id = driver
            .label(APP_ID_LABEL)
            .context("the driver's pod has no application id to find executors by")?;
        let namespace = &driver.metadata.namespace;
        let pods: Vec<Pod> = match self.client.cached_pods(namespace, id, "executor").await {
            Err(fault) if fault.is_transient() && self.options.follow => Vec::new(),
            result => result.context("cannot list the executors")?,
        };
        Ok(pods.into_iter().filter(Pod::has_started).collect())
    }

    async fn copy_executor(&self, pod: Pod) -> Result<()> {
        let prefix =
            format!("[executor {}] ", pod.label(EXECUTOR_ID_LABEL).unwrap_or(&pod.metadata.name));
        let Err(error) = self.copy(&pod, &prefix).await else { return Ok(()) };
        // Executors come and go, some with their node. That must not cost the other logs.
        match error.downcast_ref::<Fault>() {
            None => return Err(error),
            Some(fault) if fault.is_missing_object() => {}
            Some(_) => output::warning(format_args!("{error:#}")),
        }
        Ok(())
    }

    /// A followed log is cut by proxies, kubelets and restarts, so it resumes by its timestamps.
    async fn copy(&self, pod: &Pod, prefix: &str) -> Result<()> {
        let path = format!("{}/{}", Kind::Pod.path(&pod.metadata.namespace), pod.metadata.name);
        let (mut position, mut has_ended) = (Position::default(), pod.state().is_final());
        let (mut has_warned, mut was_read) = (false, false);
        for cuts in 1.. {
            let result = self.copy_once(pod, &path, prefix, &mut position).await;
            let fault = result.as_ref().err().and_then(|error| error.downcast_ref::<Fault>());
            // The node drops a deleted pod's container before the API server drops the pod.
            if was_read
                && fault.is_some_and(|it| it.is_missing_object() || it.is(StatusCode::BAD_REQUEST))
            {
                break;
            }
            was_read |= result.is_ok() || position.time.is_some();
            let is_cut = fault.is_some_and(Fault::is_outage);
            if !self.options.follow
                || (result.is_err() && !is_cut)
                || (has_ended && (!is_cut || cuts > 8))
            {
                return result
                    .with_context(|| format!("cannot read the log of {}", pod.submission_id()));
            }
            // A node that the API server cannot reach would look like a quiet job.
            if let Some(fault @ (Fault::Refused { .. } | Fault::Unreachable(_))) = fault
                && !std::mem::replace(&mut has_warned, true)
            {
                let id = pod.submission_id();
                output::warning(format_args!("cannot read the log of {id}, still trying: {fault}"));
            }
            sleep(backoff(cuts)).await;
            match self.client.find::<Pod>(&path).await {
                Ok(Some(now)) if now.metadata.uid == pod.metadata.uid => {
                    has_ended = now.state().is_final()
                }
                Ok(_) => break,
                Err(_) => {}
            }
        }
        Ok(())
    }

    async fn copy_once(
        &self,
        pod: &Pod,
        path: &str,
        prefix: &str,
        position: &mut Position,
    ) -> Result<()> {
        let (since, follow) = (position.rewind(), if self.options.follow { "true" } else { "" });
        let tail = self.options.tail.filter(|_| since.is_none());
        let query = [
            ("container", pod.spark_container()),
            ("timestamps", follow),
            ("follow", follow),
            ("sinceTime", &since.map(|time| format!("{time:.0}")).unwrap_or_default()),
            ("tailLines", &tail.map(|lines| lines.to_string()).unwrap_or_default()),
        ];
        let mut log = self.client.lines(&with_query(&format!("{path}/log"), &query)).await?;
        let mut marker = Marker::new(prefix);
        if self.options.follow {
            // Whole lines, since other logs come between, and a cut one is read again.
            while let Some(whole) = log.next_lines().await? {
                let new = lines(whole).filter_map(|line| position.admit(line));
                self.out.borrow_mut().write_all(marker.mark(new))?;
            }
        } else {
            while let Some(piece) = log.next_piece().await? {
                self.out.borrow_mut().write_all(marker.mark([piece]))?;
            }
        }
        Ok(self.out.borrow_mut().write_all(marker.end())?)
    }
}

/// How far a log was printed: the last timestamp, and how many lines bore it.
#[derive(Default)]
struct Position {
    time: Option<Timestamp>,
    lines_then: usize,
    /// While a resumed log repeats itself, how many more lines with that timestamp to drop.
    repeats: usize,
}

impl Position {
    fn rewind(&mut self) -> Option<Timestamp> {
        self.repeats = self.lines_then;
        self.time
    }

    /// The line without its timestamp, unless it was printed before.
    fn admit<'l>(&mut self, line: &'l [u8]) -> Option<&'l [u8]> {
        let stamped = memchr::memchr(b' ', line).and_then(|at| {
            Some((DateTimeParser::new().parse_timestamp(&line[..at]).ok()?, &line[at + 1..]))
        });
        let Some((time, text)) = stamped else { return Some(line) };
        let is_same = Some(time) == self.time;
        if self.repeats > 0 && Some(time) <= self.time {
            self.repeats -= usize::from(is_same);
            return None;
        }
        (self.time, self.lines_then, self.repeats) =
            (Some(time), if is_same { self.lines_then + 1 } else { 1 }, 0);
        Some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_log_repeats_nothing_and_loses_nothing() {
        let log = ["01.1Z a", "01.2Z b", "01.2Z c", "01.2Z d", "02.0Z e"]
            .map(|end| format!("2026-01-01T00:00:{end}"));
        for cut in 0..=log.len() {
            let (mut position, mut printed) = (Position::default(), Vec::<u8>::new());
            for lines in [&log[..cut], &log[..]] {
                position.rewind();
                printed.extend(
                    lines.iter().filter_map(|line| position.admit(line.as_bytes())).flatten(),
                );
            }
            assert_eq!(printed, b"abcde");
        }
    }
}
