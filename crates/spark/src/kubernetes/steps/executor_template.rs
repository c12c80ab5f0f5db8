//! Carries the executors' pod template to the driver, which applies it (`PodTemplateConfigMapStep`).

use serde_json::json;

use crate::Result;
use crate::kubernetes::{driver::Driver, inputs::EXECUTOR_TEMPLATE};

const FOLDER: &str = "/opt/spark/pod-template";
const FILE: &str = "pod-spec-template.yml";

pub fn apply(driver: &mut Driver) -> Result<()> {
    let Some(file) = driver.inputs.file(EXECUTOR_TEMPLATE) else { return Ok(()) };
    // The driver's YAML reader has the last word, so a doubt here does not stop the submit.
    if let Err(problem) = driver.template(EXECUTOR_TEMPLATE) {
        driver.warn("pod-template", problem);
    }
    let mut source = driver.add_config_map(
        "driver-podspec-conf-map",
        [("podspec-configmap-key", &*file.decoded()?)].into(),
    );
    source["items"][0]["path"] = json!(FILE);
    driver.mount("pod-template-volume", FOLDER, json!({"configMap": source}));
    driver.set(EXECUTOR_TEMPLATE, format!("{FOLDER}/{FILE}"));
    Ok(())
}
