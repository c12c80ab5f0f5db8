//! The pod's name, labels, image, ports and resources, and the job's files (`BasicDriverFeatureStep`).

use std::collections::BTreeMap;

use serde_json::json;

use crate::args::Flag;
use crate::kubernetes::driver::{Driver, push};
use crate::kubernetes::names::{
    self, APP_ID_LABEL, APP_NAME_LABEL, BIND_ADDRESS_VARIABLE, ROLE_LABEL,
};
use crate::kubernetes::{POD_NAME, memory, quota};
use crate::{Problem, Resource, Result};

pub const BLOCK_MANAGER_PORT: u16 = 7079;
pub const CONNECT_PORT_NAME: &str = "spark-connect";
pub const VARIABLES: &str = "spark.kubernetes.driverEnv.";

pub fn apply(driver: &mut Driver) -> Result<()> {
    metadata(driver)?;
    placement(driver);
    container(driver)?;
    variables(driver);
    resources(driver)?;
    driver.set("spark.app.id", &driver.inputs.ids.app);
    driver.set(crate::kubernetes::IN_DRIVER_POD, true);
    driver.set(memory::FACTOR, format!("{:?}", memory::default_factor(driver.job)?));
    files(driver)
}

fn metadata(driver: &mut Driver) -> Result<()> {
    let name = driver.conf.get(POD_NAME).map_or_else(|| driver.name("driver"), str::to_owned);
    if !names::is_object_name(&name) {
        return Err(driver.conf.invalid(
            POD_NAME,
            "a pod's name has at most 253 lower-case letters, digits, dashes and dots",
        ));
    }
    driver.set(POD_NAME, &name);
    driver.pod["metadata"]["name"] = json!(name);
    for (key, value) in labels(driver)? {
        driver.pod["metadata"]["labels"][key] = json!(value);
    }
    for (key, value) in driver.prefixed("spark.kubernetes.driver.annotation.") {
        driver.pod["metadata"]["annotations"][key] = json!(with_ids(driver, value));
    }
    Ok(())
}

fn with_ids(driver: &Driver, text: &str) -> String {
    text.replace("{{APP_ID}}", &driver.inputs.ids.app).replace("{{EXECUTOR_ID}}", "")
}

pub fn labels<'a>(driver: &Driver<'a>) -> Result<BTreeMap<&'a str, String>> {
    let mut labels = BTreeMap::from([
        ("spark-version", driver.inputs.spark_version.clone()),
        (APP_ID_LABEL, driver.inputs.ids.app.clone()),
        (APP_NAME_LABEL, names::app_name_label(driver.job.name())),
        (ROLE_LABEL, "driver".to_owned()),
    ]);
    for (key, setting) in driver.conf.with_prefix("spark.kubernetes.driver.label.") {
        let value = with_ids(driver, &setting.value);
        if !names::is_label_value(&value) {
            return Err(
                setting.must_be("at most 63 letters, digits and inner dashes, dots or underscores")
            );
        }
        if labels.insert(key, value).is_some() {
            return Err(driver.conf.invalid(&setting.key, "Spark reserves that label"));
        }
    }
    Ok(labels)
}

fn placement(driver: &mut Driver) {
    let conf = driver.conf;
    let spec = &mut driver.pod["spec"];
    spec["restartPolicy"] = json!("Never");
    for prefix in ["spark.kubernetes.node.selector.", "spark.kubernetes.driver.node.selector."] {
        conf.with_prefix(prefix)
            .for_each(|(key, setting)| spec["nodeSelector"][key] = json!(setting.value));
    }
    for secret in conf.list("spark.kubernetes.container.image.pullSecrets") {
        push(&mut spec["imagePullSecrets"], json!({"name": secret}));
    }
    if let Some(name) = conf
        .get("spark.kubernetes.driver.scheduler.name")
        .or(conf.get("spark.kubernetes.scheduler.name"))
    {
        spec["schedulerName"] = json!(name);
    }
}

fn container(driver: &mut Driver) -> Result<()> {
    const IMAGE: &str = "spark.kubernetes.container.image";
    let conf = driver.conf;
    let image =
        conf.get("spark.kubernetes.driver.container.image").or(conf.get(IMAGE)).map(str::trim);
    let mut image =
        image.filter(|image| !image.is_empty()).map(str::to_owned).ok_or_else(|| {
            Problem::new("the driver has no container image")
                .hint(format!("add --conf {IMAGE}=IMAGE, naming an image that holds Spark"))
        })?;
    if driver.release.fills_version_in_image {
        image = image.replace("{{SPARK_VERSION}}", &driver.inputs.spark_version);
    }
    if driver.container["name"].is_null() {
        driver.container["name"] = json!("spark-kubernetes-driver");
    }
    driver.container["image"] = json!(image);
    driver.container["imagePullPolicy"] =
        json!(driver.one_of(&format!("{IMAGE}.pullPolicy"), &["IfNotPresent", "Always", "Never"])?);
    for (name, port) in
        ports(driver, conf.number("spark.blockManager.port")?.unwrap_or(BLOCK_MANAGER_PORT))?
    {
        if port != 0 {
            push(
                &mut driver.container["ports"],
                json!({"name": name, "containerPort": port, "protocol": "TCP"}),
            );
        }
    }
    if driver.release.limits_privilege_escalation {
        let common = driver.flag("spark.kubernetes.securityContext.allowPrivilegeEscalation")?;
        let allowed = conf
            .boolean("spark.kubernetes.driver.securityContext.allowPrivilegeEscalation", common)?;
        driver.container["securityContext"]["allowPrivilegeEscalation"] = json!(allowed);
    }
    Ok(())
}

/// The driver's port comes first, and its block manager's second.
pub fn ports(driver: &Driver, block_manager_default: u16) -> Result<Vec<(&'static str, u16)>> {
    let ports = [
        ("driver-rpc-port", "spark.driver.port", 7078),
        ("blockmanager", "spark.driver.blockManager.port", block_manager_default),
        ("spark-ui", "spark.ui.port", 4040),
        (CONNECT_PORT_NAME, "spark.connect.grpc.binding.port", 15002),
    ];
    let open = ports
        .into_iter()
        .filter(|(name, ..)| *name != CONNECT_PORT_NAME || driver.release.exposes_connect_port);
    open.map(|(name, key, default)| Ok((name, driver.conf.number(key)?.unwrap_or(default))))
        .collect()
}

fn variables(driver: &mut Driver) {
    let (inputs, proxy) = (driver.inputs, driver.job.proxy_user.as_deref());
    let given = inputs.env.get("SPARK_USER");
    let user =
        if driver.release.proxy_user_beats_variable { proxy.or(given) } else { given.or(proxy) };
    driver.export("SPARK_USER", user.unwrap_or(&inputs.user));
    driver.export("SPARK_APPLICATION_ID", &inputs.ids.app);
    for (name, value) in driver.prefixed(VARIABLES) {
        driver.export(name, value);
    }
    let address = json!({"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}});
    push(
        &mut driver.container["env"],
        json!({"name": BIND_ADDRESS_VARIABLE, "valueFrom": address}),
    );
}

fn resources(driver: &mut Driver) -> Result<()> {
    let conf = driver.conf;
    let cores = |kind: &str| match conf.setting(&format!("spark.kubernetes.driver.{kind}.cores")) {
        Some(setting) if quota::quantity(&setting.value).is_none() => {
            Err(setting.must_be("a number of cores, such as 2, 0.5 or 500m"))
        }
        setting => Ok(setting.map(|setting| setting.value.trim().to_owned())),
    };
    let resources = &mut driver.container["resources"];
    let whole_cores = conf.number::<u32>("spark.driver.cores")?.unwrap_or(1);
    resources["requests"]["cpu"] = json!(cores("request")?.unwrap_or(whole_cores.to_string()));
    if let Some(limit) = cores("limit")? {
        resources["limits"]["cpu"] = json!(limit);
    }
    let memory = json!(format!("{}Mi", memory::driver_mib(driver.job)?));
    (resources["requests"]["memory"], resources["limits"]["memory"]) = (memory.clone(), memory);

    for (rest, setting) in conf.with_prefix("spark.driver.resource.") {
        let name = rest.split('.').next().unwrap_or(rest);
        let part = |part: &str| {
            let key = format!("spark.driver.resource.{name}.{part}");
            conf.setting(&key)
                .ok_or_else(|| conf.invalid(&setting.key, &format!("it needs {key} too")))
        };
        let amount: u32 = part("amount")?.number()?;
        if amount > 0 {
            resources["limits"][format!("{}/{name}", part("vendor")?.value)] =
                json!(amount.to_string());
        }
    }
    Ok(())
}

/// As in stock, the uploaded files come first in their list: for jars, that is the class path's order.
fn files(driver: &mut Driver) -> Result<()> {
    for key in [Flag::Jars, Flag::Files, Flag::Archives, Flag::PyFiles].map(Flag::key) {
        let (local, remote): (Vec<_>, Vec<_>) =
            driver.conf.list(key).map(Resource::from_uri).partition(|file| file.scheme() == "file");
        if !local.is_empty() {
            let mut uris =
                local.iter().map(|file| driver.upload(file)).collect::<Result<Vec<_>>>()?;
            if key == Flag::Archives.key() {
                // Stock respells these when it puts the alias back.
                uris.iter_mut().for_each(|uri| *uri = uri.replacen("file:///", "file:/", 1));
            }
            uris.extend(remote.iter().map(Resource::to_string));
            driver.set(key, uris.join(","));
        }
    }
    Ok(())
}
