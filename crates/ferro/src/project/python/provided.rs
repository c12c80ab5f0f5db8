//! Keeps out what Spark brings itself.
//!
//! pip cannot leave a package out, and PySpark is a download of 450 MB. So the installer is offered
//! an empty wheel for each version, with which it still resolves packages that depend on PySpark.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::specifier::{Requirement, numbers};

/// The packages that hold Spark's own modules.
pub const NAMES: [&str; 4] = ["pyspark", "pyspark-client", "pyspark-connect", "py4j"];
/// What PySpark's extras bring, which the nodes do need.
const EXTRAS: [(&str, &[&str]); 6] = [
    ("ml", &["numpy"]),
    ("mllib", &["numpy"]),
    ("sql", &["numpy", "pandas", "pyarrow"]),
    ("pandas-on-spark", &["numpy", "pandas", "pyarrow"]),
    ("connect", CONNECT),
    ("pipelines", CONNECT),
];
const CONNECT: &[&str] = &[
    "numpy",
    "pandas",
    "pyarrow",
    "grpcio",
    "grpcio-status",
    "googleapis-common-protos",
    "zstandard",
    "pyyaml",
];

pub fn is_named_in(line: &str) -> bool {
    Requirement::parse(line).is_some_and(|it| NAMES.contains(&it.name.as_str()))
}

/// Whether the line asks for packages through an extra, as `pyspark[sql]` does.
pub fn has_extras(line: &str) -> bool {
    line.split([';', '@']).next().is_some_and(|start| start.contains('['))
}

/// `clauses` are the project's own, which may name a version that is not among the usual ones.
pub fn write_stand_ins(folder: &Path, clauses: &str) -> Result<()> {
    let lines = (0..6).map(|minor| (3, minor)).chain((0..10).map(|minor| (4, minor)));
    let usual = lines
        .chain([(2, 4), (5, 0)])
        .flat_map(|(major, minor)| (0..16).map(move |patch| format!("{major}.{minor}.{patch}")));
    let named = clauses.split(',').map(|it| it.trim_start_matches(['=', '~', '>', ' ']).trim());
    let is_plain = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
    let named = named.filter(|it| numbers(it).len() > 2 && is_plain(it)).map(String::from);
    let extras = EXTRAS.iter().flat_map(|(extra, packages)| {
        let needs =
            packages.iter().map(move |it| format!("Requires-Dist: {it}; extra == '{extra}'\n"));
        [format!("Provides-Extra: {extra}\n")].into_iter().chain(needs)
    });
    let extras: String = extras.collect();
    for version in usual.chain(named) {
        // With a local part it still equals the index's version, yet is preferred to it.
        let version = format!("{version}+provided");
        let files = [
            (
                "METADATA",
                format!("Metadata-Version: 2.1\nName: pyspark\nVersion: {version}\n{extras}"),
            ),
            ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into()),
            ("RECORD", String::new()),
        ];
        let entries =
            files.map(|(name, text)| (format!("pyspark-{version}.dist-info/{name}"), text.into()));
        let wheel = folder.join(format!("pyspark-{version}-py3-none-any.whl"));
        fs::write(wheel, jvm::jar::pack(&entries)?)?;
    }
    Ok(())
}
