//! The repositories' files, without waiting: what is not at hand is ordered and reported as
//! pending, and many orders are filled at once.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;

use crate::error::{Lookup, Miss};
use crate::memo::Stamp;
use crate::repository::{Repository, Root};
use crate::transfer::Transfers;
use crate::xml::Element;
use crate::{Error, ErrorKind};

/// Each order is two requests: the file and its checksum.
const MAX_ORDERS: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Wanted {
    pub repository: usize,
    pub path: String,
    /// The name that a jar gets in the cache. Any other file is XML.
    pub jar_name: Option<String>,
    /// Whether the repository may replace it, so that a cached copy proves nothing.
    pub changes: bool,
}

pub(crate) struct Found {
    pub path: PathBuf,
    /// Empty for a jar.
    pub xml: Element,
    /// Keeps another submit from replacing a jar that changes.
    pub _in_use: Option<fetch::cache::Entry>,
}

impl Wanted {
    pub fn file_name(&self) -> &str {
        self.jar_name.as_deref().unwrap_or("file.xml")
    }
}

type Answer = Result<Found, Error>;

pub(crate) struct Files<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    repositories: &'env [Repository],
    transfers: &'env Transfers<'env>,
    known: HashMap<Wanted, Lookup<Arc<Found>>>,
    waiting: VecDeque<Wanted>,
    running: usize,
    sender: Sender<(Wanted, Answer)>,
    answers: Receiver<(Wanted, Answer)>,
    /// Repositories that could not be reached. Each is tried once, not once for every file.
    unreachable: BTreeMap<usize, Error>,
    /// The local files that were looked for, and how they were found.
    pub stamps: BTreeMap<PathBuf, Option<Stamp>>,
}

impl<'scope, 'env> Files<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        repositories: &'env [Repository],
        transfers: &'env Transfers,
    ) -> Self {
        let (sender, answers) = channel();
        let (known, waiting, running, unreachable, stamps) = Default::default();
        Self {
            scope,
            repositories,
            transfers,
            known,
            waiting,
            running,
            sender,
            answers,
            unreachable,
            stamps,
        }
    }

    pub fn get(&mut self, wanted: Wanted) -> Lookup<Arc<Found>> {
        if let Some(known) = self.known.get(&wanted) {
            return known.clone();
        }
        let lookup = match self.at_hand(&wanted) {
            Some(answer) => answer.map(Arc::new).map_err(Miss::Failed),
            None => {
                self.waiting.push_back(wanted.clone());
                Err(Miss::Pending)
            }
        };
        self.known.insert(wanted, lookup.clone());
        self.start_orders();
        lookup
    }

    /// Waits until there is news, and room for more orders: before that, a new walk gains nothing.
    pub fn wait(&mut self) {
        self.receive();
        while !self.waiting.is_empty() {
            self.receive();
        }
    }

    /// Waits for an order, and takes in all that are filled.
    fn receive(&mut self) {
        let first = self.answers.recv().expect("this holds a sender");
        let filled: Vec<_> = std::iter::once(first).chain(self.answers.try_iter()).collect();
        for (wanted, answer) in filled {
            if let Some(error) = answer.as_ref().err().filter(|e| e.kind == ErrorKind::Network) {
                self.unreachable.entry(wanted.repository).or_insert_with(|| error.clone());
            }
            self.running -= 1;
            self.known.insert(wanted, answer.map(Arc::new).map_err(Miss::Failed));
        }
        self.start_orders();
    }

    fn at_hand(&mut self, wanted: &Wanted) -> Option<Answer> {
        match &self.repositories[wanted.repository].root {
            Root::Remote(root) => self.transfers.cached(&root.child(&wanted.path), wanted).map(Ok),
            Root::Folder(root) => {
                let path = root.join(&wanted.path);
                if !self.exists(root, &path) {
                    let message = format!("{}: no such file", path.display());
                    return Some(Err(Error::new(ErrorKind::NotFound, message)));
                }
                let read = || Element::read(&path).map_err(|error| error.within(path.display()));
                wanted
                    .jar_name
                    .is_none()
                    .then(|| Ok(Found { xml: read()?, path: path.clone(), _in_use: None }))
            }
        }
    }

    /// One missing root vouches for all the files below it.
    fn exists(&mut self, root: &Path, path: &Path) -> bool {
        let witness = if root.exists() { path } else { root };
        self.stamps.entry(witness.to_owned()).or_insert_with(|| Stamp::of(witness)).is_some()
    }

    fn start_orders(&mut self) {
        while self.running < MAX_ORDERS
            && let Some(wanted) = self.waiting.pop_front()
        {
            self.running += 1;
            let (root, transfers) = (&self.repositories[wanted.repository].root, self.transfers);
            let (sender, refusal) =
                (self.sender.clone(), self.unreachable.get(&wanted.repository).cloned());
            self.scope.spawn(move || {
                let answer = refusal.map_or_else(|| transfers.fill(root, &wanted), Err);
                // Nobody listens once the resolution has failed.
                let _ = sender.send((wanted, answer));
            });
        }
    }
}
