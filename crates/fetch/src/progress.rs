//! Progress on stderr for a set of transfers: a bar on a terminal, else one plain line.

use std::io::{Write, stderr};
use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressStyle};

/// Prints nothing until a transfer reports, and clears its bar when dropped.
pub struct Progress {
    label: String,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    /// `label` says what is going on, such as "Downloading Spark 4.2.1".
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), bar: OnceLock::new() }
    }

    /// The callback for one transfer. Any number may run at once, and each may start over.
    pub fn transfer(&self) -> impl FnMut(u64, Option<u64>) + Send + '_ {
        let mut counted = (0, 0);
        move |done, total| {
            let total = total.unwrap_or(done).max(done);
            self.bar.get_or_init(|| self.start()).update(|all| {
                all.set_pos(all.pos() - counted.0 + done);
                all.set_len(all.len().unwrap_or(0).saturating_sub(counted.1).saturating_add(total));
            });
            counted = (done, total);
        }
    }

    fn start(&self) -> ProgressBar {
        let style = ProgressStyle::with_template("{msg} [{bar:20}] {bytes}/{total_bytes}");
        let style = style.expect("the template is a constant").progress_chars("= ");
        let bar = ProgressBar::new(0).with_style(style).with_message(self.label.clone());
        if bar.is_hidden() {
            // Progress is not worth failing for.
            let _ = writeln!(stderr(), "{}", self.label);
        }
        bar
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_that_starts_over_is_counted_once() {
        let progress = Progress::new("Downloading");
        let (mut first, mut second) = (progress.transfer(), progress.transfer());
        first(3, Some(4));
        second(1, None);
        first(1, Some(4));
        let bar = progress.bar.get().unwrap();
        assert_eq!((bar.position(), bar.length()), (2, Some(5)));
    }
}
