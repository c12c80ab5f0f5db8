//! What ferro says in its own voice. It goes to stderr; stdout is for the job and for answers.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use spark::checks::Finding;
use spark::{Problem, Redactor};

/// Prints an answer. A reader that has left, such as `head`, is no error.
pub fn answer(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Prints a line on stderr as it is, in one write.
pub fn line(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Prints a line as Spark's logger does, for the programs that read stock's log.
pub fn stock_log(logger: &str, text: impl Display) {
    let now = jiff::Timestamp::now().strftime("%y/%m/%d %H:%M:%S");
    line(format_args!("{now} INFO {logger}: {text}"));
}

pub fn note(text: impl Display) {
    labelled("note", "36", text);
}

/// Says what the work waits for, once it has taken longer than a sound cluster does.
pub async fn when_slow<T>(awaited: &str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(result) = tokio::time::timeout(Duration::from_secs(10), &mut work).await {
        return result;
    }
    note(format_args!("still waiting for {awaited}"));
    work.await
}

pub fn warning(text: impl Display) {
    labelled("warning", "33", text);
}

/// A finding, with the name that silences it.
pub fn describe(finding: &Finding) -> String {
    let message = format!("{} [{}]", finding.problem.message, finding.check);
    Problem { message, ..finding.problem.clone() }.to_string()
}

pub fn failure(error: &anyhow::Error) -> ExitCode {
    labelled("error", "31", format_args!("{error:#}"));
    ExitCode::from(error.downcast_ref::<Problem>().map_or(1, |problem| problem.exit_code))
}

fn labelled(label: &str, colour: &str, text: impl Display) {
    let text = text.to_string();
    let text = Redactor::urls(&text);
    if has_colour() {
        line(format_args!("\x1b[1;{colour}m{label}:\x1b[0m {text}"));
    } else {
        line(format_args!("{label}: {text}"));
    }
}

fn has_colour() -> bool {
    io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
}

/// Columns, each as wide as its widest cell.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..N).map(|column| width(column).unwrap_or(0).min(200) + 2).collect();
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{:width$}", format!("{cell}  ")));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
