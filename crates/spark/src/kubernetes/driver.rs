//! The driver while the steps build it up.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::inputs::{DRIVER_TEMPLATE, File, SIZE_LIMIT};
use super::{Inputs, Kind, Object, Plan, names, sensitive, steps, template};
use crate::checks::Finding;
use crate::{Conf, Job, Problem, Result, Upload, release};

pub struct Driver<'a> {
    pub job: &'a Job,
    pub inputs: &'a Inputs,
    pub conf: &'a Conf,
    pub release: &'static release::Kubernetes,
    pub namespace: &'a str,
    prefix: String,
    /// Without the driver's container.
    pub pod: Value,
    pub container: Value,
    /// What the driver will read from `spark.properties`.
    pub properties: BTreeMap<String, String>,
    pub uploads: Vec<Upload>,
    pub secret_settings: Vec<String>,
    others: Vec<Object>,
    findings: Vec<Finding>,
}

/// Appends to a list that may not exist yet.
pub fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

impl<'a> Driver<'a> {
    pub fn new(job: &'a Job, inputs: &'a Inputs) -> Result<Self> {
        let conf = &inputs.conf;
        let mut driver = Self {
            job,
            inputs,
            conf,
            release: &job.release.kubernetes,
            namespace: super::namespace(conf)?.unwrap_or("default"),
            prefix: names::prefix(job.name(), &inputs.ids.unique),
            pod: json!({}),
            container: json!({}),
            properties: conf
                .iter()
                .map(|setting| (setting.key.clone(), setting.value.clone()))
                .collect(),
            uploads: Vec::new(),
            secret_settings: Vec::new(),
            others: Vec::new(),
            findings: Vec::new(),
        };
        if let Some(pod) = driver.template(DRIVER_TEMPLATE)? {
            driver.start_from(pod);
        }
        Ok(driver)
    }

    fn start_from(&mut self, mut pod: Value) {
        const CONTAINER: &str = "spark.kubernetes.driver.podTemplateContainerName";
        let name = self.conf.get(CONTAINER);
        if let Some(container) = template::take_container(&mut pod, name) {
            if name.is_some_and(|name| container["name"] != name) {
                let problem = Problem::new(
                    "the pod template has no container of that name, so its first is the driver",
                );
                self.warn("pod-template", problem.all_evidence(self.conf.setting(CONTAINER)));
            }
            self.container = container;
        }
        self.pod = pod;
    }

    pub fn template(&self, key: &str) -> Result<Option<Value>> {
        let parse = |file: &File| {
            template::parse(&file.decoded()?).map_err(|why| self.conf.invalid(key, &why))
        };
        self.inputs.file(key).map(parse).transpose()
    }

    pub fn finish(mut self) -> Plan {
        let driver_account = steps::credentials::account(&self);
        let name = self.pod["metadata"]["name"]
            .as_str()
            .map_or_else(|| self.name("driver"), str::to_owned);
        push(&mut self.pod["spec"]["containers"], self.container);
        Plan {
            namespace: self.namespace.to_owned(),
            app_id: self.inputs.ids.app.clone(),
            app_name: self.job.name().to_owned(),
            unique: self.inputs.ids.unique.clone(),
            pod: Object::new(Kind::Pod, self.namespace, &name, self.pod),
            others: self.others,
            uploads: self.uploads,
            secret_settings: self.secret_settings,
            driver_account,
            findings: self.findings,
            is_repeatable: false,
        }
    }

    pub fn name(&self, ending: &str) -> String {
        format!("{}-{ending}", self.prefix)
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        self.conf.boolean(key, false)
    }

    /// The first choice is the default.
    pub fn one_of(&self, key: &str, choices: &[&'static str]) -> Result<&'static str> {
        let Some(setting) = self.conf.setting(key) else { return Ok(choices[0]) };
        let chosen =
            choices.iter().find(|choice| choice.eq_ignore_ascii_case(setting.value.trim()));
        chosen.copied().ok_or_else(|| setting.must_be(&format!("one of {}", choices.join(" | "))))
    }

    pub fn prefixed(&self, prefix: &str) -> BTreeMap<&'a str, &'a str> {
        self.conf
            .with_prefix(prefix)
            .map(|(rest, setting)| (rest, setting.value.as_str()))
            .collect()
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.properties.insert(key.to_owned(), value.to_string());
    }

    pub fn warn(&mut self, check: &'static str, problem: Problem) {
        self.findings.push(Finding::warning(check, problem));
    }

    pub fn export(&mut self, variable: &str, value: &str) {
        push(&mut self.container["env"], json!({"name": variable, "value": value}));
    }

    pub fn mount(&mut self, name: &str, path: &str, mut volume: Value) {
        volume["name"] = json!(name);
        push(&mut self.pod["spec"]["volumes"], volume);
        push(&mut self.container["volumeMounts"], json!({"name": name, "mountPath": path}));
    }

    pub fn add(&mut self, kind: Kind, name: &str, body: Value) {
        self.others.push(Object::new(kind, self.namespace, name, body));
    }

    /// Gives the source of a volume that holds the files.
    pub fn add_config_map(&mut self, ending: &str, files: BTreeMap<&str, &str>) -> Value {
        let name = self.name(ending);
        self.add(Kind::ConfigMap, &name, json!({"immutable": true, "data": files}));
        json!({"name": name, "items": Value::from_iter(files.keys().map(|key| json!({"key": key, "path": key})))})
    }

    /// Gives the Secret's name.
    pub fn add_secret<'d>(
        &mut self,
        ending: &str,
        files: impl IntoIterator<Item = (&'d str, &'d [u8])>,
    ) -> String {
        let name = self.name(ending);
        let data = Value::from_iter(
            files.into_iter().map(|(key, bytes)| (key, BASE64_STANDARD.encode(bytes))),
        );
        self.add(Kind::Secret, &name, json!({"immutable": true, "data": data}));
        name
    }

    /// The files of a folder that fit a ConfigMap, the smallest first, with a warning for each other.
    pub fn fitting(&mut self, files: &'a [File], limit: u64) -> BTreeMap<&'a str, &'a str> {
        let size = |file: &File| (file.name.len() + file.bytes.len()) as u64;
        let mut files: Vec<_> = files.iter().collect();
        files.sort_by_key(|file| (size(file), &file.name));
        let (mut texts, mut used) = (BTreeMap::new(), 0);
        for file in files {
            let why = match file.text() {
                _ if used + size(file) >= limit.min(SIZE_LIMIT) => {
                    format!("the ConfigMap holds only {limit} bytes")
                }
                _ if !names::is_data_key(&file.name) => "a ConfigMap takes no such name".to_owned(),
                Err(_) => "it is not UTF-8 text".to_owned(),
                Ok(text) => {
                    used += size(file);
                    texts.insert(file.name.as_str(), text);
                    continue;
                }
            };
            self.warn(
                "conf-file",
                Problem::new(format!("{} does not reach the driver: {why}", file.name)),
            );
        }
        for (file, key) in texts
            .iter()
            .filter_map(|(file, text)| Some((file, sensitive::credential_in_file(text)?)))
        {
            let problem = Problem::new(format!(
                "{file} sets {key}, and Spark shares that file in a ConfigMap"
            ));
            self.warn(
                "credential-in-file",
                problem.hint("pass it with --conf, which ferro keeps in a Secret"),
            );
        }
        texts
    }
}
