//! A worker's log pages (`LogPage`), and what a driver's stderr tells of its runs.

use crate::Redactor;

/// A range of a log's bytes, as text.
#[derive(Debug, PartialEq, Eq)]
pub struct Page {
    pub end: u64,
    /// The length of the whole log. A log that does not exist has none.
    pub total: u64,
    pub text: String,
}

impl Page {
    pub fn parse(body: &str) -> Option<Self> {
        let (header, text) = body.strip_prefix("==== Bytes ")?.split_once(" ====\n")?;
        let mut numbers = header.split(['-', ' ']).filter(|word| *word != "of").map(str::parse);
        let mut next = || numbers.next()?.ok();
        let (start, end, total): (u64, _, _) = (next()?, next()?, next()?);
        // With an empty range, the text is the worker's complaint.
        Some(Self { end, total, text: if end > start { text.to_owned() } else { String::new() } })
    }
}

/// The master says RUNNING of a supervised driver however often it dies. The log tells more.
#[derive(Debug, Default)]
pub struct Runs {
    pub launches: usize,
    /// The id under which the latest run registered, if it logs that.
    pub application: Option<String>,
    /// The innermost cause of the latest crash.
    cause: Option<String>,
    in_stack_trace: bool,
}

impl Runs {
    /// Takes whole lines.
    pub fn read(&mut self, text: &str) {
        for line in text.lines() {
            let cause = if let Some(cause) = line.strip_prefix("Exception in thread \"main\" ") {
                self.in_stack_trace = true;
                Some(cause)
            } else if line.starts_with("Launch Command: ") {
                self.launches += 1;
                None
            } else if let Some(cause) = line.strip_prefix("Caused by: ") {
                self.in_stack_trace.then_some(cause)
            } else if line.starts_with(|c: char| c.is_ascii_digit() || c == '{') {
                // A line of the logger's, plain or in JSON.
                self.in_stack_trace = false;
                let id = line.split_once("Connected to Spark cluster with app ID ");
                let id = id.and_then(|(_, rest)| rest.split(['"', ' ']).next());
                self.application = id.map(String::from).or(self.application.take());
                None
            } else {
                line.starts_with("Unrecognized ").then_some(line)
            };
            if let Some(cause) = cause {
                self.cause = Some(Redactor::message(cause).chars().take(500).collect());
            }
        }
    }

    pub fn restarts(&self) -> usize {
        self.launches.saturating_sub(1)
    }

    /// Why it died, with the way out where one is known.
    pub fn cause(&self) -> Option<String> {
        let cause = self.cause.as_deref()?;
        Some(match closed_package(cause) {
            Some(package) => format!("{cause}; {}", module_advice(&package)),
            None => cause.to_owned(),
        })
    }

    pub fn crash_loop(&self) -> Option<String> {
        let what = match self.restarts() {
            0 => return None,
            1 => "the supervised driver died, and its worker started it again".to_owned(),
            count => {
                format!("the supervised driver keeps crashing: it was restarted {count} times")
            }
        };
        Some([Some(what), self.cause()].into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}

/// `package` is spelled `module/package`.
pub fn module_advice(package: &str) -> String {
    format!(
        "add --driver-java-options --add-opens={package}=ALL-UNNAMED, or submit over RPC, where \
         ferro adds all of Spark's module options"
    )
}

fn closed_package(cause: &str) -> Option<String> {
    let (before, after) = cause.rsplit_once(" does not ")?;
    let package = after.strip_prefix("export ").or(after.strip_prefix("\"opens "))?;
    let (_, module) = before.rsplit_once("module ")?;
    Some(format!("{module}/{}", package.split([' ', '"']).next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_log_is_empty() {
        let page = Page::parse("==== Bytes 2-4 of 9 of /a-1/stderr ====\nab").unwrap();
        assert_eq!(page, Page { end: 4, total: 9, text: "ab".to_owned() });
        let page = Page::parse("==== Bytes 0-0 of 0 of /a/stderr ====\nError getting logs");
        assert_eq!(page.unwrap().text, "");
        assert_eq!(Page::parse("<html>"), None);
    }

    #[test]
    fn a_password_in_the_cause_is_hidden() {
        let mut runs = Runs::default();
        runs.read("Exception in thread \"main\" No suitable driver for jdbc:a://b;password=c\n");
        assert_eq!(runs.cause().unwrap(), "No suitable driver for jdbc:a://b;password=***");
    }

    #[test]
    fn the_cause_is_the_innermost_of_the_main_thread() {
        let run = "Launch Command: \"java\"\n\
            Exception in thread \"main\" java.lang.reflect.InvocationTargetException\n\tat a\n\
            Caused by: Inaccessible: module java.base does not \"opens java.nio\" to unnamed\n\
            27/01/01 WARN while stopping\nCaused by: other\n";
        let mut runs = Runs::default();
        runs.read(run);
        assert_eq!(runs.crash_loop(), None);
        assert!(runs.cause().unwrap().contains("--add-opens=java.base/java.nio=ALL-UNNAMED"));
        runs.read(&run.repeat(2));
        assert!(runs.crash_loop().unwrap().contains("restarted 2 times; Inaccessible"));
    }
}
