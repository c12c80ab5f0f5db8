//! Hides the secrets in the texts that are kept. The patterns are slow, so this is not done while
//! parsing, and only once for a line that many stages share.

use std::collections::HashMap;

use spark::Redactor;
use spark::diagnosis::without_secrets;

use crate::Application;

pub fn hide_in(application: &mut Application) {
    let Application { jobs, stages, executors, task_errors, requested, .. } = application;
    let mut hider = Hider::default();
    for job in jobs {
        let optional = [&mut job.description, &mut job.failure_reason].into_iter().flatten();
        optional.chain([&mut job.name]).for_each(|text| hider.hide(text));
    }
    for stage in stages {
        let optional = [&mut stage.description, &mut stage.failure_reason].into_iter().flatten();
        optional.chain([&mut stage.name]).for_each(|text| hider.hide(text));
    }
    executors.iter_mut().flat_map(|it| &mut it.remove_reason).for_each(|text| hider.hide(text));
    task_errors.iter_mut().for_each(|error| hider.hide(&mut error.first_message));
    hider.hide(&mut requested.master);
}

#[derive(Default)]
pub struct Hider {
    redactor: Redactor,
    shown: HashMap<String, String>,
}

impl Hider {
    pub fn hide(&mut self, text: &mut String) {
        let mut hidden = String::with_capacity(text.len());
        for line in text.split_inclusive('\n') {
            if let Some(shown) = self.shown.get(line) {
                hidden += shown;
            } else if line.starts_with("\tat ") || !self.is_suspect(line) {
                hidden += line;
            } else {
                let shown = without_secrets(line, &self.redactor);
                hidden += &shown;
                self.shown.insert(line.to_owned(), shown);
            }
        }
        *text = hidden;
    }

    fn is_suspect(&self, line: &str) -> bool {
        let lower = line.to_ascii_lowercase();
        ["://", "pass", "pwd"].iter().any(|word| lower.contains(word))
            || self.redactor.is_secret(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Job, Stage};

    #[test]
    fn named_secrets_go_and_places_in_code_stay() {
        let sql = "CREATE TABLE a USING jdbc\nOPTIONS (password 'hunter2')";
        let failure = "no driver for jdbc:sqlserver://db;pwd=hunter2\nor for https://me:hunter2@a/";
        let (description, failure_reason) = (Some(sql.to_owned()), Some(failure.to_owned()));
        let name = "collect at tokens.py:7".to_owned();
        let mut application = Application::default();
        application.jobs.push(Job { description, ..Job::default() });
        application.stages.push(Stage { name, failure_reason, ..Stage::default() });
        hide_in(&mut application);
        let json = serde_json::to_string(&application).unwrap();
        assert!(!json.contains("hunter2") && json.contains("collect at tokens.py:7"), "{json}");
    }
}
