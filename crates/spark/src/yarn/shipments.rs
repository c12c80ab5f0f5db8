//! The files that YARN puts in each container (`prepareLocalResources`).

use percent_encoding::percent_decode_str;

use super::{Facts, JARS_KEY, JARS_LINK, KEYTAB_KEY, SparkJars, is_on_nodes, resources};
use crate::checks::Finding;
use crate::{Application, Conf, Language, Origin, Problem, Redactor, Resource, Result};

pub(super) const APP_LINK: &str = "__app__.jar";
pub(super) const PYTHON_LINK: &str = "__pyfiles__";

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// An archive of the installed Spark's jars.
    SparkJars,
    File(Resource),
}

#[derive(Clone, Debug)]
pub struct Shipment {
    pub source: Source,
    /// Its path in the container's working folder.
    pub link: String,
    pub unpack: bool,
    pub driver_only: bool,
}

/// A shipment on the cluster's file system, as the executors will ask for it.
pub struct Staged {
    /// With the link as its fragment.
    pub uri: String,
    pub size: u64,
    pub modified_ms: u64,
    pub public: bool,
    pub unpack: bool,
}

/// The content of `CACHE_FILE`.
pub fn cache_properties(files: &[Staged], conf_archive: String) -> [(&'static str, String); 6] {
    let column = |cell: fn(&Staged) -> String| files.iter().map(cell).collect::<Vec<_>>().join(",");
    [
        ("spark.yarn.cache.filenames", column(|file| file.uri.clone())),
        ("spark.yarn.cache.sizes", column(|file| file.size.to_string())),
        ("spark.yarn.cache.timestamps", column(|file| file.modified_ms.to_string())),
        (
            "spark.yarn.cache.visibilities",
            column(|file| if file.public { "PUBLIC" } else { "PRIVATE" }.into()),
        ),
        (
            "spark.yarn.cache.types",
            column(|file| if file.unpack { "ARCHIVE" } else { "FILE" }.into()),
        ),
        ("spark.yarn.cache.confArchive", conf_archive),
    ]
}

/// In stock's order. `sent` gains the settings that tell the containers what they have.
pub(super) fn list(
    application: &Application,
    conf: &Conf,
    facts: &Facts,
    sent: &mut Conf,
) -> Result<(Vec<Shipment>, Vec<Finding>)> {
    let mut list = List::default();
    let mut tell =
        |key, value: &str| sent.set(key, value, Origin::Derived("the files sent to YARN"));
    for (key, file) in
        [(KEYTAB_KEY, &facts.keytab), ("spark.jars.ivySettings", &facts.ivy_settings)]
    {
        if let Some(file) = file {
            let link = format!("{}-{}", file.file_name(), facts.unique);
            list.require(Shipment {
                driver_only: key == KEYTAB_KEY,
                ..Shipment::new(file, link.clone())
            })?;
            tell(key, &link);
        }
    }
    list.add_spark(&facts.spark_jars);
    if let SparkJars::Listed(jars) = &facts.spark_jars {
        tell(JARS_KEY, &Resource::join(jars.iter().filter(|jar| is_on_nodes(jar))));
    }
    match application.jar() {
        Some(jar) if is_on_nodes(jar) => tell("spark.yarn.user.jar", &jar.to_string()),
        Some(jar) => list.require(Shipment::new(jar, APP_LINK.into()))?,
        None => {}
    }
    let secondary: Vec<_> =
        resources(conf, "spark.yarn.dist.jars").filter_map(|jar| list.add_jar(&jar)).collect();
    if !secondary.is_empty() {
        tell("spark.yarn.secondary.jars", &secondary.join(","));
    }
    for (key, unpack) in [("spark.yarn.dist.files", false), ("spark.yarn.dist.archives", true)] {
        resources(conf, key)
            .try_for_each(|file| list.require(Shipment { unpack, ..Shipment::named(&file, "") }))?;
    }
    list.add_python(application, conf, facts);
    Ok((list.shipments, list.findings))
}

/// The alias, or else the file's own name.
pub(super) fn link_name(file: &Resource) -> String {
    let alias = file.alias.as_deref().filter(|alias| !alias.is_empty());
    alias.map_or_else(
        || file.file_name(),
        |alias| percent_decode_str(alias).decode_utf8_lossy().into_owned(),
    )
}

impl Shipment {
    fn new(file: &Resource, link: String) -> Self {
        Self { source: Source::File(file.clone()), link, unpack: false, driver_only: false }
    }

    fn named(file: &Resource, folder: &str) -> Self {
        Self::new(file, format!("{folder}{}", link_name(file)))
    }

    pub fn file(&self) -> Option<&Resource> {
        if let Source::File(file) = &self.source { Some(file) } else { None }
    }
}

#[derive(Default)]
struct List {
    shipments: Vec<Shipment>,
    /// The name that each shipment has in the staging folder.
    names: Vec<String>,
    findings: Vec<Finding>,
}

impl List {
    fn add_spark(&mut self, jars: &SparkJars) {
        let archive =
            |source| Shipment { source, link: JARS_LINK.into(), unpack: true, driver_only: false };
        let in_folder = |jar| Shipment::named(jar, &format!("{JARS_LINK}/"));
        let shipments = match jars {
            SparkJars::Installed => vec![archive(Source::SparkJars)],
            SparkJars::Archive(file) => vec![archive(Source::File(file.clone()))],
            SparkJars::Listed(jars) => jars.iter().map(in_folder).collect(),
        };
        for shipment in shipments {
            self.offer(shipment);
        }
    }

    /// What stands for the jar on the class path.
    fn add_jar(&mut self, jar: &Resource) -> Option<String> {
        if is_on_nodes(jar) {
            return Some(jar.to_string());
        }
        // The containers read this list as URIs, so a space must be encoded. Stock's driver dies of one.
        let as_uri = |link: &str| Resource::from_path(link).uri["file:".len()..].to_owned();
        self.offer(Shipment::named(jar, "")).then(|| as_uri(&link_name(jar)))
    }

    fn add_python(&mut self, application: &Application, conf: &Conf, facts: &Facts) {
        if let Some(script) =
            application.file().filter(|_| application.language == Language::Python)
        {
            self.offer(Shipment { driver_only: true, ..Shipment::named(script, "") });
        }
        for file in
            facts.python_archives.iter().cloned().chain(resources(conf, "spark.submit.pyFiles"))
        {
            let folder = if file.to_string().ends_with(".py") {
                format!("{PYTHON_LINK}/")
            } else {
                String::new()
            };
            self.offer(Shipment::named(&file, &folder));
        }
    }

    /// Adds a file unless one of its name is there, and says whether it did.
    fn offer(&mut self, shipment: Shipment) -> bool {
        let Some(earlier) = self.add(&shipment) else { return true };
        if earlier.file().map(|it| it.path()) != shipment.file().map(|it| it.path()) {
            let problem = clash(&earlier, &shipment, "so the second is left out");
            self.findings.push(Finding::warning("yarn-same-name", problem));
        }
        false
    }

    fn require(&mut self, shipment: Shipment) -> Result<()> {
        self.add(&shipment)
            .map_or(Ok(()), |earlier| Err(clash(&earlier, &shipment, "which YARN cannot stage")))
    }

    /// Returns the shipment that stands in the way, if one does.
    fn add(&mut self, shipment: &Shipment) -> Option<Shipment> {
        if shipment.file().is_some_and(is_on_nodes) {
            return None;
        }
        let name = shipment.file().map_or_else(|| JARS_LINK.into(), Resource::file_name);
        let earlier = self
            .shipments
            .iter()
            .zip(&self.names)
            .find(|(it, staged)| **staged == name || it.link == shipment.link);
        let earlier = earlier.map(|(it, _)| it.clone());
        if earlier.is_none() {
            self.shipments.push(shipment.clone());
            self.names.push(name);
        }
        earlier
    }
}

fn clash(first: &Shipment, second: &Shipment, consequence: &str) -> Problem {
    let files = [first, second].into_iter().flat_map(Shipment::file);
    Problem::new(format!("two of the job's files have the same name, {consequence}"))
        .all_evidence(files.map(|file| Redactor::urls(&file.to_string()).into_owned()))
        .hint("list each file once, and rename files that differ")
}

#[cfg(test)]
mod tests {
    use crate::yarn::tests::plan;

    #[test]
    fn a_second_jar_of_one_name_warns_and_a_second_file_stops() {
        assert!(plan("--jars a.jar,x/b.jar,x/b.jar a.jar").unwrap().findings.is_empty());
        assert_eq!(
            plan("--jars x/b.jar,y/b.jar a.jar").unwrap().findings[0].problem.evidence,
            ["file:/w/x/b.jar", "file:/w/y/b.jar"]
        );
        assert!(plan("--files x/f,y/f a.jar").is_err());
        assert!(plan("--files f#same,g#same a.jar").is_err());
    }
}
