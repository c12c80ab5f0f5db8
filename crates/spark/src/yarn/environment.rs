//! The application master's variables (`setupLaunchEnv`, `populateClasspath`).

use std::collections::BTreeMap;

use super::shipments::{APP_LINK, PYTHON_LINK, link_name};
use super::{
    CONF_LINK, Facts, HADOOP_CONF_FOLDER, JARS_LINK, SparkJars, is_on_nodes, on_cluster,
    prefers_ipv6, resources,
};
use crate::{Application, Conf, Origin, Resource, Result};

/// YARN turns these two into the node's separator for paths and the container's folder.
const SEPARATOR: &str = "<CPS>";
const HERE: &str = "{{PWD}}";

/// `sent` gains the executors' `PYTHONPATH`.
pub(super) fn build(
    application: &Application,
    conf: &Conf,
    facts: &Facts,
    sent: &mut Conf,
) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::from([
        ("CLASSPATH".to_owned(), class_path(application, conf, facts)?.join(SEPARATOR)),
        ("SPARK_PREFER_IPV6".to_owned(), prefers_ipv6(facts.env).to_string()),
    ]);
    let mut append = |name: &str, value: &str| {
        let joined = after(variables.get(name).map(String::as_str), value);
        variables.insert(name.to_owned(), joined);
    };
    conf.with_prefix("spark.yarn.appMasterEnv.")
        .for_each(|(name, setting)| append(name, &setting.value));
    if let Some(path) = python_path(conf, facts) {
        append("PYTHONPATH", &path);
        let key = "spark.executorEnv.PYTHONPATH";
        sent.set(
            key,
            after(conf.get(key), &path),
            Origin::Derived("the Python files sent to YARN"),
        );
    }
    for name in ["PYSPARK_DRIVER_PYTHON", "PYSPARK_PYTHON"] {
        if let Some(value) = facts.env.get(name) {
            variables.entry(name.into()).or_insert_with(|| value.into());
        }
    }
    variables.insert("PYTHONHASHSEED".into(), "0".into());
    variables.extend(
        facts.env.get("SPARK_DIST_CLASSPATH").map(|it| ("SPARK_DIST_CLASSPATH".into(), it.into())),
    );
    Ok(variables)
}

fn after(earlier: Option<&str>, value: &str) -> String {
    earlier.map_or_else(|| value.to_owned(), |earlier| format!("{earlier}{SEPARATOR}{value}"))
}

fn class_path(application: &Application, conf: &Conf, facts: &Facts) -> Result<Vec<String>> {
    let jar_path = |jar: &Resource, link: &str| match is_on_nodes(jar) {
        true => on_cluster(conf, &jar.path()),
        false => format!("{HERE}/{link}"),
    };
    let extra = ["spark.driver.defaultExtraClassPath", "spark.driver.extraClassPath"];
    let extra: Vec<_> = extra.into_iter().flat_map(|key| conf.get(key)).collect();
    let mut entries =
        Vec::from_iter((!extra.is_empty()).then(|| on_cluster(conf, &extra.join(":"))));
    entries.extend([HERE.to_owned(), format!("{HERE}/{CONF_LINK}")]);
    if conf.boolean("spark.yarn.user.classpath.first", false)? {
        entries.push(
            application
                .jar()
                .map_or_else(|| format!("{HERE}/{APP_LINK}"), |jar| jar_path(jar, APP_LINK)),
        );
        entries.extend(
            resources(conf, "spark.yarn.dist.jars").map(|jar| jar_path(&jar, &link_name(&jar))),
        );
    }
    entries.push(format!("{HERE}/{JARS_LINK}/*"));
    if let SparkJars::Listed(jars) = &facts.spark_jars {
        entries.extend(jars.iter().filter(|jar| is_on_nodes(jar)).map(|jar| jar_path(jar, "")));
    }
    entries.extend(facts.hadoop_class_path.iter().cloned());
    entries.extend(facts.env.get("SPARK_DIST_CLASSPATH").map(|path| on_cluster(conf, path)));
    entries.push(format!("{HERE}/{CONF_LINK}/{HADOOP_CONF_FOLDER}"));
    Ok(entries)
}

fn python_path(conf: &Conf, facts: &Facts) -> Option<String> {
    let (modules, archives): (Vec<_>, Vec<_>) =
        resources(conf, "spark.submit.pyFiles").partition(|it| it.to_string().ends_with(".py"));
    let mut entries =
        Vec::from_iter((!modules.is_empty()).then(|| format!("{HERE}/{PYTHON_LINK}")));
    entries.extend(facts.python_archives.iter().chain(&archives).map(|archive| match is_on_nodes(
        archive,
    ) {
        true => archive.path(),
        false => format!("{HERE}/{}", link_name(archive)),
    }));
    (!entries.is_empty()).then(|| after(facts.env.get("PYTHONPATH"), &entries.join(SEPARATOR)))
}
