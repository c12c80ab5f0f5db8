//! `krb5.conf`, and a keytab or delegation tokens (`KerberosConfDriverFeatureStep`).

use serde_json::json;

use crate::Result;
use crate::kubernetes::driver::{Driver, push};
use crate::kubernetes::inputs::{KEYTAB, KRB5_FILE};

const KRB5_CONFIG_MAP: &str = "spark.kubernetes.kerberos.krb5.configMapName";
const TOKEN_SECRET: &str = "spark.kubernetes.kerberos.tokenSecret.name";
const TOKEN_ITEM: &str = "spark.kubernetes.kerberos.tokenSecret.itemKey";

pub fn apply(driver: &mut Driver) -> Result<()> {
    let principal = "spark.kerberos.principal";
    for (key, partner) in [
        (KEYTAB, principal),
        (principal, KEYTAB),
        (TOKEN_SECRET, TOKEN_ITEM),
        (TOKEN_ITEM, TOKEN_SECRET),
    ] {
        if driver.conf.get(key).is_some() && driver.conf.get(partner).is_none() {
            return Err(driver.conf.invalid(key, &format!("it needs {partner} too")));
        }
    }
    mount_krb5(driver)?;
    if let Some(keytab) = driver.inputs.file(KEYTAB) {
        let folder = "/mnt/secrets/kerberos-keytab";
        let secret = driver.add_secret("kerberos-keytab", [(&*keytab.name, &*keytab.bytes)]);
        driver.mount("kerberos-keytab", folder, json!({"secret": {"secretName": secret}}));
        driver.set(KEYTAB, format!("{folder}/{}", keytab.name));
    } else if let Some((secret, item)) =
        driver.conf.get(TOKEN_SECRET).zip(driver.conf.get(TOKEN_ITEM))
    {
        mount_tokens(driver, secret, item);
    } else if let Some(tokens) = &driver.inputs.delegation_tokens {
        let secret = driver.add_secret("delegation-tokens", [("hadoop-tokens", &**tokens)]);
        mount_tokens(driver, &secret, "hadoop-tokens");
    }
    Ok(())
}

fn mount_krb5(driver: &mut Driver) -> Result<()> {
    let source = match (driver.inputs.file(KRB5_FILE), driver.conf.get(KRB5_CONFIG_MAP)) {
        (Some(_), Some(_)) => {
            return Err(driver.conf.invalid(KRB5_FILE, &format!("{KRB5_CONFIG_MAP} is set too")));
        }
        (None, None) => return Ok(()),
        (None, Some(name)) => json!({"name": name}),
        // Stock keeps the file's own name here, and then mounts an empty folder unless it is this one.
        (Some(file), None) => {
            driver.add_config_map("krb5-file", [("krb5.conf", file.text()?)].into())
        }
    };
    push(&mut driver.pod["spec"]["volumes"], json!({"name": "krb5-file", "configMap": source}));
    let mount = json!({"name": "krb5-file", "mountPath": "/etc/krb5.conf", "subPath": "krb5.conf"});
    push(&mut driver.container["volumeMounts"], mount);
    Ok(())
}

fn mount_tokens(driver: &mut Driver, secret: &str, item: &str) {
    let folder = "/mnt/secrets/hadoop-credentials";
    driver.mount("hadoop-secret", folder, json!({"secret": {"secretName": secret}}));
    driver.export("HADOOP_TOKEN_FILE_LOCATION", &format!("{folder}/{item}"));
}
