//! Finds the leader among the masters, and keeps to it.
//!
//! The search asks all masters at once, but only for a status. A submit goes to the leader alone.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use fetch::cache::Cache;
use spark::standalone::rpc::Driver;
use spark::standalone::{self, LEADER_TIMEOUT_KEY, Patience, Plan, Protocol, Reply, Request};
use spark::{Conf, Installation, Problem, Result};

use super::http::Http;
use super::{Fault, rpc};
use crate::output;

/// No master gives out this id.
const NOBODY: &str = "none";
const PAUSE: Duration = Duration::from_millis(250);
/// How often a request follows the lead from one master to another.
const TRIES: usize = 3;

type Outcome<T> = std::result::Result<T, Fault>;

/// What it takes to reach a master.
pub struct Dialer {
    pub http: Http,
    /// The source of RPC's serialization ids, or why RPC is out of reach.
    spark: Result<Installation>,
    cache: Cache,
    version: String,
    timeout: Duration,
}

pub struct Leader {
    pub address: String,
    /// `None` over REST.
    pub rpc: Option<rpc::Connection>,
}

pub struct Masters {
    pub dialer: Arc<Dialer>,
    addresses: Vec<String>,
    /// Tried in this order on each address, until one has worked.
    protocols: Vec<Protocol>,
    leader: Option<Leader>,
    /// Once a master has answered, silence is an outage to sit out rather than a wrong address.
    was_reached: bool,
    patience: Duration,
}

impl Leader {
    fn protocol(&self) -> Protocol {
        if self.rpc.is_some() { Protocol::Rpc } else { Protocol::Rest }
    }
}

impl Dialer {
    pub fn new(conf: &Conf, spark: Option<&Installation>, cache: Cache) -> Result<Self> {
        let use_rest = "use the master's REST port (6066)";
        let version = spark.map(|spark| spark.version.to_string()).unwrap_or_default();
        let spark = match (standalone::secures_rpc(conf), spark) {
            (Some(setting), _) => {
                Err(Problem::new("ferro does not speak authenticated or encrypted RPC")
                    .evidence(setting)
                    .hint(use_rest))
            }
            (None, None) => {
                Err(Problem::new("RPC needs the master's release of Spark, and none is installed")
                    .hint(format!("set SPARK_HOME, or {use_rest}")))
            }
            (None, Some(spark)) => Ok(spark.clone()),
        };
        let timeout = Patience::new(conf)?.for_reply;
        Ok(Self { http: Http::new(conf, timeout)?, spark, cache, version, timeout })
    }

    pub fn open_rpc(&self, address: &str) -> Outcome<rpc::Connection> {
        let spark = self.spark.as_ref().map_err(Clone::clone)?;
        rpc::Connection::open(address, spark, &self.cache, self.timeout)
    }

    fn ask(&self, to: &mut Leader, request: Request) -> Outcome<Reply> {
        match &mut to.rpc {
            Some(connection) => connection.ask(request),
            None => self.http.ask(&to.address, request, &self.version),
        }
    }

    fn probe(&self, address: &str, protocols: &[Protocol], id: &str) -> Outcome<(Leader, Reply)> {
        let attempt = |protocol| {
            let rpc = (protocol == Protocol::Rpc).then(|| self.open_rpc(address)).transpose()?;
            let mut master = Leader { address: address.to_owned(), rpc };
            self.ask(&mut master, Request::Status(id)).map(|reply| (master, reply))
        };
        let began = Instant::now();
        match (attempt(protocols[0]), protocols) {
            // An RPC port hangs up on HTTP.
            (Err(Fault::Lost(why)), [Protocol::Rest, next])
                if began.elapsed() < self.timeout && !why.starts_with("HTTP") =>
            {
                // So does a REST port that is in trouble, and RPC's refusal would hide that.
                match attempt(*next) {
                    Err(Fault::Refused(refusal)) if refusal.message == rpc::SPEAKS_HTTP => {
                        attempt(Protocol::Rest)
                    }
                    outcome => outcome,
                }
            }
            (Err(Fault::Refused(first)), [Protocol::Rpc, next]) => match attempt(*next) {
                Err(Fault::Lost(_)) => Err(first.into()),
                outcome => outcome,
            },
            (outcome, _) => outcome,
        }
    }
}

impl Masters {
    pub fn new(
        addresses: Vec<String>,
        protocols: &[Protocol],
        dialer: Dialer,
        patience: Duration,
    ) -> Self {
        let (dialer, protocols) = (Arc::new(dialer), protocols.to_vec());
        Self { dialer, addresses, protocols, leader: None, was_reached: false, patience }
    }

    pub fn leader(&mut self) -> Result<&mut Leader> {
        let leader = match self.leader.take() {
            Some(leader) => leader,
            None => self.search(NOBODY)?.0,
        };
        Ok(self.leader.insert(leader))
    }

    pub fn protocol(&mut self) -> Result<Protocol> {
        Ok(self.leader()?.protocol())
    }

    pub fn status(&mut self, id: &str) -> Result<Reply> {
        if self.leader.is_some()
            && let Ok(reply) = self.ask(Request::Status(id))?
        {
            return Ok(reply);
        }
        let (leader, reply) = self.search(id)?;
        self.leader = Some(leader);
        Ok(reply)
    }

    /// A kill may be repeated, so it follows the lead through any fault.
    pub fn kill(&mut self, id: &str) -> Result<Reply> {
        self.insist(Request::Kill(id), |fault| !matches!(fault, Fault::Refused(_)))?
            .map_err(|fault| self.describe("cannot kill the driver", fault))
    }

    /// `None` if the request went out and its fate is unknown. It is sent again only when it is
    /// certain that no master acted on it.
    pub fn submit(&mut self, plan: &Plan) -> Result<Option<Reply>> {
        match self.insist(Request::Submit(plan), |fault| matches!(fault, Fault::Unreachable(_)))? {
            Ok(reply) => Ok(Some(reply)),
            Err(Fault::Lost(why)) => {
                output::warning(format_args!("the answer to the submit was lost: {why}"));
                Ok(None)
            }
            Err(Fault::Refused(problem)) => Err(problem),
            Err(fault) => Err(self.describe("cannot submit", fault)),
        }
    }

    /// The leader's drivers, if it is reached over RPC.
    pub fn drivers(&mut self) -> Result<Option<Vec<Driver>>> {
        let outcome = self.leader()?.rpc.as_mut().map(rpc::Connection::drivers).transpose();
        self.keep_if(outcome)
    }

    pub fn ui_port(&mut self) -> Result<Option<u16>> {
        let outcome = self.leader()?.rpc.as_mut().map(rpc::Connection::ui_port).transpose();
        self.keep_if(outcome)
    }

    /// After a fault, a connection may still hold the answer to an earlier request.
    fn keep_if<T>(&mut self, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|fault| {
            self.leader = None;
            self.describe("cannot read the master's state", fault)
        })
    }

    fn insist(
        &mut self,
        request: Request,
        may_repeat: fn(&Fault) -> bool,
    ) -> Result<Outcome<Reply>> {
        for _ in 1..TRIES {
            match self.ask(request)? {
                Err(fault) if may_repeat(&fault) => {}
                outcome => return Ok(outcome),
            }
        }
        self.ask(request)
    }

    /// The outer error is that no leader was found.
    fn ask(&mut self, request: Request) -> Result<Outcome<Reply>> {
        let dialer = self.dialer.clone();
        let outcome = dialer.ask(self.leader()?, request).and_then(|reply| match reply.standby() {
            Some(state) => Err(Fault::Unreachable(format!("the master is {state}"))),
            None => Ok(reply),
        });
        if outcome.is_err() {
            self.leader = None;
        }
        Ok(outcome)
    }

    /// Each master has a thread of its own, so one that hangs delays no other. It asks again and
    /// again, and each answer comes with the master's index.
    fn ask_all(&self, id: &str) -> mpsc::Receiver<(usize, Outcome<(Leader, Reply)>)> {
        let (sender, answers) = mpsc::sync_channel(0);
        for (index, address) in self.addresses.iter().cloned().enumerate() {
            let (dialer, sender, id) = (self.dialer.clone(), sender.clone(), id.to_owned());
            let protocols = self.protocols.clone();
            thread::spawn(move || {
                loop {
                    let answer = dialer.probe(&address, &protocols, &id);
                    let leads = answer.as_ref().is_ok_and(|(_, reply)| reply.standby().is_none());
                    if sender.send((index, answer)).is_err() || leads {
                        return;
                    }
                    thread::sleep(PAUSE);
                }
            });
        }
        answers
    }

    fn search(&mut self, id: &str) -> Result<(Leader, Reply)> {
        let answers = self.ask_all(id);
        let (began, mut has_spoken) = (Instant::now(), false);
        let mut faults: Vec<Option<Fault>> = self.addresses.iter().map(|_| None).collect();
        loop {
            if self.was_reached && began.elapsed() > PAUSE * 4 && !has_spoken {
                has_spoken = true;
                let limit = self.patience.as_secs();
                output::note(format_args!("no master leads; waiting up to {limit} s for one"));
            }
            let (index, answer) = match answers.recv_timeout(PAUSE) {
                Ok(answered) => answered,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            faults[index] = Some(match answer {
                Ok((leader, reply)) => {
                    // A standby on its own is far more likely a wrong address than an election.
                    self.was_reached |=
                        self.addresses.len() > 1 || reply.standby() != Some("STANDBY");
                    let Some(state) = reply.standby() else {
                        self.protocols = vec![leader.protocol()];
                        return Ok((leader, reply));
                    };
                    Fault::Unreachable(format!("it is {state}"))
                }
                Err(fault) => fault,
            });
            let all_answered = faults.iter().all(Option::is_some);
            let is_refused = faults.iter().any(|fault| matches!(fault, Some(Fault::Refused(_))));
            if all_answered && (is_refused || !self.was_reached || began.elapsed() > self.patience)
            {
                break;
            }
        }
        Err(self.no_leader(faults.into_iter().flatten().collect()))
    }

    fn no_leader(&self, faults: Vec<Fault>) -> Problem {
        let lines = self.addresses.iter().zip(&faults).map(|(at, fault)| format!("{at}: {fault}"));
        let refusal = self.addresses.iter().zip(&faults).find_map(|(address, fault)| match fault {
            Fault::Refused(problem) => Some(problem.clone().evidence(format!("at {address}"))),
            _ => None,
        });
        let hint = match self.was_reached {
            true => format!("check the masters and ZooKeeper; {LEADER_TIMEOUT_KEY} sets the wait"),
            false => "check --master, and name every master: spark://HOST1:PORT,HOST2:PORT. The \
                      RPC port is 7077 by default; the REST port is 6066, and off before Spark 4.1"
                .to_owned(),
        };
        refusal.unwrap_or_else(|| {
            Problem::new("cannot reach a leading master").all_evidence(lines).hint(hint)
        })
    }

    fn describe(&self, what: &str, fault: Fault) -> Problem {
        Problem::new(format!("{what} at {}", self.addresses.join(","))).evidence(fault)
    }
}
