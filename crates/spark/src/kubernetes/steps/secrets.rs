//! The user's own Secrets, as files and as variables (`MountSecretsFeatureStep`, `EnvSecretsFeatureStep`).

use serde_json::{Value, json};

use crate::Result;
use crate::kubernetes::driver::{Driver, push};

pub fn mount(driver: &mut Driver) -> Result<()> {
    for (name, path) in driver.prefixed("spark.kubernetes.driver.secrets.") {
        driver.mount(&format!("{name}-volume"), path, json!({"secret": {"secretName": name}}));
    }
    Ok(())
}

pub fn refer(driver: &mut Driver) -> Result<()> {
    const PREFIX: &str = "spark.kubernetes.driver.secretKeyRef.";
    for (variable, reference) in driver.prefixed(PREFIX) {
        let [secret, key] = reference.split(':').collect::<Vec<_>>()[..] else {
            return Err(driver
                .conf
                .invalid(&format!("{PREFIX}{variable}"), "expected SECRET-NAME:KEY"));
        };
        push(&mut driver.container["env"], from_secret(variable, secret, key));
    }
    Ok(())
}

pub fn from_secret(variable: &str, secret: &str, key: &str) -> Value {
    json!({"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}
