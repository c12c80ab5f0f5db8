//! The part of `ivysettings.xml` that is native: chains, Maven repositories and credentials.

use std::collections::HashMap;
use std::path::Path;

use fetch::Login;

use crate::repository::Repository;
use crate::variables::expand;
use crate::xml::Element;
use crate::{Error, ErrorKind};

/// Each element and the attributes that it may have.
const KNOWN: &[(&str, &[&str])] = &[
    ("settings", &["defaultResolver"]),
    ("property", &["name", "value", "override"]),
    ("properties", &["environment"]),
    ("credentials", &["host", "realm", "username", "passwd"]),
    ("resolvers", &[]),
    ("chain", &["name", "returnFirst"]),
    ("resolver", &["ref"]),
    ("ibiblio", &["name", "root", "m2compatible", "usepoms"]),
];
const MAX_RESOLVERS: usize = 200;

#[derive(Default)]
pub(super) struct Settings {
    /// The default resolver's repositories, by name.
    pub resolvers: Vec<(String, Repository)>,
    pub first_match: bool,
    /// By host.
    pub logins: Vec<(String, Login)>,
}

struct Reader<'a> {
    file: &'a Element,
    submit: &'a super::Settings<'a>,
    variables: HashMap<String, String>,
    resolvers_read: usize,
    settings: Settings,
}

impl Settings {
    pub fn read(path: &Path, submit: &super::Settings) -> Result<Self, Error> {
        let file = Element::read(path)?;
        file.children.iter().try_for_each(check_known)?;
        let mut variables: HashMap<_, _> = submit.platform.properties.clone().into_iter().collect();
        let folder =
            std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned()));
        variables
            .extend(folder.map(|folder| ("ivy.settings.dir".into(), folder.display().to_string())));
        let settings = Self::default();
        let mut reader = Reader { file: &file, submit, variables, resolvers_read: 0, settings };
        file.children.iter().try_for_each(|element| reader.define(element))?;
        if let Some(settings) = file.child("settings") {
            reader.add_named(&reader.attribute(settings, "defaultResolver")?)?;
        }
        Ok(reader.settings)
    }
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("only Ivy itself reads {what}"))
}

fn check_known(element: &Element) -> Result<(), Error> {
    let name = &element.name;
    let known = KNOWN.iter().find(|(known, _)| known == name);
    let (_, attributes) = known.ok_or_else(|| unsupported(format!("<{name}>")))?;
    match element.attributes.iter().find(|(key, _)| !attributes.contains(&key.as_str())) {
        Some((key, _)) => Err(unsupported(format!("the attribute {key} of <{name}>"))),
        None => element.children.iter().try_for_each(check_known),
    }
}

impl Reader<'_> {
    fn attribute(&self, element: &Element, name: &str) -> Result<String, Error> {
        let text = element.attribute(name).unwrap_or_default();
        expand(text, |name| self.variables.get(name).map(String::as_str))
    }

    fn define(&mut self, element: &Element) -> Result<(), Error> {
        let attribute = |name| self.attribute(element, name);
        match element.name.as_str() {
            "property" => {
                let (name, value) = (attribute("name")?, attribute("value")?);
                if attribute("override")? != "false" || !self.variables.contains_key(&name) {
                    self.variables.insert(name, value);
                }
            }
            "properties" => {
                let prefix = attribute("environment")?;
                for (name, value) in &self.submit.platform.environment {
                    self.variables
                        .insert(format!("{}.{name}", prefix.trim_end_matches('.')), value.clone());
                }
            }
            "credentials" => {
                let login = Login { user: attribute("username")?, password: attribute("passwd")? };
                let host = attribute("host")?;
                // Ivy tells such logins apart by the realm in the server's challenge.
                if self
                    .settings
                    .logins
                    .iter()
                    .any(|(known, other)| *known == host && *other != login)
                {
                    return Err(unsupported(format!("several logins for {host}")));
                }
                self.settings.logins.push((host, login));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_named(&mut self, name: &str) -> Result<(), Error> {
        let mut unseen: Vec<_> = self.file.all("resolvers").flat_map(|all| &all.children).collect();
        while let Some(resolver) = unseen.pop() {
            if self.attribute(resolver, "name")? == name {
                return self.add(resolver);
            }
            unseen.extend(&resolver.children);
        }
        Err(Error::invalid(format!("no resolver is named {name:?}")))
    }

    fn add(&mut self, resolver: &Element) -> Result<(), Error> {
        self.resolvers_read += 1;
        if self.resolvers_read > MAX_RESOLVERS {
            return Err(Error::invalid("a chain of resolvers includes itself"));
        }
        let attribute = |name| self.attribute(resolver, name);
        match resolver.name.as_str() {
            "chain" => {
                self.settings.first_match |= attribute("returnFirst")? == "true";
                resolver.children.iter().try_for_each(|member| self.add(member))
            }
            "resolver" => self.add_named(&attribute("ref")?),
            _ if attribute("m2compatible")? != "true" || attribute("usepoms")? == "false" => {
                Err(unsupported("an <ibiblio> without Maven's layout and POMs"))
            }
            _ => {
                let root = Some(attribute("root")?).filter(|root| !root.is_empty());
                let root = root.or(self.submit.defaults.first().cloned()).unwrap_or_default();
                if root.contains("${") {
                    return Err(unsupported("a variable that the file does not define"));
                }
                self.settings.resolvers.push((attribute("name")?, Repository::maven(&root)?));
                Ok(())
            }
        }
    }
}
