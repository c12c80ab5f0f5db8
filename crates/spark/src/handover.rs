//! The one decision between ferro's own path and stock's. It is made before anything is written
//! remotely, and never after a submit was tried: a fallback could run the job twice.

use crate::{DeployMode, Env, Installation, Job, Master, Problem, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Engine {
    Native,
    /// With the reason, which completes "because …".
    Stock(String),
}

/// Without a `job`, decides on the installation alone: another release may know other flags, so
/// that comes before the arguments are judged.
pub fn decide(env: &Env, spark: &Installation, job: Option<&Job>) -> Result<Engine> {
    let reason = installation_needs_stock(env, spark).or_else(|| job_needs_stock(job?));
    choose(env, reason)
}

/// Applies `FERRO_ENGINE` to a reason for stock, or to the lack of one.
pub fn choose(env: &Env, reason: Option<String>) -> Result<Engine> {
    let Some(wish) = env.setting("FERRO_ENGINE", "the engine") else {
        return Ok(reason.map_or(Engine::Native, Engine::Stock));
    };
    match (wish.value.trim().to_lowercase().as_str(), reason) {
        ("stock", _) => Ok(Engine::Stock("FERRO_ENGINE is stock".to_owned())),
        ("auto" | "native", None) => Ok(Engine::Native),
        ("auto", Some(reason)) => Ok(Engine::Stock(reason)),
        ("native", Some(reason)) => {
            Err(Problem::new(format!("this needs Spark's own spark-submit, because {reason}"))
                .evidence(wish)
                .hint("unset FERRO_ENGINE to let ferro hand over"))
        }
        _ => Err(wish.must_be("auto, native or stock").hint("correct or unset FERRO_ENGINE")),
    }
}

fn installation_needs_stock(env: &Env, spark: &Installation) -> Option<String> {
    let version = &spark.version;
    if !spark.release.native {
        return Some(format!("ferro has no native path for Spark {version}"));
    }
    if !version.is_official() {
        return Some(format!("Spark {version} is a vendor's or a preview build"));
    }
    let development = ["SPARK_PREPEND_CLASSES", "SPARK_TESTING", "SPARK_SQL_TESTING"];
    let name = development.into_iter().find(|name| env.get(name).is_some())?;
    Some(format!("{name} selects a development build of Spark"))
}

fn job_needs_stock(job: &Job) -> Option<String> {
    match (&job.master, job.deploy_mode) {
        (_, DeployMode::Client) | (Master::Local | Master::Connect, _) => None,
        (Master::Kubernetes(_), DeployMode::Cluster) => crate::kubernetes::needs_stock(job),

        (Master::Yarn, DeployMode::Cluster) => None,

        (Master::Standalone(_) | Master::Mesos(_), DeployMode::Cluster) => {
            crate::standalone::needs_stock(job)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn engine(version: &str, wish: &str) -> Result<Engine> {
        let jars = vec![format!("spark-core_2.12-{version}.jar")];
        let env = Env::new([("FERRO_ENGINE".to_owned(), wish.to_owned())]);
        decide(&env, &Installation::new("/spark".to_owned(), jars).unwrap(), None)
    }

    #[test]
    fn old_unknown_and_vendor_releases_hand_over() {
        for version in ["3.0.3", "3.4.4", "4.99.0", "3.5.1-amzn-0"] {
            assert!(matches!(engine(version, ""), Ok(Engine::Stock(why)) if why.contains(version)));
            assert!(engine(version, "native").unwrap_err().message.contains(version));
        }
        assert_eq!(engine("3.5.10", " Native"), Ok(Engine::Native));
        assert!(matches!(engine("3.5.10", "stock"), Ok(Engine::Stock(_))));
        assert!(engine("3.5.10", "fast").is_err());
    }
}
