//! What a list shows of an application. It is all at the two ends of the log.

use std::io::{BufRead, BufReader, Read};

use serde::Serialize;

use crate::event::{Event, Kind};
use crate::lines::{Lines, Parsed};
use crate::secrets::Hider;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    pub id: String,
    pub attempt_id: Option<String>,
    pub name: String,
    pub spark_user: String,
    pub app_spark_version: String,
    pub start_time_epoch: i64,
    pub end_time_epoch: Option<i64>,
    pub duration: Option<i64>,
    pub completed: bool,
    /// Spark 4 records it, if the application gave one.
    pub exit_code: Option<i32>,
    /// The driver's, which ties the log to a submit. Only `of_start` reads it.
    #[serde(skip)]
    pub working_folder: String,
    /// What ferro gave a driver that it started itself.
    #[serde(skip)]
    pub submit_tag: String,
    #[serde(skip)]
    pub(crate) has_started: bool,
    #[serde(skip)]
    pub is_compressed: bool,
}

impl Outline {
    /// Reads a log's first file as far as the application's start. `None` if that is not there yet.
    pub fn of_start(raw: impl Read) -> Result<Option<Self>> {
        let mut lines = Lines::new(raw, |it| {
            matches!(it, Kind::LogStart | Kind::EnvironmentUpdate | Kind::ApplicationStart)
        })?;
        let mut outline = Self { is_compressed: lines.is_compressed, ..Self::default() };
        outline.read_until(&mut lines, |outline| outline.has_started)?;
        Ok(Some(outline).filter(|outline| outline.has_started))
    }

    /// Looks for the application's end in a log's last file.
    pub fn find_end(&mut self, raw: impl Read) -> Result<()> {
        let mut lines = Lines::new(raw, |kind| kind == Kind::ApplicationEnd)?;
        self.read_until(&mut lines, |outline| outline.completed)
    }

    /// As `find_end`, from anywhere in a file that is not compressed.
    pub fn find_end_in_tail(&mut self, tail: impl Read) -> Result<()> {
        let mut tail = BufReader::new(tail);
        tail.skip_until(b'\n').map_err(Error::Io)?;
        self.find_end(tail)
    }

    fn read_until(&mut self, lines: &mut Lines, is_done: fn(&Self) -> bool) -> Result<()> {
        let mut buffer = Vec::new();
        while !is_done(self)
            && let Some(line) = lines.next(&mut buffer)?
        {
            if let Parsed::Event(event) = line.parse(&buffer)? {
                self.apply(event);
            }
            buffer.clear();
        }
        Ok(())
    }

    pub(crate) fn apply(&mut self, event: Event) {
        match event {
            Event::LogStart(log) => self.app_spark_version = log.version.0,
            Event::EnvironmentUpdate(update) => {
                (self.working_folder, self.submit_tag) = update
                    .system
                    .map(|it| (it.working_folder.0, it.submit_tag.0))
                    .unwrap_or_default();
            }
            Event::ApplicationStart(start) => {
                (self.id, self.name, self.spark_user) = (start.id.0, start.name.0, start.user.0);
                Hider::default().hide(&mut self.name);
                self.attempt_id = start.attempt.non_empty();
                self.start_time_epoch = start.time;
                self.has_started = true;
            }
            Event::ApplicationEnd(end) => {
                self.end_time_epoch = Some(end.time);
                self.duration = Some(end.time.saturating_sub(self.start_time_epoch));
                self.exit_code = end.exit_code;
                self.completed = true;
            }
            _ => {}
        }
    }
}
