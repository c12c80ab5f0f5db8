//! Stock's flags, each defined once. Parsing, help and the settings all read this table.

/// One row of the table.
#[derive(Debug)]
pub struct Spec {
    pub flag: Flag,
    pub name: &'static str,
    pub short: Option<&'static str>,
    /// What the value is called in help. A switch has none.
    pub value: Option<&'static str>,
    /// The setting that the flag stands for.
    pub key: Option<&'static str>,
    /// Empty for a flag that help leaves out.
    pub help: &'static str,
}

macro_rules! flags {
    ($($flag:ident $name:literal $(| $short:literal)? $([$value:literal])? $(= $key:literal)?, $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Flag { $($flag),* }

        pub const FLAGS: &[Spec] = &[$(Spec {
            flag: Flag::$flag,
            name: $name,
            short: flags!(@option $($short)?),
            value: flags!(@option $($value)?),
            key: flags!(@option $($key)?),
            help: $help,
        }),*];
    };
    (@option) => { None };
    (@option $text:literal) => { Some($text) };
}

flags! {
    Master "--master" ["URL"] = "spark.master",
        "local[*] (default), spark://HOST:PORT, yarn or k8s://HOST:PORT";
    DeployMode "--deploy-mode" ["MODE"] = "spark.submit.deployMode",
        "Where the driver runs: client (default) or cluster";
    Remote "--remote" ["URL"] = "spark.remote", "A Spark Connect server, in place of a master";
    Class "--class" ["NAME"], "The main class (default: the jar's Main-Class)";
    Name "--name" ["NAME"] = "spark.app.name", "The name of the job";
    Conf "--conf" | "-c" ["KEY=VALUE"], "Any Spark setting; repeat it for more";
    PropertiesFile "--properties-file" ["FILE"], "Settings to read instead of spark-defaults.conf";
    ExtraPropertiesFile "--extra-properties-file" ["FILE"],
        "Settings on top of those; repeatable (Spark 4.2 and later)";
    LoadSparkDefaults "--load-spark-defaults",
        "Read spark-defaults.conf too (Spark 4.0 and later)";
    Jars "--jars" ["LIST"] = "spark.jars", "Jars for the driver and the executors";
    Packages "--packages" ["LIST"] = "spark.jars.packages",
        "Maven coordinates, as GROUP:ARTIFACT:VERSION";
    ExcludePackages "--exclude-packages" ["LIST"] = "spark.jars.excludes",
        "Dependencies to leave out, as GROUP:ARTIFACT";
    Repositories "--repositories" ["LIST"] = "spark.jars.repositories", "More Maven repositories";
    PyFiles "--py-files" ["LIST"] = "spark.submit.pyFiles", ".py, .zip or .egg files to import from";
    Files "--files" ["LIST"] = "spark.files", "Files for each executor; FILE#ALIAS renames one";
    Archives "--archives" ["LIST"] = "spark.archives", "Archives to unpack for each executor";
    DriverMemory "--driver-memory" ["SIZE"] = "spark.driver.memory", "The driver's heap (default: 1g)";
    DriverCores "--driver-cores" ["N"] = "spark.driver.cores", "The driver's cores, in cluster mode";
    DriverJavaOptions "--driver-java-options" ["OPTIONS"] = "spark.driver.extraJavaOptions",
        "Options for the driver's JVM";
    DriverClassPath "--driver-class-path" ["PATH"] = "spark.driver.extraClassPath",
        "Entries before Spark's on the driver's class path";
    DriverDefaultClassPath "--driver-default-class-path" ["PATH"]
        = "spark.driver.defaultExtraClassPath", "";
    DriverLibraryPath "--driver-library-path" ["PATH"] = "spark.driver.extraLibraryPath",
        "Folders of native libraries for the driver";
    ExecutorMemory "--executor-memory" ["SIZE"] = "spark.executor.memory",
        "Each executor's heap (default: 1g)";
    ExecutorCores "--executor-cores" ["N"] = "spark.executor.cores", "Each executor's cores";
    NumExecutors "--num-executors" ["N"] = "spark.executor.instances",
        "Executors to start, on YARN and Kubernetes";
    TotalExecutorCores "--total-executor-cores" ["N"] = "spark.cores.max",
        "Cores of all executors together, on standalone";
    Supervise "--supervise" = "spark.driver.supervise",
        "Restart a failed driver, in standalone cluster mode";
    Queue "--queue" ["NAME"] = "spark.yarn.queue", "The YARN queue";
    Principal "--principal" ["NAME"] = "spark.kerberos.principal", "The Kerberos principal";
    Keytab "--keytab" ["FILE"] = "spark.kerberos.keytab", "That principal's keytab";
    ProxyUser "--proxy-user" ["NAME"], "The user to act as";
    Status "--status" ["ID"], "Print the state of a driver in a cluster";
    Kill "--kill" ["ID"], "Stop a driver in a cluster";
    Verbose "--verbose" | "-v", "Print the settings in use";
    Version "--version", "Print Spark's version";
    Help "--help" | "-h", "Print this help";
    UsageError "--usage-error", "";
}

impl Flag {
    pub fn spec(self) -> &'static Spec {
        &FLAGS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.spec().name
    }

    /// The setting that the flag stands for, or else the flag's own name.
    pub fn key(self) -> &'static str {
        self.spec().key.unwrap_or(self.name())
    }

    pub fn find(word: &str) -> Option<Self> {
        FLAGS
            .iter()
            .find(|spec| spec.name == word || spec.short == Some(word))
            .map(|spec| spec.flag)
    }

    /// The launcher turns these into `--conf`, so the later of the two wins. Other flags always do.
    pub fn is_conf(self) -> bool {
        use Flag::*;
        matches!(
            self,
            Conf | DriverMemory
                | DriverJavaOptions
                | DriverClassPath
                | DriverDefaultClassPath
                | DriverLibraryPath
        )
    }

    pub fn takes_list(self) -> bool {
        self.spec().value == Some("LIST")
    }
}

/// The table as lines of help.
pub fn help() -> String {
    let line = |spec: &Spec| {
        let short = spec.short.map_or(String::new(), |short| format!("{short}, "));
        let usage = format!("{short}{} {}", spec.name, spec.value.unwrap_or_default());
        format!("  {usage:30} {}\n", spec.help)
    };
    FLAGS.iter().filter(|spec| !spec.help.is_empty()).map(line).collect()
}
