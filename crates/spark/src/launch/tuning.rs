//! Which start-up options a JVM gets. Each one gives way to anything that the user says about it.

use super::Jvm;
use crate::{Conf, Env, Result};

const MODE_KEY: &str = "spark.ferro.tuning";
/// The oldest Java on which the options below are tested.
const FIRST_JAVA: u32 = 17;
/// From this heap size on, the JVM cannot compress pointers, and needs an archive made that way.
const WIDE_HEAP: u64 = 32 << 30;
const WIDE_POINTERS: &str = "-XX:-UseCompressedOops";

/// Twenty times the defaults. While Spark starts, the optimising compiler would otherwise take a
/// core for code that soon goes cold. Hot loops still reach it within moments.
const LATER_C2: [&str; 4] = [
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=800000",
];
const ABOUT_COMPILERS: [&str; 6] =
    ["Tier", "CompileThreshold", "CompilationMode", "JVMCI", "-Xint", "-Xcomp"];
/// Options that choose an archive, or with which the JVM would use none at all.
const ABOUT_ARCHIVES: [&str; 10] = [
    "-Xshare",
    "SharedArchive",
    "ArchiveClassesAtExit",
    "-XX:AOT",
    "-Xbootclasspath",
    "--patch-module",
    "--upgrade-module-path",
    "--limit-modules",
    "java.system.class.loader",
    "java.class.path",
];
/// Options that an archive must have been made with.
const ABOUT_LAYOUT: [&str; 4] =
    ["UseCompressed", "ObjectAlignmentInBytes", "UseCompactObjectHeaders", "CompactStrings"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    On,
    /// Uses an archive that is there, and starts no builder.
    NoBuild,
    Off,
}

impl Mode {
    pub fn of(conf: &Conf, env: &Env) -> Result<Self> {
        let setting = conf.setting(MODE_KEY).cloned().or(env.setting("FERRO_TUNING", MODE_KEY));
        let Some(setting) = setting else { return Ok(Self::On) };
        match setting.value.trim().to_lowercase().as_str() {
            "on" | "true" => Ok(Self::On),
            "no-build" => Ok(Self::NoBuild),
            "off" | "false" => Ok(Self::Off),
            _ => Err(setting.must_be("on, off or no-build")),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Tuning {
    /// They go before the user's.
    pub options: Vec<String>,
    /// The options to make the archive with, or why this JVM can use none.
    pub layout: std::result::Result<Vec<String>, String>,
}

impl Tuning {
    pub fn new(jvm: &Jvm, java: u32) -> Self {
        let none = |reason| Self { options: Vec::new(), layout: Err(reason) };
        if java < FIRST_JAVA {
            return none(format!("it needs Java {FIRST_JAVA} or later"));
        }
        let variables = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"];
        let inherited = variables.iter().flat_map(|name| jvm.env.get(name));
        let given = jvm.options.iter().map(String::as_str);
        let words: Vec<_> = inherited.flat_map(str::split_whitespace).chain(given).collect();
        let is_file = |word: &&str| {
            ["@", "-XX:Flags=", "-XX:VMOptionsFile="].iter().any(|start| word.starts_with(start))
        };
        if words.iter().any(is_file) {
            return none("some Java options are in a file, which may say otherwise".to_owned());
        }
        let mentioned = |names: &[&'static str]| {
            names.iter().copied().find(|name| words.iter().any(|word| word.contains(name)))
        };
        let options = match mentioned(&ABOUT_COMPILERS) {
            Some(_) => Vec::new(),
            None => LATER_C2.map(String::from).into(),
        };
        let is_wide = jvm.heap_bytes >= WIDE_HEAP || words.contains(&"-XX:+UseZGC");
        let about_layout = words.iter().copied().filter(|word| {
            word.starts_with("-XX:") && ABOUT_LAYOUT.iter().any(|name| word.contains(name))
        });
        let layout = is_wide.then_some(WIDE_POINTERS).into_iter().chain(about_layout);
        let layout = match mentioned(&ABOUT_ARCHIVES) {
            Some(name) => Err(format!("the Java options have {name}")),
            None => Ok(layout.map(String::from).collect()),
        };
        Self { options, layout }
    }
}

/// The options that use the archive at `path`. A JVM that rejects it says so on stdout, which is
/// the job's, so those logs are off.
pub fn archive_options(path: &str, java: u32) -> Vec<String> {
    let renamed = if java >= 25 { ",aot*=off" } else { "" };
    vec![format!("-XX:SharedArchiveFile={path}"), format!("-Xlog:cds*=off,class+path=off{renamed}")]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuning(heap_gib: u64, option: &str, tool_options: &str) -> Tuning {
        let jvm = Jvm {
            class_path: Vec::new(),
            options: vec![option.to_owned()],
            heap_bytes: heap_gib << 30,
            main: Vec::new(),
            env: Env::new([("JAVA_TOOL_OPTIONS".to_owned(), tool_options.to_owned())]),
        };
        Tuning::new(&jvm, 17)
    }

    #[test]
    fn the_users_options_win_wherever_they_are_given() {
        let plain = tuning(1, "-Da=b", "");
        assert_eq!((plain.options.len(), plain.layout), (4, Ok(Vec::new())));
        assert!(tuning(1, "-Da=b", "-Dc=d -XX:Tier4CompileThreshold=1").options.is_empty());
        assert!(tuning(1, "-XX:-TieredCompilation", "").options.is_empty());
        assert!(tuning(1, "-Xshare:off", "").layout.is_err());
        assert!(tuning(1, "-Da=b", "-XX:SharedArchiveFile=mine.jsa").layout.is_err());
        let unseen = tuning(1, "@options", "");
        assert!(unseen.options.is_empty() && unseen.layout.is_err());
    }

    #[test]
    fn another_object_layout_gets_another_archive() {
        for wide in [tuning(32, "", ""), tuning(1, "-XX:+UseZGC", ""), tuning(1, WIDE_POINTERS, "")]
        {
            assert_eq!(wide.layout.unwrap(), [WIDE_POINTERS]);
        }
    }
}
