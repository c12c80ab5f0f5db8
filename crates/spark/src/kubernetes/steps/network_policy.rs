//! Lets only the application's own pods reach its executors (`NetworkPolicyFeatureStep`).

use serde_json::json;

use crate::Result;
use crate::kubernetes::names::{APP_ID_LABEL, ROLE_LABEL};
use crate::kubernetes::{Kind, driver::Driver};

pub fn apply(driver: &mut Driver) -> Result<()> {
    if driver.release.creates_network_policy {
        let id = &driver.inputs.ids.app;
        let spec = json!({
            "podSelector": {"matchLabels": {ROLE_LABEL: "executor", APP_ID_LABEL: id}},
            "ingress": [{"from": [{"podSelector": {"matchLabels": {APP_ID_LABEL: id}}}]}],
        });
        let body = json!({"metadata": {"labels": {APP_ID_LABEL: id}}, "spec": spec});
        driver.add(Kind::NetworkPolicy, &driver.name("policy"), body);
    }
    Ok(())
}
