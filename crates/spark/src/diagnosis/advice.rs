//! Advice that takes a name or a number from the evidence.

use super::Case;
use super::facts::Facts;
use super::scan::Role;
use crate::pattern;

/// A rule's line, without its secrets, and what else is known.
pub struct Clue<'a> {
    pub text: &'a str,
    pub role: Role,
    pub facts: &'a Facts,
    pub case: &'a Case<'a>,
}

impl Clue<'_> {
    /// The pattern's first group.
    pub fn find(&self, wanted: &str) -> Option<&str> {
        Some(pattern(wanted).captures(self.text)?.get(1)?.as_str())
    }

    /// A size in the submit's own settings.
    pub fn setting(&self, key: &str) -> Option<u64> {
        self.case.conf.and_then(|conf| conf.mib(key).ok()?).filter(|mib| *mib < 1 << 32)
    }

    pub fn side(&self) -> &'static str {
        if self.role == Role::Driver { "driver" } else { "executor" }
    }

    pub fn who(&self) -> &'static str {
        if self.role == Role::Driver { "the driver" } else { "an executor" }
    }
}

pub fn image(clue: &Clue) -> (String, String) {
    let image = clue.find(r#"image "([^"]+)""#).map(|name| format!(" {name}")).unwrap_or_default();
    (
        format!("the node cannot pull the image{image}"),
        "correct spark.kubernetes.container.image; a private registry also needs \
         spark.kubernetes.container.image.pullSecrets"
            .into(),
    )
}

pub fn quota(clue: &Clue) -> (String, String) {
    let cause = match clue.find(r"(?:exceeded|failed) quota: ([\w.-]+)") {
        Some(name) => format!("the quota {name} refuses the job's pods"),
        None => "the namespace's LimitRange refuses the job's pods".into(),
    };
    let fix = match clue.text.contains("must specify") {
        true => "set what it asks for, such as spark.kubernetes.executor.limit.cores",
        false => "ask for fewer or smaller executors, or have the limit raised",
    };
    (cause, format!("{fix}; `kubectl describe quota,limitrange` shows what is allowed"))
}

pub fn unschedulable(clue: &Clue) -> (String, String) {
    const REASONS: [(&str, &str, &str); 5] = [
        (
            "Insufficient cpu",
            "has the cores",
            "lower spark.kubernetes.{side}.request.cores, or add nodes",
        ),
        (
            "Insufficient memory",
            "has the memory",
            "lower --{side}-memory or its overhead, or add nodes",
        ),
        (
            "Insufficient ",
            "has the resources",
            "lower spark.{side}.resource.*.amount, or add nodes",
        ),
        (
            "node affinity/selector",
            "has the labels",
            "compare spark.kubernetes.node.selector.* with `kubectl get nodes --show-labels`",
        ),
        (
            "taint",
            "is free of taints",
            "add a toleration in spark.kubernetes.{side}.podTemplateFile",
        ),
    ];
    let reason = REASONS.iter().find(|(words, ..)| clue.text.contains(words));
    let (_, lack, fix) = reason.unwrap_or(&("", "is open", "see `kubectl describe nodes`"));
    (format!("the pod of {{who}} is Pending: no node {lack} for it"), (*fix).into())
}

pub fn accepted(clue: &Clue) -> (String, String) {
    let problem = crate::yarn::waiting::explain(clue.text);
    let (cause, fix) =
        problem.map(|it| (it.message, it.hint)).unwrap_or(("its queue is full".into(), None));
    (format!("the job is stuck in ACCEPTED: {cause}"), fix.unwrap_or_default())
}

pub fn rbac(clue: &Clue) -> (String, String) {
    let user = clue.find(r#"forbidden: User \\?"([^"\\]+)"#).unwrap_or("the driver's account");
    let verb = clue.find(r"cannot (\w+) resource").unwrap_or("manage");
    let resource = clue.find(r#"resource \\?"([\w/]+)"#).unwrap_or("pods");
    let grant = match user.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'))
    {
        Some((namespace, account)) => format!(
            "`kubectl -n {namespace} create rolebinding spark-{account} --clusterrole=edit \
             --serviceaccount={namespace}:{account}`"
        ),
        None => "a RoleBinding".into(),
    };
    (
        format!("{user} may not {verb} {resource}"),
        format!(
            "name an account that may in spark.kubernetes.authenticate.driver.serviceAccountName, \
             or grant it with {grant}"
        ),
    )
}

pub fn python_version(clue: &Clue) -> (String, String) {
    let workers = clue.find(r"different version:? (\d+\.\d+)").unwrap_or("of one version");
    let driver = clue.find(r"in driver:? (\d+\.\d+)");
    (
        format!("the workers run Python {workers}, and the driver {}", driver.unwrap_or("another")),
        format!(
            "set spark.pyspark.python to a python{} that every node has, and unset \
             PYSPARK_DRIVER_PYTHON",
            driver.unwrap_or_default()
        ),
    )
}

pub fn java_version(clue: &Clue) -> (String, String) {
    let java = |wanted| clue.find(wanted)?.parse::<u32>().ok()?.checked_sub(44);
    match (java(r"class file version (\d+)"), java(r"versions up to (\d+)")) {
        (Some(built), Some(running)) => (
            format!("a class was compiled for Java {built}, but {{who}} runs Java {running}"),
            format!("compile with `--release {running}`, or run Spark on Java {built}"),
        ),
        _ => (
            "a class was compiled for a newer Java than {who} runs".into(),
            "compile with `--release` set to the cluster's Java".into(),
        ),
    }
}

pub fn java_modules(clue: &Clue) -> (String, String) {
    let module = clue.find(r"module ([\w.]+) does not").unwrap_or("java.base");
    let package = clue.find(r#"does not (?:export|"opens) ([\w.]+)"#).unwrap_or("PACKAGE");
    (
        format!("Java keeps the package {package} closed to {{who}}"),
        format!(
            "add --add-opens={module}/{package}=ALL-UNNAMED to spark.{{side}}.extraJavaOptions"
        ),
    )
}
