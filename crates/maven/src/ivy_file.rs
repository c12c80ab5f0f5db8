//! An `ivy.xml` in the local Ivy repository, as `sbt publishLocal` writes it.

use std::rc::Rc;

use crate::Error;
use crate::budget::Budget;
use crate::coordinate::{Exclusion, Module};
use crate::descriptor::{Artifact, Conf, Configuration, Dependency, Descriptor};
use crate::xml::Element;

pub(crate) fn read(file: &Element, group: &str) -> Result<Descriptor, Error> {
    let mut configurations: Vec<_> = file.all("configurations/conf").map(configuration).collect();
    if configurations.is_empty() {
        configurations.push(Configuration::new("default", &[]));
    }
    let none = Element::default();
    let section = file.child("dependencies").unwrap_or(&none);
    let reader = Reader {
        group,
        confs: configurations.iter().map(|conf| &*conf.name).collect(),
        default_mapping: section.attribute("defaultconf").unwrap_or("*->*"),
        exclusions: section.all("exclude").collect(),
        budget: Budget::default(),
    };
    let artifacts = match file.child("publications") {
        Some(publications) => reader.artifacts(publications)?,
        None => reader.names("*").map(|conf| (owned(conf), Artifact::jar(None))).collect(),
    };
    let dependencies = section.all("dependency").map(|it| reader.dependency(it).map(Rc::new));
    let dependencies = dependencies.collect::<Result<_, _>>()?;
    let managed = |rule: &Element| {
        let module = Module::new(rule.attribute("org")?, rule.attribute("module")?);
        Some((module, rule.attribute("rev")?.into()))
    };
    let managed = section.all("override").filter_map(managed).collect();
    Ok(Descriptor { configurations, artifacts, dependencies, managed })
}

fn configuration(element: &Element) -> Configuration {
    let extends = list(element.attribute("extends").unwrap_or_default());
    Configuration {
        name: owned(element.attribute("name").unwrap_or_default()),
        extends: extends.filter(|&name| name != "*").map(owned).collect(),
    }
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|name| !name.is_empty())
}

fn owned(name: &str) -> Conf {
    name.to_owned().into()
}

/// What holds for the whole file.
struct Reader<'a> {
    group: &'a str,
    confs: Vec<&'a str>,
    default_mapping: &'a str,
    exclusions: Vec<&'a Element>,
    budget: Budget,
}

impl Reader<'_> {
    /// A list of configurations, in which `*` stands for all.
    fn names<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        list(text).flat_map(|name| if name == "*" { self.confs.clone() } else { vec![name] })
    }

    fn artifacts(&self, holder: &Element) -> Result<Vec<(Conf, Artifact)>, Error> {
        let mut artifacts = Vec::new();
        for element in holder.all("artifact") {
            let kind = element.attribute("type").unwrap_or("jar");
            let classifier = element.attributes.iter().find(|(key, _)| key.ends_with("classifier"));
            let artifact = Artifact {
                kind: kind.into(),
                is_jar: element.attribute("ext").unwrap_or(kind) == "jar",
                ..Artifact::jar(classifier.map(|(_, value)| value.clone()))
            };
            for conf in self.names(element.attribute("conf").unwrap_or("*")) {
                self.budget.spend(conf.len() + attribute_bytes(element))?;
                artifacts.push((owned(conf), artifact.clone()));
            }
        }
        Ok(artifacts)
    }

    fn dependency(&self, element: &Element) -> Result<Dependency, Error> {
        let part = |name| element.attribute(name).unwrap_or_default();
        let group = element.attribute("org").unwrap_or(self.group);
        let rules = element.all("exclude").chain(self.exclusions.iter().copied());
        let counted = |rule| self.budget.spend(attribute_bytes(rule)).map(|()| exclusion(rule));
        Ok(Dependency {
            id: Module::new(group, part("name")).at(part("rev")),
            forced: part("force") == "true",
            transitive: part("transitive") != "false",
            mapping: self.mapping(element.attribute("conf").unwrap_or(self.default_mapping))?,
            artifacts: self.artifacts(element)?,
            exclusions: rules.map(counted).collect::<Result<_, _>>()?,
        })
    }

    /// Reads `compile->default(compile);a,b->@`.
    fn mapping(&self, text: &str) -> Result<Vec<(Conf, Conf)>, Error> {
        let mut pairs = Vec::new();
        for rule in text.split(';') {
            let (from, to) = rule.split_once("->").unwrap_or((rule, "@"));
            for own in self.names(from) {
                for theirs in to.split(',').map(str::trim) {
                    let copies = 1 + theirs.matches(['@', '#']).count();
                    self.budget.spend(copies * own.len() + theirs.len())?;
                    pairs.push((owned(own), theirs.replace(['@', '#'], own).into()));
                }
            }
        }
        Ok(pairs)
    }
}

fn attribute_bytes(element: &Element) -> usize {
    element.attributes.iter().map(|(_, value)| value.len()).sum()
}

fn exclusion(rule: &Element) -> Exclusion {
    let part = |name| rule.attribute(name).filter(|&text| text != "*");
    let (group, name) = (part("org"), part("module").or(part("artifact")).or(part("name")));
    let make = if part("matcher") == Some("glob") { Exclusion::glob } else { Exclusion::exact };
    make(group.unwrap_or("*"), name.unwrap_or("*"))
}
