//! The master's RPC messages, which are Java-serialized Scala objects (`DeployMessages`).

use jvm::serial::{Data, Item};

use super::{Plan, Reply, Request};
use crate::args::Flag;

/// `DriverState`, in its order: a value travels as its number.
const STATES: [&str; 8] =
    ["SUBMITTED", "RUNNING", "FINISHED", "RELAUNCHING", "UNKNOWN", "KILLED", "FAILED", "ERROR"];
const WRAPPER: &str = "org.apache.spark.deploy.worker.DriverWrapper";

/// Those that the requests are made of, in either line of Scala, so that their ids can be kept.
pub const CLASSES: &[&str] = &[
    "org.apache.spark.deploy.Command",
    "org.apache.spark.deploy.DeployMessages$RequestDriverStatus",
    "org.apache.spark.deploy.DeployMessages$RequestKillDriver",
    "org.apache.spark.deploy.DeployMessages$RequestMasterState$",
    "org.apache.spark.deploy.DeployMessages$RequestSubmitDriver",
    "org.apache.spark.deploy.DriverDescription",
    "org.apache.spark.deploy.master.MasterMessages$BoundPortsRequest$",
    "org.apache.spark.resource.ResourceRequirement",
    "scala.Tuple2",
    "scala.collection.IterableFactory$ToFactory",
    "scala.collection.MapFactory$ToFactory",
    "scala.collection.generic.DefaultSerializationProxy",
    "scala.collection.immutable.HashMap$SerializationProxy",
    "scala.collection.immutable.List$",
    "scala.collection.immutable.List$SerializationProxy",
    "scala.collection.immutable.ListSerializeEnd$",
    "scala.collection.immutable.Map$",
    "scala.runtime.ModuleSerializationProxy",
];

/// The two lines of Scala serialize their collections differently.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scala {
    V2_12,
    V2_13,
}

impl Scala {
    pub fn of(version: &str) -> Self {
        if version == "2.12" { Self::V2_12 } else { Self::V2_13 }
    }

    /// `java_options` is the plan's, for a submit.
    pub fn request<'a>(self, request: Request<'a>, java_options: &'a [String]) -> Data<'a> {
        let (class, field) = match request {
            Request::Submit(plan) => (
                "org.apache.spark.deploy.DeployMessages$RequestSubmitDriver",
                ("driverDescription", self.description(plan, java_options)),
            ),
            Request::Status(id) => (
                "org.apache.spark.deploy.DeployMessages$RequestDriverStatus",
                ("driverId", Data::Text(id)),
            ),
            Request::Kill(id) => (
                "org.apache.spark.deploy.DeployMessages$RequestKillDriver",
                ("driverId", Data::Text(id)),
            ),
        };
        Data::Object(class, vec![field])
    }

    /// `ui_port` reads the answer.
    pub fn ports_request(self) -> Data<'static> {
        self.singleton("org.apache.spark.deploy.master.MasterMessages$BoundPortsRequest$")
    }

    /// `drivers` reads the answer.
    pub fn state_request(self) -> Data<'static> {
        self.singleton("org.apache.spark.deploy.DeployMessages$RequestMasterState$")
    }

    fn description<'a>(self, plan: &'a Plan, java_options: &'a [String]) -> Data<'a> {
        let texts = |texts: Vec<&'a str>| self.list(texts.into_iter().map(Data::Text).collect());
        let mut arguments = vec!["{{WORKER_URL}}", "{{USER_JAR}}", &plan.main_class];
        arguments.extend(plan.arguments.iter().map(String::as_str));
        let command = vec![
            ("mainClass", Data::Text(WRAPPER)),
            ("arguments", texts(arguments)),
            ("environment", self.map(&plan.rpc_variables)),
            ("classPathEntries", texts(plan.path_entries(Flag::DriverClassPath))),
            ("libraryPathEntries", texts(plan.path_entries(Flag::DriverLibraryPath))),
            ("javaOpts", texts(java_options.iter().map(String::as_str).collect())),
        ];
        let requirement = |(name, amount): &'a (String, i32)| {
            let fields = vec![
                ("resourceName", Data::Text(name)),
                ("amount", Data::Int(*amount)),
                ("numParts", Data::Int(1)),
            ];
            Data::Object("org.apache.spark.resource.ResourceRequirement", fields)
        };
        let fields = vec![
            ("jarUrl", Data::Text(&plan.file)),
            ("mem", Data::Int(plan.demand.mib)),
            ("cores", Data::Int(plan.demand.cores)),
            ("supervise", Data::Flag(plan.supervise)),
            ("command", Data::Object("org.apache.spark.deploy.Command", command)),
            ("resourceReqs", self.list(plan.demand.resources.iter().map(requirement).collect())),
        ];
        Data::Object("org.apache.spark.deploy.DriverDescription", fields)
    }

    fn singleton(self, class: &'static str) -> Data<'static> {
        match self {
            Self::V2_12 => Data::Object(class, Vec::new()),
            Self::V2_13 => Data::Object(
                "scala.runtime.ModuleSerializationProxy",
                vec![("moduleClass", Data::Class(class))],
            ),
        }
    }

    fn list(self, mut items: Vec<Data<'_>>) -> Data<'_> {
        if self == Self::V2_13 {
            let factory = "scala.collection.IterableFactory$ToFactory";
            return self.built_by(factory, "scala.collection.immutable.List$", items);
        }
        items.push(self.singleton("scala.collection.immutable.ListSerializeEnd$"));
        Data::Custom("scala.collection.immutable.List$SerializationProxy", Vec::new(), items)
    }

    fn map(self, pairs: &[(String, String)]) -> Data<'_> {
        let texts = pairs.iter().map(|(key, value)| [Data::Text(key), Data::Text(value)]);
        if self == Self::V2_13 {
            let tuple = |[key, value]: [_; 2]| {
                Data::Object("scala.Tuple2", vec![("_1", key), ("_2", value)])
            };
            let factory = "scala.collection.MapFactory$ToFactory";
            return self.built_by(
                factory,
                "scala.collection.immutable.Map$",
                texts.map(tuple).collect(),
            );
        }
        let items = [Data::Int(pairs.len() as i32)].into_iter().chain(texts.flatten()).collect();
        Data::Custom("scala.collection.immutable.HashMap$SerializationProxy", Vec::new(), items)
    }

    fn built_by<'a>(
        self,
        factory: &'a str,
        of: &'static str,
        mut items: Vec<Data<'a>>,
    ) -> Data<'a> {
        let factory = Data::Object(factory, vec![("factory", self.singleton(of))]);
        items.insert(0, Data::Int(items.len() as i32));
        let proxy = "scala.collection.generic.DefaultSerializationProxy";
        Data::Custom(proxy, vec![("factory", factory)], items)
    }
}

/// `None` if the answer is of another kind.
pub fn reply(request: Request, answer: Item) -> Option<Reply> {
    let owned = |item: Option<Item>| item.and_then(Item::text).map(String::from);
    let optional = |name| answer.field(name)?.field("value");
    let (action, flag, id) = match request {
        Request::Submit(_) => ("CreateSubmissionResponse", "success", owned(optional("driverId"))),
        Request::Status(id) => ("SubmissionStatusResponse", "found", Some(id.to_owned())),
        Request::Kill(id) => ("KillSubmissionResponse", "success", Some(id.to_owned())),
    };
    let state = optional("state").and_then(|state| {
        let number = state.field("i").or(state.field("scala$Enumeration$Val$$i"))?.number()?;
        STATES.get(usize::try_from(number).ok()?)
    });
    let exception = optional("exception").map(describe);
    Some(Reply {
        action: action.to_owned(),
        driver_state: state.map(ToString::to_string),
        message: (exception.map(|text| format!("Exception from the cluster:\n{text}")))
            .or(owned(answer.field("message"))),
        server_spark_version: None,
        submission_id: id,
        success: answer.field(flag)?.number()? != 0,
        worker_host_port: owned(optional("workerHostPort")),
        worker_id: owned(optional("workerId")),
    })
}

/// The exception that the master's own code threw, if the answer is one.
pub fn failure(answer: Item) -> Option<String> {
    answer
        .field("e")
        .filter(|_| answer.class() == Some("org.apache.spark.rpc.netty.RpcFailure"))
        .map(describe)
}

fn describe(exception: Item) -> String {
    let causes = std::iter::successors(Some(exception), |at| at.field("cause")).take(8);
    let line = |at: Item| {
        // A file system's exceptions keep the path apart from the message.
        let texts = ["file", "detailMessage"].into_iter().flat_map(|name| at.field(name)?.text());
        Some([at.class()?].into_iter().chain(texts).collect::<Vec<_>>().join(": "))
    };
    let mut lines: Vec<_> = causes.map_while(line).collect();
    // An exception without a cause refers to itself.
    lines.dedup();
    lines.join("\nCaused by: ")
}

pub fn ui_port(answer: Item) -> Option<u16> {
    answer.field("webUIPort")?.number()?.try_into().ok()
}

/// What only RPC tells of a driver.
#[derive(Clone, Debug)]
pub struct Driver {
    pub id: String,
    pub name: Option<String>,
    started: i64,
    /// The same in each driver of one submit: its time, its jar, its class and its arguments.
    submit: (Option<String>, String, Vec<String>),
}

impl Driver {
    pub fn is_from(&self, plan: &Plan) -> bool {
        let (time, file, arguments) = &self.submit;
        time.is_some()
            && time.as_deref() == plan.submit_time()
            && *file == plan.file
            && arguments.first() == Some(&plan.main_class)
            && match arguments[1..].strip_suffix(plan.arguments.as_slice()) {
                Some([]) => true,
                // Over REST, the master adds this when the main class is `SparkSubmit`.
                Some([flag, name]) => flag == "-c" && name.starts_with("spark.app.name="),
                _ => false,
            }
    }

    /// When its worker is lost, a supervised driver starts again under a new id.
    pub fn succeeds(&self, other: &Self) -> bool {
        self.submit.0.is_some() && self.submit == other.submit && self.started > other.started
    }
}

/// The drivers in the master's state, the oldest first.
pub fn drivers(answer: Item) -> Option<Vec<Driver>> {
    let all =
        answer.field("activeDrivers")?.items().chain(answer.field("completedDrivers")?.items());
    let mut drivers: Vec<_> = all.filter_map(driver).collect();
    drivers.sort_by_key(|driver| driver.started);
    Some(drivers)
}

fn driver(info: Item) -> Option<Driver> {
    let description = info.field("desc")?;
    let command = description.field("command")?;
    let options = texts(command.field("javaOpts")?);
    let setting =
        |prefix| options.iter().rev().find_map(|at| at.strip_prefix(prefix)).map(String::from);
    let arguments = texts(command.field("arguments")?).into_iter().skip(2).map(String::from);
    let file = description.field("jarUrl")?.text()?.to_owned();
    Some(Driver {
        id: info.field("id")?.text()?.to_owned(),
        name: setting("-Dspark.app.name="),
        started: info.field("startTime")?.number()?,
        submit: (setting("-Dspark.app.submitTime="), file, arguments.collect()),
    })
}

/// The strings in a `Seq`, which either writes them itself or wraps an array.
fn texts(sequence: Item<'_>) -> Vec<&str> {
    let array = sequence.field("array").or(sequence.field("unsafeArray"));
    array.unwrap_or(sequence).items().filter_map(Item::text).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Env;
    use crate::job::tests::job;
    use crate::resource::tests::EmptyDisk;

    #[test]
    fn the_list_of_classes_is_that_of_the_requests() {
        let line = "--master spark://a:1 --deploy-mode cluster --class A a.jar";
        let job = job(line, "spark.driver.resource.gpu.amount 1", &[]).unwrap();
        let mut plan = Plan::new(&job, &Env::default(), &EmptyDisk, 7).unwrap();
        plan.rpc_variables.push(("A".into(), "b".into()));
        let mut used = BTreeSet::new();
        for scala in [Scala::V2_12, Scala::V2_13] {
            let requests = [Request::Submit(&plan), Request::Status("a"), Request::Kill("a")];
            let messages = requests.into_iter().map(|request| scala.request(request, &[]));
            for message in messages.chain([scala.ports_request(), scala.state_request()]) {
                let mut id = |class: &str| Ok::<_, ()>(used.insert(class.to_owned()).into());
                jvm::serial::write(&message, &mut id).unwrap();
            }
        }
        assert_eq!(Vec::from_iter(used), CLASSES);
    }

    #[test]
    fn a_driver_with_more_arguments_is_from_another_submit() {
        let job = job("--master spark://a:1 --deploy-mode cluster --class A a.jar 1", "", &[]);
        let plan = Plan::new(&job.unwrap(), &Env::default(), &EmptyDisk, 7).unwrap();
        let is_from = |arguments: &str| {
            let arguments = arguments.split(' ').map(String::from).collect();
            let submit = (Some("7".to_owned()), plan.file.clone(), arguments);
            Driver { id: String::new(), name: None, started: 0, submit }.is_from(&plan)
        };
        assert!(is_from("A 1") && is_from("A -c spark.app.name=a 1"));
        assert!(!is_from("A --dry-run 1"));
    }
}
