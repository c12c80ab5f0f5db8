//! A submit that another program asks `ferro serve` for (kubeflow spark-operator's
//! `rest_submission.go`). It is planned from the request and a `Base` alone: with an empty disk, an
//! empty environment and, like all of this crate, no I/O.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::inputs::{self, DRIVER_TEMPLATE, EXECUTOR_TEMPLATE, File, Inputs};
use super::names::{self, Ids, Seed};
use super::{POD_NAME, Plan, Pod, template};
use crate::args::{Action, Arguments, Flag};
use crate::checks::known::Known;
use crate::checks::{self, Subject};
use crate::sources::Sources;
use crate::{
    Conf, DeployMode, Disk, Env, Installation, Job, Master, Origin, Problem, Resource, redact,
};

/// The driver's annotations, which are the only record of a request.
const SUBMISSION_ID: &str = "ferro/submission-id";
const SEED: &str = "ferro/seed-v1";
const ID_LIMIT: usize = 253;
/// Room for ten thousand settings.
const ARGUMENT_LIMIT: usize = 25_000;
const SERVER: Origin = Origin::Derived("the server");

#[derive(Deserialize)]
pub struct Request {
    pub submission_id: String,
    spark_submit_args: Vec<String>,
    driver_pod_template: Option<Value>,
    executor_pod_template: Option<Value>,
}

/// All of the server that a request can reach.
pub struct Base {
    pub spark: Installation,
    pub known: Known,
    /// The API server's URL, and then its other names.
    pub servers: Vec<String>,
    pub user: String,
    pub shared: Shared,
}

/// What the server's administrator gives to every driver.
#[derive(Default)]
pub struct Shared {
    pub defaults: Sources,
    pub conf_files: Vec<File>,
    pub hadoop_files: Option<Vec<File>>,
}

#[derive(Debug)]
pub enum Refusal {
    Arguments(Problem),
    Template(Problem),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Arguments(problem)
    }
}

struct NoDisk;

impl Disk for NoDisk {
    fn absolute(&self, path: &str, _: bool) -> String {
        format!("/{}", path.trim_start_matches('/'))
    }

    fn exists(&self, _: &str) -> bool {
        false
    }
}

/// Whether the setting says how the submitter signs in, which is the server's own business.
pub fn is_sign_in(key: &str) -> bool {
    key == "spark.kubernetes.context"
        || key.starts_with("spark.kubernetes.authenticate.submission.")
}

/// The seed from which a served pod was planned.
pub fn seed_of(pod: &Pod) -> Option<Seed> {
    let mut parts = pod.metadata.annotations.get(SEED)?.split(' ');
    let mut hex = || u128::from_str_radix(parts.next()?, 16).ok();
    Some(Seed { random: [hex()?, hex()?], millis: parts.next()?.parse().ok()? })
}

impl Base {
    fn inputs(&self, job: &Job, seed: &Seed, files: BTreeMap<&'static str, File>) -> Inputs {
        Inputs {
            conf: inputs::conf(job, &NoDisk, seed),
            env: Env::default(),
            ids: Ids::new(seed),
            user: self.user.clone(),
            spark_version: self.spark.version.to_string(),
            files,
            conf_files: self.shared.conf_files.clone(),
            hadoop_files: self.shared.hadoop_files.clone(),
            delegation_tokens: None,
            reusable: BTreeMap::new(),
        }
    }
}

impl Request {
    pub fn parse(body: &[u8]) -> Result<Self, Problem> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let request: Self = serde_json::from_slice(body)
            .map_err(|error| Problem::new(format!("the body is not a submit: {error}")))?;
        let id = &request.submission_id;
        if !(1..=ID_LIMIT).contains(&id.len()) || !id.chars().all(|c| c.is_ascii_graphic()) {
            let why = format!("1 to {ID_LIMIT} ASCII characters with no space, such as a UUID");
            return Err(Problem::new(format!("submission_id must be {why}")));
        }
        if !(1..=ARGUMENT_LIMIT).contains(&request.spark_submit_args.len()) {
            return Err(Problem::new(format!(
                "spark_submit_args must have 1 to {ARGUMENT_LIMIT} words"
            )));
        }
        Ok(request)
    }

    /// Whether an attempt at this request made the pod.
    pub fn has_made(&self, pod: &Pod) -> bool {
        pod.metadata.annotations.get(SUBMISSION_ID) == Some(&self.submission_id)
    }

    /// Whatever the seed, the pod has the same name, so the API server admits one attempt's. The
    /// plan has no uploads, and its findings are warnings.
    pub fn plan(&self, base: &Base, seed: &Seed) -> Result<(Job, Plan), Refusal> {
        let (arguments, env) = (self.arguments(base)?, Env::default());
        let sources = &base.shared.defaults;
        let mut layered = sources.layer(&arguments);
        let master = format!("k8s://{}", base.servers[0]);
        layered.set_if_missing(Flag::Master.key(), master, SERVER);
        layered.set_if_missing(Flag::DeployMode.key(), "cluster", SERVER);
        layered.set_if_missing(POD_NAME, self.pod_name(), SERVER);
        let files = self.templates(&mut layered).map_err(Refusal::Template)?;

        let job = Job::new(&arguments, &layered, &env, base.spark.release, &NoDisk)
            .map_err(|problem| checks::stray_word(&arguments, &NoDisk).unwrap_or(problem))?;
        check_cluster(&job, base)?;
        check_files(&job)?;
        let mut findings = checks::run(&Subject {
            job: &job,
            arguments: &arguments,
            sources,
            layered: &layered,
            java_opts: &[],
            spark: &base.spark,
            env: &env,
            known: &base.known,
            disk: &NoDisk,
        });
        let mut plan = super::plan(&job, &base.inputs(&job, seed, files))?;
        findings.append(&mut plan.findings);
        findings.retain(|finding| !finding.is_skipped(&job.conf));
        if let Some(finding) = findings.iter().find(|finding| finding.stops) {
            return Err(finding.problem.clone().into());
        }
        check_plan(&plan, &job)?;

        let Seed { random: [first, second], millis } = seed;
        let annotations = &mut plan.pod.body["metadata"]["annotations"];
        annotations[SUBMISSION_ID] = json!(self.submission_id);
        annotations[SEED] = json!(format!("{first:x} {second:x} {millis}"));
        (plan.findings, plan.is_repeatable) = (findings, true);
        Ok((job, plan))
    }

    fn arguments(&self, base: &Base) -> Result<Arguments, Problem> {
        let arguments = Arguments::parse(&self.spark_submit_args)?;
        arguments.check_release(base.spark.release)?;
        if arguments.action()? != Action::Submit || arguments.lead.is_some() {
            return Err(Problem::new("the server only submits applications"));
        }
        self.check_pattern(&arguments)?;
        let flags = [Flag::PropertiesFile, Flag::ExtraPropertiesFile];
        match flags.into_iter().find(|flag| arguments.has(*flag)) {
            Some(flag) => Err(no_file(flag.name()).hint("give each setting with --conf")),
            None => Ok(arguments),
        }
    }

    /// Layering the settings already runs the pattern over all of them.
    fn check_pattern(&self, arguments: &Arguments) -> Result<(), Problem> {
        let bytes = self.spark_submit_args.iter().map(|word| word.len() + 1).sum();
        let settings = arguments.options.iter().filter(|(flag, _)| *flag == Flag::Conf);
        let mut pairs = settings.filter_map(|(_, pair)| pair.split_once('='));
        match pairs.rfind(|(key, _)| *key == redact::PATTERN_KEY) {
            Some((key, pattern)) if redact::is_costly(pattern, bytes) => {
                Err(Problem::new(format!("{key} is too costly for the server to match"))
                    .hint("shorten it, and write `+` or `*` for counts such as `{1,500}`"))
            }
            _ => Ok(()),
        }
    }

    fn pod_name(&self) -> String {
        let digest = Sha256::digest(&self.submission_id);
        let hex: String = digest[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        format!("spark-{hex}-driver")
    }

    /// The templates, as the files that a command line would name.
    fn templates(&self, conf: &mut Conf) -> Result<BTreeMap<&'static str, File>, Problem> {
        let mut files = BTreeMap::new();
        for (role, key, given) in [
            ("driver", DRIVER_TEMPLATE, &self.driver_pod_template),
            ("executor", EXECUTOR_TEMPLATE, &self.executor_pod_template),
        ] {
            let Some(pod) = given else { continue };
            let name = format!("{role}_pod_template");
            let text = as_yaml(pod);
            template::parse(&text)
                .map_err(|why| Problem::new(format!("cannot use {name}: {why}")))?;
            // The operator names this container to spark-submit, but not to a REST submitter.
            let container = format!("spark-kubernetes-{role}");
            let mut containers = pod["spec"]["containers"].as_array().into_iter().flatten();
            if containers.any(|it| it["name"] == container) {
                let key = format!("spark.kubernetes.{role}.podTemplateContainerName");
                conf.set_if_missing(&key, container, SERVER);
            }
            files.insert(key, File { name, bytes: text.into_bytes() });
        }
        Ok(files)
    }
}

/// JSON is YAML, but for the characters that YAML takes only as escapes or reads as line breaks.
fn as_yaml(value: &Value) -> String {
    let mut text = String::new();
    for c in value.to_string().chars() {
        match c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) {
            true => text.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => text.push(c),
        }
    }
    text
}

/// These settings could not move the server, but ignoring them would misplace the job.
fn check_cluster(job: &Job, base: &Base) -> Result<(), Problem> {
    let conf = &job.conf;
    let is_own = |server: &str| base.servers.iter().any(|own| plain(own) == plain(server));
    if !matches!(&job.master, Master::Kubernetes(server) if is_own(server)) {
        return Err(Problem::new(format!("the server submits only to k8s://{}", base.servers[0]))
            .all_evidence(conf.setting(Flag::Master.key()))
            .hint("if that is the same cluster, give the server its name with --master-alias"));
    }
    if job.deploy_mode != DeployMode::Cluster {
        let why = "the driver would run on the server";
        return Err(conf.invalid(Flag::DeployMode.key(), why).hint("use cluster mode"));
    }
    if let Some(setting) = conf.iter().find(|setting| is_sign_in(&setting.key)) {
        let why = "the server signs in with its own credentials";
        return Err(conf.invalid(&setting.key, why).hint("remove the setting"));
    }
    match super::needs_stock(job) {
        Some(reason) => {
            Err(Problem::new(format!("this needs Spark's own spark-submit, because {reason}"))
                .hint("the server runs no program; a pod template can often do the same"))
        }
        None => Ok(()),
    }
}

/// A server's URL, without what may be left out of it.
fn plain(server: &str) -> String {
    let url = server.trim_end_matches('/').to_lowercase();
    let url = url.strip_prefix("https://").unwrap_or(&url);
    let port = if url.starts_with("http://") { ":80" } else { ":443" };
    url.strip_suffix(port).unwrap_or(url).to_owned()
}

/// No such file could be read. This says so, where the job would go on without it.
fn check_files(job: &Job) -> Result<(), Problem> {
    const ELSEWHERE: &str =
        "name a file in the image as local:///PATH, or one in a store that the driver can read";
    let lists = job.lists().map(|(flag, files)| (flag.name(), files));
    let own = job.application.file().map(|file| ("the application", std::slice::from_ref(file)));
    let is_local = |file: &Resource| file.scheme() == "file";
    if let Some((what, _)) = lists.into_iter().chain(own).find(|it| it.1.iter().any(is_local)) {
        return Err(no_file(what).hint(ELSEWHERE));
    }
    match inputs::named_files(&job.conf).next() {
        Some((key @ (DRIVER_TEMPLATE | EXECUTOR_TEMPLATE), _)) => Err(no_file(key)
            .hint("send the template itself, as driver_pod_template or executor_pod_template")),
        Some((key, _)) => Err(no_file(key).hint("mount it from a Secret or a ConfigMap")),
        None => Ok(()),
    }
}

fn no_file(what: &str) -> Problem {
    Problem::new(format!("{what} names a file for the server to read, and it reads none"))
}

/// What the server relies on, whichever steps the request has left out.
fn check_plan(plan: &Plan, job: &Job) -> Result<(), Problem> {
    if !plan.uploads.is_empty() {
        return Err(no_file("the job"));
    }
    let label = &plan.pod.body["metadata"]["labels"][names::APP_ID_LABEL];
    if job.conf.get(POD_NAME) != Some(&plan.pod.name) || *label != *plan.app_id {
        return Err(job.conf.invalid(super::EXCLUDED_STEPS, "the driver needs its basic step"));
    }
    // Names become parts of the URLs that the server calls.
    match plan.others.iter().chain([&plan.pod]).find(|it| !names::is_object_name(&it.name)) {
        Some(object) => Err(Problem::new(format!("{object} has no valid name"))
            .hint("use lower-case letters, digits, dashes and dots")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SEEDS: [Seed; 2] =
        [Seed { random: [1, u128::MAX], millis: 5 }, Seed { random: [3, 4], millis: 6 }];

    fn plan(more: Value, seed: &Seed) -> Result<Plan, Refusal> {
        let jars = vec!["spark-core_2.13-4.2.1.jar".to_owned()];
        let base = Base {
            spark: Installation::new("/spark".to_owned(), jars).unwrap(),
            known: Known::default(),
            servers: vec!["https://api".to_owned()],
            user: "spark".to_owned(),
            shared: Shared::default(),
        };
        let words = [
            "--master=k8s://API:443/",
            "-c",
            "spark.kubernetes.container.image=i",
            "local:///a.py",
        ];
        let mut body = json!({"submission_id": "1", "spark_submit_args": words});
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let request = Request::parse(body.to_string().as_bytes())?;
        Ok(request.plan(&base, seed)?.1)
    }

    #[test]
    fn attempts_share_only_the_pods_name_and_a_pod_gives_its_plan_back() {
        let [first, second] = SEEDS.map(|seed| plan(json!({}), &seed).unwrap());
        assert_eq!(first.pod.name, second.pod.name);
        assert!(first.others.iter().all(|it| first.has_named(it) && !second.has_named(it)));
        let other = plan(json!({"submission_id": "2"}), &SEEDS[0]).unwrap();
        assert_ne!(first.pod.name, other.pod.name);

        let seed = seed_of(&Pod::deserialize(&first.pod.body).unwrap()).unwrap();
        let bodies = |plan: Plan| Vec::from_iter(plan.others.into_iter().map(|it| it.body));
        assert_eq!(bodies(plan(json!({}), &seed).unwrap()), bodies(first));
    }

    #[test]
    fn any_text_in_a_template_arrives() {
        let alphabet: Vec<char> =
            "a1 \"\\\n\t\0:#&*!'é😀\u{7f}\u{85}\u{a0}\u{2028}\u{feff}\u{ffff}".chars().collect();
        let mut random = fastrand::Rng::with_seed(9);
        let texts = (0..300).map(|_| (0..4).flat_map(|_| random.choice(&alphabet)).collect());
        for text in texts.chain(["null", "~", "007", "1e3", "<<", ""].map(String::from)) {
            let pod = json!({"metadata": {"annotations": {"a": text}}});
            let plan = plan(json!({"driver_pod_template": pod}), &SEEDS[0]).unwrap();
            assert_eq!(plan.pod.body["metadata"]["annotations"]["a"], text);
        }
    }

    #[test]
    fn a_template_of_any_shape_is_planned_or_refused() {
        fn shape(random: &mut fastrand::Rng, depth: u8) -> Value {
            const KEYS: [&str; 12] = [
                "spec",
                "spec",
                "metadata",
                "annotations",
                "labels",
                "containers",
                "containers",
                "name",
                "env",
                "resources",
                "volumes",
                "volumeMounts",
            ];
            let inner = |random: &mut fastrand::Rng| shape(random, depth - 1);
            match random.u8(..if depth == 0 { 3 } else { 9 }) {
                0 => Value::Null,
                1 => json!(7),
                2 => json!("x"),
                3 | 4 => json!([inner(random)]),
                _ => Value::from_iter((0..2).map(|_| (KEYS[random.usize(..12)], inner(random)))),
            }
        }
        let mut random = fastrand::Rng::with_seed(10);
        let mut attempt = || plan(json!({"driver_pod_template": shape(&mut random, 5)}), &SEEDS[0]);
        let refused = (0..500).filter(|_| matches!(attempt(), Err(Refusal::Template(_)))).count();
        assert!((50..450).contains(&refused), "{refused}");
    }
}
