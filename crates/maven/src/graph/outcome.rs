//! What the finished walk selected.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{Depender, Eviction, Graph, Node, NodeId, ROOT, Usage};
use crate::coordinate::Coordinate;
use crate::descriptor::{Artifact, Dependency, for_conf};
use crate::error::{Lookup, Miss};

#[derive(Debug, PartialEq)]
pub(crate) struct Member {
    pub id: Coordinate,
    /// The position of a module that needs it, unless `--packages` names it.
    pub needed_by: Option<usize>,
    pub evicted: bool,
    /// The version that took its place, if any did.
    pub replacement: Option<Coordinate>,
    pub artifacts: Vec<Artifact>,
    /// The modules that led to it.
    pub chain: Vec<String>,
}

impl Graph<'_> {
    pub(super) fn outcome(mut self) -> Lookup<Vec<Member>> {
        self.evict_orphans();
        for node in self.order.clone() {
            if self.nodes[node].descriptor.is_none() && !self.is_evicted(node) {
                self.fetch_descriptor(node);
            }
        }
        let misses =
            || self.order.iter().filter_map(|&node| Some((node, self.nodes[node].miss()?)));
        // A failure counts only in the whole graph: what is still on its way may avoid it.
        match misses().find(|(_, miss)| matches!(miss, Miss::Pending)).or_else(|| misses().next()) {
            None => {
                let places = self.order.iter().copied().zip(0..).collect();
                Ok(self.order.iter().map(|&node| self.member(node, &places)).collect())
            }
            Some((_, Miss::Pending)) => Err(Miss::Pending),
            Some((node, Miss::Failed(error))) => {
                let mut error = error.clone();
                error.chain.splice(..0, self.chain(node));
                Err(error.into())
            }
        }
    }

    /// One pass from dependers to dependencies. Like Ivy's, it sorts by the declared versions,
    /// so an orphan that was reached through a managed version may survive.
    fn evict_orphans(&mut self) {
        let (loaded, mut sorted): (Vec<_>, Vec<_>) =
            self.order.iter().partition(|&&node| self.nodes[node].loaded().is_some());
        let mut seen = HashSet::new();
        loaded
            .into_iter()
            .for_each(|node| self.sort_after_dependencies(node, &mut seen, &mut sorted));
        for node in sorted.into_iter().rev() {
            let mut callers = self.nodes[node].callers.iter();
            if !self.is_evicted(node) && callers.all(|(caller, _)| self.is_evicted(*caller)) {
                self.nodes[node].eviction = Some(Eviction::Orphaned);
            }
        }
    }

    fn sort_after_dependencies(
        &self,
        node: NodeId,
        seen: &mut HashSet<NodeId>,
        sorted: &mut Vec<NodeId>,
    ) {
        if let Some(descriptor) = self.nodes[node].loaded()
            && seen.insert(node)
        {
            for &child in descriptor.dependencies.iter().filter_map(|d| self.index.get(&d.id)) {
                self.sort_after_dependencies(child, seen, sorted);
            }
            sorted.push(node);
        }
    }

    fn chain(&self, node: NodeId) -> Vec<String> {
        let above = self.ancestors(self.nodes[node].visits[0]).map(|above| above.id.to_string());
        let mut chain: Vec<_> = above.collect();
        chain.pop();
        chain.reverse();
        chain
    }

    fn member(&self, node: NodeId, places: &HashMap<NodeId, usize>) -> Member {
        let evicted = self.is_evicted(node);
        let Node { id, callers, .. } = &self.nodes[node];
        // Best is a depender that stays and asked for this version.
        let caller =
            callers.iter().min_by_key(|(caller, by)| (self.is_evicted(**caller), by.id != *id));
        let winner = self.nodes[ROOT].winners.get(&id.module);
        let replacement = winner.filter(|&&winner| winner != node && !self.is_evicted(winner));
        Member {
            id: id.clone(),
            needed_by: caller.and_then(|(caller, _)| places.get(caller).copied()),
            evicted,
            replacement: replacement.map(|&winner| self.nodes[winner].id.clone()),
            artifacts: if evicted { Vec::new() } else { self.artifacts(node) },
            chain: self.chain(node),
        }
    }

    fn artifacts(&self, node_id: NodeId) -> Vec<Artifact> {
        let node = &self.nodes[node_id];
        // An exclusion such as `group:*` also strikes the jar of the dependency that carries it.
        let Some(descriptor) = node.loaded().filter(|_| !self.excludes(node_id, &node.id.module))
        else {
            return Vec::new();
        };
        let mut artifacts = named(&node.usage, |depender| depender != ROOT);
        if !artifacts.is_empty() {
            // In Ivy, one POM that names a file displaces the module's own jar for everybody.
            let inherited = named(&node.inherited, |depender| depender != ROOT).into_iter();
            artifacts.extend(inherited.map(|artifact| Artifact { optional: true, ..artifact }));
        } else if dependers(node)
            .any(|((depender, ..), by)| *depender != ROOT || by.artifacts.is_empty())
        {
            for conf in node.confs() {
                let own = descriptor.select(&conf).unwrap_or_default().into_iter();
                artifacts.extend(
                    own.flat_map(|own| for_conf(&descriptor.artifacts, &own.name)).cloned(),
                );
            }
        }
        for usage in [&node.usage, &node.inherited] {
            artifacts.extend(named(usage, |depender| depender == ROOT));
        }
        // Ivy lists a module's files by a hash that includes the POM's date.
        artifacts.retain(|artifact| artifact.is_jar);
        artifacts.sort_by_key(|artifact| (Reverse(artifact.classifier.clone()), artifact.optional));
        artifacts.dedup_by_key(|artifact| artifact.classifier.clone());
        artifacts
    }
}

fn dependers(node: &Node) -> impl Iterator<Item = (&Depender, &Rc<Dependency>)> {
    node.usage.dependers.iter().chain(&node.inherited.dependers)
}

/// The files that some of the dependers ask for by name.
fn named(usage: &Usage, by: impl Fn(NodeId) -> bool) -> Vec<Artifact> {
    let dependers = usage.dependers.iter().filter(|((depender, ..), _)| by(*depender));
    dependers
        .flat_map(|((_, conf, _), declaration)| for_conf(&declaration.artifacts, conf))
        .cloned()
        .collect()
}
