//! The causes that ferro can name. To add one, add an entry, and a recorded log that shows it.
//!
//! A line belongs to the first rule that has a sign in it, and among equals the earlier rule wins.
//! A sign is an exact phrase of nine bytes or more.

use super::advice::{self, Clue};
use super::{memory, packages};

/// How much a sign proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The cluster ended a process.
    Kill,
    /// A process ran out of something and died.
    Crash,
    /// The job cannot start, or gets no executors.
    Obstacle,
    /// A warning that Spark repeats while the job waits. Nothing but INFO lines says that it is over.
    Wait,
    /// A cause if it ended the driver. Jobs also log such errors and go on.
    Error,
    /// What a kill or a crash elsewhere looks like.
    Echo,
    /// What any earlier failure leads to.
    Sequel,
    /// What a second attempt makes of the first one's remains.
    Repeat,
}

impl Kind {
    pub fn is_echo(self) -> bool {
        matches!(self, Self::Echo | Self::Sequel | Self::Repeat)
    }
}

/// The cause, and what to change. `{who}` becomes "the driver" or "an executor", and `{side}` the
/// word in that process's settings.
pub enum Advice {
    Text(&'static str, &'static str),
    WorkedOut(fn(&Clue) -> (String, String)),
}

pub struct Rule {
    pub name: &'static str,
    pub kind: Kind,
    pub signs: &'static [&'static str],
    pub advice: Advice,
}

use Advice::{Text, WorkedOut};

impl Rule {
    /// Whether `text` starts with a sign, and not with a longer number: 52 is not in `exit code 521`.
    pub fn opens(&self, text: &[u8]) -> bool {
        self.signs.iter().any(|sign| {
            let ends_in_digit = sign.ends_with(|last: char| last.is_ascii_digit());
            let rest = text.strip_prefix(sign.as_bytes());
            rest.is_some_and(|rest| {
                !(ends_in_digit && rest.first().is_some_and(u8::is_ascii_digit))
            })
        })
    }
}

pub const RULES: &[Rule] = &[
    Rule {
        name: "virtual-memory",
        kind: Kind::Kill,
        signs: &["'VIRTUAL' memory limit", "beyond virtual memory", "exceeding virtual memory"],
        advice: WorkedOut(memory::virtual_limit),
    },
    Rule {
        name: "physical-memory",
        kind: Kind::Kill,
        signs: &[
            "'PHYSICAL' memory limit",
            "beyond physical memory",
            "exceeding physical memory",
            "exceeding memory limits",
        ],
        advice: WorkedOut(memory::physical_limit),
    },
    Rule {
        name: "pod-memory",
        kind: Kind::Kill,
        signs: &["OOMKilled"],
        advice: WorkedOut(memory::pod_limit),
    },
    Rule {
        name: "evicted-for-disk",
        kind: Kind::Kill,
        signs: &[
            "Usage of EmptyDir volume",
            "ephemeral local storage usage exceeds",
            "exceeded its local ephemeral storage",
            "low on resource: ephemeral-storage",
        ],
        advice: Text(
            "Kubernetes evicted {who} for its use of the node's disk",
            "raise the volume's sizeLimit or the pod's ephemeral-storage, or put spills on a \
             volume of their own: spark.kubernetes.{side}.volumes.TYPE.spark-local-dir-1.*",
        ),
    },
    Rule {
        name: "preempted",
        kind: Kind::Kill,
        signs: &[
            "Preempted by ",
            "PreemptionByScheduler",
            "preempted by scheduler",
            "was preempted",
        ],
        advice: Text(
            "{who} was preempted, to make room for other work",
            "run the job again; to prevent it, give the pods a higher priorityClassName in a pod \
             template, or on YARN use a --queue with guaranteed capacity",
        ),
    },
    Rule {
        name: "lost-node",
        kind: Kind::Kill,
        signs: &[
            "on a *lost* node",
            ": worker lost",
            "(worker lost",
            "DeletionByTaintManager",
            "TaintManagerEviction",
            "DeletionByPodGC",
            "imminent node shutdown",
        ],
        advice: Text(
            "{who} was lost with its node",
            "run the job again; on spot nodes, keep the driver on a stable one and set \
             spark.decommission.enabled=true",
        ),
    },
    Rule {
        name: "evicted",
        kind: Kind::Kill,
        signs: &[
            "The node was low on resource",
            "EvictionByEvictionAPI",
            "Evicted: ",
            "reason: Evicted",
        ],
        advice: Text(
            "Kubernetes evicted {who}",
            "run the job again; if the node was short of memory, raise \
             spark.{side}.memoryOverhead; against drains, add a PodDisruptionBudget",
        ),
    },
    Rule {
        name: "broadcast",
        kind: Kind::Error,
        signs: &[
            "to build and broadcast",
            "Cannot broadcast the table",
            "Could not execute broadcast in",
        ],
        advice: Text(
            "a table is too large or too slow to broadcast",
            "remove the broadcast hint, or set spark.sql.autoBroadcastJoinThreshold=-1",
        ),
    },
    Rule {
        name: "heap",
        kind: Kind::Crash,
        signs: &[
            "Java heap space",
            "GC overhead limit exceeded",
            "SparkOutOfMemoryError",
            "exited with code 52",
            "exit code 52",
            "Exit status: 52",
        ],
        advice: WorkedOut(memory::heap),
    },
    Rule {
        name: "native-memory",
        kind: Kind::Crash,
        signs: &[
            "OutOfDirectMemoryError",
            "Direct buffer memory",
            "direct buffer memory",
            "OutOfMemoryError: Metaspace",
            "unable to create native thread",
            "insufficient memory for the Java Runtime",
        ],
        advice: WorkedOut(memory::native),
    },
    Rule {
        name: "disk-full",
        kind: Kind::Crash,
        signs: &["No space left on device"],
        advice: Text(
            "{who} filled its disk",
            "give spark.local.dir (on YARN, yarn.nodemanager.local-dirs) more room, or spread \
             the shuffle over more executors",
        ),
    },
    Rule {
        name: "image",
        kind: Kind::Obstacle,
        signs: &[
            "Failed to pull image",
            "ErrImagePull",
            "ImagePullBackOff",
            "ErrImageNeverPull",
            "InvalidImageName",
        ],
        advice: WorkedOut(advice::image),
    },
    Rule {
        name: "quota",
        kind: Kind::Obstacle,
        signs: &[
            "exceeded quota: ",
            "failed quota: ",
            "usage per Container is",
            "usage per Pod is",
        ],
        advice: WorkedOut(advice::quota),
    },
    Rule {
        name: "volume",
        kind: Kind::Obstacle,
        signs: &[
            "MountVolume.SetUp failed",
            "FailedAttachVolume",
            "unbound immediate PersistentVolumeClaims",
            "persistentvolumeclaim \"",
            "CreateContainerConfigError",
        ],
        advice: Text(
            "the pod of {who} lacks a volume, a secret or a config map",
            "create it in the pod's namespace, or correct its name in \
             spark.kubernetes.{side}.secrets.*, .secretKeyRef.* or .volumes.*",
        ),
    },
    Rule {
        name: "unschedulable",
        kind: Kind::Obstacle,
        signs: &[" nodes are available: ", "no nodes available to schedule"],
        advice: WorkedOut(advice::unschedulable),
    },
    Rule {
        name: "accepted",
        kind: Kind::Obstacle,
        signs: &[
            "cluster resource is empty",
            "AM resource limit exceeded",
            "exceeds maximum AM resource allowed",
            "maximum runnable applications",
            "waiting for resources to be assigned for AM",
        ],
        advice: WorkedOut(advice::accepted),
    },
    Rule {
        name: "rbac",
        kind: Kind::Error,
        signs: &["is forbidden: User "],
        advice: WorkedOut(advice::rbac),
    },
    Rule {
        name: "kerberos",
        kind: Kind::Error,
        signs: &[
            "Client cannot authenticate via",
            "Failed to find any Kerberos tgt",
            "GSS initiate failed",
            "SIMPLE authentication is not enabled",
            "KerberosAuthException",
            "Clock skew too great",
            "Can't get Master Kerberos principal",
        ],
        advice: Text(
            "{who} could not sign in with Kerberos",
            "run `kinit` before the submit, or pass --principal and --keytab; check the clock too",
        ),
    },
    Rule {
        name: "token-expired",
        kind: Kind::Error,
        signs: &["SecretManager$InvalidToken"],
        advice: Text(
            "the job's delegation token has expired or was cancelled",
            "pass --principal and --keytab, so that Spark gets new tokens",
        ),
    },
    Rule {
        name: "python-version",
        kind: Kind::Error,
        signs: &["Python in worker has different version"],
        advice: WorkedOut(advice::python_version),
    },
    Rule {
        name: "python-missing",
        kind: Kind::Error,
        signs: &["Cannot run program \"python", "/bin/python\": ", "/bin/python3\": "],
        advice: Text(
            "{who} cannot start Python",
            "set spark.pyspark.python to an interpreter that every node has, or to one inside \
             an environment sent with --archives",
        ),
    },
    Rule {
        name: "python-module",
        kind: Kind::Error,
        signs: &["No module named "],
        advice: WorkedOut(packages::python_module),
    },
    Rule {
        name: "java-version",
        kind: Kind::Error,
        signs: &["UnsupportedClassVersionError"],
        advice: WorkedOut(advice::java_version),
    },
    Rule {
        name: "java-modules",
        kind: Kind::Error,
        signs: &["does not export ", "does not \"opens "],
        advice: WorkedOut(advice::java_modules),
    },
    Rule {
        name: "scala-version",
        kind: Kind::Error,
        signs: &[
            "NoSuchMethodError: 'scala.",
            "NoSuchMethodError: 'void scala.",
            "NoSuchMethodError: scala.",
            "NoClassDefFoundError: scala/",
            "ClassNotFoundException: scala.",
        ],
        advice: WorkedOut(packages::scala_version),
    },
    Rule {
        name: "data-source",
        kind: Kind::Error,
        signs: &["Failed to find data source: ", "Failed to find the data source: "],
        advice: WorkedOut(packages::data_source),
    },
    Rule {
        name: "file-system",
        kind: Kind::Error,
        signs: &["No FileSystem for scheme", "FileSystem not found"],
        advice: WorkedOut(packages::file_system),
    },
    Rule {
        name: "jdbc-driver",
        kind: Kind::Error,
        signs: &["No suitable driver"],
        advice: Text(
            "no JDBC driver is loaded for this URL",
            "add the database's driver with --packages, such as org.postgresql:postgresql:VERSION, \
             and name its class in the reader's or writer's `driver` option",
        ),
    },
    Rule {
        name: "class-initialization",
        kind: Kind::Echo,
        signs: &["Could not initialize class "],
        advice: Text(
            "a class failed in its static initializer",
            "correct what it threw, which is at the first ExceptionInInitializerError in the log \
             of {who}",
        ),
    },
    Rule {
        name: "missing-class",
        kind: Kind::Error,
        signs: &[
            "ClassNotFoundException: ",
            "NoClassDefFoundError: ",
            "Failed to load class ",
            "Could not find or load main class ",
        ],
        advice: WorkedOut(packages::class),
    },
    Rule {
        name: "library-version",
        kind: Kind::Error,
        signs: &[
            "NoSuchMethodError",
            "NoSuchFieldError",
            "AbstractMethodError",
            "IncompatibleClassChangeError",
            "local class incompatible",
        ],
        advice: Text(
            "the job was built against another version of a library than {who} loads",
            "build for the cluster's Spark and Scala, and shade libraries that Spark also ships",
        ),
    },
    Rule {
        name: "result-size",
        kind: Kind::Error,
        signs: &["than spark.driver.maxResultSize"],
        advice: WorkedOut(memory::result_size),
    },
    Rule {
        name: "not-serializable",
        kind: Kind::Error,
        signs: &["NotSerializableException: ", "Could not serialize object"],
        advice: Text(
            "a task refers to an object that cannot be sent to executors",
            "create the object inside the task, as in mapPartitions, or make it serializable",
        ),
    },
    Rule {
        name: "output-exists",
        kind: Kind::Repeat,
        signs: &["PATH_ALREADY_EXISTS", "FileAlreadyExistsException: Output directory"],
        advice: Text("the output exists already", "remove it, or write with mode(\"overwrite\")"),
    },
    Rule {
        name: "fetch-failure",
        kind: Kind::Echo,
        signs: &["FetchFailedException", "FetchFailed(", "Missing an output location for shuffle"],
        advice: Text(
            "shuffle data could not be fetched, and the log does not show what became of its executor",
            "read that executor's log; if it was only slow, set spark.shuffle.io.maxRetries=10 \
             and spark.network.timeout=600s",
        ),
    },
    Rule {
        name: "python-crash",
        kind: Kind::Echo,
        signs: &["Python worker exited unexpectedly"],
        advice: Text(
            "a Python worker died with no traceback: native code crashed, or it was killed for memory",
            "set spark.python.worker.faulthandler.enabled=true to see where; if that shows \
             nothing, raise spark.executor.memoryOverhead",
        ),
    },
    Rule {
        name: "heartbeat",
        kind: Kind::Echo,
        signs: &["heartbeat timed out"],
        advice: Text(
            "an executor stopped answering, as in a long garbage collection or on a failing node",
            "raise --executor-memory, or set spark.network.timeout=600s",
        ),
    },
    Rule {
        name: "killed",
        kind: Kind::Echo,
        signs: &["exited with code 137", "exit code 137", "Exit status: 137", "exitCode: 137"],
        advice: Text(
            "{who} got SIGKILL, most often the kernel's answer to a lack of memory",
            "raise spark.{side}.memoryOverhead, or look for the kill in the node's `dmesg`",
        ),
    },
    Rule {
        name: "executor-memory",
        kind: Kind::Echo,
        signs: &["OOM is detected"],
        advice: Text(
            "an executor died for lack of memory, and the log does not say whether heap or overhead",
            "double spark.executor.memoryOverhead if its pod was OOMKilled, or else \
             --executor-memory; spark.kubernetes.executor.deleteOnTermination=false keeps the pod",
        ),
    },
    Rule {
        name: "no-context",
        kind: Kind::Sequel,
        signs: &["User did not initialize spark context", "SparkContext did not initialize"],
        advice: Text(
            "the job did not create its SparkContext on YARN, or not in time",
            "remove any master(\"local\") from the code, and create the session first; or raise \
             spark.yarn.am.waitTime",
        ),
    },
    Rule {
        name: "executors-lost",
        kind: Kind::Sequel,
        signs: &[
            "ExecutorLostFailure",
            "Max number of executor failures",
            "Master removed our application",
        ],
        advice: Text(
            "executors died, and the log does not show why",
            "read their logs with `ferro logs --executors`; on Kubernetes, keep their pods with \
             spark.kubernetes.executor.deleteOnTermination=false",
        ),
    },
    Rule {
        name: "driver-ended",
        kind: Kind::Sequel,
        signs: &[
            "User application exited with",
            "SparkContext was shut down",
            "SparkContext has been shutdown",
            "context stopped while waiting for backend",
            "on a stopped SparkContext",
            "Answer from Java side is empty",
            "Shutdown hook called before final status",
            "times due to AM Container",
            // What started the job reports its end with an exception of its own.
            "finished with failed status",
            "AirflowException: Cannot execute",
            "ExternalProgramRunError",
            "Java gateway process exited",
        ],
        advice: WorkedOut(|_| Default::default()),
    },
    Rule {
        name: "no-executors",
        kind: Kind::Wait,
        signs: &["Initial job has not accepted any resources"],
        advice: Text(
            "the job gets no executors",
            "lower --executor-memory and --executor-cores to what one node has free, or wait for \
             other jobs; in client mode, check that nodes can reach spark.driver.host",
        ),
    },
];
