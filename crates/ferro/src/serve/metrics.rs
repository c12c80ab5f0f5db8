//! Prometheus metrics. The series are fixed, so no request can add one or name one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::reply::{Accepted, CODES, Rejection};

const BOUNDS: [f64; 11] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];

#[derive(Default)]
pub struct Metrics {
    created: AtomicU64,
    repeated: AtomicU64,
    rejected: [AtomicU64; CODES.len()],
    /// The accepted submits within each bound.
    buckets: [AtomicU64; BOUNDS.len()],
    micros: AtomicU64,
}

impl Metrics {
    pub fn count(&self, outcome: &Result<Accepted, Rejection>, time: Duration) {
        let counter = match outcome {
            Ok(accepted) if accepted.is_repeat => &self.repeated,
            Ok(_) => &self.created,
            Err(rejection) => &self.rejected[rejection.code as usize],
        };
        counter.fetch_add(1, Relaxed);
        if outcome.is_ok() {
            self.micros.fetch_add(time.as_micros() as u64, Relaxed);
            for (bucket, bound) in self.buckets.iter().zip(BOUNDS) {
                bucket.fetch_add((time.as_secs_f64() <= bound).into(), Relaxed);
            }
        }
    }

    pub fn text(&self, (running, waiting): (usize, usize)) -> String {
        let labelled = |label: &str, value: &str, count: &AtomicU64| {
            format!("{{{label}=\"{value}\"}} {}", count.load(Relaxed))
        };
        let accepted = [("CREATED", &self.created), ("DUPLICATE", &self.repeated)];
        let rejected = CODES.iter().map(|(name, _)| *name).zip(&self.rejected);
        let results = accepted.into_iter().chain(rejected);
        let results = results.map(|(name, count)| labelled("result", name, count));

        let count = self.created.load(Relaxed) + self.repeated.load(Relaxed);
        let buckets = BOUNDS.iter().zip(&self.buckets);
        let times = buckets
            .map(|(bound, count)| format!("_bucket{}", labelled("le", &bound.to_string(), count)))
            .chain([
                format!("_bucket{{le=\"+Inf\"}} {count}"),
                format!("_sum {}", self.micros.load(Relaxed) as f64 / 1e6),
                format!("_count {count}"),
            ]);
        [
            family("submits_total", "counter", "Submits, by their result.", results),
            family(
                "submit_seconds",
                "histogram",
                "Time to accept a submit, queue included.",
                times,
            ),
            family("submits_running", "gauge", "Submits under way.", [format!(" {running}")]),
            family("submits_waiting", "gauge", "Submits in the queue.", [format!(" {waiting}")]),
        ]
        .concat()
    }
}

/// Each sample is what follows the name on its line.
fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = String>) -> String {
    let lines: String = samples.into_iter().map(|rest| format!("ferro_{name}{rest}\n")).collect();
    format!("# HELP ferro_{name} {help}\n# TYPE ferro_{name} {kind}\n{lines}")
}
