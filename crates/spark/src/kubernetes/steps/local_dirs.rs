//! Scratch space: the volumes named for it, or else empty folders (`LocalDirsFeatureStep`).

use serde_json::{Value, json};

use crate::Result;
use crate::kubernetes::driver::Driver;

const VOLUME_PREFIX: &str = "spark-local-dir-";

/// Stock shuffles the folders; Spark spreads its files over them in any order.
pub fn apply(driver: &mut Driver) -> Result<()> {
    let mounts = driver.container["volumeMounts"].as_array().into_iter().flatten();
    let is_scratch =
        |mount: &&Value| mount["name"].as_str().is_some_and(|name| name.starts_with(VOLUME_PREFIX));
    let mounted: Vec<_> =
        mounts.filter(is_scratch).filter_map(|mount| mount["mountPath"].as_str()).collect();
    let mut folders = mounted.join(",");
    if folders.is_empty() {
        let given =
            driver.inputs.env.get("SPARK_LOCAL_DIRS").or(driver.conf.get("spark.local.dir"));
        folders = given
            .map_or_else(|| format!("/var/data/spark-{}", driver.inputs.ids.uuid), str::to_owned);
        let medium = driver.flag("spark.kubernetes.local.dirs.tmpfs")?.then_some("Memory");
        for (folder, number) in folders.split(',').filter(|folder| !folder.is_empty()).zip(1..) {
            driver.mount(
                &format!("{VOLUME_PREFIX}{number}"),
                folder,
                json!({"emptyDir": {"medium": medium}}),
            );
        }
    }
    driver.export("SPARK_LOCAL_DIRS", &folders);
    Ok(())
}
