//! The ResourceManager's client protocol. Every call here is safe to send twice.

use std::cell::Cell;
use std::fmt::Debug;
use std::time::Duration;

use prost::Message;
use tokio::time::sleep;

use crate::records::*;
use crate::rpc::Service;
use crate::{Error, Login, Result, Site};

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
const MAX_WAIT: &str = "yarn.resourcemanager.connect.max-wait.ms";
/// Long enough for a failover. A cluster that has answered once gets Hadoop's quarter of an hour.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);
const UNKNOWN: &str = "ApplicationNotFoundException";
const RUNNING_NODES: i32 = 2;

pub struct ResourceManager {
    service: Service,
    patience: Cell<Duration>,
    later_patience: Duration,
    waiting: fn(&str),
    /// Calls that wait side by side tell of it once.
    is_waiting: Cell<bool>,
}

/// The address of each ResourceManager's `service` (`address`, `webapp.address`, …). Hadoop's
/// default host, 0.0.0.0, is no address.
pub fn resource_manager_addresses(site: &Site, service: &str, default_port: u16) -> Vec<String> {
    let suffixes = match site.is_true("yarn.resourcemanager.ha.enabled") {
        true => {
            site.list("yarn.resourcemanager.ha.rm-ids").iter().map(|id| format!(".{id}")).collect()
        }
        false => vec![String::new()],
    };
    let address = |suffix| {
        let get = |name| site.get(&format!("yarn.resourcemanager.{name}{suffix}"));
        let address = get(service).or_else(|| get("hostname"))?;
        let has_port = address.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        Some(if has_port { address } else { format!("{address}:{default_port}") })
    };
    suffixes.iter().filter_map(address).filter(|address| !address.starts_with("0.0.0.0:")).collect()
}

impl ResourceManager {
    /// `None` if the site names no ResourceManager. `waiting` hears why a call has to wait.
    pub fn new(site: &Site, login: &Login, waiting: fn(&str)) -> Result<Option<Self>> {
        let addresses = resource_manager_addresses(site, "address", 8032);
        if addresses.is_empty() {
            return Ok(None);
        }
        // A negative time means for ever.
        let later_patience =
            Duration::from_millis(site.number(MAX_WAIT)?.unwrap_or(900_000) as u64);
        let patience = if site.is_chosen(MAX_WAIT) { later_patience } else { FIRST_PATIENCE };
        let service =
            Service::new(PROTOCOL, addresses, "yarn.resourcemanager.principal", site, login)?;
        let (patience, is_waiting) = (patience.into(), false.into());
        Ok(Some(Self { service, patience, later_patience, waiting, is_waiting }))
    }

    /// Makes calls fail after one try at each server.
    pub fn impatient(self) -> Self {
        Self { patience: Duration::ZERO.into(), later_patience: Duration::ZERO, ..self }
    }

    pub fn addresses(&self) -> &[String] {
        &self.service.addresses
    }

    /// Which of the addresses answered last.
    pub fn active(&self) -> usize {
        self.service.current()
    }

    pub async fn new_application(&self) -> Result<NewApplication> {
        self.call("getNewApplication", ()).await
    }

    /// Returns once the ResourceManager has stored the application. It ignores a second submission
    /// of one id, so sending again after a lost reply or a failover makes no second application.
    pub async fn submit(&self, submission: &Submission) -> Result<Report> {
        let mut sent = false;
        let mut pause = Duration::from_micros(300);
        loop {
            if !sent {
                self.call::<()>("submitApplication", One(submission.clone())).await?;
            }
            match self.report(submission.id).await? {
                Some(report) if report.state() >= State::Accepted => return Ok(report),
                report => sent = report.is_some(),
            }
            // The timer counts in milliseconds, so at first the round trip is the only pause.
            if pause.as_millis() > 0 {
                sleep(pause).await;
            }
            pause = (pause * 3 / 2).min(Duration::from_millis(200));
        }
    }

    /// `None` if the ResourceManager does not know the application, or no longer does.
    pub async fn report(&self, id: ApplicationId) -> Result<Option<Report>> {
        match self.call("getApplicationReport", One(id)).await {
            Err(error) if error.is_remote(UNKNOWN) => Ok(None),
            reply => reply.map(|One(report)| Some(report)),
        }
    }

    /// Applications in any of `states` and of any of `users`. An empty list allows all.
    pub async fn applications(&self, states: &[State], users: &[String]) -> Result<Vec<Report>> {
        let request = Search {
            states: states.iter().map(|state| *state as i32).collect(),
            users: users.to_vec(),
        };
        self.call("getApplications", request).await.map(|Many(reports)| reports)
    }

    /// Returns once the application has ended.
    pub async fn kill(&self, id: ApplicationId) -> Result<()> {
        while !self.call::<bool>("forceKillApplication", One(id)).await? {
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Kills an application whose submission may or may not have arrived. Returns whether it had.
    pub async fn withdraw(&self, id: ApplicationId) -> Result<bool> {
        match self.kill(id).await {
            Err(error) if error.is_remote(UNKNOWN) => Ok(false),
            killed => killed.map(|()| true),
        }
    }

    pub async fn attempts(&self, id: ApplicationId) -> Result<Vec<AttemptReport>> {
        self.call("getApplicationAttempts", One(id)).await.map(|Many(attempts)| attempts)
    }

    /// The containers that are still running.
    pub async fn containers(&self, attempt: AttemptId) -> Result<Vec<ContainerReport>> {
        self.call("getContainers", One(attempt)).await.map(|Many(containers)| containers)
    }

    pub async fn running_nodes(&self) -> Result<Vec<NodeReport>> {
        self.call("getClusterNodes", RUNNING_NODES).await.map(|Many(nodes)| nodes)
    }

    pub async fn node_count(&self) -> Result<i32> {
        self.call("getClusterMetrics", ()).await.map(|One(count)| count)
    }

    /// The queue with all below it, or `None` if there is none of this name.
    pub async fn queue(&self, name: &str) -> Result<Option<Queue>> {
        let request = QueueRequest { name: name.to_owned(), children: true, recursive: true };
        let reply: Result<Many<Queue>> = self.call("getQueueInfo", request).await;
        reply.map(|Many(mut queues)| queues.pop())
    }

    /// What the user may do with each queue.
    pub async fn queue_access(&self) -> Result<Vec<QueueAccess>> {
        self.call("getQueueUserAcls", ()).await.map(|Many(access)| access)
    }

    async fn call<Reply: Message + Default>(
        &self,
        method: &str,
        request: impl Message,
    ) -> Result<Reply> {
        let waiting = |cause: &str| {
            if !self.is_waiting.replace(true) {
                (self.waiting)(cause);
            }
        };
        let reply = self.service.call(method, request, self.patience.get(), waiting).await;
        if let Err(Error::Unreachable(cause)) = reply {
            return Err(Error::Unreachable(format!("no ResourceManager answers: {cause}")));
        }
        self.patience.set(self.later_patience);
        self.is_waiting.set(false);
        reply
    }
}

/// Most requests and replies hold one message, or a list of them, in their first field. A bare
/// `bool` or `i32` stands for a message with that in its first field.
#[derive(Clone, PartialEq, Message)]
struct One<T: Message + Default + Debug>(#[prost(message, required, tag = 1)] T);

#[derive(Clone, PartialEq, Message)]
struct Many<T: Message + Default + Debug>(#[prost(message, repeated, tag = 1)] Vec<T>);

#[derive(Clone, PartialEq, Message)]
struct Search {
    #[prost(int32, repeated, packed = "false", tag = 2)]
    states: Vec<i32>,
    #[prost(string, repeated, tag = 3)]
    users: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
struct QueueRequest {
    #[prost(string, required, tag = 1)]
    name: String,
    #[prost(bool, tag = 3)]
    children: bool,
    #[prost(bool, tag = 4)]
    recursive: bool,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::site::tests::site;

    #[test]
    fn addresses_come_from_hosts_and_ids_but_never_from_the_default() {
        let addresses = |settings| resource_manager_addresses(&site(settings), "address", 8032);
        assert!(addresses(&[("yarn.resourcemanager.address", "0.0.0.0:8032")]).is_empty());
        assert_eq!(addresses(&[("yarn.resourcemanager.hostname", "rm")]), ["rm:8032"]);
        let pair = [
            ("yarn.resourcemanager.address", "ignored:1"),
            ("yarn.resourcemanager.ha.enabled", " True "),
            ("yarn.resourcemanager.ha.rm-ids", "a, b"),
            ("yarn.resourcemanager.hostname.a", "one"),
            ("yarn.resourcemanager.address.b", "two:9"),
        ];
        assert_eq!(addresses(&pair), ["one:8032", "two:9"]);
    }

    #[test]
    fn ids_print_as_yarn_prints_them() {
        let application: ApplicationId = "application_17_0003".parse().unwrap();
        let attempt = Some(AttemptId { application: Some(application), number: 2 });
        assert_eq!(application.to_string(), "application_17_0003");
        assert_eq!(
            ContainerId { attempt, id: 3 << 40 | 5 }.to_string(),
            "container_e03_17_0003_02_000005"
        );
    }
}
