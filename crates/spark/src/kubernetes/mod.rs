//! Kubernetes cluster mode: the objects that stock's feature steps build, as plain values.

pub mod access;
mod driver;
pub mod inputs;
pub mod lines;
pub mod memory;
pub mod names;
mod object;
pub mod pod;
pub mod quota;
pub mod request;
mod sensitive;
mod steps;
mod template;
pub mod uploads;

use self::driver::Driver;
pub use self::inputs::Inputs;
pub use self::object::{Kind, Object};
pub use self::pod::Pod;
use crate::Upload;
use crate::checks::Finding;
use crate::{Conf, Job, Result};

const IN_DRIVER_POD: &str = "spark.kubernetes.submitInDriver";

/// Whether these are the settings that a driver's pod submits with.
pub fn is_driver_pod(conf: &Conf) -> bool {
    conf.boolean(IN_DRIVER_POD, false).is_ok_and(|is_on| is_on)
}

pub const NAMESPACE: &str = "spark.kubernetes.namespace";
pub const SERVICE_ACCOUNT: &str = "spark.kubernetes.authenticate.driver.serviceAccountName";
pub const POD_NAME: &str = "spark.kubernetes.driver.pod.name";
pub const EXCLUDED_STEPS: &str = "spark.kubernetes.driver.pod.excludedFeatureSteps";
/// The opt-in for a submitter who may not create Secrets.
pub const PLAIN_SECRETS: &str = "spark.ferro.kubernetes.secretsInConfigMap";

/// Everything that a submit creates.
pub struct Plan {
    pub namespace: String,
    pub app_id: String,
    pub app_name: String,
    unique: String,
    pub pod: Object,
    pub others: Vec<Object>,
    pub uploads: Vec<Upload>,
    /// The settings that went into a Secret, and would not have with stock.
    pub secret_settings: Vec<String>,
    /// The account as which the driver will ask for executors, unless it brings credentials or
    /// needs no executors.
    pub driver_account: Option<String>,
    pub findings: Vec<Finding>,
    /// Whether other attempts at the same submit may race for the pod's name, and finish its work.
    pub is_repeatable: bool,
}

impl Plan {
    /// Whether the name is made up for this submit, so that no other's object can bear it.
    pub fn has_named(&self, object: &Object) -> bool {
        // A leading digit is replaced.
        object.name.contains(&self.unique[1..])
    }

    /// What must exist before the pod, and what follows it.
    pub fn around_pod(&self) -> (Vec<&Object>, Vec<&Object>) {
        self.others.iter().partition(|object| object.kind.is_mounted())
    }
}

type Step = fn(&mut Driver) -> Result<()>;

/// In stock's order (`KubernetesDriverBuilder`), under the names by which a user can exclude them.
const STEPS: [(&str, Step); 12] = [
    ("BasicDriverFeatureStep", steps::basic::apply),
    ("DriverKubernetesCredentialsFeatureStep", steps::credentials::apply),
    ("DriverServiceFeatureStep", steps::service::apply),
    ("NetworkPolicyFeatureStep", steps::network_policy::apply),
    ("MountSecretsFeatureStep", steps::secrets::mount),
    ("EnvSecretsFeatureStep", steps::secrets::refer),
    ("MountVolumesFeatureStep", steps::volumes::apply),
    ("DriverCommandFeatureStep", steps::command::apply),
    ("HadoopConfDriverFeatureStep", steps::hadoop::apply),
    ("KerberosConfDriverFeatureStep", steps::kerberos::apply),
    ("PodTemplateConfigMapStep", steps::executor_template::apply),
    ("LocalDirsFeatureStep", steps::local_dirs::apply),
];

pub fn plan(job: &Job, inputs: &Inputs) -> Result<Plan> {
    let mut driver = Driver::new(job, inputs)?;
    let excluded: Vec<_> = job.conf.list(EXCLUDED_STEPS).collect();
    for (name, step) in STEPS {
        let class = format!("org.apache.spark.deploy.k8s.features.{name}");
        if !(driver.release.excludes_feature_steps && excluded.contains(&class.as_str())) {
            step(&mut driver)?;
        }
    }
    steps::conf::apply(&mut driver)?;
    Ok(driver.finish())
}

/// Why stock must build these objects, if it must.
pub fn needs_stock(job: &Job) -> Option<String> {
    const CUSTOM_STEPS: &str = "spark.kubernetes.driver.pod.featureSteps";
    let step = job.conf.list(CUSTOM_STEPS).next()?;
    Some(format!("{CUSTOM_STEPS} names Java code, {step}"))
}

/// The namespace that the settings name, if they do.
pub fn namespace(conf: &Conf) -> Result<Option<&str>> {
    match conf.get(NAMESPACE) {
        Some(name) if !names::is_dns_label(name) => Err(conf.invalid(
            NAMESPACE,
            "a namespace has at most 63 lower-case letters, digits and inner dashes",
        )),
        name => Ok(name),
    }
}
