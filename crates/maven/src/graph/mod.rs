//! The dependency graph, built in the order in which Ivy builds it.
//!
//! Ivy's answer is not a function of the graph alone: which version wins, and where a jar stands
//! on the class path, depend on when its depth-first walk first met each module. So this walks
//! the same way, one configuration at a time. A module whose descriptor is still on its way is a
//! leaf for now, and the caller builds the graph again once more has arrived.

mod conflict;
mod outcome;
mod walk;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::Error;
use crate::coordinate::{Coordinate, Module};
use crate::descriptor::{Artifact, Conf, Dependency, Descriptor};
use crate::error::{Lookup, Miss};

pub(crate) use outcome::Member;

const MAX_MODULES: usize = 10_000;
const ROOT: NodeId = 0;

type NodeId = usize;
type VisitId = usize;
/// A module that needs another, its configuration that does, and the declaration.
type Depender = (NodeId, Conf, Rc<Dependency>);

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
    callers: Vec<(NodeId, Rc<Dependency>)>,
    visits: Vec<VisitId>,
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
}

#[derive(Clone, Default)]
struct Usage {
    confs: Vec<Conf>,
    /// A depender, its configuration, and the one that it wants here.
    wanted: Vec<(NodeId, Conf, Conf)>,
    dependers: Vec<Depender>,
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
}

/// Every module that `packages` lead to, evicted ones included, in the order of the class path.
pub(crate) fn resolve(packages: Vec<Dependency>, source: &mut dyn Source) -> Lookup<Vec<Member>> {
    let mut root = Node::new(Module::new("", "").at(""));
    let dependencies = packages.into_iter().map(Rc::new).collect();
    root.descriptor = Some(Ok(Rc::new(Descriptor { dependencies, ..Descriptor::bare() })));
    root.requested.push("default".into());
    let (order, index, visits) = Default::default();
    let mut graph = Graph { source, nodes: vec![root], order, index, visits, depth: 0 };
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
            callers: Vec::new(),
            visits: Vec::new(),
            requested: Vec::new(),
            entered: Vec::new(),
            finished: Vec::new(),
            usage: Usage::default(),
            inherited: Usage::default(),
            winners: HashMap::new(),
            losers: HashSet::new(),
            eviction: None,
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
        if self.callers.iter().all(|(known, _)| *known != caller) {
            self.callers.push((caller, declaration.clone()));
        }
    }

    /// The callers that asked for this very version.
    fn dependers(&self) -> impl Iterator<Item = &(NodeId, Rc<Dependency>)> {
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
        let known = |(node, known_conf, known): &Depender| {
            *node == depender && known_conf == conf && known.id == declaration.id
        };
        if !self.dependers.iter().any(known) {
            self.dependers.push((depender, conf.clone(), declaration.clone()));
        }
    }

    fn absorb(&mut self, other: Usage) {
        other.confs.into_iter().for_each(|conf| add(&mut self.confs, conf));
        other.wanted.into_iter().for_each(|wanted| add(&mut self.wanted, wanted));
        for (depender, conf, declaration) in &other.dependers {
            self.add_depender(*depender, conf, declaration);
        }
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
            self.index.insert(self.nodes[node].id.clone(), node);
        }
        self.nodes[node].visits.push(self.visits.len());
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
