//! `spark.kubernetes.driver.volumes.TYPE.NAME.*` (`MountVolumesFeatureStep`, `KubernetesVolumeUtils`).

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::kubernetes::driver::{Driver, push};
use crate::kubernetes::{Kind, names::APP_ID_LABEL};
use crate::{Problem, Result};

struct Volume<'a> {
    kind: &'a str,
    name: &'a str,
    /// What its settings begin with.
    prefix: String,
    settings: BTreeMap<&'a str, &'a str>,
}

pub fn apply(driver: &mut Driver) -> Result<()> {
    // The executors' are only checked: the driver would stumble over them much later.
    for volume in volumes(driver, "executor") {
        volume.mount(driver)?;
        volume.source(driver)?;
    }
    let mut paths = BTreeSet::new();
    for (index, volume) in volumes(driver, "driver").iter().enumerate() {
        let (mount, mut source) = (volume.mount(driver)?, volume.source(driver)?);
        if !paths.insert(volume.required("mount.path")?) {
            return Err(driver
                .conf
                .invalid(&volume.key("mount.path"), "another volume is mounted there"));
        }
        if let Some(claim) = source["claimName"].as_str() {
            let claim = claim.replace("OnDemand", &driver.name(&format!("driver-pvc-{index}")));
            volume.add_claim(driver, &claim)?;
            source = json!({"claimName": claim, "readOnly": mount["readOnly"]});
        }
        push(&mut driver.container["volumeMounts"], mount);
        push(&mut driver.pod["spec"]["volumes"], json!({"name": volume.name, volume.kind: source}));
    }
    Ok(())
}

fn volumes<'a>(driver: &Driver<'a>, role: &str) -> Vec<Volume<'a>> {
    let root = format!("spark.kubernetes.{role}.volumes.");
    let kind_and_name = |key: &'a str| {
        let mut parts = key.split('.');
        parts.next().zip(parts.next())
    };
    let named: BTreeSet<_> = driver.prefixed(&root).into_keys().filter_map(kind_and_name).collect();
    let volume = |(kind, name)| {
        let prefix = format!("{root}{kind}.{name}.");
        Volume { kind, name, settings: driver.prefixed(&prefix), prefix }
    };
    named.into_iter().map(volume).collect()
}

impl<'a> Volume<'a> {
    fn key(&self, ending: &str) -> String {
        format!("{}{ending}", self.prefix)
    }

    fn get(&self, ending: &str) -> Option<&'a str> {
        self.settings.get(ending).copied()
    }

    fn required(&self, ending: &str) -> Result<&'a str> {
        let missing = || {
            Problem::new(format!(
                "the {} volume `{}` needs {}",
                self.kind,
                self.name,
                self.key(ending)
            ))
        };
        self.get(ending).ok_or_else(missing)
    }

    fn mount(&self, driver: &Driver) -> Result<Value> {
        let expression =
            self.get("mount.subPathExpr").filter(|_| driver.release.has_more_volume_options);
        if expression.is_some() && self.get("mount.subPath").is_some() {
            return Err(driver
                .conf
                .invalid(&self.key("mount.subPathExpr"), "`mount.subPath` is set too"));
        }
        Ok(json!({
            "name": self.name,
            "mountPath": self.required("mount.path")?,
            "readOnly": driver.flag(&self.key("mount.readOnly"))?,
            "subPath": self.get("mount.subPath"),
            "subPathExpr": expression,
        }))
    }

    fn source(&self, driver: &Driver) -> Result<Value> {
        let has_more = driver.release.has_more_volume_options;
        let size = self.get("options.sizeLimit");
        if has_more
            && size.and_then(|size| size.parse::<u64>().ok()).is_some_and(|bytes| bytes < 1024)
        {
            return Err(driver.conf.invalid(
                &self.key("options.sizeLimit"),
                "that is in bytes: add a unit, such as Gi",
            ));
        }
        Ok(match self.kind {
            "hostPath" => {
                json!({"path": self.required("options.path")?, "type": self.get("options.type").filter(|_| has_more)})
            }
            "emptyDir" => json!({"medium": self.get("options.medium"), "sizeLimit": size}),
            "nfs" => {
                json!({"path": self.required("options.path")?, "server": self.required("options.server")?})
            }
            "persistentVolumeClaim" => json!({"claimName": self.required("options.claimName")?}),
            other => {
                return Err(Problem::new(format!("{}* names `{other}`, which is no volume type of Spark's", self.prefix))
                    .hint("use hostPath, emptyDir, nfs or persistentVolumeClaim; a pod template takes any other"));
            }
        })
    }

    /// A claim is created when both its class and its size are given.
    fn add_claim(&self, driver: &mut Driver, name: &str) -> Result<()> {
        let Some((class, size)) =
            self.get("options.storageClass").zip(self.get("options.sizeLimit"))
        else {
            return Ok(());
        };
        let mut metadata = json!({"labels": {}});
        if driver.release.has_more_volume_options {
            metadata = json!({"labels": driver.prefixed(&self.key("label.")), "annotations": driver.prefixed(&self.key("annotation."))});
        }
        metadata["labels"][APP_ID_LABEL] = json!(driver.inputs.ids.app);
        let legacy = driver.flag("spark.kubernetes.legacy.useReadWriteOnceAccessMode")?;
        let mode = if legacy || !driver.release.claims_for_one_pod {
            "ReadWriteOnce"
        } else {
            "ReadWriteOncePod"
        };
        let spec = json!({"storageClassName": class, "accessModes": [mode], "resources": {"requests": {"storage": size}}});
        driver.add(Kind::PersistentVolumeClaim, name, json!({"metadata": metadata, "spec": spec}));
        Ok(())
    }
}
