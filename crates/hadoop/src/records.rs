//! The messages of YARN's client protocol (`yarn_protos.proto`), with the fields that ferro uses.
//!
//! `required` marks a field that must be sent even when it is empty or zero: Hadoop reads a missing
//! one as null.

use std::fmt;
use std::str::FromStr;

use prost::{Enumeration, Message};

#[derive(Clone, Copy, Eq, PartialOrd, Ord, PartialEq, Message)]
pub struct ApplicationId {
    #[prost(int32, tag = 1)]
    pub id: i32,
    #[prost(int64, tag = 2)]
    pub cluster_timestamp: i64,
}

#[derive(Clone, Copy, Eq, PartialOrd, Ord, PartialEq, Message)]
pub struct AttemptId {
    #[prost(message, optional, tag = 1)]
    pub application: Option<ApplicationId>,
    #[prost(int32, tag = 2)]
    pub number: i32,
}

#[derive(Clone, Copy, Eq, PartialOrd, Ord, PartialEq, Message)]
pub struct ContainerId {
    #[prost(message, optional, tag = 2)]
    pub attempt: Option<AttemptId>,
    #[prost(int64, tag = 3)]
    pub id: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Resource {
    #[prost(int64, tag = 1)]
    pub memory_mib: i64,
    #[prost(int32, tag = 2)]
    pub cores: i32,
    #[prost(message, repeated, tag = 3)]
    pub others: Vec<ResourceAmount>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResourceAmount {
    #[prost(string, required, tag = 1)]
    pub name: String,
    #[prost(int64, tag = 2)]
    pub value: i64,
    #[prost(string, optional, tag = 3)]
    pub units: Option<String>,
}

#[derive(Clone, Copy, Eq, PartialOrd, Ord, PartialEq, Message)]
pub struct Priority {
    #[prost(int32, required, tag = 1)]
    pub value: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct NewApplication {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(message, required, tag = 2)]
    pub maximum: Resource,
}

#[derive(Clone, PartialEq, Message)]
pub struct Submission {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, required, tag = 2)]
    pub name: String,
    #[prost(string, required, tag = 3)]
    pub queue: String,
    #[prost(message, optional, tag = 4)]
    pub priority: Option<Priority>,
    #[prost(message, required, tag = 5)]
    pub launch: Launch,
    #[prost(int32, optional, tag = 8)]
    pub max_attempts: Option<i32>,
    #[prost(message, optional, tag = 9)]
    pub resource: Option<Resource>,
    #[prost(string, required, tag = 10)]
    pub application_type: String,
    #[prost(string, repeated, tag = 12)]
    pub tags: Vec<String>,
    #[prost(int64, optional, tag = 13)]
    pub failure_validity_ms: Option<i64>,
    #[prost(message, optional, tag = 14)]
    pub rolled_logs: Option<RolledLogs>,
    #[prost(message, repeated, tag = 17)]
    pub requests: Vec<ResourceRequest>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RolledLogs {
    #[prost(string, required, tag = 3)]
    pub include: String,
    #[prost(string, optional, tag = 4)]
    pub exclude: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResourceRequest {
    #[prost(message, required, tag = 1)]
    pub priority: Priority,
    #[prost(string, required, tag = 2)]
    pub place: String,
    #[prost(message, required, tag = 3)]
    pub resource: Resource,
    #[prost(int32, tag = 4)]
    pub count: i32,
    #[prost(string, required, tag = 6)]
    pub label: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Launch {
    #[prost(message, repeated, tag = 1)]
    pub resources: Vec<Link>,
    #[prost(bytes = "vec", tag = 2)]
    pub tokens: Vec<u8>,
    #[prost(message, repeated, tag = 4)]
    pub environment: Vec<Variable>,
    #[prost(string, repeated, tag = 5)]
    pub command: Vec<String>,
    #[prost(message, repeated, tag = 6)]
    pub acls: Vec<Acl>,
    #[prost(bytes = "vec", optional, tag = 8)]
    pub tokens_conf: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Link {
    #[prost(string, required, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub resource: LocalResource,
}

#[derive(Clone, PartialEq, Message)]
pub struct LocalResource {
    #[prost(message, required, tag = 1)]
    pub url: Url,
    #[prost(int64, required, tag = 2)]
    pub size: i64,
    #[prost(int64, required, tag = 3)]
    pub modified_ms: i64,
    #[prost(enumeration = "ResourceKind", required, tag = 4)]
    pub kind: i32,
    #[prost(enumeration = "Visibility", required, tag = 5)]
    pub visibility: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Url {
    #[prost(string, tag = 1)]
    pub scheme: String,
    #[prost(string, optional, tag = 2)]
    pub host: Option<String>,
    #[prost(int32, tag = 3)]
    pub port: i32,
    #[prost(string, tag = 4)]
    pub path: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Variable {
    #[prost(string, required, tag = 1)]
    pub name: String,
    #[prost(string, required, tag = 2)]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Acl {
    #[prost(enumeration = "Access", required, tag = 1)]
    pub access: i32,
    #[prost(string, required, tag = 2)]
    pub users_and_groups: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Report {
    #[prost(message, required, tag = 1)]
    pub id: ApplicationId,
    #[prost(string, tag = 2)]
    pub user: String,
    #[prost(string, tag = 3)]
    pub queue: String,
    #[prost(string, tag = 4)]
    pub name: String,
    #[prost(string, tag = 5)]
    pub host: String,
    #[prost(int32, tag = 6)]
    pub rpc_port: i32,
    #[prost(enumeration = "State", tag = 8)]
    pub state: i32,
    #[prost(string, tag = 9)]
    pub tracking_url: String,
    #[prost(string, tag = 10)]
    pub diagnostics: String,
    #[prost(int64, tag = 11)]
    pub started_ms: i64,
    #[prost(int64, tag = 12)]
    pub finished_ms: i64,
    #[prost(enumeration = "Outcome", tag = 13)]
    pub outcome: i32,
    #[prost(message, optional, tag = 16)]
    pub attempt: Option<AttemptId>,
    #[prost(string, tag = 18)]
    pub application_type: String,
    #[prost(string, repeated, tag = 20)]
    pub tags: Vec<String>,
    #[prost(enumeration = "Aggregation", optional, tag = 21)]
    pub aggregation: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttemptReport {
    #[prost(message, required, tag = 1)]
    pub id: AttemptId,
    #[prost(message, optional, tag = 7)]
    pub master: Option<ContainerId>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ContainerReport {
    #[prost(message, required, tag = 1)]
    pub id: ContainerId,
    #[prost(string, tag = 11)]
    pub node_url: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct NodeReport {
    #[prost(string, tag = 2)]
    pub http_address: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Queue {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(enumeration = "QueueState", tag = 5)]
    pub state: i32,
    #[prost(message, repeated, tag = 6)]
    pub children: Vec<Queue>,
    #[prost(message, repeated, tag = 12)]
    pub partitions: Vec<Partition>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Partition {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub limits: Limits,
}

#[derive(Clone, PartialEq, Message)]
pub struct Limits {
    #[prost(message, optional, tag = 7)]
    pub maximum: Option<Resource>,
}

#[derive(Clone, PartialEq, Message)]
pub struct QueueAccess {
    #[prost(string, tag = 1)]
    pub queue: String,
    #[prost(int32, repeated, tag = 2)]
    pub rights: Vec<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum ResourceKind {
    Archive = 1,
    File = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum Visibility {
    Public = 1,
    Private = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum Access {
    View = 1,
    Modify = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum State {
    New = 1,
    NewSaving = 2,
    Submitted = 3,
    Accepted = 4,
    Running = 5,
    Finished = 6,
    Failed = 7,
    Killed = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum Outcome {
    Undefined = 0,
    Succeeded = 1,
    Failed = 2,
    Killed = 3,
    Ended = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum Aggregation {
    Disabled = 1,
    NotStarted = 2,
    Running = 3,
    Succeeded = 4,
    Failed = 5,
    TimedOut = 6,
    RunningWithFailure = 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub enum QueueState {
    Stopped = 1,
    Running = 2,
    Draining = 3,
}

impl State {
    pub fn is_final(self) -> bool {
        self >= Self::Finished
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NewSaving => out.write_str("NEW_SAVING"),
            state => out.write_str(&format!("{state:?}").to_uppercase()),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_uppercase())
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "application_{}_{:04}", self.cluster_timestamp, self.id)
    }
}

impl FromStr for ApplicationId {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let parse = || {
            let (timestamp, id) = text.strip_prefix("application_")?.split_once('_')?;
            Some(Self { id: id.parse().ok()?, cluster_timestamp: timestamp.parse().ok()? })
        };
        parse()
            .ok_or_else(|| crate::Error::Invalid(format!("`{text}` is not a YARN application id")))
    }
}

impl fmt::Display for ContainerId {
    /// The bits above the fortieth count the ResourceManager's restarts.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let AttemptId { application, number } = self.attempt.unwrap_or_default();
        let ApplicationId { id, cluster_timestamp } = application.unwrap_or_default();
        let epoch = match self.id >> 40 {
            0 => String::new(),
            epoch => format!("e{epoch:02}_"),
        };
        write!(
            out,
            "container_{epoch}{cluster_timestamp}_{id:04}_{number:02}_{:06}",
            self.id & ((1 << 40) - 1)
        )
    }
}

impl From<&crate::Location> for Url {
    fn from(location: &crate::Location) -> Self {
        let (host, port) = location.host_and_port();
        Self {
            scheme: location.scheme.clone(),
            host: (!host.is_empty()).then(|| host.to_owned()),
            port: port.map_or(-1, i32::from),
            path: location.path.clone(),
        }
    }
}
