//! Master URLs.

use std::fmt;

use crate::{Problem, Release, Result, Setting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Master {
    /// `local`, `local[K]`, `local[K,F]` or `local-cluster[N,C,M]`.
    Local,
    /// One master, or each of an HA list.
    Standalone(Vec<HostPort>),
    Yarn,
    /// The API server's URL, with its scheme.
    Kubernetes(String),
    /// What follows `mesos://`.
    Mesos(String),
    /// No master: the client talks to a Spark Connect server.
    Connect,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPort {
    /// An IPv6 address keeps its brackets.
    pub host: String,
    pub port: u16,
}

impl HostPort {
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        let plain = |c: char| c.is_ascii_alphanumeric() || ".-_[]:%".contains(c);
        let valid = !host.is_empty() && host.chars().all(plain);
        Some(Self { host: host.to_owned(), port: port.parse().ok()? }).filter(|_| valid)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

const FORMS: &str = "use local[*], local[N], spark://HOST:PORT, yarn or k8s://HOST:PORT";

impl Master {
    pub fn parse(setting: &Setting, release: &Release) -> Result<Self> {
        let text = setting.value.trim();
        let invalid = |hint: &str| setting.must_be("a master URL").hint(hint);
        match text.split_once("://") {
            Some(("spark", hosts)) => {
                let hosts: Option<_> = hosts.split(',').map(HostPort::parse).collect();
                let hint = "use spark://HOST:PORT, or spark://HOST1:PORT,HOST2:PORT for several";
                hosts.map(Self::Standalone).ok_or_else(|| invalid(hint))
            }
            Some(("k8s", server)) => api_server(server)
                .map(Self::Kubernetes)
                .ok_or_else(|| invalid("use k8s://https://HOST:PORT; see `kubectl cluster-info`")),
            Some(("mesos", _)) if !release.has_mesos => {
                Err(Problem::new("Mesos was removed in Spark 4")
                    .evidence(setting)
                    .hint("use Spark 3.5, or another cluster manager"))
            }
            Some(("mesos", address)) if !address.is_empty() => Ok(Self::Mesos(address.to_owned())),
            Some(("sc", _)) => Err(invalid("a Spark Connect address goes in --remote")),
            _ if text == "yarn" => Ok(Self::Yarn),
            _ if is_local(text) => Ok(Self::Local),
            _ => Err(match text.strip_prefix("yarn-") {
                Some(mode) => invalid(&format!("use --master yarn --deploy-mode {mode}")),
                None => invalid(FORMS),
            }),
        }
    }

    /// Whether a driver in cluster mode opens the job's files itself, since nothing uploads them.
    pub fn has_workers(&self) -> bool {
        matches!(self, Self::Standalone(_) | Self::Mesos(_))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Standalone(_) => "standalone",
            Self::Yarn => "YARN",
            Self::Kubernetes(_) => "Kubernetes",
            Self::Mesos(_) => "Mesos",
            Self::Connect => "Spark Connect",
        }
    }
}

fn api_server(text: &str) -> Option<String> {
    let (scheme, address) = text.split_once("://").unwrap_or(("https", text));
    let known = matches!(scheme.to_lowercase().as_str(), "http" | "https");
    let valid = known && !address.is_empty() && !address.contains(char::is_whitespace);
    valid.then(|| format!("{scheme}://{address}"))
}

fn is_local(text: &str) -> bool {
    let Some((name, counts)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
        return text == "local";
    };
    let positive = |count: &str| count.parse::<i32>().is_ok_and(|count| count > 0);
    let threads = |count| count == "*" || positive(count);
    match (name, counts.split(',').collect::<Vec<_>>().as_slice()) {
        ("local", [count]) => threads(*count),
        ("local", [count, failures]) => {
            threads(count.trim_end()) && positive(failures.trim_start())
        }
        ("local-cluster", counts @ [_, _, _]) => counts.iter().all(|count| positive(count.trim())),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Origin;

    fn parse(text: &str, line: &str) -> Result<Master> {
        let setting = Setting::new("spark.master", text, Origin::Flag("--master"));
        Master::parse(&setting, Release::named(line).unwrap())
    }

    #[test]
    fn every_form_parses() {
        for text in ["local", "local[2]", "local[2, 3]", "local[*]", "local[*,4]"] {
            assert_eq!(parse(text, "4.2"), Ok(Master::Local), "{text}");
        }
        assert_eq!(parse("local-cluster[2, 1, 1024]", "4.2"), Ok(Master::Local));
        let hosts = ["a:7077", "[::1]:7078"].map(|host| HostPort::parse(host).unwrap());
        assert_eq!(parse("spark://a:7077,[::1]:7078", "4.2"), Ok(Master::Standalone(hosts.into())));
        assert_eq!(parse("k8s://a:443", "4.2"), Ok(Master::Kubernetes("https://a:443".into())));
        assert_eq!(parse("k8s://http://a", "4.2"), Ok(Master::Kubernetes("http://a".into())));
        assert_eq!(parse("mesos://zk://a:1/m", "3.5"), Ok(Master::Mesos("zk://a:1/m".into())));
    }

    #[test]
    fn a_bad_master_names_its_origin() {
        for text in ["", "local[0]", "local[x]", "local[2", "spark://a", "k8s://ftp://a", "YARN"] {
            assert!(parse(text, "4.2").unwrap_err().evidence[0].ends_with("(from --master)"));
        }
        assert!(parse("mesos://a:1", "4.0").unwrap_err().message.contains("removed"));
        assert!(parse("yarn-cluster", "4.0").unwrap_err().hint.unwrap().ends_with("mode cluster"));
    }
}
