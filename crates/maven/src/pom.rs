//! A POM, with its parent and its imports, turned into a descriptor the way Ivy does it.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::Error;
use crate::budget::Budget;
use crate::coordinate::{Coordinate, Exclusion, Module};
use crate::descriptor::{Artifact, Conf, Configuration, Dependency, Descriptor};
use crate::error::{Lookup, Miss};
use crate::platform::Activation;
use crate::variables::expand;
use crate::xml::Element;

const JAR_TYPES: &[&str] = &[
    "jar",
    "bundle",
    "test-jar",
    "ejb",
    "maven-plugin",
    "eclipse-plugin",
    "jbi-component",
    "jbi-shared-library",
    "orbit",
    "hk2-jar",
];
const SCOPES: &[&str] = &["compile", "runtime", "provided", "test", "system"];

/// What a POM passes on to its children and importers.
#[derive(Debug, Default)]
pub(crate) struct Legacy {
    properties: HashMap<String, String>,
    managed: BTreeMap<Module, Managed>,
    dependencies: Vec<Rc<Declaration>>,
}

#[derive(Debug)]
struct Managed {
    /// As written, since a child may give its properties other values.
    written: Rc<Declaration>,
    expanded: Rc<Declaration>,
}

/// A `<dependency>` element. An absent part is empty.
#[derive(Debug)]
struct Declaration {
    module: Module,
    version: String,
    scope: String,
    kind: String,
    classifier: String,
    optional: bool,
    /// Ivy neither trims nor expands these.
    exclusions: Rc<[(String, String)]>,
}

/// Finds a parent or an import, which the first argument names for messages.
pub(crate) type Relatives<'a> = dyn FnMut(&str, &Coordinate) -> Lookup<Rc<Legacy>> + 'a;

/// Returns the coordinate that the POM claims, its descriptor and its legacy.
pub(crate) fn read(
    project: &Element,
    activation: &Activation,
    relatives: &mut Relatives,
) -> Lookup<(Coordinate, Descriptor, Legacy)> {
    let mut pom = Builder::new(project, activation);
    let profiles = pom.activate_profiles();
    let parent = match project.child("parent") {
        Some(_) => relatives("parent", &pom.coordinate("parent/", "")?)?,
        None => Rc::default(),
    };
    for (name, value) in &parent.properties {
        pom.legacy.properties.entry(name.clone()).or_insert_with(|| value.clone());
    }
    let id = pom.coordinate("", "parent/")?;
    pom.define_own_names(&id);
    if project.find("distributionManagement/relocation").is_some() {
        let target = pom.relocation(&id)?;
        if target.module != id.module {
            return Ok((id, relocated(target), pom.legacy));
        }
        // Ivy cannot move a module to another version: it takes that one's dependencies, no jar.
        let target = relatives("relocation", &target)?;
        pom.inherit_management(&target)?;
        target.dependencies.iter().try_for_each(|written| pom.depend(&id.module, written))?;
        let (descriptor, legacy) = pom.finish(None);
        return Ok((id, descriptor, legacy));
    }
    pom.inherit_management(&parent)?;
    for section in std::iter::once(project).chain(profiles) {
        pom.manage_section(section, relatives)?;
        for element in section.all("dependencies/dependency") {
            pom.depend(&id.module, &Declaration::read(element))?;
        }
    }
    parent.dependencies.iter().try_for_each(|written| pom.depend(&id.module, written))?;
    let packaging = pom.expand(project.value("packaging").unwrap_or("jar"))?;
    let (descriptor, legacy) = pom.finish(Some(main_artifact(&packaging)));
    Ok((id, descriptor, legacy))
}

struct Builder<'a> {
    project: &'a Element,
    activation: &'a Activation<'a>,
    legacy: Legacy,
    /// `project.version` and the like, which a child does not inherit.
    own_names: HashMap<String, String>,
    dependencies: Vec<Dependency>,
    positions: HashMap<Coordinate, usize>,
    budget: Budget,
}

impl<'a> Builder<'a> {
    fn new(project: &'a Element, activation: &'a Activation<'a>) -> Self {
        let (legacy, own_names, dependencies, positions, budget) = Default::default();
        let mut pom =
            Self { project, activation, legacy, own_names, dependencies, positions, budget };
        for part in ["groupId", "artifactId", "version"] {
            let value = project.value(&format!("parent/{part}")).or(project.value(part));
            for prefix in ["parent.", "project.parent."] {
                pom.own_names.extend(value.map(|value| (format!("{prefix}{part}"), value.into())));
            }
        }
        pom
    }

    fn define_own_names(&mut self, id: &Coordinate) {
        let Coordinate { module: Module { group, name }, version } = id;
        for (part, value) in [("groupId", group), ("artifactId", name), ("version", version)] {
            for prefix in ["project.", "pom.", ""] {
                self.own_names.insert(format!("{prefix}{part}"), value.to_string());
            }
        }
    }

    /// Also defines the properties. The first definition stands, so a profile overrides nothing.
    fn activate_profiles(&mut self) -> Vec<&'a Element> {
        self.define(self.project);
        let mut active = Vec::new();
        for profile in self.project.all("profiles/profile") {
            if self.activation.is_active(profile, &self.legacy.properties) {
                self.define(profile);
                active.push(profile);
            }
        }
        active
    }

    fn define(&mut self, section: &Element) {
        // Within one section the last definition stands.
        for property in section.child("properties").iter().flat_map(|all| all.children.iter().rev())
        {
            let entry = self.legacy.properties.entry(property.name.clone());
            entry.or_insert_with(|| property.text.clone());
        }
    }

    /// The environment is left out on purpose: a stranger's POM could put a secret in a URL.
    fn expand(&self, text: &str) -> Result<String, Error> {
        let expanded = expand(text, |name| {
            let own = || self.legacy.properties.get(name).or_else(|| self.own_names.get(name));
            let system = (!name.starts_with("env.")).then(|| self.activation.setting(name));
            system.flatten().or_else(|| own().map(String::as_str))
        })?;
        self.budget.spend(expanded.len())?;
        Ok(expanded.trim().to_owned())
    }

    fn coordinate(&self, at: &str, or_at: &str) -> Result<Coordinate, Error> {
        let part = |name| {
            let value = |at| self.project.value(&format!("{at}{name}"));
            self.expand(value(at).or_else(|| value(or_at)).unwrap_or_default())
        };
        Ok(Module::new(&part("groupId")?, &part("artifactId")?).at(&part("version")?))
    }

    fn relocation(&self, id: &Coordinate) -> Result<Coordinate, Error> {
        let part = |name, unchanged| {
            let value = self.project.value(&format!("distributionManagement/relocation/{name}"));
            self.expand(value.unwrap_or(unchanged))
        };
        let group = part("groupId", &*id.module.group)?;
        let module = Module::new(&group, &part("artifactId", &id.module.name)?);
        Ok(module.at(&part("version", &id.version)?))
    }

    fn expanded(&self, written: &Rc<Declaration>) -> Result<Rc<Declaration>, Error> {
        let Declaration { module, version, scope, kind, classifier, optional, exclusions } =
            &**written;
        let parts: [&str; 6] = [&module.group, &module.name, version, scope, kind, classifier];
        if !parts.iter().any(|part| part.contains('$')) {
            return Ok(written.clone());
        }
        Ok(Rc::new(Declaration {
            module: Module::new(&self.expand(&module.group)?, &self.expand(&module.name)?),
            version: self.expand(version)?,
            scope: self.expand(scope)?,
            kind: self.expand(kind)?,
            classifier: self.expand(classifier)?,
            optional: *optional,
            exclusions: exclusions.clone(),
        }))
    }

    fn manage(&mut self, written: Rc<Declaration>, expanded: Rc<Declaration>) {
        self.legacy.managed.insert(expanded.module.clone(), Managed { written, expanded });
    }

    fn inherit_management(&mut self, parent: &Legacy) -> Result<(), Error> {
        for Managed { written, .. } in parent.managed.values() {
            self.manage(written.clone(), self.expanded(written)?);
        }
        Ok(())
    }

    /// Unlike in Maven, the last entry for a module wins, imported or not.
    fn manage_section(&mut self, section: &Element, relatives: &mut Relatives) -> Lookup<()> {
        let mut outcome = Ok(());
        for element in section.all("dependencyManagement/dependencies/dependency") {
            let written = Declaration::read(element);
            let entry = self.expanded(&written)?;
            if entry.scope != "import" {
                self.manage(written, entry);
                continue;
            }
            match relatives("import", &entry.module.at(&entry.version)) {
                Ok(bom) => bom.managed.values().for_each(|Managed { expanded, .. }| {
                    self.manage(expanded.clone(), expanded.clone());
                }),
                // Going on asks for the other imports too, so that they download together.
                Err(Miss::Pending) => outcome = Err(Miss::Pending),
                Err(failed) => return Err(failed),
            }
        }
        outcome
    }

    fn depend(&mut self, own: &Module, written: &Rc<Declaration>) -> Result<(), Error> {
        let declared = self.expanded(written)?;
        if declared.module == *own {
            return Ok(());
        }
        let managed = self.legacy.managed.get(&declared.module).map_or(&declared, |m| &m.expanded);
        let or_managed = |is_set: bool| if is_set { &declared } else { managed };
        let id = declared.module.at(&or_managed(!declared.version.is_empty()).version);
        let scope = &or_managed(!declared.scope.is_empty()).scope;
        let scope = SCOPES.iter().find(|&known| known == scope).unwrap_or(&"compile");
        let scope = if declared.optional { "optional" } else { scope };
        let exclusions = &or_managed(!declared.exclusions.is_empty()).exclusions;
        self.budget.spend(id.version.len())?;
        exclusions
            .iter()
            .try_for_each(|(group, name)| self.budget.spend(group.len() + name.len()))?;

        // Declarations of the same version merge into one dependency.
        let repeated = self.positions.contains_key(&id);
        let position = *self.positions.entry(id.clone()).or_insert(self.dependencies.len());
        if !repeated {
            let transitive = !exclusions.iter().any(|(group, name)| group == "*" && name == "*");
            self.dependencies.push(Dependency { transitive, ..Dependency::new(id, true) });
            self.legacy.dependencies.push(written.clone());
        }
        let dependency = &mut self.dependencies[position];
        add_artifact(dependency, &declared, scope, repeated);
        let mut pairs = mapping(scope);
        pairs.retain(|pair| !dependency.mapping.contains(pair));
        dependency.mapping.extend(pairs);
        if dependency.mapping.iter().any(|(conf, _)| conf == "runtime") {
            let partial = exclusions.iter().filter(|(group, name)| group != "*" || name != "*");
            dependency
                .exclusions
                .extend(partial.map(|(group, name)| Exclusion::exact(group, name)));
        }
        Ok(())
    }

    fn finish(self, artifact: Option<Artifact>) -> (Descriptor, Legacy) {
        let versions = self.legacy.managed.iter().filter(|(_, m)| !m.expanded.version.is_empty());
        let descriptor = Descriptor {
            configurations: configurations(),
            artifacts: artifact.into_iter().map(|artifact| ("master".into(), artifact)).collect(),
            dependencies: self.dependencies.into_iter().map(Rc::new).collect(),
            managed: versions
                .map(|(key, m)| (key.clone(), key.at(&m.expanded.version).version))
                .collect(),
        };
        (descriptor, self.legacy)
    }
}

impl Declaration {
    fn read(element: &Element) -> Rc<Self> {
        let part = |name| element.value(name).unwrap_or_default();
        let exclusion = |exclusion: &Element| {
            let raw = |name| exclusion.child(name).map(|part| part.text.clone());
            raw("groupId").zip(raw("artifactId"))
        };
        Rc::new(Self {
            module: Module::new(part("groupId"), part("artifactId")),
            version: part("version").into(),
            scope: part("scope").into(),
            kind: part("type").into(),
            classifier: part("classifier").into(),
            optional: element
                .child("optional")
                .is_some_and(|e| e.text.eq_ignore_ascii_case("true")),
            exclusions: element.all("exclusions/exclusion").filter_map(exclusion).collect(),
        })
    }

    /// `None` when it asks for the module's own jar.
    fn artifact(&self) -> Option<Artifact> {
        let classifier = match (self.kind.as_str(), self.classifier.as_str()) {
            ("" | "jar", "") => return None,
            ("test-jar", "") => Some("tests".to_owned()),
            (_, "") => None,
            (_, classifier) => Some(classifier.to_owned()),
        };
        let kind = if self.kind.is_empty() { "jar" } else { &self.kind };
        Some(Artifact { classifier, ..of_kind(kind) })
    }
}

/// Once a dependency names one file it gets no other, so a plain twin has to name the jar.
fn add_artifact(to: &mut Dependency, declared: &Declaration, scope: &'static str, repeated: bool) {
    let artifact = declared.artifact();
    if repeated && artifact.is_some() && to.artifacts.is_empty() {
        let earlier = to.mapping.first().map(|(conf, _)| conf);
        let only = earlier.filter(|&first| to.mapping.iter().all(|(conf, _)| conf == first));
        to.artifacts.push((only.cloned().unwrap_or(scope.into()), Artifact::jar(None)));
    }
    let artifact = artifact.or(repeated.then(|| Artifact::jar(None)));
    to.artifacts.extend(artifact.map(|artifact| (scope.into(), artifact)));
}

fn mapping(scope: &'static str) -> Vec<(Conf, Conf)> {
    let pairs = match scope {
        "compile" => {
            &[("compile", "compile(*)"), ("compile", "master(*)"), ("runtime", "runtime(*)")][..]
        }
        "runtime" => {
            &[("runtime", "compile(*)"), ("runtime", "runtime(*)"), ("runtime", "master(*)")]
        }
        // Spark asks for no other configuration.
        _ => &[(scope, "master(*)")],
    };
    pairs.iter().map(|&(from, to)| (from.into(), to.into())).collect()
}

fn configurations() -> Vec<Configuration> {
    vec![
        Configuration::new("default", &["runtime", "master"]),
        Configuration::new("master", &[]),
        Configuration::new("compile", &[]),
        Configuration::new("runtime", &["compile"]),
    ]
}

fn of_kind(kind: &str) -> Artifact {
    Artifact { kind: kind.into(), is_jar: JAR_TYPES.contains(&kind), ..Artifact::jar(None) }
}

fn main_artifact(packaging: &str) -> Artifact {
    match packaging {
        "pom" => Artifact { optional: true, ..Artifact::jar(None) },
        _ => of_kind(packaging),
    }
}

/// A module that is nothing but a dependency on its new name.
fn relocated(target: Coordinate) -> Descriptor {
    let configurations = configurations();
    let mapping =
        configurations.iter().map(|conf| (conf.name.clone(), conf.name.clone())).collect();
    let dependencies = vec![Rc::new(Dependency { mapping, ..Dependency::new(target, true) })];
    Descriptor { configurations, dependencies, ..Descriptor::default() }
}
