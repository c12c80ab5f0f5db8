//! Which version of a module wins. The question is put to each ancestor in turn, from the
//! depender up to the root: the version that the ancestor itself forces wins, else the latest.

use super::{Eviction, Graph, NodeId, ROOT, VisitId, add};
use crate::Error;
use crate::version::{self, Choice};

impl Graph<'_> {
    pub(super) fn settle(&mut self, visit: VisitId) -> Result<(), Error> {
        self.settle_at(visit, self.visits[visit].parent, None)
    }

    /// `beaten` is the version that lost to this one a level below.
    fn settle_at(
        &mut self,
        visit: VisitId,
        ancestor: Option<VisitId>,
        beaten: Option<NodeId>,
    ) -> Result<(), Error> {
        let Some(ancestor) = ancestor else { return Ok(()) };
        let (node, judge) = (self.visits[visit].node, self.visits[ancestor].node);
        let (id, above) = (self.nodes[node].id.clone(), self.visits[ancestor].parent);
        if self.nodes[judge].losers.contains(&id) {
            return Ok(());
        }
        let holder = self.nodes[judge].winners.get(&id.module).copied();
        if holder == Some(node) {
            self.settle_at(visit, above, beaten)?;
            let overall = self.nodes[ROOT].winners.get(&id.module).copied();
            if overall != Some(node) {
                self.evict(node, overall);
            }
            return Ok(());
        }
        let rival = holder.filter(|&holder| Some(holder) != beaten);
        let contenders = match rival {
            Some(rival) => vec![node, rival],
            None => self.contenders(visit, ancestor, holder.is_some()),
        };
        let winner = self.pick(judge, &contenders);
        if winner == node {
            self.record(judge, node, rival);
            rival.into_iter().for_each(|rival| self.evict(rival, Some(node)));
            return self.settle_at(visit, above, rival);
        }
        let beaten = beaten.filter(|&beaten| beaten != winner);
        self.record(judge, winner, beaten.into_iter().chain([node]));
        self.evict(node, Some(winner));
        if holder != Some(winner) {
            let replacement = self.visit_instead(visit, winner)?;
            self.settle_at(replacement, above, beaten)?;
        }
        Ok(())
    }

    /// The visited version, and the others that the ancestor's own dependencies bring.
    ///
    /// Listing those dependencies also asks for their configurations, ahead of the walk. That is
    /// why a runtime dependency can come before a compile one on the class path.
    fn contenders(&mut self, visit: VisitId, ancestor: VisitId, had_winner: bool) -> Vec<NodeId> {
        let (node, judge) = (self.visits[visit].node, self.visits[ancestor].node);
        let module = self.nodes[node].id.module.clone();
        let look_below = had_winner || self.parent_node(visit) != Some(judge);
        let mut contenders = vec![node];
        self.relink((visit, ancestor), look_below, |graph, conf, declaration| {
            let is_rival = declaration.id.module == module;
            let unvisited = contenders.iter().find(|&&c| graph.nodes[c].id == declaration.id);
            let child = match graph.index.get(&declaration.id).or(unvisited) {
                Some(&known) => known,
                None if is_rival => graph.new_node(declaration),
                None => return,
            };
            graph.link(judge, conf, child, declaration);
            if is_rival {
                add(&mut contenders, child);
            }
            if let Some(&below) = graph.nodes[child].winners.get(&module).filter(|_| look_below) {
                add(&mut contenders, below);
            }
        });
        contenders
    }

    fn pick(&self, judge: NodeId, contenders: &[NodeId]) -> NodeId {
        let is_forced = |&node: &NodeId| {
            self.nodes[node].declarations.get(&judge).is_some_and(|declaration| declaration.forced)
        };
        let latest = |&left: &NodeId, &right: &NodeId| {
            let versions = [left, right].map(|node| &*self.nodes[node].id.version);
            let unchosen = versions.map(|version| Choice::parse(version).is_some());
            let standing = self.is_evicted(right).cmp(&self.is_evicted(left));
            standing
                .then(unchosen[0].cmp(&unchosen[1]))
                .then(version::compare(versions[0], versions[1]))
        };
        let forced = contenders.iter().copied().find(is_forced);
        forced.or_else(|| contenders.iter().copied().max_by(latest)).unwrap_or(contenders[0])
    }

    fn record(&mut self, judge: NodeId, winner: NodeId, losers: impl IntoIterator<Item = NodeId>) {
        let id = self.nodes[winner].id.clone();
        let losers: Vec<_> = losers.into_iter().map(|node| self.nodes[node].id.clone()).collect();
        let node = &mut self.nodes[judge];
        node.losers.remove(&id);
        node.losers.extend(losers);
        if node.winners.insert(id.module.clone(), winner).is_none() {
            self.judges.entry(id.module).or_default().push(judge);
        }
    }

    /// The winner takes over all that was asked of the loser.
    fn evict(&mut self, loser: NodeId, winner: Option<NodeId>) {
        self.nodes[loser].eviction = Some(winner.map_or(Eviction::Undecided, Eviction::By));
        let Some(heir) = winner else { return };
        let Ok([loser, winner]) = self.nodes.get_disjoint_mut([loser, heir]) else { return };
        self.changes.push(heir);
        let handed = loser.handed_over.entry(heir).or_default();
        for (caller, declaration) in &loser.callers[handed.callers..] {
            winner.add_caller(*caller, declaration);
        }
        handed.callers = loser.callers.len();
        winner.inherited.absorb(&loser.usage, &mut handed.usage);
        winner.inherited.absorb(&loser.inherited, &mut handed.inherited);
        loser.entered.iter().chain(&loser.requested).for_each(|conf| winner.request(conf));
    }
}
