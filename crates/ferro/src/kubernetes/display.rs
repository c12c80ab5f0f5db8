//! Shows a submit and its pod: stock's lines for a program, or one live line for a person.

use std::collections::HashSet;
use std::io::{IsTerminal, stderr};
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use spark::Problem;
use spark::kubernetes::{Pod, lines};

use super::Event;
use crate::{launcher, output};

pub struct Display {
    live: Option<ProgressBar>,
    shown: Mutex<Shown>,
}

#[derive(Default)]
struct Shown {
    state: String,
    phase: String,
    warnings: HashSet<String>,
}

impl Display {
    pub fn new() -> Self {
        let live = stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
                .expect("the template is a constant");
            ProgressBar::new_spinner().with_style(style)
        });
        Self { live, shown: Mutex::default() }
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Finding(finding) => self.print(|| output::warning(output::describe(finding))),
            Event::Changed(pod) => self.changed(pod),
            Event::Obstacle(obstacle) => self.obstacle(obstacle),
            Event::Outage(fault) => {
                self.warn(Problem::new(format!("lost sight of the driver, still trying: {fault}")))
            }
        }
    }

    pub fn submitted(&self, name: &str, pod: &Pod, waits: bool) {
        if self.live.is_some() {
            self.print(|| {
                output::note(format_args!("submitted {name} as {}", pod.submission_id()))
            });
        }
        // Stock names the pod only while it waits, but Airflow needs the line either way.
        self.changed(pod);
        self.stock(&if waits { lines::waiting(name, pod) } else { lines::deployed(name, pod) });
    }

    pub fn finished(&self, name: &str, pod: &Pod, succeeded: bool) {
        if succeeded && self.live.is_some() {
            self.print(|| output::note(format_args!("{} succeeded", pod.submission_id())));
        }
        self.stock(&lines::phase(pod));
        self.stock(&lines::final_statuses(pod));
        self.stock(&lines::finished(name, pod));
    }

    /// Shows that waiting goes on. It never returns.
    pub async fn keep_alive<T>(&self, interval: Duration) -> T {
        loop {
            tokio::time::sleep(if self.live.is_some() {
                Duration::from_millis(120)
            } else {
                interval
            })
            .await;
            self.live.iter().for_each(ProgressBar::tick);
            self.stock(&self.shown().phase);
        }
    }

    fn changed(&self, pod: &Pod) {
        launcher::saw(pod.state());
        let state = lines::state_changed(pod);
        self.shown().phase = lines::phase(pod);
        if std::mem::replace(&mut self.shown().state, state.clone()) != state {
            self.stock(&state);
        }
        if let Some(live) = &self.live {
            let node = Some(&pod.spec.node_name)
                .filter(|node| !node.is_empty())
                .map(|node| format!(" on {node}"));
            live.set_message(format!(
                "{}: {}{}",
                pod.submission_id(),
                pod.state(),
                node.unwrap_or_default()
            ));
        }
        pod.obstacle().iter().for_each(|obstacle| self.obstacle(obstacle));
        if pod.outstays_deletion(jiff::Timestamp::now()) {
            let problem = Problem::new("the driver's pod was deleted, but has not stopped")
                .hint("its node may be down; see `kubectl describe pod` and `kubectl get nodes`");
            self.warn_once(problem);
        }
    }

    fn obstacle(&self, obstacle: &str) {
        self.warn_once(Problem::new(format!("the driver is not starting: {obstacle}")));
    }

    fn warn_once(&self, problem: Problem) {
        if self.shown().warnings.insert(problem.message.clone()) {
            self.warn(problem);
        }
    }

    fn warn(&self, problem: Problem) {
        self.print(|| output::warning(problem));
    }

    fn stock(&self, text: &str) {
        if self.live.is_none() {
            output::stock_log("LoggingPodStatusWatcherImpl", text);
        }
    }

    fn print(&self, print: impl FnOnce()) {
        match &self.live {
            Some(live) => live.suspend(print),
            None => print(),
        }
    }

    fn shown(&self) -> std::sync::MutexGuard<'_, Shown> {
        self.shown.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.live.iter().for_each(ProgressBar::finish_and_clear);
    }
}
