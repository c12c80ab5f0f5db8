//! The dependency graph, built in the order in which Ivy builds it.
//!
//! Ivy's answer is not a function of the graph alone: which version wins, and where a jar stands
//! on the class path, depend on when its depth-first walk first met each module. So this walks
//! the same way, one configuration at a time. A module whose descriptor is still on its way is a
//! leaf for now, and the caller builds the graph again once more has arrived.

mod conflict;
mod listing;
mod outcome;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;

use crate::Error;
use crate::coordinate::{Coordinate, Module};
use crate::descriptor::{Artifact, Conf, Dependency, Descriptor};
use crate::error::{Lookup, Miss};

use listing::Listing;
pub(crate) use outcome::Member;

const MAX_MODULES: usize = 10_000;
const ROOT: NodeId = 0;

type NodeId = usize;
type VisitId = usize;
/// A module that needs another, its configuration that does, and the version that it declares.
type Depender = (NodeId, Conf, Coordinate);

/// Where descriptors come from.
pub(crate) trait Source {
    /// The version that a range or the like stands for.
    fn choose(&mut self, wanted: &Coordinate) -> Lookup<Coordinate>;

    /// `artifact` is the file whose presence proves a module that has no descriptor.
    fn descriptor(&mut self, id: &Coordinate, artifact: &Artifact) -> Lookup<Rc<Descriptor>>;
}

/// One version of one module.
struct Node {
    id: Coordinate,
    descriptor: Option<Lookup<Rc<Descriptor>>>,
    /// The latest declaration by which each depender asked for it.
    declarations: HashMap<NodeId, Rc<Dependency>>,
    /// Its dependers, and those of the versions that it evicted, with their first declarations.
    callers: IndexMap<NodeId, Rc<Dependency>>,
    /// The first visit from each depender.
    visits: IndexMap<Option<NodeId>, VisitId>,
    /// Configurations that have been asked for and not yet entered, and those that have been.
    requested: Vec<Conf>,
    entered: Vec<Conf>,
    /// Configurations whose dependencies have all been walked.
    finished: Vec<Conf>,
    usage: Usage,
    /// The usage of the versions that it evicted.
    inherited: Usage,
    /// For each module below this one, the version that won here and the ones that lost.
    winners: HashMap<Module, NodeId>,
    losers: HashSet<Coordinate>,
    eviction: Option<Eviction>,
    /// By the version that evicted it, which it may do once for each depender.
    handed_over: HashMap<NodeId, Handed>,
}

/// How many of a node's callers, and how much of its usage, another has taken over.
#[derive(Default)]
struct Handed {
    callers: usize,
    usage: Absorbed,
    inherited: Absorbed,
}

#[derive(Default)]
struct Absorbed {
    wanted: usize,
    dependers: usize,
}

#[derive(Default)]
struct Usage {
    confs: Vec<Conf>,
    /// A depender, its configuration, and the one that it wants here.
    wanted: Vec<(NodeId, Conf, Conf)>,
    /// The same, by the depender and its configuration.
    wanted_by: HashMap<(NodeId, Conf), Vec<Conf>>,
    dependers: IndexMap<Depender, Rc<Dependency>>,
}

#[derive(Clone, Copy)]
enum Eviction {
    By(NodeId),
    /// It lost before the root had chosen a version.
    Undecided,
    /// All that needed it were evicted.
    Orphaned,
}

/// A node as reached along one path.
#[derive(Clone)]
struct Visit {
    node: NodeId,
    parent: Option<VisitId>,
    parent_conf: Conf,
    /// The node whose usage records this visit: an evicted one, if it led here.
    account: NodeId,
}

struct Graph<'a> {
    source: &'a mut dyn Source,
    nodes: Vec<Node>,
    /// The nodes in the order in which they were first visited: the order of the class path.
    order: Vec<NodeId>,
    index: HashMap<Coordinate, NodeId>,
    visits: Vec<Visit>,
    depth: usize,
    /// By the ancestor, and whether the conflict arose below its direct dependencies.
    listings: HashMap<(VisitId, bool), Listing>,
    /// Without them the walk is Ivy's step for step, which tests compare with.
    keeps_listings: bool,
    /// A node for each time that one was placed, loaded, declared anew or given an inheritance.
    changes: Vec<NodeId>,
    /// The nodes whose `winners` hold a module.
    judges: HashMap<Module, Vec<NodeId>>,
}

/// Every module that `packages` lead to, evicted ones included, in the order of the class path.
pub(crate) fn resolve(packages: Vec<Dependency>, source: &mut dyn Source) -> Lookup<Vec<Member>> {
    build(packages, source, true)
}

fn build(
    packages: Vec<Dependency>,
    source: &mut dyn Source,
    keeps_listings: bool,
) -> Lookup<Vec<Member>> {
    let mut root = Node::new(Module::new("", "").at(""));
    let dependencies = packages.into_iter().map(Rc::new).collect();
    root.descriptor = Some(Ok(Rc::new(Descriptor { dependencies, ..Descriptor::bare() })));
    root.requested.push("default".into());
    let (order, index, visits, listings, changes, judges) = Default::default();
    let mut graph = Graph {
        source,
        nodes: vec![root],
        order,
        index,
        visits,
        depth: 0,
        listings,
        keeps_listings,
        changes,
        judges,
    };
    let start = graph.visit(ROOT, None, "".into(), ROOT)?;
    graph.enter(start, &"default".into())?;
    graph.outcome()
}

impl Node {
    fn new(id: Coordinate) -> Self {
        Self {
            id,
            descriptor: None,
            declarations: HashMap::new(),
            callers: IndexMap::new(),
            visits: IndexMap::new(),
            requested: Vec::new(),
            entered: Vec::new(),
            finished: Vec::new(),
            usage: Usage::default(),
            inherited: Usage::default(),
            winners: HashMap::new(),
            losers: HashSet::new(),
            eviction: None,
            handed_over: HashMap::new(),
        }
    }

    fn loaded(&self) -> Option<&Rc<Descriptor>> {
        self.descriptor.as_ref()?.as_ref().ok()
    }

    fn miss(&self) -> Option<&Miss> {
        self.descriptor.as_ref()?.as_ref().err()
    }

    fn request(&mut self, conf: &Conf) {
        if !self.entered.contains(conf) {
            add(&mut self.requested, conf.clone());
        }
    }

    fn add_caller(&mut self, caller: NodeId, declaration: &Rc<Dependency>) {
        self.callers.entry(caller).or_insert_with(|| declaration.clone());
    }

    /// The callers that asked for this very version.
    fn dependers(&self) -> impl Iterator<Item = (&NodeId, &Rc<Dependency>)> {
        self.callers.iter().filter(|(_, declaration)| declaration.id == self.id)
    }

    fn confs(&self) -> Vec<Conf> {
        let mut confs = self.usage.confs.clone();
        self.inherited.confs.iter().for_each(|conf| add(&mut confs, conf.clone()));
        confs
    }
}

impl Usage {
    fn add_depender(&mut self, depender: NodeId, conf: &Conf, declaration: &Rc<Dependency>) {
        let key = (depender, conf.clone(), declaration.id.clone());
        self.dependers.entry(key).or_insert_with(|| declaration.clone());
    }

    fn want(&mut self, depender: NodeId, conf: &Conf, wanted: &Conf) {
        let known = self.wanted_by.entry((depender, conf.clone())).or_default();
        if !known.contains(wanted) {
            known.push(wanted.clone());
            self.wanted.push((depender, conf.clone(), wanted.clone()));
        }
    }

    fn absorb(&mut self, other: &Usage, done: &mut Absorbed) {
        other.confs.iter().for_each(|conf| add(&mut self.confs, conf.clone()));
        for (depender, conf, wanted) in &other.wanted[done.wanted..] {
            self.want(*depender, conf, wanted);
        }
        for ((depender, conf, _), declaration) in &other.dependers[done.dependers..] {
            self.add_depender(*depender, conf, declaration);
        }
        *done = Absorbed { wanted: other.wanted.len(), dependers: other.dependers.len() };
    }
}

/// Adds to a small set that keeps its order.
fn add<T: PartialEq>(set: &mut Vec<T>, item: T) {
    if !set.contains(&item) {
        set.push(item);
    }
}

impl Graph<'_> {
    /// A node's first visit gives it its place on the class path.
    fn visit(
        &mut self,
        node: NodeId,
        parent: Option<VisitId>,
        parent_conf: Conf,
        account: NodeId,
    ) -> Result<VisitId, Error> {
        if node != ROOT && self.nodes[node].visits.is_empty() {
            if self.order.len() == MAX_MODULES {
                return Err(Error::invalid(format!("more than {MAX_MODULES} modules are needed")));
            }
            self.order.push(node);
            self.changes.push(node);
            self.index.insert(self.nodes[node].id.clone(), node);
        }
        let depender = parent.map(|parent| self.visits[parent].node);
        self.nodes[node].visits.entry(depender).or_insert(self.visits.len());
        self.visits.push(Visit { node, parent, parent_conf, account });
        Ok(self.visits.len() - 1)
    }

    fn node(&self, visit: VisitId) -> &Node {
        &self.nodes[self.visits[visit].node]
    }

    fn parent_node(&self, visit: VisitId) -> Option<NodeId> {
        self.visits[visit].parent.map(|parent| self.visits[parent].node)
    }

    /// From the visit's parent up to the root.
    fn ancestors(&self, visit: VisitId) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.visits[visit].parent, |&above| self.visits[above].parent)
            .map(|above| self.node(above))
    }

    fn is_evicted(&self, node: NodeId) -> bool {
        match self.nodes[node].eviction {
            None => false,
            Some(Eviction::Orphaned) => true,
            Some(_) => self.nodes[ROOT].winners.get(&self.nodes[node].id.module) != Some(&node),
        }
    }

    /// Whether every path from the root to `node` excludes `module`.
    fn excludes(&self, node: NodeId, module: &Module) -> bool {
        self.all_paths_exclude(node, module, &mut Vec::new(), &mut HashSet::new())
    }

    fn all_paths_exclude(
        &self,
        node: NodeId,
        module: &Module,
        path: &mut Vec<NodeId>,
        proven: &mut HashSet<NodeId>,
    ) -> bool {
        path.push(node);
        let mut any_path = false;
        for (caller, declaration) in self.nodes[node].dependers() {
            if !declaration.exclusions.iter().any(|exclusion| exclusion.matches(module)) {
                if path.contains(caller) {
                    continue;
                }
                if !proven.contains(caller)
                    && !self.all_paths_exclude(*caller, module, path, proven)
                {
                    return false;
                }
            }
            any_path = true;
        }
        path.pop();
        proven.insert(node);
        any_path
    }
}
