//! Event logs, YARN's aggregated logs, and a job's own output.

use std::hint::black_box;
use std::io::{self, Read};

use events::{Outline, Replay};
use hadoop::logs::{LogFile, LogSink};
use hadoop::records::ApplicationId;
use hadoop::{Files, Login, Site};
use spark::diagnosis::{Case, Scanner};
use spark::standalone::log::Runs;

use crate::Scratch;

pub fn events(input: &[u8]) -> Option<()> {
    if let Ok(Some(mut outline)) = Outline::of_start(input) {
        black_box(outline.find_end_in_tail(input).ok());
    }
    let mut replay = Replay::default();
    replay.read(&mut &*input).ok()?;
    let application = replay.finish()?;
    black_box((events::advice::advise(&application), events::memory::usage(&application)));
    Some(())
}

pub fn job(input: &[u8]) -> Option<()> {
    let mut scanner = Scanner::default();
    input.chunks(1000).for_each(|piece| scanner.feed(piece));
    black_box(scanner.diagnose(&Case::default()).to_string());
    let mut runs = Runs::default();
    runs.read(&String::from_utf8_lossy(input));
    black_box((runs.cause(), runs.crash_loop()));
    Some(())
}

pub fn aggregated(input: &[u8]) -> Option<()> {
    let scratch = Scratch::new();
    scratch.write("me/logs/application_1_0001/node", input);
    let mut site = Site::default();
    site.set("yarn.nodemanager.remote-app-log-dir", scratch.path().to_str()?, "fuzz");
    let login = Login::new(&site, "me", None, None).ok()?;
    let runtime = tokio::runtime::Builder::new_current_thread().build().ok()?;
    let (id, mut read) = (ApplicationId { id: 1, cluster_timestamp: 1 }, Count(0));
    hadoop::logs::read(&Files::new(site, login), &runtime, id, "me", &mut read).ok()?;
    (read.0 > 0).then_some(())
}

/// The bytes of all logs.
struct Count(u64);

impl LogSink for Count {
    fn wants(&mut self, container: &str) -> bool {
        !container.ends_with('2')
    }

    fn take(&mut self, _: &LogFile, content: &mut dyn Read) -> io::Result<()> {
        io::copy(content, &mut io::sink()).map(|count| self.0 += count)
    }
}
