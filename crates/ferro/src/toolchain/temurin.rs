//! Fetches a Temurin JRE through Adoptium's API.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use anyhow::{Context, Result};
use fetch::cache::Cache;
use fetch::{Http, Link};
use serde_json::Value;
use spark::{Conf, Env, Problem};

use super::java::{self, Java};
use super::tarball::{self, Checksum, Source};
use crate::output;

pub const KIND: &str = "java-v1";
const API_KEY: &str = "spark.ferro.java.downloadUrl";
const API_VARIABLE: &str = "FERRO_JAVA_DOWNLOAD_URL";
const API: &str = "https://api.adoptium.net";

/// A JRE of one of the `supported` versions that was fetched before, or else the first, now.
pub fn get(cache: &Cache, conf: &Conf, env: &Env, supported: &[u32]) -> Result<Java> {
    let name = |major: u32| format!("temurin-{major}");
    let entry = match supported.iter().find_map(|major| cache.get(KIND, &name(*major))) {
        Some(entry) => entry,
        None => {
            let major = supported[0];
            let api = api(conf, env);
            let label = format!("Temurin JRE {major}");
            cache.get_or_build(KIND, &name(major), &label, |at| fetch(api, major, at)).map_err(
                |error| {
                    Problem::new(format!(
                        "no Java that this Spark supports was found, and fetching {label} failed"
                    ))
                    .evidence(format!("{error:#}"))
                    .hint(format!("install Java {major}, and set JAVA_HOME"))
                },
            )?
        }
    };
    let path = entry.keep();
    java::within(&path).next().with_context(|| format!("{} is damaged; delete it", path.display()))
}

fn api<'a>(conf: &'a Conf, env: &'a Env) -> &'a str {
    conf.get(API_KEY).or(env.get(API_VARIABLE)).unwrap_or(API).trim().trim_end_matches('/')
}

fn fetch(api: &str, major: u32, folder: &Path) -> Result<()> {
    output::note(format_args!("installing Temurin JRE {major} in {}", folder.display()));
    let architecture = if ARCH == "x86_64" { "x64" } else { ARCH };
    let os = if OS == "macos" { "mac" } else { OS };
    let query = format!("architecture={architecture}&os={os}&image_type=jre&vendor=eclipse");
    let index = Link::parse(&format!("{api}/v3/assets/latest/{major}/hotspot?{query}"))?;
    let assets: Value = serde_json::from_slice(&Http::new().read(&index, 1 << 20)?)?;
    let field = |name| {
        let value = assets[0]["binary"]["package"][name].as_str();
        value.with_context(|| format!("{index} lists no JRE for {os} on {architecture}"))
    };
    let source = Source::Url(Link::parse(field("link")?)?);
    tarball::unpack(&source, &Checksum::Sha256(field("checksum")?.to_lowercase()), folder)?;
    java::within(folder).next().map(drop).context("the download holds no Java")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_replaces_the_default_address() {
        let mut env = Env::default();
        env.set(API_VARIABLE, "http://127.0.0.1:1/");
        assert_eq!(api(&Conf::default(), &env), "http://127.0.0.1:1");
    }
}
