//! The one table of what differs between Spark's releases. No other code compares versions.

use std::fmt;
use std::ops::RangeInclusive;

use crate::args::Flag;

/// A version as it stands in the name of `spark-core`'s jar.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u32; 3],
    /// What a vendor or a preview appends, such as `-amzn-0`.
    suffix: String,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (major, rest) = text.split_once('.')?;
        let (minor, rest) = rest.split_once('.')?;
        let (patch, suffix) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let numbers = [major.parse().ok()?, minor.parse().ok()?, patch.parse().ok()?];
        let plain = suffix.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        plain.then(|| Self { numbers, suffix: suffix.to_owned() })
    }

    /// Whether this is one of Apache's final releases.
    pub fn is_official(&self) -> bool {
        self.suffix.is_empty()
    }

    /// The version of Apache's own jars that a job for this build compiles against.
    pub fn published(&self) -> String {
        let suffix = self.suffix.starts_with("-preview").then(|| self.suffix.clone());
        Self { numbers: self.numbers, suffix: suffix.unwrap_or_default() }.to_string()
    }

    /// Whether `wanted` names this version or its line.
    pub fn matches(&self, wanted: &str) -> bool {
        let [major, minor, _] = self.numbers;
        wanted == self.to_string() || wanted == format!("{major}.{minor}")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}{}", self.suffix)
    }
}

#[derive(Debug)]
pub struct Release {
    pub line: &'static str,
    /// What `ferro spark install` takes for this line.
    pub install: &'static str,
    pub native: bool,
    /// The binary version of the Scala in the `pyspark` package.
    pub package_scala: &'static str,
    /// The Hadoop in Apache's builds of a native release.
    pub hadoop: &'static str,
    pub oldest_python: &'static str,
    /// The Java versions that the release supports, the preferred one first.
    pub supported_java: &'static [u32],
    /// The Java versions on which it starts at all.
    pub working_java: RangeInclusive<u32>,
    pub missing_flags: &'static [Flag],
    /// The launcher knows Spark Connect: its shell, its server and its class path.
    pub launches_connect: bool,
    /// The default of `spark.driver.defaultExtraClassPath`, where that setting exists.
    pub default_class_path: Option<&'static str>,
    /// `slf4j-api` goes before the other jars, one of which bundles an older copy.
    pub slf4j_first: bool,
    /// What the launcher adds after the module options.
    pub last_jvm_options: &'static [&'static str],
    /// Java options are refused for `Xmx` anywhere in them, not only for `-Xmx`.
    pub refuses_xmx_anywhere: bool,
    pub has_mesos: bool,
    /// A standalone master gives the module options to a driver that was submitted over REST.
    pub rest_adds_module_options: bool,
    /// A standalone driver never gets this machine's address, and by default only `SPARK_*`.
    pub filters_driver_environment: bool,
    /// `spark.driver.minMemoryOverhead` and its like exist.
    pub has_min_memory_overhead: bool,
    /// `spark.driver.limitActiveProcessorCount.enabled` exists.
    pub limits_processor_count: bool,
    /// S3's endpoint has a fixed default, and `AWS_ENDPOINT_URL` is not read.
    pub pins_s3_endpoint: bool,
    pub kubernetes: Kubernetes,
}

/// What differs in the objects of a Kubernetes submit.
#[derive(Debug)]
pub struct Kubernetes {
    /// `subPathExpr`, a host path's type, and a claim's labels and annotations.
    pub has_more_volume_options: bool,
    /// Claims are `ReadWriteOncePod`, not `ReadWriteOnce`.
    pub claims_for_one_pod: bool,
    pub excludes_feature_steps: bool,
    /// `{{SPARK_VERSION}}` in an image's name is filled in.
    pub fills_version_in_image: bool,
    pub exposes_connect_port: bool,
    pub marks_connect_port_grpc: bool,
    pub creates_network_policy: bool,
    /// `--proxy-user` wins over `SPARK_USER`.
    pub proxy_user_beats_variable: bool,
    pub limits_privilege_escalation: bool,
    /// The driver's service has `publishNotReadyAddresses`.
    pub publishes_unready_driver: bool,
}

const V3_5: Release = Release {
    line: "3.5",
    install: "3.5.10",
    native: true,
    package_scala: "2.12",
    hadoop: "3.3.4",
    oldest_python: "3.8",
    supported_java: &[17, 11, 8],
    // Hadoop before 3.4.3 calls `Subject.getSubject`, which throws from Java 23 on.
    working_java: 8..=22,
    missing_flags: &[
        Flag::LoadSparkDefaults,
        Flag::DriverDefaultClassPath,
        Flag::ExtraPropertiesFile,
    ],
    launches_connect: false,
    default_class_path: None,
    slf4j_first: false,
    last_jvm_options: &[],
    refuses_xmx_anywhere: true,
    has_mesos: true,
    rest_adds_module_options: false,
    filters_driver_environment: false,
    has_min_memory_overhead: false,
    kubernetes: Kubernetes {
        has_more_volume_options: false,
        claims_for_one_pod: false,
        excludes_feature_steps: false,
        fills_version_in_image: false,
        exposes_connect_port: false,
        marks_connect_port_grpc: false,
        creates_network_policy: false,
        proxy_user_beats_variable: false,
        limits_privilege_escalation: false,
        publishes_unready_driver: false,
    },
    limits_processor_count: false,
    pins_s3_endpoint: true,
};

const V4_0: Release = Release {
    line: "4.0",
    install: "4.0.5",
    package_scala: "2.13",
    hadoop: "3.4.1",
    oldest_python: "3.9",
    supported_java: &[21, 17],
    working_java: 17..=22,
    missing_flags: &[Flag::ExtraPropertiesFile],
    launches_connect: true,
    default_class_path: Some("hive-jackson/*"),
    slf4j_first: true,
    last_jvm_options: &["-Dderby.connection.requireAuthentication=false"],
    refuses_xmx_anywhere: false,
    has_mesos: false,
    rest_adds_module_options: true,
    has_min_memory_overhead: true,
    kubernetes: Kubernetes {
        has_more_volume_options: true,
        claims_for_one_pod: true,
        ..V3_5.kubernetes
    },
    pins_s3_endpoint: false,
    ..V3_5
};

const V4_1: Release = Release {
    line: "4.1",
    install: "4.1.4",
    hadoop: "3.4.2",
    oldest_python: "3.10",
    default_class_path: Some(""),
    kubernetes: Kubernetes {
        excludes_feature_steps: true,
        fills_version_in_image: true,
        exposes_connect_port: true,
        ..V4_0.kubernetes
    },
    ..V4_0
};

const V4_2: Release = Release {
    line: "4.2",
    install: "4.2.1",
    hadoop: "3.5.0",
    supported_java: &[21, 17, 25],
    working_java: 17..=u32::MAX,
    missing_flags: &[],
    kubernetes: Kubernetes {
        marks_connect_port_grpc: true,
        creates_network_policy: true,
        ..V4_1.kubernetes
    },
    limits_processor_count: true,
    ..V4_1
};

const V4_3: Release = Release {
    line: "4.3",
    install: "4.3.0",
    filters_driver_environment: true,
    oldest_python: "3.11",
    kubernetes: Kubernetes {
        proxy_user_beats_variable: true,
        limits_privilege_escalation: true,
        publishes_unready_driver: true,
        ..V4_2.kubernetes
    },
    ..V4_2
};

// Stock runs these, so only their Java versions matter.
const V3_4: Release =
    Release { line: "3.4", install: "3.4.4", native: false, working_java: 8..=20, ..V3_5 };
const V3_3: Release = Release { line: "3.3", install: "3.3.4", ..V3_4 };
const V3_2: Release = Release {
    line: "3.2",
    install: "3.2.4",
    supported_java: &[11, 8],
    working_java: 8..=15,
    ..V3_4
};
const V3_1: Release = Release { line: "3.1", install: "3.1.3", ..V3_2 };
const V3_0: Release = Release { line: "3.0", install: "3.0.3", ..V3_2 };
const UNKNOWN: Release = Release { line: "", native: false, working_java: 0..=u32::MAX, ..V4_3 };

const RELEASES: &[Release] = &[V3_0, V3_1, V3_2, V3_3, V3_4, V3_5, V4_0, V4_1, V4_2, V4_3];

impl Release {
    /// The oldest first.
    pub const ALL: &[Self] = RELEASES;
    /// What is installed when the user has no Spark and names none.
    pub const DEFAULT: &Self = &V4_2;
    /// The last release that has Mesos.
    pub const WITH_MESOS: &Self = &V3_5;

    pub fn of(version: &Version) -> &'static Self {
        RELEASES.iter().find(|release| version.matches(release.line)).unwrap_or(&UNKNOWN)
    }

    pub fn named(line: &str) -> Option<&'static Self> {
        RELEASES.iter().find(|release| release.line == line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_number_and_match_their_line() {
        let version = |text| Version::parse(text).unwrap();
        assert!(version("3.5.10") > version("3.5.9"));
        assert!(version("3.5.10").matches("3.5") && !version("3.5.10").matches("3.5.1"));
        assert!(!version("3.5.1-amzn-0").is_official());
        assert!(Release::of(&version("4.3.7")).native && !Release::of(&version("4.30.0")).native);
        assert_eq!(Version::parse("4.2.1/../.."), None);
    }
}
