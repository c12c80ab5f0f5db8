//! The submits that stock refuses before it starts anything.

use super::options::Given;
use crate::args::{CONNECT_SERVER_CLASS, Flag, SQL_SHELL_CLASS, THRIFT_SERVER_CLASS};
use crate::units::Unit;
use crate::{Application, DeployMode, Language, Master, Primary, Problem, Result};

pub(super) fn check(
    given: &Given,
    application: &Application,
    master: &Master,
    mode: DeployMode,
) -> Result<()> {
    amounts(given)?;
    if let (Some(proxy), Some(principal)) = (given.get(Flag::ProxyUser), given.get(Flag::Principal))
    {
        return Err(Problem::new("only one of --proxy-user and --principal can be given")
            .all_evidence([proxy, principal])
            .hint("run kinit as the principal, then submit with --proxy-user alone"));
    }
    let hadoop_conf = given.env.get("HADOOP_CONF_DIR").or(given.env.get("YARN_CONF_DIR"));
    if *master == Master::Yarn && hadoop_conf.is_none() {
        return Err(Problem::new(
            "YARN needs HADOOP_CONF_DIR or YARN_CONF_DIR, and neither is set",
        )
        .all_evidence(given.get(Flag::Master))
        .hint("set HADOOP_CONF_DIR to the folder that holds yarn-site.xml"));
    }
    match cannot_run_in_cluster(application, master).filter(|_| mode == DeployMode::Cluster) {
        Some((what, way_out)) => {
            Err(Problem::new(format!("cluster mode does not work with {what}"))
                .all_evidence(
                    [Flag::DeployMode, Flag::Master].into_iter().flat_map(|at| given.get(at)),
                )
                .hint(format!("use --deploy-mode client{way_out}")))
        }
        None => Ok(()),
    }
}

fn amounts(given: &Given) -> Result<()> {
    let sizes = [Flag::DriverMemory, Flag::ExecutorMemory];
    for size in sizes.into_iter().flat_map(|flag| given.get(flag)) {
        if size.bytes(Unit::BYTE)? == 0 {
            return Err(size.must_be("above zero").hint("try 1g"));
        }
    }
    let dynamic = given.conf.get("spark.dynamicAllocation.enabled");
    let dynamic = dynamic.is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
    let counts = [Flag::DriverCores, Flag::ExecutorCores, Flag::TotalExecutorCores];
    let counts = counts.into_iter().chain((!dynamic).then_some(Flag::NumExecutors));
    for count in counts.flat_map(|flag| given.get(flag)) {
        if !count.number::<i32>().is_ok_and(|count| count > 0) {
            return Err(count.must_be("a whole number above zero").hint("try 1"));
        }
    }
    Ok(())
}

/// What stands in the way, and any other way out than client mode.
fn cannot_run_in_cluster(
    job: &Application,
    master: &Master,
) -> Option<(&'static str, &'static str)> {
    let elsewhere = ", or submit to Kubernetes or YARN";
    Some(match (master, job.language) {
        (Master::Local, _) => ("a local master", ", or name a cluster with --master"),
        _ if matches!(job.primary, Primary::Shell(_)) || job.has_class(SQL_SHELL_CLASS) => {
            ("an interactive shell", "")
        }
        (Master::Standalone(_), Language::Python) => ("Python on a standalone cluster", elsewhere),
        (Master::Standalone(_), Language::R) => ("R on a standalone cluster", elsewhere),
        _ if job.has_class(THRIFT_SERVER_CLASS) => ("the Thrift server", ""),
        _ if job.has_class(CONNECT_SERVER_CLASS) && *master != Master::Yarn => {
            ("the Spark Connect server", ", or submit to YARN")
        }
        _ => return None,
    })
}
