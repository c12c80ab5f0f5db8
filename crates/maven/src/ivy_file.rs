//! An `ivy.xml` in the local Ivy repository, as `sbt publishLocal` writes it.

use std::rc::Rc;

use crate::coordinate::{Exclusion, Module};
use crate::descriptor::{Artifact, Conf, Configuration, Dependency, Descriptor};
use crate::xml::Element;

pub(crate) fn read(file: &Element, group: &str) -> Descriptor {
    let mut configurations: Vec<_> = file.all("configurations/conf").map(configuration).collect();
    if configurations.is_empty() {
        configurations.push(Configuration::new("default", &[]));
    }
    let all: Vec<_> = configurations.iter().map(|conf| conf.name.clone()).collect();
    let artifacts = match file.child("publications") {
        Some(publications) => artifacts(publications, &all),
        None => all.iter().map(|conf| (conf.clone(), Artifact::jar(None))).collect(),
    };
    let none = Element::default();
    let section = file.child("dependencies").unwrap_or(&none);
    let dependency = |element| Rc::new(dependency(element, section, group, &all));
    let managed = |rule: &Element| {
        let module = Module::new(rule.attribute("org")?, rule.attribute("module")?);
        Some((module, rule.attribute("rev")?.into()))
    };
    Descriptor {
        configurations,
        artifacts,
        dependencies: section.all("dependency").map(dependency).collect(),
        managed: section.all("override").filter_map(managed).collect(),
    }
}

fn configuration(element: &Element) -> Configuration {
    let name = element.attribute("name").unwrap_or_default().to_owned().into();
    Configuration { name, extends: names(element.attribute("extends").unwrap_or_default(), &[]) }
}

/// A list of configurations, in which `*` stands for `all`.
fn names(list: &str, all: &[Conf]) -> Vec<Conf> {
    let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
    names
        .flat_map(|name| if name == "*" { all.to_vec() } else { vec![name.to_owned().into()] })
        .collect()
}

fn artifacts(holder: &Element, all: &[Conf]) -> Vec<(Conf, Artifact)> {
    let read = |element: &Element| {
        let kind = element.attribute("type").unwrap_or("jar");
        let classifier = element.attributes.iter().find(|(key, _)| key.ends_with("classifier"));
        let artifact = Artifact {
            kind: kind.into(),
            is_jar: element.attribute("ext").unwrap_or(kind) == "jar",
            ..Artifact::jar(classifier.map(|(_, value)| value.clone()))
        };
        let confs = names(element.attribute("conf").unwrap_or("*"), all);
        confs.into_iter().map(move |conf| (conf, artifact.clone()))
    };
    holder.all("artifact").flat_map(read).collect()
}

fn dependency(element: &Element, section: &Element, group: &str, all: &[Conf]) -> Dependency {
    let part = |name| element.attribute(name).unwrap_or_default();
    let id = Module::new(element.attribute("org").unwrap_or(group), part("name")).at(part("rev"));
    let confs = element.attribute("conf").or(section.attribute("defaultconf")).unwrap_or("*->*");
    Dependency {
        transitive: part("transitive") != "false",
        mapping: mapping(confs, all),
        artifacts: artifacts(element, all),
        exclusions: element.all("exclude").chain(section.all("exclude")).map(exclusion).collect(),
        ..Dependency::new(id, part("force") == "true")
    }
}

/// Reads `compile->default(compile);a,b->@`.
fn mapping(text: &str, all: &[Conf]) -> Vec<(Conf, Conf)> {
    let mut pairs = Vec::new();
    for rule in text.split(';') {
        let (from, to) = rule.split_once("->").unwrap_or((rule, "@"));
        for own in names(from, all) {
            let theirs = to.split(',').map(|conf| conf.trim().replace(['@', '#'], &own));
            pairs.extend(theirs.map(|conf| (own.clone(), conf.into())));
        }
    }
    pairs
}

fn exclusion(rule: &Element) -> Exclusion {
    let part = |name| rule.attribute(name).filter(|&text| text != "*");
    let (group, name) = (part("org"), part("module").or(part("artifact")).or(part("name")));
    let make = if part("matcher") == Some("glob") { Exclusion::glob } else { Exclusion::exact };
    make(group.unwrap_or("*"), name.unwrap_or("*"))
}
