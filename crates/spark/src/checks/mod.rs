//! Mistakes that can be seen before a submit. A check stops it only when failure is certain.

mod allocation;
mod command_line;
mod keys;
pub mod known;
pub mod scala;
mod slips;
mod values;

use serde::Serialize;

use crate::args::Arguments;
use crate::sources::Sources;
use crate::{Conf, Disk, Env, Installation, Job, Origin, Problem, Redactor, Setting};
use known::Known;

pub use slips::{in_path as slip_in_path, in_yaml as slip_in_yaml, stray_word};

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
    /// What `Sources::layer` gives.
    pub layered: &'a Conf,
    /// The lines of `java-opts`.
    pub java_opts: &'a [Setting],
    pub spark: &'a Installation,
    pub env: &'a Env,
    pub known: &'a Known,
    pub disk: &'a dyn Disk,
}

impl Subject<'_> {
    /// The job's settings that somebody wrote.
    fn written(&self) -> impl Iterator<Item = &Setting> {
        self.job.conf.iter().filter(|at| !matches!(at.origin, Origin::Default | Origin::Derived(_)))
    }

    /// A line of evidence, which also hides what `spark.redaction.regex` matches.
    fn show(&self, setting: &Setting) -> String {
        let value = Redactor::new(&self.job.conf).value(&setting.key, &setting.value);
        let value = value.replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r");
        Setting { value, ..setting.clone() }.to_string()
    }
}

const CHECKS: &[fn(&Subject) -> Vec<Finding>] = &[
    command_line::misplaced_options,
    command_line::split_list,
    command_line::repeated_values,
    command_line::skipped_defaults,
    command_line::missing_files,
    command_line::aliased_files,
    command_line::expanded_list,
    command_line::ignored_options,
    slips::in_arguments,
    slips::in_settings,
    slips::in_scripts,
    slips::misnamed_files,
    keys::foreign,
    keys::unknown,
    keys::retired,
    values::mistyped,
    values::too_little_memory,
    allocation::bounds,
    allocation::shuffle_data,
    allocation::half_decommissioning,
    allocation::grace_period,
    scala::in_names,
];

pub fn run(subject: &Subject) -> Vec<Finding> {
    CHECKS.iter().flat_map(|check| check(subject)).collect()
}
