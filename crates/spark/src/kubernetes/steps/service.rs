//! The headless service through which executors find the driver (`DriverServiceFeatureStep`).

use serde_json::{Value, json};

use super::basic;
use crate::Result;
use crate::kubernetes::names::{APP_ID_LABEL, LABEL_LIMIT};
use crate::kubernetes::{Kind, driver::Driver};

pub fn apply(driver: &mut Driver) -> Result<()> {
    const BIND_ADDRESS: &str = "spark.driver.bindAddress";
    if driver.conf.get(BIND_ADDRESS).is_some() {
        return Err(driver
            .conf
            .invalid(BIND_ADDRESS, "on Kubernetes the driver binds to its pod's address"));
    }
    let mut name = driver.name("driver-svc");
    if name.len() > LABEL_LIMIT {
        name = format!("spark-{}-driver-svc", driver.inputs.ids.unique);
    }
    // Unlike the pod's, this port does not follow `spark.blockManager.port`.
    let ports = basic::ports(driver, basic::BLOCK_MANAGER_PORT)?;
    driver.set("spark.driver.host", format!("{name}.{}.svc", driver.namespace));
    driver.set("spark.driver.port", ports[0].1);
    driver.set("spark.driver.blockManager.port", ports[1].1);

    let mut labels = driver.prefixed("spark.kubernetes.driver.service.label.");
    labels.entry(APP_ID_LABEL).or_insert(&driver.inputs.ids.app);
    let annotations = driver.prefixed("spark.kubernetes.driver.service.annotation.");
    let body = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec(driver, &ports)?});
    driver.add(Kind::Service, &name, body);
    Ok(())
}

fn spec(driver: &Driver, ports: &[(&str, u16)]) -> Result<Value> {
    let port = |(name, number): &(&str, u16)| {
        let mut port = json!({"name": name, "port": number, "targetPort": number});
        if *name == basic::CONNECT_PORT_NAME && driver.release.marks_connect_port_grpc {
            port["appProtocol"] = json!("grpc");
        }
        port
    };
    let policies = ["SingleStack", "PreferDualStack", "RequireDualStack"];
    let families = driver.one_of(
        "spark.kubernetes.driver.service.ipFamilies",
        &["IPv4", "IPv6", "IPv4,IPv6", "IPv6,IPv4"],
    )?;
    let mut spec = json!({
        "clusterIP": "None",
        "ipFamilyPolicy": driver.one_of("spark.kubernetes.driver.service.ipFamilyPolicy", &policies)?,
        "ipFamilies": families.split(',').collect::<Vec<_>>(),
        "selector": basic::labels(driver)?,
        // Port 0 means any port, which no service can name.
        "ports": ports.iter().filter(|(_, number)| *number != 0).map(port).collect::<Vec<_>>(),
    });
    if driver.release.publishes_unready_driver {
        spec["publishNotReadyAddresses"] =
            json!(driver.flag("spark.kubernetes.driver.service.publishNotReadyAddresses")?);
    }
    Ok(spec)
}
