//! The driver's conf folder, with its settings (`Client`, `KubernetesClientUtils`). It is a
//! ConfigMap as in stock, or a Secret when a setting holds a credential.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{basic, secrets};
use crate::kubernetes::driver::Driver;
use crate::kubernetes::inputs::SIZE_LIMIT;
use crate::kubernetes::{Kind, NAMESPACE, PLAIN_SECRETS, sensitive};
use crate::{Redactor, Result};

pub const FOLDER: &str = "/opt/spark/conf";
pub const FILE: &str = "spark.properties";
const SECRET: &str = "driver-conf";

pub fn apply(driver: &mut Driver) -> Result<()> {
    if !driver.flag(PLAIN_SECRETS)? {
        let redactor = Redactor::new(driver.conf);
        let credentials = driver
            .properties
            .iter()
            .filter(|(key, value)| sensitive::is_credential(&redactor, key, value));
        driver.secret_settings = credentials.map(|(key, _)| key.clone()).collect();
    }
    let variables = hide_variables(driver);
    let properties = jvm::properties::write(
        driver.properties.iter().map(|(key, value)| (key.as_str(), value.as_str())),
    );
    let limit = driver.conf.number("spark.kubernetes.configMap.maxSize")?.unwrap_or(SIZE_LIMIT);
    let mut files = driver.fitting(&driver.inputs.conf_files, limit);
    files.insert(FILE, &properties);

    let items = Value::from_iter(
        files.keys().map(|name| json!({"key": name, "path": name, "mode": 0o644})),
    );
    let volume = if driver.secret_settings.is_empty() {
        let name = format!("spark-drv-{}-conf-map", driver.inputs.ids.unique);
        files.insert(NAMESPACE, driver.namespace);
        driver.add(Kind::ConfigMap, &name, json!({"immutable": true, "data": files}));
        json!({"configMap": {"name": name, "items": items}})
    } else {
        files.extend(variables.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let name =
            driver.add_secret(SECRET, files.into_iter().map(|(key, text)| (key, text.as_bytes())));
        json!({"secret": {"secretName": name, "items": items}})
    };
    driver.mount("spark-conf-volume-driver", FOLDER, volume);
    driver.export("SPARK_CONF_DIR", FOLDER);
    Ok(())
}

/// Anyone who may read a pod sees its variables, so those with a credential become references.
/// Gives the entries that the Secret needs for them.
fn hide_variables(driver: &mut Driver) -> BTreeMap<String, String> {
    let (secret, mut entries) = (driver.name(SECRET), BTreeMap::new());
    for key in driver.secret_settings.clone() {
        let (entry, value) =
            (format!("variable-{}", entries.len()), driver.properties[&key].clone());
        if value.contains("$(") {
            // Kubernetes fills in other variables only in a plain value.
            continue;
        } else if let Some(name) = key.strip_prefix(basic::VARIABLES) {
            let plain = json!({"name": name, "value": value});
            let variables = driver.container["env"].as_array_mut().into_iter().flatten();
            variables
                .filter(|variable| **variable == plain)
                .for_each(|it| *it = secrets::from_secret(name, &secret, &entry));
        } else if let Some(name) = key.strip_prefix("spark.executorEnv.") {
            driver.properties.remove(&key);
            let reference =
                driver.properties.entry(format!("spark.kubernetes.executor.secretKeyRef.{name}"));
            reference.or_insert(format!("{secret}:{entry}"));
        } else {
            continue;
        }
        entries.insert(entry, value);
    }
    entries
}
