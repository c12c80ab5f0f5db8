//! How the driver signs in to the API server (`DriverKubernetesCredentialsFeatureStep`).

use serde_json::json;

use crate::Result;
use crate::kubernetes::{SERVICE_ACCOUNT, driver::Driver};

const PREFIX: &str = "spark.kubernetes.authenticate.driver";
const FOLDER: &str = "/mnt/secrets/spark-kubernetes-credentials";
/// The end of the setting that names each file, and the file's name in the Secret.
const FILES: [(&str, &str); 4] = [
    ("caCertFile", "ca-cert"),
    ("clientKeyFile", "client-key"),
    ("clientCertFile", "client-cert"),
    ("oauthTokenFile", "oauth-token"),
];

pub fn apply(driver: &mut Driver) -> Result<()> {
    for (_, value) in driver.properties.iter_mut().filter(|(key, _)| key.ends_with("oauthToken")) {
        *value = "<present_but_redacted>".to_owned();
    }
    let mut data = Vec::new();
    for (ending, name) in FILES {
        let given = match name {
            "oauth-token" => driver.conf.get(&format!("{PREFIX}.oauthToken")).map(str::as_bytes),
            _ => driver.inputs.file(&format!("{PREFIX}.{ending}")).map(|file| &*file.bytes),
        };
        if let Some(bytes) = given {
            data.push((name, bytes));
            driver
                .properties
                .entry(format!("{PREFIX}.mounted.{ending}"))
                .or_insert(format!("{FOLDER}/{name}"));
        }
    }
    if !data.is_empty() {
        let secret = driver.add_secret("kubernetes-credentials", data);
        driver.mount("kubernetes-credentials", FOLDER, json!({"secret": {"secretName": secret}}));
    } else if let Some(account) = driver.conf.get(SERVICE_ACCOUNT) {
        driver.pod["spec"]["serviceAccount"] = json!(account);
        driver.pod["spec"]["serviceAccountName"] = json!(account);
    }
    Ok(())
}

/// The service account that the driver's requests for executors will come from.
pub fn account(driver: &Driver) -> Option<String> {
    let has = |ending: &str| driver.properties.contains_key(&format!("{PREFIX}.mounted.{ending}"));
    let is_local =
        driver.conf.get("spark.kubernetes.driver.master").is_some_and(|it| it.starts_with("local"));
    let spec = &driver.pod["spec"];
    let account = spec["serviceAccountName"]
        .as_str()
        .or(spec["serviceAccount"].as_str())
        .unwrap_or("default");
    (!(is_local || has("oauthTokenFile") || has("oauthToken") || has("clientCertFile")))
        .then(|| account.to_owned())
}
