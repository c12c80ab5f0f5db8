//! An ancestor's direct dependencies, kept from one conflict to the next.
//!
//! For each module below an ancestor, Ivy lists and links all of that ancestor's dependencies.
//! Linking one again changes nothing unless it has changed since, so those are the only ones that
//! need another look, beside the ones that bear on the module.

use std::collections::HashMap;
use std::rc::Rc;

use super::{Graph, NodeId, VisitId};
use crate::coordinate::Module;
use crate::descriptor::{Conf, Dependency};

/// A configuration of the ancestor, and something that it needs.
type Entry = (Conf, Rc<Dependency>);

pub(super) struct Listing {
    confs: Vec<Conf>,
    entries: Vec<Entry>,
    positions: HashMap<Module, Vec<usize>>,
    /// The ancestor and all that lead to it, with their numbers of callers. Another caller may
    /// lift an exclusion.
    above: HashMap<NodeId, usize>,
    /// How many of the graph's changes the links reflect.
    seen: usize,
}

impl Graph<'_> {
    /// Gives `link` the dependencies of `ancestor` that may bear on `module` or lack a link, in
    /// their order. With `look_below`, its own managed versions do not count, and those that have
    /// chosen a version of `module` bear on it.
    pub(super) fn relink(
        &mut self,
        (visit, ancestor): (VisitId, VisitId),
        look_below: bool,
        mut link: impl FnMut(&mut Self, &Conf, &Rc<Dependency>),
    ) {
        let (judge, key) = (self.visits[ancestor].node, (ancestor, look_below));
        let confs = self.nodes[judge].confs();
        let kept = self.listings.remove(&key).filter(|it| it.confs == confs && self.holds(it));
        let mut listing = match kept {
            Some(listing) => {
                for position in self.due(&listing, &self.node(visit).id.module, look_below) {
                    let (conf, declaration) = &listing.entries[position];
                    link(self, conf, declaration);
                }
                listing
            }
            None => {
                let (above, seen) = (self.above(judge), self.changes.len());
                let (mut entries, mut positions) = (Vec::new(), HashMap::<_, Vec<_>>::new());
                for conf in &confs {
                    let seen_from = if look_below { ancestor } else { visit };
                    for declaration in self.dependencies(judge, conf, seen_from) {
                        link(self, conf, &declaration);
                        let module = declaration.id.module.clone();
                        positions.entry(module).or_default().push(entries.len());
                        entries.push((conf.clone(), declaration));
                    }
                }
                Listing { confs, entries, positions, above, seen }
            }
        };
        if self.keeps_listings && self.holds(&listing) {
            listing.seen = self.changes.len();
            self.listings.insert(key, listing);
        }
    }

    fn holds(&self, listing: &Listing) -> bool {
        self.changes[listing.seen..].iter().all(|node| {
            listing.above.get(node).is_none_or(|&count| {
                count == self.nodes[*node].callers.len() && self.nodes[*node].loaded().is_some()
            })
        })
    }

    fn due(&self, listing: &Listing, module: &Module, look_below: bool) -> Vec<usize> {
        let changed = &self.changes[listing.seen..];
        let judges = self.judges.get(module).filter(|_| look_below).map_or(&[][..], Vec::as_slice);
        if changed.len() + judges.len() > listing.entries.len() {
            return (0..listing.entries.len()).collect();
        }
        let modules = changed.iter().chain(judges).map(|&node| &self.nodes[node].id.module);
        let positions = modules.chain([module]).filter_map(|it| listing.positions.get(it));
        let mut due = Vec::from_iter(positions.flatten().copied());
        due.sort_unstable();
        due.dedup();
        due
    }

    fn above(&self, node: NodeId) -> HashMap<NodeId, usize> {
        let (mut above, mut waiting) = (HashMap::new(), vec![node]);
        while let Some(node) = waiting.pop() {
            let callers = &self.nodes[node].callers;
            if above.insert(node, callers.len()).is_none() {
                waiting.extend(callers.keys());
            }
        }
        above
    }
}
