//! Hadoop's site files, from `HADOOP_CONF_DIR` or a ConfigMap (`HadoopConfDriverFeatureStep`).

use serde_json::json;

use crate::Result;
use crate::kubernetes::{driver::Driver, inputs::SIZE_LIMIT};

const EXISTING: &str = "spark.kubernetes.hadoop.configMapName";
const FOLDER: &str = "/opt/hadoop/conf";

pub fn apply(driver: &mut Driver) -> Result<()> {
    let source = match (&driver.inputs.hadoop_files, driver.conf.get(EXISTING)) {
        (Some(_), Some(_)) => {
            return Err(driver.conf.invalid(EXISTING, "HADOOP_CONF_DIR is set too: use only one"));
        }
        (None, None) => return Ok(()),
        (None, Some(name)) => json!({"name": name}),
        (Some(files), None) => {
            let texts = driver.fitting(files, SIZE_LIMIT);
            driver.add_config_map("hadoop-config", texts)
        }
    };
    driver.set(
        "spark.kubernetes.executor.hadoopConfigMapName",
        source["name"].as_str().unwrap_or_default(),
    );
    driver.mount("hadoop-properties", FOLDER, json!({"configMap": source}));
    driver.export("HADOOP_CONF_DIR", FOLDER);
    Ok(())
}
