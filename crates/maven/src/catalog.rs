//! Finds modules in the chain of repositories.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use crate::coordinate::{Coordinate, Module, check_part};
use crate::descriptor::{Artifact, Descriptor};
use crate::error::{Lookup, Miss};
use crate::files::{Files, Found, Wanted};
use crate::platform::Activation;
use crate::pom::{self, Legacy};
use crate::repository::{Layout, Repository, Root, jar_name};
use crate::version::{self, Choice};
use crate::{Chain, Error, ErrorKind, graph, ivy_file};

/// How deep parents and imports may nest.
const MAX_RELATIVES: usize = 64;

pub(crate) struct Catalog<'scope, 'env> {
    chain: &'env Chain,
    pub files: Files<'scope, 'env>,
    activation: &'env Activation<'env>,
    modules: HashMap<Coordinate, Result<Entry, Error>>,
    choices: HashMap<Coordinate, Lookup<Coordinate>>,
    /// The POMs being read, each waiting for the next.
    reading: Vec<Coordinate>,
    /// Whether the same request may have another answer next time.
    pub may_change: bool,
    /// The first fault of each repository that might have had another answer than the one used.
    pub skipped: BTreeMap<usize, Error>,
}

#[derive(Clone)]
struct Entry {
    descriptor: Rc<Descriptor>,
    legacy: Rc<Legacy>,
    repository: usize,
}

impl<'scope, 'env> Catalog<'scope, 'env> {
    pub fn new(
        chain: &'env Chain,
        files: Files<'scope, 'env>,
        activation: &'env Activation,
    ) -> Self {
        let (modules, choices, reading, skipped) = Default::default();
        Self { chain, files, activation, modules, choices, reading, may_change: false, skipped }
    }

    /// The jar under stock's name for it, or `None` for an optional one that does not exist.
    pub fn jar(&mut self, id: &Coordinate, jar: &Artifact) -> Lookup<Option<PathBuf>> {
        let home = self.entry(id, None)?.repository;
        // A local repository often has the POM alone, so only a remote one's "no" is final.
        let is_final = jar.optional && self.chain.repositories[home].is_remote();
        let others = self.everywhere().filter(|&other| other != home && !is_final);
        let order = std::iter::once(home).chain(others);
        let answers = match self.first(order, |this, at| this.file(at, id, Some(jar)))? {
            Ok(found) => return Ok(Some(found.path.clone())),
            Err(answers) => answers,
        };
        let error = Error::from_answers(jar_name(id, jar), answers);
        match error.kind {
            // A repository in an object store answers 403 for a file that it lacks.
            ErrorKind::NotFound | ErrorKind::Denied if jar.optional => Ok(None),
            ErrorKind::Network if jar.optional && !is_final => {
                self.may_change = true;
                Ok(None)
            }
            _ => Err(error.into()),
        }
    }

    fn everywhere(&self) -> std::ops::Range<usize> {
        0..self.chain.repositories.len()
    }

    /// Asks one repository after another. The inner error is what each of them answered.
    fn first<T>(
        &mut self,
        order: impl Iterator<Item = usize>,
        mut ask: impl FnMut(&mut Self, usize) -> Lookup<T>,
    ) -> Lookup<Result<T, Vec<Error>>> {
        let mut answers: Vec<Error> = Vec::new();
        for (position, at) in order.enumerate() {
            let is_last_resort =
                position > 0 && self.chain.repositories[at].layout == Layout::IvyCache;
            if is_last_resort && answers.iter().all(|answer| answer.kind != ErrorKind::Network) {
                continue;
            }
            match ask(self, at) {
                Ok(found) => return Ok(Ok(found)),
                Err(Miss::Failed(answer)) if answer.kind != ErrorKind::Disk => {
                    if !matches!(answer.kind, ErrorKind::NotFound | ErrorKind::Denied) {
                        self.skipped.entry(at).or_insert_with(|| answer.clone());
                    }
                    answers.push(answer);
                }
                Err(miss) => return Err(miss),
            }
        }
        Ok(Err(answers))
    }

    /// A module's descriptor, or one of its jars, in one repository.
    fn file(&mut self, at: usize, id: &Coordinate, jar: Option<&Artifact>) -> Lookup<Arc<Found>> {
        if let Some(Artifact { kind, classifier, .. }) = jar {
            check_part("type", kind)?;
            classifier.iter().try_for_each(|classifier| check_part("classifier", classifier))?;
        }
        let build = self.build(at, id)?;
        self.files.get(Wanted {
            repository: at,
            path: self.chain.repositories[at].path(id, &build, jar),
            jar_name: jar.map(|jar| jar_name(id, jar)),
            changes: build.ends_with("-SNAPSHOT"),
        })
    }

    /// The version in a module's file names: for a deployed snapshot, that of the latest build.
    fn build(&mut self, at: usize, id: &Coordinate) -> Lookup<String> {
        let repository = &self.chain.repositories[at];
        let Some(base) = id.version.strip_suffix("-SNAPSHOT") else {
            return Ok(id.version.to_string());
        };
        self.may_change = true;
        if repository.layout == Layout::IvyCache {
            let message = format!("{repository}: not trusted for snapshots");
            return Err(Error::new(ErrorKind::NotFound, message).into());
        }
        let metadata = self.metadata(at, &repository.version_folder(id))?;
        let snapshot = metadata.as_ref().and_then(|found| found.xml.find("versioning/snapshot"));
        let build = match snapshot.and_then(|s| s.value("timestamp").zip(s.value("buildNumber"))) {
            Some((timestamp, number)) => format!("{base}-{timestamp}-{number}"),
            None => id.version.to_string(),
        };
        check_part("snapshot build", &build)?;
        Ok(build)
    }

    fn metadata(&mut self, at: usize, folder: &str) -> Lookup<Option<Arc<Found>>> {
        let path = format!("{folder}/maven-metadata.xml");
        match self.files.get(Wanted { repository: at, path, jar_name: None, changes: true }) {
            Err(Miss::Failed(error)) if error.kind == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    fn entry(&mut self, id: &Coordinate, bare: Option<&Artifact>) -> Lookup<Entry> {
        if let Some(known) = self.modules.get(id) {
            return Ok(known.clone()?);
        }
        let outcome = match self.find(id, bare) {
            Err(Miss::Pending) => return Err(Miss::Pending),
            Err(Miss::Failed(error)) => Err(error),
            Ok(entry) => Ok(entry),
        };
        self.modules.insert(id.clone(), outcome.clone());
        Ok(outcome?)
    }

    /// The first repository with a descriptor wins; failing that, the first with the `bare` jar.
    fn find(&mut self, id: &Coordinate, bare: Option<&Artifact>) -> Lookup<Entry> {
        id.check().map_err(|error| error.within(format!("bad dependency {id}")))?;
        let descriptor = |this: &mut Self, at| Ok((at, this.file(at, id, None)?));
        let answers = match self.first(self.everywhere(), descriptor)? {
            Ok((at, found)) => return self.read(at, id, &found),
            Err(answers) => answers,
        };
        if let Some(jar) = bare {
            let without = (0..answers.len()).filter(|&at| answers[at].kind == ErrorKind::NotFound);
            let has_jar = |this: &mut Self, at| this.file(at, id, Some(jar)).map(|_| at);
            // A POM that is there but unreadable must not turn into "no dependencies".
            let is_sure = answers
                .iter()
                .all(|answer| !matches!(answer.kind, ErrorKind::Invalid | ErrorKind::Busy));
            if is_sure && let Ok(repository) = self.first(without.clone(), has_jar)? {
                self.may_change |= without.count() < answers.len();
                let descriptor = Rc::new(Descriptor::bare());
                return Ok(Entry { descriptor, legacy: Rc::default(), repository });
            }
        }
        Err(Error::from_answers(id, answers).into())
    }

    fn read(&mut self, repository: usize, id: &Coordinate, found: &Found) -> Lookup<Entry> {
        let (descriptor, legacy) = match found.xml.name.as_str() {
            "ivy-module" => {
                let read = ivy_file::read(&found.xml, &id.module.group);
                (read.map_err(|error| needed_by(id, error.into()))?, Legacy::default())
            }
            _ => {
                self.reading.push(id.clone());
                let read =
                    pom::read(&found.xml, self.activation, &mut |role, id| self.relative(role, id));
                self.reading.pop();
                let (claimed, descriptor, legacy) = read.map_err(|miss| needed_by(id, miss))?;
                if claimed != *id && claimed != id.module.at(&version::folder(&id.version)) {
                    let message = format!("inconsistent POM: that of {id} says it is {claimed}");
                    return Err(Error::invalid(message).into());
                }
                (descriptor, legacy)
            }
        };
        Ok(Entry { descriptor: Rc::new(descriptor), legacy: Rc::new(legacy), repository })
    }

    fn relative(&mut self, role: &str, id: &Coordinate) -> Lookup<Rc<Legacy>> {
        if self.reading.contains(id) {
            return Err(Error::invalid(format!("the {role} {id} leads back to itself")).into());
        }
        if self.reading.len() > MAX_RELATIVES {
            let message = format!("parents and imports nest deeper than {MAX_RELATIVES} levels");
            return Err(Error::invalid(message).into());
        }
        let id = graph::Source::choose(self, id)?;
        Ok(self.entry(&id, None)?.legacy)
    }

    /// The latest version that fits and exists.
    fn latest(&mut self, wanted: &Coordinate, choice: &Choice) -> Lookup<Coordinate> {
        wanted.check()?;
        self.may_change = true;
        let (mut fitting, mut answers, mut heard_remote) = (Vec::new(), Vec::new(), false);
        for (at, repository) in self.chain.repositories.iter().enumerate() {
            if repository.layout == Layout::IvyCache
                || (self.chain.first_match && !fitting.is_empty())
            {
                break;
            }
            match self.versions(at, &wanted.module) {
                Ok(versions) => {
                    heard_remote |= repository.is_remote() && !versions.is_empty();
                    answers.push(listing(repository, &versions));
                    fitting.extend(versions.into_iter().filter(|version| choice.accepts(version)));
                }
                Err(Miss::Failed(answer)) => {
                    self.skipped.entry(at).or_insert_with(|| answer.clone());
                    answers.push(answer);
                }
                Err(Miss::Pending) => return Err(Miss::Pending),
            }
        }
        let error = Error::from_answers(wanted, answers);
        // An old version in a local repository is no answer while the real list is out of reach.
        fitting.retain(|_| heard_remote || error.kind == ErrorKind::NotFound);
        fitting.sort_by(|left, right| version::compare(right, left));
        for id in fitting.iter().map(|version| wanted.module.at(version)) {
            match self.entry(&id, Some(&Artifact::jar(None))) {
                Err(Miss::Pending) => return Err(Miss::Pending),
                Err(Miss::Failed(absent))
                    if absent.kind == ErrorKind::NotFound && absent.chain.is_empty() => {}
                _ => return Ok(id),
            }
        }
        Err(error.into())
    }

    fn versions(&mut self, at: usize, module: &Module) -> Lookup<Vec<String>> {
        let repository = &self.chain.repositories[at];
        let folder = repository.module_folder(module);
        Ok(match (self.metadata(at, &folder)?, &repository.root) {
            (Some(found), _) => found
                .xml
                .all("versioning/versions/version")
                .map(|v| v.text.trim().to_owned())
                .collect(),
            (None, Root::Folder(root)) => {
                let entries = root.join(folder).read_dir().into_iter().flatten().flatten();
                let folders = entries.filter(|entry| entry.path().is_dir());
                folders.filter_map(|entry| entry.file_name().into_string().ok()).collect()
            }
            (None, Root::Remote(_)) => Vec::new(),
        })
    }
}

fn listing(repository: &Repository, versions: &[String]) -> Error {
    let message = match versions.iter().max_by(|left, right| version::compare(left, right)) {
        Some(latest) => format!("{repository}: {} versions, up to {latest}", versions.len()),
        None => format!("{repository}: no versions"),
    };
    Error::new(ErrorKind::NotFound, message)
}

fn needed_by(id: &Coordinate, mut miss: Miss) -> Miss {
    if let Miss::Failed(error) = &mut miss {
        error.chain.insert(0, id.to_string());
    }
    miss
}

impl graph::Source for Catalog<'_, '_> {
    fn choose(&mut self, wanted: &Coordinate) -> Lookup<Coordinate> {
        let Some(choice) = Choice::parse(&wanted.version) else { return Ok(wanted.clone()) };
        if let Some(known) = self.choices.get(wanted) {
            return known.clone();
        }
        // Reading a candidate can lead back to this choice, through a parent or an import.
        let cyclic = Error::invalid(format!("{wanted} leads back to itself"));
        self.choices.insert(wanted.clone(), Err(cyclic.into()));
        let outcome = self.latest(wanted, &choice);
        match &outcome {
            Err(Miss::Pending) => self.choices.remove(wanted),
            _ => self.choices.insert(wanted.clone(), outcome.clone()),
        };
        outcome
    }

    fn descriptor(&mut self, id: &Coordinate, artifact: &Artifact) -> Lookup<Rc<Descriptor>> {
        let id = self.choose(id)?;
        Ok(self.entry(&id, Some(artifact))?.descriptor)
    }
}
