//! Reads a log as it streams past, and keeps the few lines that a verdict can rest on.

use std::sync::LazyLock;
use std::{io, mem};

use super::facts::{FACTS, Facts};
use super::finder::Finder;
use super::rules::{Kind, RULES};
use super::shapes::{self, Level};

/// A line without end is read in pieces of this size, which overlap by more than any phrase.
const LONGEST_LINE: usize = 1 << 16;
const OVERLAP: usize = 256;
/// How much of a line is kept.
const KEPT: usize = 2000;
const FEW: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Driver,
    Executor,
}

/// What a phrase tells about the log's structure.
#[derive(Clone, Copy)]
enum Mark {
    /// The failure that ends the driver starts here.
    Fatal,
    /// A trace starts here that ends nothing.
    Aside,
    Traceback,
    /// The next traceback belongs to this trace.
    Chained,
    /// This record tells of that process.
    About(Role),
    /// The log is that process's from here on.
    LogOf(Role),
    /// The heading of a container in `yarn logs`.
    Container,
    /// Whatever held the driver back is gone.
    Started,
    Progress,
    Success,
}

const MARKS: &[(Mark, &[&str])] = &[
    (
        Mark::Fatal,
        &[
            "in thread \"main\"",
            "User class threw exception",
            "ApplicationMaster: Uncaught exception",
            "Error: Failed to load ",
            "Could not find or load main class",
        ],
    ),
    (
        Mark::Aside,
        &[
            "Exception in thread ",
            "Exception ignored ",
            "Exception occurred during processing",
            "Exception while sending command",
            "--- Logging error ---",
        ],
    ),
    (Mark::Traceback, &["Traceback (most recent call last)"]),
    (
        Mark::Chained,
        &[
            "During handling of the above",
            "was the direct cause of",
            "thrown from the Python worker",
        ],
    ),
    (
        Mark::About(Role::Executor),
        &[
            "Lost task ",
            "Lost executor ",
            "Exception in task ",
            "task launch worker",
            "stage failure: Task ",
            "Most recent failure reason",
            "The executor with id ",
            "Command exited with code",
            "thrown from the Python worker",
        ],
    ),
    (
        Mark::About(Role::Driver),
        &[
            "AM Container for",
            "Container final statuses",
            "State changed, new state",
            "diagnostics: ",
        ],
    ),
    (Mark::LogOf(Role::Executor), &["Started daemon with process name", "spark-role=executor"]),
    (Mark::LogOf(Role::Driver), &["SparkContext: Running Spark version", "spark-role=driver"]),
    (Mark::Container, &["Container: container_"]),
    (
        Mark::Started,
        &[
            "Running Spark version",
            "ApplicationAttemptId: ",
            "(state: RUNNING)",
            "Started container spark",
        ],
    ),
    (Mark::Progress, &["Finished task ", "Starting task "]),
    (Mark::Success, &["Final app status: SUCCEEDED"]),
];

#[derive(Clone, Copy)]
enum Tag {
    Rule(usize),
    Fact(usize),
    Mark(Mark),
}

static PHRASES: LazyLock<Finder<Tag>> = LazyLock::new(|| {
    let rules = RULES.iter().enumerate().map(|(index, rule)| (Tag::Rule(index), rule.signs));
    let marks = MARKS.iter().map(|(mark, phrases)| (Tag::Mark(*mark), *phrases));
    let facts = FACTS.iter().enumerate().map(|(index, (phrase, _))| (*phrase, Tag::Fact(index)));
    let listed = rules.chain(marks).flat_map(|(tag, all)| all.iter().map(move |one| (*one, tag)));
    Finder::new(listed.chain(facts))
});

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub number: u64,
    pub source: Vec<u8>,
    pub text: Vec<u8>,
    /// Where in `text` the telling part starts.
    pub at: usize,
}

/// A line with a rule's sign.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub rule: usize,
    pub role: Role,
    pub line: Line,
    /// The number of the last such line.
    pub last: u64,
}

/// A logger's record or an uncaught exception, with all that follows from it.
#[derive(Debug, Default)]
pub struct Trace {
    pub head: Option<Line>,
    pub sightings: Vec<Sighting>,
    /// The innermost Java exception, and the first Python one.
    java: Option<Line>,
    python: Option<Line>,
    /// The exception that Python raised in the end, where that is another.
    pub outer: Option<Line>,
    /// The user's own code, nearest to the root.
    pub frame: Option<Line>,
    /// Python prints the same for an exception that the job catches and logs.
    pub may_be_caught: bool,
    /// Spark logs harmless exceptions as warnings, or more quietly still.
    pub is_warning: bool,
    python_frame: Option<Line>,
    is_fatal: bool,
    is_logged: bool,
    is_chained: bool,
    wants_frame: bool,
    /// Inside a traceback, whether its frames are indented. Airflow trims them.
    in_frames: Option<bool>,
    about: Option<Role>,
}

impl Trace {
    pub fn root(&self) -> Option<&Line> {
        self.python.as_ref().or(self.java.as_ref()).or(self.head.as_ref())
    }

    /// The sighting that says most.
    pub fn best(&self) -> Option<&Sighting> {
        self.sightings.iter().min_by_key(|it| (RULES[it.rule].kind.is_echo(), it.rule))
    }

    pub fn number(&self) -> u64 {
        self.root().map_or(0, |line| line.number)
    }
}

/// All that is kept of a log. Its size has a bound.
#[derive(Debug, Default)]
pub struct Seen {
    pub facts: Facts,
    /// The first of each rule and role.
    pub sightings: Vec<Sighting>,
    /// The last fatal trace that is neither of the next two.
    pub fatal: Option<Trace>,
    pub repeat: Option<Trace>,
    pub sequel: Option<Trace>,
    /// The last exception that was only logged.
    pub logged: Option<Trace>,
    pub errors: Vec<Line>,
    pub tail: [Line; FEW],
    /// The last line in which the driver got work done.
    pub progress: u64,
    /// The driver's last line that is known to be later than its records before it.
    pub latest: u64,
    pub succeeded: bool,
}

/// Takes a log's bytes in pieces of any size.
#[derive(Default)]
pub struct Scanner {
    seen: Seen,
    trace: Trace,
    source: Vec<u8>,
    role: Role,
    partial: Vec<u8>,
    breaks: u64,
    tail_end: usize,
}

/// The phrases of one line.
#[derive(Default)]
struct Found {
    rule: Option<(usize, usize)>,
    about: Option<Role>,
    fatal: Option<usize>,
    aside: bool,
    traceback: bool,
    chained: bool,
}

impl Scanner {
    pub fn feed(&mut self, bytes: &[u8]) {
        let mut start = 0;
        // Progress bars end in a bare carriage return.
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            if self.partial.is_empty() {
                self.line(&bytes[start..end]);
            } else {
                self.hold(&bytes[start..end]);
                self.release(0);
            }
            self.breaks += u64::from(bytes[end] == b'\n');
            start = end + 1;
        }
        self.hold(&bytes[start..]);
    }

    pub(super) fn finish(mut self) -> Seen {
        self.release(0);
        self.close();
        self.seen
    }

    fn hold(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(LONGEST_LINE) {
            self.partial.extend_from_slice(piece);
            if self.partial.len() >= LONGEST_LINE {
                self.release(OVERLAP);
            }
        }
    }

    fn release(&mut self, kept: usize) {
        let mut partial = mem::take(&mut self.partial);
        self.line(&partial);
        partial.drain(..partial.len() - kept);
        self.partial = partial;
    }

    fn line(&mut self, line: &[u8]) {
        let (source, text) = shapes::unwrap(line);
        let body = text.trim_ascii();
        if body.is_empty() {
            return;
        }
        if !(source.is_empty() && self.source.is_empty()) && source != self.source {
            self.switch_to(source);
        }
        if let Some(place) = shapes::java_frame(body) {
            if self.trace.wants_frame && shapes::is_users_java(place) {
                (self.trace.frame, self.trace.wants_frame) = (Some(self.keep(body, 0)), false);
            }
            return;
        }
        self.note_tail(body);
        let is_indented = text[0].is_ascii_whitespace();
        let level = shapes::level(text);
        let found = self.search(body);
        // A cluster keeps what the driver printed apart from its records, so that has no order.
        if self.role == Role::Driver && (level.is_some() || self.source.is_empty()) {
            self.seen.latest = self.breaks + 1;
        }
        // Another stream may write into the middle of a traceback.
        if level.is_some() && self.trace.in_frames.is_some() {
            let traceback = mem::take(&mut self.trace);
            self.open(body, level, &found);
            self.close();
            self.trace = traceback;
            return;
        }
        self.open(body, level, &found);
        if level.is_none() {
            self.follow(body, is_indented);
        }
    }

    fn switch_to(&mut self, source: &[u8]) {
        self.close();
        source.clone_into(&mut self.source);
        let is_driver = matches!(source, b"" | b"driver" | b"cluster");
        self.role = if is_driver { Role::Driver } else { Role::Executor };
    }

    fn search(&mut self, body: &[u8]) -> Found {
        let mut found = Found::default();
        PHRASES.find(body, |tag, at| match tag {
            Tag::Rule(rule)
                if found.rule.is_none_or(|(best, _)| rule < best)
                    && RULES[rule].opens(&body[at..]) =>
            {
                found.rule = Some((rule, at));
            }
            Tag::Rule(_) => {}
            Tag::Fact(fact) => {
                let (phrase, read) = FACTS[fact];
                let rest = &body[at + phrase.len()..];
                let rest = String::from_utf8_lossy(&rest[..rest.len().min(OVERLAP)]);
                read(&mut self.seen.facts, self.role, &rest);
            }
            Tag::Mark(Mark::Fatal) => found.fatal = Some(at),
            Tag::Mark(Mark::Aside) => found.aside = true,
            Tag::Mark(Mark::Traceback) => found.traceback = at == 0,
            Tag::Mark(Mark::Chained) => found.chained = true,
            Tag::Mark(Mark::About(role)) => found.about = Some(role),
            Tag::Mark(Mark::LogOf(role)) => {
                self.close();
                self.role = role;
            }
            Tag::Mark(Mark::Container) if at == 0 => {
                self.close();
                let is_first = memchr::memmem::find(body, b"_000001 ").is_some();
                self.role = if is_first { Role::Driver } else { Role::Executor };
            }
            Tag::Mark(Mark::Progress) if self.role == Role::Driver => {
                self.seen.progress = self.breaks + 1;
            }
            Tag::Mark(Mark::Started) if self.role == Role::Driver => {
                let is_past = |it: &Sighting| {
                    matches!(RULES[it.rule].kind, Kind::Obstacle | Kind::Wait)
                        && it.role == Role::Driver
                };
                self.seen.sightings.retain(|it| !is_past(it));
            }
            Tag::Mark(Mark::Success) => self.seen.succeeded = true,
            Tag::Mark(Mark::Container | Mark::Started | Mark::Progress) => {}
        });
        found
    }

    /// Starts a new trace if the line does, and notes the line's rule.
    fn open(&mut self, body: &[u8], level: Option<Level>, found: &Found) {
        let is_traceback = found.traceback && !self.trace.is_chained;
        let is_fatal = found.fatal.is_some() || is_traceback;
        if is_fatal || found.aside || level.is_some() {
            self.close();
            if is_fatal || level != Some(Level::Quiet) {
                self.trace.head = Some(self.keep(body, found.fatal.unwrap_or(0)));
            }
            self.trace.is_fatal = is_fatal && self.role == Role::Driver;
            self.trace.wants_frame = is_fatal;
            self.trace.may_be_caught = is_traceback;
            self.trace.is_logged = level.is_some();
            self.trace.is_warning = level.is_some_and(|level| level != Level::Error);
        }
        self.trace.is_chained = found.chained || (found.aside && !is_fatal);
        self.trace.about = found.about.or(self.trace.about);
        if level == Some(Level::Error) && self.seen.errors.len() < FEW {
            self.seen.errors.push(self.keep(body, 0));
        }
        if let Some((rule, at)) = found.rule {
            self.sight(rule, body, at);
        }
    }

    fn sight(&mut self, rule: usize, body: &[u8], at: usize) {
        // A driver does not live to log that it was killed.
        let is_report = RULES[rule].kind == Kind::Kill && self.trace.is_logged;
        let role = self.trace.about.unwrap_or(if is_report { Role::Executor } else { self.role });
        let last = self.breaks + 1;
        let sighting = |this: &Self| Sighting { rule, role, line: this.keep(body, at), last };
        if self.trace.is_fatal && self.trace.sightings.iter().all(|it| it.rule != rule) {
            self.trace.sightings.push(sighting(self));
        }
        // A cluster names an obstacle in one word, and elsewhere in full.
        let says_more = |known: &Sighting| {
            RULES[rule].kind == Kind::Obstacle
                && (known.line.text.len() + 1..KEPT).contains(&body.len())
        };
        match self.seen.sightings.iter().position(|it| it.rule == rule && it.role == role) {
            Some(at) if says_more(&self.seen.sightings[at]) => {
                self.seen.sightings[at] = sighting(self)
            }
            Some(at) => self.seen.sightings[at].last = last,
            None => self.seen.sightings.push(sighting(self)),
        }
    }

    /// Follows a trace's exceptions down to their root.
    fn follow(&mut self, body: &[u8], is_indented: bool) {
        if body.starts_with(b"File \"") {
            if self.trace.python.is_none() && shapes::is_users_python(body) {
                self.trace.python_frame = Some(self.keep(body, 0));
            }
            self.trace.in_frames = Some(is_indented);
            return;
        }
        if is_indented {
            return;
        }
        let cause = body.strip_prefix(b"Caused by: ");
        let text = cause.or(body.strip_prefix(b": ")).unwrap_or(body);
        let name = shapes::leading_name(text);
        let is_throwable = name.is_some_and(shapes::is_throwable);
        match (self.trace.in_frames, name) {
            (Some(has_indents), Some(name)) if has_indents || is_throwable => {
                self.raised(text, name)
            }
            (None, _) if cause.is_some() || (self.trace.java.is_none() && is_throwable) => {
                self.trace.java = Some(self.keep(text, 0));
                self.trace.wants_frame = self.trace.python.is_none();
            }
            _ => {}
        }
    }

    /// Takes the line that ends a traceback.
    fn raised(&mut self, text: &[u8], name: &[u8]) {
        let (line, trace) = (self.keep(text, 0), &mut self.trace);
        (trace.in_frames, trace.wants_frame) = (None, false);
        trace.frame = trace.python_frame.take().or(trace.frame.take());
        if name.ends_with(b"Py4JJavaError") || name.ends_with(b".PythonException") {
            return;
        }
        match &trace.python {
            None => trace.python = Some(line),
            Some(first) if first.text != line.text => trace.outer = Some(line),
            Some(_) => {}
        }
    }

    fn close(&mut self) {
        let trace = &mut self.trace;
        if trace.head.is_none() && trace.java.is_none() && trace.python.is_none() {
            (trace.about, trace.in_frames, trace.python_frame) = (None, None, None);
            (trace.is_logged, trace.is_warning, trace.is_chained) = (false, false, false);
            return;
        }
        let trace = mem::take(trace);
        let place = match trace.best().map(|it| RULES[it.rule].kind) {
            Some(Kind::Repeat) => &mut self.seen.repeat,
            Some(Kind::Sequel) => &mut self.seen.sequel,
            _ if trace.is_fatal => &mut self.seen.fatal,
            _ if trace.java.is_some() || trace.python.is_some() => &mut self.seen.logged,
            _ => return,
        };
        *place = Some(trace);
    }

    fn keep(&self, body: &[u8], at: usize) -> Line {
        let start = at.saturating_sub(KEPT / 2);
        let text = body[start..body.len().min(start + KEPT)].to_vec();
        Line { number: self.breaks + 1, source: self.source.clone(), text, at: at - start }
    }

    fn note_tail(&mut self, body: &[u8]) {
        if self.role == Role::Executor && !self.source.is_empty() {
            return;
        }
        self.tail_end = (self.tail_end + 1) % FEW;
        let line = &mut self.seen.tail[self.tail_end];
        line.number = self.breaks + 1;
        line.source.clone_from(&self.source);
        body[..body.len().min(KEPT)].clone_into(&mut line.text);
    }
}

impl io::Write for Scanner {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.feed(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
