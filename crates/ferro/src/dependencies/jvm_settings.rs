//! The system properties of the JVM in which stock would resolve and download.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};

use fetch::{Http, Link, Login, Proxy};
use spark::{DeployMode, Job, Origin, Problem, Result, Setting, option_string};

use crate::local;
use crate::site::Site;
use crate::submission::Submission;
use crate::toolchain::java;

/// Each changes how a connection is made, in a way that only a JVM knows.
const JAVA_ONLY: [&str; 3] =
    ["javax.net.ssl.trustStore", "javax.net.ssl.keyStore", "socksProxyHost"];

/// The `-D` options, in the order in which the JVM reads them.
pub fn system_properties(site: &Site, job: &Job) -> Result<Vec<Setting>> {
    let variable = |name| site.env.setting(name, name);
    let first = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"].into_iter().flat_map(variable);
    let mut options = Vec::new();
    for setting in first.chain(local::java_opts(site)?).chain(variable("SPARK_SUBMIT_OPTS")) {
        options.push((option_string::split(&setting)?, setting.origin));
    }
    if job.deploy_mode == DeployMode::Client {
        options.push((job.driver_java_options()?, Origin::Derived("the driver's options")));
    }
    if let Some(last) = variable("_JAVA_OPTIONS") {
        options.push((option_string::split(&last)?, last.origin));
    }
    let properties = options.iter().flat_map(|(words, origin)| {
        let pairs = words.iter().filter_map(|word| word.strip_prefix("-D"));
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.map(|(key, value)| Setting::new(key, value, origin.clone()))
    });
    Ok(properties.collect())
}

pub struct Properties(pub BTreeMap<String, String>);

impl Properties {
    pub fn given(submission: &Submission) -> Result<Self> {
        let all = system_properties(&submission.site, &submission.job)?;
        Ok(Self(all.into_iter().map(|setting| (setting.key, setting.value)).collect()))
    }

    /// Adds what a JVM sets by itself, as far as POMs ask about it.
    pub fn with_defaults(mut self, Submission { site, .. }: &Submission) -> Self {
        let release = site.spark.release;
        let java = java::of_stock(&site.env).ok().flatten();
        let java = java.filter(|java| release.working_java.contains(&java.major));
        let major = java.as_ref().map_or(release.supported_java[0], |java| java.major);
        let specification = if major == 8 { "1.8".to_owned() } else { major.to_string() };
        let home = dirs::home_dir().unwrap_or_else(|| "/?".into());
        let defaults = [
            ("java.version", java.map_or(specification.clone(), |java| java.version)),
            ("java.specification.version", specification),
            ("os.name", if OS == "macos" { "Mac OS X" } else { "Linux" }.to_owned()),
            ("os.arch", if (OS, ARCH) == ("linux", "x86_64") { "amd64" } else { ARCH }.to_owned()),
            ("user.home", home.to_string_lossy().into_owned()),
        ];
        for (key, value) in defaults {
            self.0.entry(key.to_owned()).or_insert(value);
        }
        self
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Completes "because …".
    pub fn needs_java(&self) -> Option<String> {
        let key = JAVA_ONLY.into_iter().find(|key| self.get(key).is_some())?;
        Some(format!("only a JVM can download with -D{key}"))
    }

    /// A client with the JVM's proxies, or without any with those of the variables.
    pub fn http(&self) -> Result<Http> {
        let proxies = [("http", 80), ("https", 443)].map(|(scheme, port)| self.proxy(scheme, port));
        let proxies = proxies.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok(Http::new().with_proxies(proxies))
    }

    fn proxy(&self, scheme: &str, usual_port: u16) -> Result<Option<Proxy>> {
        let part = |name| self.get(&format!("{scheme}.proxy{name}"));
        let Some(host) = part("Host") else { return Ok(None) };
        let port = part("Port").map_or(usual_port.to_string(), str::to_owned);
        let link = Link::parse(&format!("http://{}:{port}", host.trim_start_matches("http://")));
        let link = link.map_err(|error| {
            Problem::new(format!("-D{scheme}.proxyHost and .proxyPort name no proxy: {error}"))
        })?;
        let login = part("User").map(|user| Login {
            user: user.to_owned(),
            password: part("Password").unwrap_or_default().to_owned(),
        });
        // Unless the list is empty, Java adds the loopback addresses to it.
        let bypass = match self.0.get("http.nonProxyHosts").map(|hosts| hosts.trim()) {
            Some("") => String::new(),
            hosts => no_proxy(&format!("{}|localhost|127.*|::1", hosts.unwrap_or_default())),
        };
        Ok(Some(Proxy { for_https: scheme == "https", link: link.or_login(login), bypass }))
    }
}

/// Respells Java's `*.example.org|10.1.*` as `NO_PROXY` has it.
fn no_proxy(hosts: &str) -> String {
    let respell =
        |host: &str| match host.strip_suffix(".*").map(|net| (net, net.split('.').count())) {
            Some((net, parts @ 1..=3)) => format!("{net}{}/{}", ".0".repeat(4 - parts), 8 * parts),
            _ if host == "*" => host.to_owned(),
            _ => host.trim_start_matches('*').to_owned(),
        };
    let hosts = hosts.split('|').map(str::trim).filter(|host| !host.is_empty());
    hosts.map(respell).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn javas_host_patterns_are_respelled() {
        assert_eq!(super::no_proxy("|*.a.invalid| 10.1.*|b"), ".a.invalid,10.1.0.0/16,b");
    }
}
