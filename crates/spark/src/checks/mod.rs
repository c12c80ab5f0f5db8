//! Mistakes that can be seen before a submit. A check stops it only when failure is certain.

mod command_line;

use serde::Serialize;

use crate::args::Arguments;
use crate::sources::Sources;
use crate::{Conf, Disk, Job, Problem};

/// Lists the checks to leave out, by name.
pub const SKIP_KEY: &str = "spark.ferro.checks.skip";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub stops: bool,
    #[serde(flatten)]
    pub problem: Problem,
}

impl Finding {
    pub fn warning(check: &'static str, problem: Problem) -> Self {
        Self { check, stops: false, problem }
    }

    pub fn error(check: &'static str, problem: Problem) -> Self {
        Self { check, stops: true, problem }
    }

    pub fn is_skipped(&self, conf: &Conf) -> bool {
        conf.list(SKIP_KEY).any(|name| name.eq_ignore_ascii_case(self.check))
    }
}

/// What the checks look at.
pub struct Subject<'a> {
    pub job: &'a Job,
    pub arguments: &'a Arguments,
    pub sources: &'a Sources,
    pub disk: &'a dyn Disk,
}

const CHECKS: &[fn(&Subject) -> Vec<Finding>] = &[
    command_line::misplaced_options,
    command_line::split_list,
    command_line::repeated_values,
    command_line::skipped_defaults,
    command_line::missing_files,
];

pub fn run(subject: &Subject) -> Vec<Finding> {
    CHECKS.iter().flat_map(|check| check(subject)).collect()
}
