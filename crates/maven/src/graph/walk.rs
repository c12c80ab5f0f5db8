//! The depth-first walk.

use std::collections::HashSet;
use std::rc::Rc;

use super::{Eviction, Graph, Node, NodeId, VisitId, add};
use crate::Error;
use crate::descriptor::{Artifact, Conf, Configuration, Dependency, Descriptor, for_conf};
use crate::version::Choice;

/// Each module's conflicts are put to all its ancestors, so time grows steeply with the levels.
const MAX_LEVELS: usize = 64;
/// In calls of `enter`. Configurations that extend one another nest within one level.
const MAX_DEPTH: usize = 400;

impl Graph<'_> {
    /// Settles the module's conflicts, then walks what `request` selects in it.
    pub(super) fn enter(&mut self, visit: VisitId, request: &Conf) -> Result<(), Error> {
        if self.depth == MAX_DEPTH || self.ancestors(visit).count() > MAX_LEVELS {
            let id = &self.node(visit).id;
            return Err(Error::invalid(format!(
                "dependencies nest deeper than {MAX_LEVELS} levels at {id}"
            )));
        }
        self.depth += 1;
        let node = self.visits[visit].node;
        if self.declaration(visit).is_some() {
            self.settle(visit)?;
        }
        if self.load(visit, request) {
            self.settle(visit)?;
        }
        if let Some(descriptor) = self.nodes[node].loaded().cloned()
            && !self.is_evicted(node)
            && !self.ancestors(visit).any(|above| above.id.module == self.nodes[node].id.module)
        {
            for configuration in descriptor.select(request).unwrap_or_default() {
                self.walk(visit, configuration)?;
            }
        }
        // What was asked of an evicted version is asked of the one that replaces it.
        if let (true, Some(Eviction::By(winner))) =
            (self.is_evicted(node), self.nodes[node].eviction)
        {
            if self.nodes[winner].loaded().is_some() {
                let replacement = self.visit_instead(visit, winner)?;
                self.enter(replacement, request)?;
            } else {
                self.nodes[winner].request(request);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn declaration(&self, visit: VisitId) -> Option<&Rc<Dependency>> {
        self.node(visit).declarations.get(&self.parent_node(visit)?)
    }

    /// Records the request. Returns whether the node had anything left to enter.
    fn load(&mut self, visit: VisitId, request: &Conf) -> bool {
        let super::Visit { node, account, parent_conf, .. } = self.visits[visit].clone();
        self.changes.push(node);
        let is_new = self.nodes[node].descriptor.is_none();
        let has_work = !self.is_evicted(node) && (is_new || !self.nodes[node].requested.is_empty());
        if has_work && is_new {
            self.fetch_descriptor(node);
        }
        if let Some(descriptor) = self.nodes[node].loaded().cloned() {
            let Some(selected) = descriptor.select(request) else {
                let message = format!("{} has no configuration {request}", self.nodes[node].id);
                self.nodes[node].descriptor = Some(Err(Error::invalid(message).into()));
                return false;
            };
            for configuration in &selected {
                use_conf(&mut self.nodes[account].usage.confs, &descriptor, &configuration.name);
            }
            if has_work {
                let Node { requested, entered, .. } = &mut self.nodes[node];
                add(entered, request.clone());
                requested
                    .retain(|conf| conf != request && selected.iter().all(|s| s.name != *conf));
            }
        }
        if let Some((parent, declaration)) =
            self.parent_node(visit).zip(self.declaration(visit).cloned())
        {
            self.nodes[account].usage.add_depender(parent, &parent_conf, &declaration);
        }
        has_work && self.nodes[node].loaded().is_some()
    }

    pub(super) fn fetch_descriptor(&mut self, node: NodeId) {
        let Node { id, callers, descriptor, .. } = &mut self.nodes[node];
        let named = callers.first().and_then(|(_, declaration)| declaration.artifacts.first());
        let artifact = named.map_or_else(|| Artifact::jar(None), |(_, artifact)| artifact.clone());
        *descriptor = Some(self.source.descriptor(id, &artifact));
    }

    fn walk(&mut self, visit: VisitId, configuration: &Configuration) -> Result<(), Error> {
        let (node, conf) = (self.visits[visit].node, &configuration.name);
        configuration.extends.iter().for_each(|base| self.nodes[node].request(base));
        configuration.extends.iter().try_for_each(|base| self.enter(visit, base))?;
        if self.nodes[node].finished.contains(conf) || !self.is_transitive(visit) {
            return Ok(());
        }
        // All the dependencies take their places before any of them is entered.
        let (mut children, mut placed) = (Vec::new(), HashSet::new());
        for declaration in self.dependencies(node, conf, visit) {
            let child = self.index.get(&declaration.id).copied();
            let child = child.unwrap_or_else(|| self.new_node(&declaration));
            self.link(node, conf, child, &declaration);
            if placed.insert(child) {
                children.push(self.visit(child, Some(visit), conf.clone(), child)?);
            }
        }
        children.into_iter().try_for_each(|child| self.enter_child(child, node, conf))?;
        add(&mut self.nodes[node].finished, conf.clone());
        Ok(())
    }

    fn enter_child(&mut self, child: VisitId, parent: NodeId, conf: &Conf) -> Result<(), Error> {
        let Node { usage, inherited, .. } = self.node(child);
        let mut requests = Vec::new();
        let wanted = [usage, inherited].map(|usage| usage.wanted_by.get(&(parent, conf.clone())));
        wanted.into_iter().flatten().flatten().for_each(|it| add(&mut requests, it.clone()));
        in_java_order(requests).iter().try_for_each(|request| self.enter(child, request))?;
        // Others may have asked for more of it in the meantime.
        if !self.is_evicted(self.visits[child].node) && self.node(child).miss().is_none() {
            for request in &in_java_order(self.node(child).requested.clone()) {
                self.enter(child, request)?;
            }
        }
        Ok(())
    }

    fn is_transitive(&self, visit: VisitId) -> bool {
        self.visits[visit].parent.is_none()
            || self.declaration(visit).is_some_and(|declaration| declaration.transitive)
            || self.node(visit).inherited.dependers.values().any(|other| other.transitive)
    }

    /// What `conf` of `node` needs, at the versions that the ancestors of `seen_from` impose.
    pub(super) fn dependencies(
        &mut self,
        node: NodeId,
        conf: &str,
        seen_from: VisitId,
    ) -> Vec<Rc<Dependency>> {
        let Some(descriptor) = self.nodes[node].loaded().cloned() else { return Vec::new() };
        let mut dependencies = Vec::new();
        for declared in &descriptor.dependencies {
            let module = &declared.id.module;
            if for_conf(&declared.mapping, conf).next().is_none() || self.excludes(node, module) {
                continue;
            }
            // The outermost ancestor has the last word.
            let managers = self.ancestors(seen_from).filter_map(Node::loaded);
            let managed = managers.filter_map(|above| above.managed.get(module)).last();
            let mut id = declared.id.clone();
            id.version = managed.cloned().unwrap_or(id.version);
            if Choice::parse(&id.version).is_some() {
                // A choice that fails is an error only if the module is then loaded.
                id = self.source.choose(&id).unwrap_or(id);
            }
            let changed = (id != declared.id).then(|| Dependency { id, ..(**declared).clone() });
            dependencies.push(changed.map_or_else(|| declared.clone(), Rc::new));
        }
        dependencies
    }

    pub(super) fn new_node(&mut self, declaration: &Dependency) -> NodeId {
        self.nodes.push(Node::new(declaration.id.clone()));
        self.nodes.len() - 1
    }

    pub(super) fn link(&mut self, parent: NodeId, conf: &Conf, child: NodeId, by: &Rc<Dependency>) {
        let earlier = self.nodes[child].declarations.insert(parent, by.clone());
        if earlier.is_none_or(|earlier| !Rc::ptr_eq(&earlier, by) && earlier != *by) {
            self.changes.push(child);
        }
        let child = &mut self.nodes[child];
        child.add_caller(parent, by);
        let descriptor = child.loaded().cloned();
        for wanted in for_conf(&by.mapping, conf) {
            child.request(wanted);
            child.usage.want(parent, conf, wanted);
            match &descriptor {
                Some(descriptor) => use_conf(&mut child.usage.confs, descriptor, wanted),
                None => add(&mut child.usage.confs, wanted.clone()),
            }
        }
    }

    /// A visit of `other`, another version of the same module, from the same depender.
    pub(super) fn visit_instead(
        &mut self,
        visit: VisitId,
        other: NodeId,
    ) -> Result<VisitId, Error> {
        let super::Visit { parent, parent_conf, account, .. } = self.visits[visit].clone();
        let Some(&known) = self.nodes[other].visits.get(&self.parent_node(visit)) else {
            return self.visit(other, parent, parent_conf, account);
        };
        self.visits[known].parent_conf = parent_conf;
        self.visits[known].account = account;
        Ok(known)
    }
}

/// Adds a configuration and all that it extends.
fn use_conf(confs: &mut Vec<Conf>, descriptor: &Descriptor, conf: &Conf) {
    let mut reached = vec![conf];
    let mut next = 0;
    while let Some(&conf) = reached.get(next) {
        let bases = descriptor.configuration(conf).into_iter().flat_map(|found| &found.extends);
        bases.for_each(|base| add(&mut reached, base));
        add(confs, conf.clone());
        next += 1;
    }
}

/// Ivy keeps requests in a `HashSet` of 16 buckets, and their order decides some conflicts.
fn in_java_order(mut requests: Vec<Conf>) -> Vec<Conf> {
    requests.sort_by_key(|conf| {
        let hash =
            conf.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        (hash ^ (hash >> 16)) % 16
    });
    requests
}
