//! `__spark_conf__.zip`: every setting, and the configuration files that go with the job.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jvm::jar::Packer;
use spark::yarn::{CACHE_FILE, HADOOP_CONF_FILE, HADOOP_CONF_FOLDER, PROPERTIES_FILE};
use spark::{Conf, Env};

pub const NAME: &str = "__spark_conf__.zip";

/// Stock takes these from wherever they are on its class path.
const CLASS_PATH_FILES: [&str; 7] = [
    "log4j2.yaml",
    "log4j2.yml",
    "log4j2.json",
    "log4j2.jsn",
    "log4j2.xml",
    "log4j2.properties",
    "metrics.properties",
];

/// All of it but the list of the job's other files, which is known only once they are in place.
pub fn begin(conf: &Conf, site: &hadoop::Site, env: &Env) -> Result<Packer> {
    let on_class_path =
        CLASS_PATH_FILES.iter().filter_map(|name| Some((name.to_string(), site.find(name)?)));
    let in_folders = hadoop_files(env)
        .into_iter()
        .map(|(name, path)| (format!("{HADOOP_CONF_FOLDER}/{name}"), path));
    let mut entries = vec![(format!("{HADOOP_CONF_FOLDER}/"), Vec::new())];
    // A site's folder often holds files that only its daemons may read.
    entries.extend(
        on_class_path
            .chain(in_folders)
            .filter_map(|(name, path)| Some((name, fs::read(path).ok()?))),
    );
    let properties =
        jvm::properties::write(conf.iter().map(|it| (it.key.as_str(), it.value.as_str())));
    let texts = [(HADOOP_CONF_FILE, site.to_xml()), (PROPERTIES_FILE, properties)];
    entries.extend(texts.map(|(name, text)| (name.to_owned(), text.into_bytes())));
    Ok(Packer::new(&entries)?)
}

pub fn finish(mut archive: Packer, cache: &[(&str, String)]) -> Result<Vec<u8>> {
    let cache = jvm::properties::write(cache.iter().map(|(key, value)| (*key, value.as_str())));
    archive.add(CACHE_FILE, cache.as_bytes())?;
    Ok(archive.finish()?)
}

/// The first file of each name wins.
fn hadoop_files(env: &Env) -> BTreeMap<String, PathBuf> {
    let mut files = BTreeMap::new();
    for (variable, ending) in
        [("SPARK_CONF_DIR", ".xml"), ("HADOOP_CONF_DIR", ""), ("YARN_CONF_DIR", "")]
    {
        let entries = env
            .get(variable)
            .into_iter()
            .flat_map(|folder| Path::new(folder).read_dir())
            .flatten()
            .flatten();
        for (name, path) in
            entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
        {
            if name.ends_with(ending) && path.is_file() {
                files.entry(name).or_insert(path);
            }
        }
    }
    files
}
