//! Cluster mode on Spark's own cluster manager, and on Mesos, whose dispatcher has the same REST
//! protocol. This mirrors `ClientEndpoint` and `RestSubmissionClient`.

mod environment;
pub mod log;
pub mod overview;
mod plan;
mod reply;
pub mod rpc;

use std::fmt;
use std::time::Duration;

pub use plan::{Demand, Plan};
pub use reply::Reply;

use crate::{Conf, Job, Master, Problem, Result, Setting};

pub const REST_KEY: &str = "spark.master.rest.enabled";
pub const UI_PORT_KEY: &str = "spark.master.ui.port";
/// There is no key for the token itself: settings go to the driver.
pub const TOKEN_FILE_KEY: &str = "spark.ferro.standalone.tokenFile";
pub const MAX_RESTARTS_KEY: &str = "spark.ferro.standalone.maxRestarts";
pub const LEADER_TIMEOUT_KEY: &str = "spark.ferro.standalone.leaderTimeout";
const START_WAIT_KEY: &str = "spark.ferro.standalone.startWait";
const WAIT_KEY: &str = "spark.standalone.submit.waitAppCompletion";
const ASK_TIMEOUT_KEY: &str = "spark.rpc.askTimeout";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Rpc,
    Rest,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Rpc { "RPC" } else { "REST" })
    }
}

/// What both protocols can ask of a master.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Submit(&'a Plan),
    Status(&'a str),
    Kill(&'a str),
}

/// How long to wait, and for what.
#[derive(Clone, Debug)]
pub struct Patience {
    pub for_reply: Duration,
    pub for_leader: Duration,
    pub for_start: Option<Duration>,
    pub for_completion: bool,
    pub max_restarts: Option<usize>,
}

impl Patience {
    pub fn new(conf: &Conf) -> Result<Self> {
        let time = |key| conf.duration(key, Duration::from_secs(1));
        let for_reply = time(ASK_TIMEOUT_KEY)?.filter(|time| !time.is_zero());
        Ok(Self {
            for_reply: for_reply.unwrap_or(Duration::from_secs(10)).min(Duration::from_hours(24)),
            // A failover takes a minute for ZooKeeper's session, and up to one for the workers.
            for_leader: time(LEADER_TIMEOUT_KEY)?.unwrap_or(Duration::from_mins(3)),
            for_start: time(START_WAIT_KEY)?,
            for_completion: conf.boolean(WAIT_KEY, false)?,
            max_restarts: conf.number(MAX_RESTARTS_KEY)?,
        })
    }
}

/// Each master's `host:port`. That of a Mesos dispatcher may go on with a path.
pub fn addresses(master: &Master) -> Vec<String> {
    match master {
        Master::Standalone(hosts) => hosts.iter().map(ToString::to_string).collect(),
        Master::Mesos(address) => vec![address.trim_end_matches('/').to_owned()],
        _ => Vec::new(),
    }
}

/// The protocols that a submit tries on each address, in stock's order.
pub fn protocols(job: &Job) -> Result<&'static [Protocol]> {
    match (&job.master, job.conf.boolean(REST_KEY, false)?) {
        (Master::Mesos(address), _) if address.contains("://") => {
            Err(Problem::new("cluster mode on Mesos goes to Spark's dispatcher, not to ZooKeeper")
                .all_evidence(job.conf.setting("spark.master"))
                .hint("use --master mesos://HOST:PORT of the MesosClusterDispatcher"))
        }
        (Master::Mesos(_), true) => Ok(&[Protocol::Rest]),
        (Master::Mesos(_), false) => {
            Err(Problem::new("cluster mode on Mesos works only through the REST submission API")
                .all_evidence(job.conf.setting(REST_KEY))
                .hint(format!("add --conf {REST_KEY}=true")))
        }
        (_, true) => Ok(&[Protocol::Rest, Protocol::Rpc]),
        (_, false) => Ok(&[Protocol::Rpc]),
    }
}

/// The setting that turns on authentication or encryption of RPC, which ferro does not speak.
pub fn secures_rpc(conf: &Conf) -> Option<&Setting> {
    let keys = ["spark.authenticate", "spark.network.crypto.enabled", "spark.ssl.rpc.enabled"];
    keys.into_iter().flat_map(|key| conf.setting(key)).find(|at| at.boolean() == Ok(true))
}

pub fn needs_stock(job: &Job) -> Option<String> {
    let has_token = job.conf.get(TOKEN_FILE_KEY).is_some();
    let may_use_rpc = match protocols(job).ok()? {
        [Protocol::Rpc] => true,
        // Stock falls back to RPC, but has no way to send a token.
        several => several.contains(&Protocol::Rpc) && !has_token,
    };
    let setting = secures_rpc(&job.conf).filter(|_| may_use_rpc)?;
    Some(format!("{} asks for authenticated or encrypted RPC", setting.key))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::tests::job;

    #[test]
    fn secured_rpc_hands_over() {
        let reason = |defaults| {
            let line = "--master spark://a:1 --deploy-mode cluster --class A a.jar";
            needs_stock(&job(line, defaults, &[]).unwrap())
        };
        assert!(reason("spark.authenticate TRUE").unwrap().contains("spark.authenticate"));
        assert!(reason("spark.ssl.rpc.enabled true\nspark.master.rest.enabled true").is_some());
        assert_eq!(reason("spark.authenticate false"), None);
    }
}
