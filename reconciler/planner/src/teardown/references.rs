//! The order among custom resources. An operator may need the one that another names in order to
//! finalize that other, so the named one goes later.

use foldhash::HashMap;
use petgraph::graph::DiGraph;
use quittance_ledger::ResourceId;
use quittance_replay::{Resource, Standing};

use crate::context::{Freshness, Planner, Progress, all, at_rest};
use crate::ownership;
use crate::world::object;
use crate::world::object::{Live, mentions};

/// Gives each custom resource among `resources` a greater depth than all that name it. Those that
/// name each other get the same.
pub(super) fn depths(
    p: &mut Planner,
    resources: &[&Resource],
) -> Progress<HashMap<ResourceId, usize>> {
    let custom =
        resources.iter().filter(|it| it.standing == Standing::Owned && object::has_operator(it));
    let (custom, mut objects) = (Vec::from_iter(custom), Vec::new());
    if custom.len() < 2 {
        return Ok(HashMap::default());
    }
    all(custom.into_iter().map(|resource| {
        let read = p.presence(resource, Freshness::after(p.phase_began()));
        at_rest(read.map(|presence| objects.push((*resource, ownership::same(resource, presence)))))
    }))?;
    let mut graph = DiGraph::new();
    let nodes = Vec::from_iter(objects.iter().map(|(resource, _)| graph.add_node(resource.id)));
    let mut by_name = HashMap::<_, Vec<_>>::default();
    for ((resource, _), node) in objects.iter().zip(&nodes) {
        by_name.entry(resource.address.local_name()).or_default().push(*node);
    }
    for ((_, sighting), node) in objects.iter().zip(&nodes) {
        let names = sighting.map(|it| mentions(Live::of(it))).unwrap_or_default();
        for named in names.into_iter().filter_map(|name| by_name.get(name)).flatten() {
            graph.add_edge(*named, *node, ());
        }
    }
    // The edges lead to those that name an object, whose groups therefore come first.
    let mut depths = HashMap::default();
    for group in petgraph::algo::kosaraju_scc(&graph) {
        let namers = group.iter().flat_map(|node| graph.neighbors(*node));
        let depth =
            namers.filter_map(|namer| depths.get(&graph[namer])).max().map_or(0, |it| it + 1);
        depths.extend(group.iter().map(|node| (graph[*node], depth)));
    }
    Ok(depths)
}
