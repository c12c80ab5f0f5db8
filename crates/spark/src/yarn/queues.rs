//! Whether the job's queue will take it.

use crate::checks::Finding;
use crate::{Problem, Setting};

pub struct Queue {
    /// From the root, such as `root.default`.
    pub path: String,
    pub is_leaf: bool,
    pub is_running: bool,
    pub may_submit: bool,
    /// The most that it may grow to, where the scheduler says.
    pub max_mib: Option<u64>,
}

pub struct Scheduler {
    pub queues: Vec<Queue>,
    pub nodes: u64,
    /// The scheduler's own file is at hand, and has no rule that moves a job or creates a queue.
    pub places_as_asked: bool,
    pub enforces_acls: bool,
}

impl Scheduler {
    pub fn find(&self, name: &str) -> Option<&Queue> {
        let is_named = |queue: &&Queue| {
            queue.path == name || queue.path.strip_suffix(name).is_some_and(|it| it.ends_with('.'))
        };
        self.queues.iter().filter(is_named).max_by_key(|queue| (queue.is_leaf, queue.may_submit))
    }

    pub fn check(&self, queue: &Setting, user: &str) -> Vec<Finding> {
        let empty = (self.nodes == 0).then(|| {
            let problem = Problem::new(
                "this YARN cluster has no running NodeManagers, so the job will wait for one",
            );
            Finding::warning(
                "yarn-nodes",
                problem
                    .hint("start a NodeManager, or bound the wait with spark.ferro.startTimeout"),
            )
        });
        self.check_queue(queue, user).into_iter().chain(empty).collect()
    }

    fn check_queue(&self, setting: &Setting, user: &str) -> Option<Finding> {
        let name = setting.value.trim();
        let is_open = |queue: &Queue| queue.may_submit || !self.enforces_acls;
        // Placement rules are what takes care of `default`.
        if self.queues.is_empty() || (name == "default" && !self.places_as_asked) {
            return None;
        }
        let message = match self.find(name) {
            None => format!("this YARN cluster has no queue `{name}`"),
            Some(queue) if !queue.is_leaf => {
                format!("queue `{name}` holds other queues, and takes no jobs itself")
            }
            Some(queue) if !queue.is_running => format!("queue `{name}` is stopped"),
            Some(queue) if !is_open(queue) => format!("{user} may not submit to queue `{name}`"),
            Some(_) => return None,
        };
        let usable =
            self.queues.iter().filter(|queue| queue.is_leaf && queue.is_running && is_open(queue));
        let hint = match Vec::from_iter(usable.map(|queue| queue.path.as_str()).take(20)).join(", ")
        {
            none if none.is_empty() => {
                format!("no queue is open to {user}: ask the cluster's administrator")
            }
            usable => format!("use --queue with one of: {usable}"),
        };
        let problem = Problem::new(message).evidence(setting).hint(hint);
        Some(Finding { check: "yarn-queue", stops: self.places_as_asked, problem })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    #[test]
    fn a_bad_queue_stops_a_submit_only_where_no_rule_could_move_the_job() {
        let stops = |name: &str, places_as_asked| {
            let queue = |path: &str, is_leaf, is_running| Queue {
                path: path.into(),
                is_leaf,
                is_running,
                may_submit: true,
                max_mib: None,
            };
            let queues = vec![
                queue("root.a", false, true),
                queue("root.a.etl", true, true),
                queue("root.old", true, false),
            ];
            let scheduler = Scheduler { queues, nodes: 1, places_as_asked, enforces_acls: true };
            scheduler
                .check(&Setting::new("q", name, Origin::Default), "u")
                .first()
                .map(|finding| finding.stops)
        };
        assert_eq!(["etl", "a.etl", "root.a.etl"].map(|name| stops(name, true)), [None; 3]);
        assert_eq!(["tl", "a", "old", "default"].map(|name| stops(name, true)), [Some(true); 4]);
        assert_eq!(["tl", "default"].map(|name| stops(name, false)), [Some(false), None]);
    }
}
