//! The logs of a driver and of its executors, read page by page from the workers.

use std::collections::HashSet;
use std::io::Write;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use spark::Problem;
use spark::standalone::Reply;
use spark::standalone::log::Runs;

use super::Standalone;
use super::http::Http;
use super::manage::is_application;
use super::web::LogFile;
use crate::cluster::LogOptions;
use crate::marker;

const PAGE: u64 = 2 << 20;
const FILES: [&str; 2] = ["stderr", "stdout"];
const POLL: Duration = Duration::from_millis(500);

/// A place in a log that may still grow.
pub struct Cursor {
    file: LogFile,
    offset: u64,
    partial_line: String,
    /// Bytes at the log's end that are no whole character, and wait for their rest.
    held_back: u64,
}

impl Cursor {
    pub fn at(file: LogFile, offset: u64) -> Self {
        Self { file, offset, partial_line: String::new(), held_back: 0 }
    }

    /// Before the last `count` lines, of those that are there now.
    fn at_tail(file: LogFile, http: &Http, count: usize) -> spark::Result<Self> {
        let (mut start, mut breaks) = (file.size(http)?, 0);
        while start > 0 && breaks <= count {
            let from = start.saturating_sub(PAGE / 8);
            breaks += file.page(http, from, start - from)?.text.matches('\n').count();
            start = from;
        }
        let mut cursor = Self::at(file, start);
        let mut text = String::new();
        cursor.read(http, |lines| {
            text.push_str(lines);
            Ok::<_, Problem>(())
        })?;
        text.push_str(&cursor.partial_line);
        let kept: usize = text.split_inclusive('\n').rev().take(count).map(str::len).sum();
        cursor.partial_line = text.split_off(text.len() - kept);
        Ok(cursor)
    }

    /// Gives `take` the whole lines up to the log's present end.
    pub fn read<E: From<Problem>>(
        &mut self,
        http: &Http,
        mut take: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut goal = u64::MAX;
        loop {
            let page = self.file.page(http, self.offset, PAGE)?;
            goal = goal.min(page.total);
            let is_stuck = page.end <= self.offset;
            self.offset = self.offset.max(page.end);
            self.partial_line.push_str(&page.text);
            // A line without end, such as a progress bar, must not fill the memory.
            let overlong =
                (self.partial_line.len() as u64 > PAGE).then_some(self.partial_line.len());
            let whole = self.partial_line.rfind('\n').map(|at| at + 1).or(overlong).unwrap_or(0);
            take(self.partial_line.drain(..whole).as_str())?;
            if is_stuck || self.offset >= goal {
                self.held_back = goal.saturating_sub(self.offset);
                return Ok(());
            }
        }
    }

    /// What follows the last whole line. In a log that has ended, no rest will come for the bytes
    /// that were held back, and they show as other invalid bytes do.
    fn last_line(&mut self, has_ended: bool) -> Option<String> {
        if has_ended && self.held_back > 0 {
            self.offset += std::mem::take(&mut self.held_back);
            self.partial_line.push(char::REPLACEMENT_CHARACTER);
        }
        (!self.partial_line.is_empty()).then(|| format!("{}\n", self.partial_line))
    }
}

impl Standalone {
    /// The master does not link a driver to its application. The start of the driver's log does.
    pub(super) fn application_of(&self, driver: &Reply) -> spark::Result<Option<String>> {
        let (file, mut runs) = (self.driver_log(driver, "stderr")?, Runs::default());
        runs.read(&file.page(&self.dialer.http, 0, PAGE)?.text);
        Ok(runs.application)
    }
}

struct Source {
    cursor: Cursor,
    prefix: String,
}

pub struct Logs<'a> {
    cluster: &'a Standalone,
    options: &'a LogOptions,
    sources: Vec<Source>,
    /// The drivers and executors whose files are among the sources.
    known: HashSet<String>,
    application: Option<String>,
}

impl<'a> Logs<'a> {
    pub fn new(cluster: &'a Standalone, options: &'a LogOptions) -> Self {
        Self { cluster, options, sources: Vec::new(), known: HashSet::new(), application: None }
    }

    pub fn print(mut self, id: &str, out: &mut dyn Write) -> Result<()> {
        let mut id = id.to_owned();
        loop {
            // The state comes first: once that is final, the logs are whole.
            let has_ended = if is_application(&id) {
                self.application = Some(id.clone());
                self.cluster.application(&id)?.state.is_final()
            } else {
                let reply = self.cluster.current(&mut id)?;
                self.add_driver(&id, &reply)?;
                reply.state().is_final()
            };
            self.add_executors()?;
            let is_last = has_ended || !self.options.follow;
            for Source { cursor, prefix } in &mut self.sources {
                let mut copy = |text: &str| Ok(marker::write(out, prefix, text.as_bytes())?);
                cursor.read::<anyhow::Error>(&self.cluster.dialer.http, &mut copy)?;
                if is_last && let Some(line) = cursor.last_line(has_ended) {
                    copy(&line)?;
                }
            }
            out.flush()?;
            if is_last {
                return self.check_complete(&id);
            }
            thread::sleep(POLL);
        }
    }

    fn check_complete(&self, id: &str) -> Result<()> {
        if self.sources.iter().all(|source| source.cursor.offset == 0) {
            bail!(
                Problem::new(format!("no worker has a log of {id}"))
                    .evidence(
                        "it never started, or the logs are past spark.worker.cleanup.appDataTtl"
                    )
                    .hint(format!("see `ferro status {id}`"))
            );
        }
        if self.options.executors && self.application.is_none() {
            bail!(
                Problem::new(
                    "the driver's log does not name its application, so executors are missing"
                )
                .hint("find its app-… id with `ferro list`, and give that to `ferro logs`")
            );
        }
        Ok(())
    }

    fn add_driver(&mut self, id: &str, reply: &Reply) -> Result<()> {
        if reply.worker_id.is_none() {
            return Ok(());
        }
        if !self.known.contains(id) {
            // An earlier driver's worker is gone.
            (self.sources, self.known, self.application) =
                (Vec::new(), [id.to_owned()].into(), None);
            for name in FILES {
                let prefix = if self.options.executors { "[driver] " } else { "" };
                self.add(self.cluster.driver_log(reply, name)?, prefix.to_owned())?;
            }
        }
        if self.options.executors && self.application.is_none() {
            self.application = self.cluster.application_of(reply)?;
        }
        Ok(())
    }

    fn add_executors(&mut self) -> Result<()> {
        let Some(application) = self.application.clone() else { return Ok(()) };
        for worker in self.cluster.overview()?.workers.iter().filter(|worker| worker.is_alive()) {
            let on_worker = self.cluster.executors_on(worker)?;
            let all = on_worker.finishedexecutors.iter().chain(&on_worker.executors);
            for executor in all.filter(|executor| executor.appid == application) {
                let number = executor.id.to_string();
                let owner = [("appId", application.as_str()), ("executorId", &number)];
                if self.known.insert(number.clone()) {
                    for name in FILES {
                        self.add(
                            LogFile::new(worker, &owner, name)?,
                            format!("[executor {number}] "),
                        )?;
                    }
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, file: LogFile, prefix: String) -> Result<()> {
        let cursor = match self.options.tail {
            Some(count) => Cursor::at_tail(file, &self.cluster.dialer.http, count as usize)?,
            None => Cursor::at(file, 0),
        };
        self.sources.push(Source { cursor, prefix });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use serde_json::json;

    use super::*;

    /// A worker decodes each range by itself.
    fn served(log: &'static [u8]) -> LogFile {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let numbers = head[0].split(['=', '&', ' ']).flat_map(str::parse);
                let [start, length] = Vec::<usize>::from_iter(numbers)[..] else { panic!() };
                let (end, total) = (log.len().min(start + length), log.len());
                let text = String::from_utf8_lossy(&log[start..end]);
                let page = format!("==== Bytes {start}-{end} of {total} of /stdout ====\n{text}");
                write!(&stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{page}").unwrap();
            }
        });
        let worker = json!({"id": "", "webuiaddress": address, "state": "", "cores": 0, "coresfree": 0,
            "memory": 0, "memoryfree": 0, "resources": {}, "resourcesfree": {}});
        LogFile::new(&serde_json::from_value(worker).unwrap(), &[], "stdout").unwrap()
    }

    #[test]
    fn invalid_bytes_at_the_end_show_once_the_log_has_ended() {
        let http = Http::new(&spark::Conf::default(), Duration::from_mins(1)).unwrap();
        for (log, has_ended, expected) in [
            (&b"a\nb\xe6\xb5"[..], true, "a\nb\u{fffd}\n"),
            (b"a\nb\xe6\xb5", false, "a\nb\n"),
            (b"a\n\xff", true, "a\n\u{fffd}\n"),
            ("\u{fffd}".as_bytes(), true, "\u{fffd}\n"),
            ("a\n测".as_bytes(), true, "a\n测\n"),
        ] {
            let (mut cursor, mut text) = (Cursor::at(served(log), 0), String::new());
            let take = |lines: &str| {
                text.push_str(lines);
                Ok::<_, Problem>(())
            };
            cursor.read(&http, take).unwrap();
            text.extend(cursor.last_line(has_ended));
            assert_eq!((&*text, cursor.offset == log.len() as u64), (expected, has_ended));
        }
    }
}
