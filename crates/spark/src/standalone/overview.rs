//! What the web UIs of a master and of a worker serve at `/json/` (`JsonProtocol`).

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::Demand;
use crate::Problem;
use crate::app::{AppStatus, RESULT_UNKNOWN, State};

#[derive(Debug, Deserialize)]
pub struct Overview {
    /// The master's RPC address.
    pub url: String,
    pub workers: Vec<Worker>,
    activedrivers: Vec<Driver>,
    completeddrivers: Vec<Driver>,
    activeapps: Vec<Application>,
    completedapps: Vec<Application>,
}

#[derive(Debug, Deserialize)]
pub struct Worker {
    pub id: String,
    pub webuiaddress: String,
    state: String,
    cores: i32,
    coresfree: i32,
    memory: i32,
    memoryfree: i32,
    resources: BTreeMap<String, Addresses>,
    resourcesfree: BTreeMap<String, Addresses>,
}

#[derive(Debug, Deserialize)]
struct Addresses {
    addresses: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Driver {
    id: String,
    starttime: String,
    state: String,
    cores: i32,
    memory: i32,
    mainclass: String,
}

/// A `SparkContext` that registered, whether its driver runs on the cluster or not.
#[derive(Debug, Deserialize)]
struct Application {
    id: String,
    name: String,
    user: String,
    state: String,
    starttime: i64,
    duration: i64,
    cores: i32,
}

#[derive(Debug, Deserialize)]
pub struct WorkerOverview {
    pub executors: Vec<Executor>,
    pub finishedexecutors: Vec<Executor>,
}

#[derive(Debug, Deserialize)]
pub struct Executor {
    pub id: u32,
    pub appid: String,
}

pub fn state(name: &str) -> State {
    match name {
        "SUBMITTED" | "WAITING" | "RELAUNCHING" | "QUEUED" | "RETRYING" => State::Pending,
        "RUNNING" => State::Running,
        "FINISHED" => State::Succeeded,
        "FAILED" | "ERROR" => State::Failed,
        "KILLED" => State::Killed,
        _ => State::Unknown,
    }
}

/// A status that knows no more than the master's word for the state.
pub fn bare_status(id: &str, state_name: &str) -> AppStatus {
    AppStatus {
        id: id.to_owned(),
        name: String::new(),
        state: state(state_name),
        exit_code: None,
        reason: None,
        submitted: None,
        finished: None,
        details: BTreeMap::from([("master's state".to_owned(), state_name.to_owned())]),
    }
}

impl Overview {
    pub fn statuses(&self) -> impl Iterator<Item = AppStatus> {
        let applications = self.activeapps.iter().chain(&self.completedapps);
        self.drivers().map(Driver::status).chain(applications.map(Application::status))
    }

    pub fn demand_of(&self, id: &str) -> Option<Demand> {
        let driver = self.drivers().find(|driver| driver.id == id)?;
        Some(Demand { cores: driver.cores, mib: driver.memory, resources: Vec::new() })
    }

    /// Why `who` cannot start now, if the workers are the reason.
    pub fn obstacle(&self, who: &str, demand: &Demand) -> Option<Problem> {
        self.too_large(who, demand).or_else(|| {
            let message = format!("{who} waits for a worker with {demand} free");
            (!self.alive().any(|worker| covers(&worker.free(), demand))).then(|| {
                Problem::new(message)
                    .all_evidence(self.best(demand, Worker::free).map(|at| format!("{at} free")))
                    .hint("it starts when other jobs end; `ferro list` shows them")
            })
        })
    }

    /// Why `who` could not start even on an idle cluster.
    pub fn too_large(&self, who: &str, demand: &Demand) -> Option<Problem> {
        if self.alive().any(|worker| covers(&worker.total(), demand)) {
            return None;
        }
        let problem = Problem::new(format!("no worker can fit {who}, which needs {demand}"));
        Some(match self.best(demand, Worker::total) {
            Some(best) => problem.evidence(best).hint("ask for less, or add a larger worker"),
            None => problem.evidence("the master has no live worker").hint("start a worker"),
        })
    }

    /// The worker that comes closest.
    fn best(&self, demand: &Demand, offer: fn(&Worker) -> Demand) -> Option<String> {
        let offers = self.alive().map(|worker| (&worker.id, offer(worker)));
        let share = |has: i32, needs: i32| i64::from(has) * 1000 / i64::from(needs.max(1));
        let (id, offer) = offers.max_by_key(|(_, has)| {
            share(has.cores, demand.cores).min(share(has.mib, demand.mib))
        })?;
        Some(format!("the closest, {id}, has {offer}"))
    }

    fn alive(&self) -> impl Iterator<Item = &Worker> {
        self.workers.iter().filter(|worker| worker.is_alive())
    }

    fn drivers(&self) -> impl Iterator<Item = &Driver> {
        self.activedrivers.iter().chain(&self.completeddrivers)
    }
}

impl Worker {
    pub fn is_alive(&self) -> bool {
        self.state == "ALIVE"
    }

    fn total(&self) -> Demand {
        Demand { cores: self.cores, mib: self.memory, resources: counts(&self.resources) }
    }

    fn free(&self) -> Demand {
        Demand {
            cores: self.coresfree,
            mib: self.memoryfree,
            resources: counts(&self.resourcesfree),
        }
    }
}

fn counts(resources: &BTreeMap<String, Addresses>) -> Vec<(String, i32)> {
    resources.iter().map(|(name, at)| (name.clone(), at.addresses.len() as i32)).collect()
}

fn covers(offer: &Demand, demand: &Demand) -> bool {
    let has = |(name, amount): &(String, i32)| {
        offer.resources.iter().any(|(offered, count)| offered == name && count >= amount)
    };
    offer.cores >= demand.cores && offer.mib >= demand.mib && demand.resources.iter().all(has)
}

impl Driver {
    fn status(&self) -> AppStatus {
        let mut status = bare_status(&self.id, &self.state);
        if self.state == "RELAUNCHING" {
            // This record stays for good, beside that of the driver that took its place.
            status.state = State::Failed;
            status.reason = Some("its worker was lost; it goes on under a new id".to_owned());
        }
        status.name.clone_from(&self.mainclass);
        status.submitted = self.starttime.parse().ok().and_then(time);
        status.details.insert("main class".to_owned(), self.mainclass.clone());
        status.details.insert("cores".to_owned(), self.cores.to_string());
        status.details.insert("memory".to_owned(), format!("{} MiB", self.memory));
        status
    }
}

impl Application {
    fn status(&self) -> AppStatus {
        let mut status = bare_status(&self.id, &self.state);
        status.name.clone_from(&self.name);
        status.submitted = time(self.starttime);
        if status.state.is_final() {
            let duration = SignedDuration::from_millis(self.duration);
            status.finished = status.submitted.and_then(|start| start.checked_add(duration).ok());
        }
        status.reason = match self.state.as_str() {
            "FINISHED" => Some(RESULT_UNKNOWN),
            "FAILED" => Some("its executors kept failing"),
            "WAITING" => Some("no worker has given it an executor yet"),
            _ => None,
        }
        .map(String::from);
        status.details.insert("user".to_owned(), self.user.clone());
        status.details.insert("cores".to_owned(), self.cores.to_string());
        status
    }
}

fn time(milliseconds: i64) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn obstacle(state: &str, cores: i32, gpus: i32) -> Option<String> {
        let gpu = json!({ "gpu": { "addresses": ["0"] } });
        let worker = json!({
            "id": "w", "webuiaddress": "", "state": state, "cores": 4, "coresfree": 2,
            "memory": 4096, "memoryfree": 4096, "resources": gpu, "resourcesfree": gpu,
        });
        let overview = json!({
            "url": "", "workers": [worker],
            "activedrivers": [], "completeddrivers": [], "activeapps": [], "completedapps": [],
        });
        let demand = Demand { cores, mib: 1024, resources: vec![("gpu".to_owned(), gpus)] };
        let overview: Overview = serde_json::from_value(overview).unwrap();
        overview.obstacle("it", &demand).map(|problem| problem.to_string())
    }

    #[test]
    fn a_busy_cluster_is_told_from_one_that_is_too_small() {
        assert_eq!(obstacle("ALIVE", 2, 1), None);
        assert!(obstacle("ALIVE", 3, 1).unwrap().starts_with("it waits for a worker"));
        assert!(obstacle("ALIVE", 5, 1).unwrap().contains("w, has 4 cores, 1 gpu and 4096 MiB"));
        assert!(obstacle("ALIVE", 1, 2).unwrap().starts_with("no worker can fit"));
        assert!(obstacle("DEAD", 1, 1).unwrap().contains("no live worker"));
    }
}
