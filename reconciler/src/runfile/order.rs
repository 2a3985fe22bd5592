//! The order in which a step's objects are sent, so that nothing precedes what it refers to.

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::graph::{DiGraph, NodeIndex};
use quittance_planner::world::ObjectWork;
use quittance_planner::world::object::{Role, items, mentions};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Namespace,
    Definition,
    /// Objects that others name, or are admitted under.
    Class,
    Configuration,
    /// Built from the tier before, such as an aggregated role or a volume claim.
    Aggregate,
    Binding,
    /// A controller removes endpoints while their Service is missing.
    Endpoints,
    /// Custom resources without which the step's workloads cannot start.
    Prerequisite,
    Workload,
    /// Objects that point at a workload, such as a webhook or an autoscaler.
    Hook,
    PolicyBinding,
    Custom,
}

impl Tier {
    fn of(object: &ObjectWork) -> Self {
        let kind = &object.address.kind;
        match (Role::of(kind), kind.split('.').next().unwrap_or_default()) {
            (Role::Namespace, _) => Self::Namespace,
            (Role::Definition, _) => Self::Definition,
            (Role::Workload, _) => Self::Workload,
            (Role::Custom, _) => Self::Custom,
            (Role::Hook, name) if name.ends_with("Binding") => Self::PolicyBinding,
            (Role::Hook, _) | (_, "HorizontalPodAutoscaler") => Self::Hook,
            (_, name) if name.ends_with("Class") => Self::Class,
            (
                _,
                "ServiceAccount" | "ResourceQuota" | "LimitRange" | "PriorityLevelConfiguration",
            ) => Self::Class,
            (_, "ClusterRole") if object.body["aggregationRule"].is_object() => Self::Aggregate,
            (_, "PersistentVolumeClaim") => Self::Aggregate,
            (_, "RoleBinding" | "ClusterRoleBinding" | "FlowSchema" | "Service") => Self::Binding,
            (_, "Endpoints" | "EndpointSlice") => Self::Endpoints,
            _ => Self::Configuration,
        }
    }
}

/// Sorts `objects` into waves, and says which of them wait for a webhook's server.
pub(super) fn arrange(objects: &mut [ObjectWork]) {
    let mut tiers: Vec<_> = objects.iter().map(Tier::of).collect();
    let custom: Vec<_> = (0..objects.len()).filter(|it| tiers[*it] == Tier::Custom).collect();
    let mut depths = vec![0; objects.len()];
    if !custom.is_empty() {
        find_servers(objects, &custom);
        let references = References::among(objects, &custom);
        references.assign_depths(&mut depths);
        for index in references.reachable_from(prerequisites(objects, &custom)) {
            tiers[index] = Tier::Prerequisite;
        }
    }
    let keys = objects
        .iter()
        .zip(tiers)
        .zip(depths)
        .map(|((it, tier), depth)| (it.turn.is_test, tier, depth));
    let keys: Vec<_> = keys.collect();
    let waves = Vec::from_iter(BTreeSet::from_iter(&keys));
    for (object, key) in objects.iter_mut().zip(&keys) {
        object.turn.wave = waves.partition_point(|wave| *wave < key);
    }
    objects.sort_by_key(|object| object.turn.wave);
}

/// Which custom resources refer to which. Only an operator knows which fields are
/// references, so any string counts that is the name of another custom resource.
struct References {
    /// Edges lead from each object to the names that it mentions, and from each name
    /// to its objects.
    graph: DiGraph<Option<usize>, ()>,
}

impl References {
    fn among(objects: &[ObjectWork], custom: &[usize]) -> Self {
        let (mut graph, mut names) = (DiGraph::new(), HashMap::new());
        let nodes: Vec<_> =
            custom.iter().map(|index| (*index, graph.add_node(Some(*index)))).collect();
        for (index, node) in &nodes {
            let name = objects[*index].address.local_name();
            let name = *names.entry(name).or_insert_with(|| graph.add_node(None));
            graph.add_edge(name, *node, ());
        }
        for (index, node) in &nodes {
            for name in mentions(&objects[*index].body).iter().filter_map(|it| names.get(it)) {
                graph.add_edge(*node, *name, ());
            }
        }
        Self { graph }
    }

    /// Puts each object deeper than all that it names. Those that name each other go as written.
    fn assign_depths(&self, depths: &mut [usize]) {
        let mut after = vec![0; self.graph.node_count()];
        for mut group in petgraph::algo::kosaraju_scc(&self.graph) {
            let named = group.iter().flat_map(|node| self.graph.neighbors(*node));
            let mut depth = named.map(|node| after[node.index()]).max().unwrap_or(0);
            group.sort_unstable();
            for index in group.iter().filter_map(|node| self.graph[*node]) {
                depths[index] = depth;
                depth += 1;
            }
            group.iter().for_each(|node| after[node.index()] = depth);
        }
    }

    fn reachable_from(&self, objects: HashSet<usize>) -> Vec<usize> {
        let mut search = petgraph::visit::Dfs::empty(&self.graph);
        let chosen = |node: &NodeIndex| self.graph[*node].is_some_and(|it| objects.contains(&it));
        search.stack.extend(self.graph.node_indices().filter(chosen));
        std::iter::from_fn(|| search.next(&self.graph))
            .filter_map(|node| self.graph[node])
            .collect()
    }
}

/// Finds the custom resources that a workload names, or that supply a Secret or
/// ConfigMap which it needs.
fn prerequisites(objects: &[ObjectWork], custom: &[usize]) -> HashSet<usize> {
    let (mut named, mut missing) = (HashSet::new(), BTreeSet::new());
    for workload in objects.iter().filter(|it| Tier::of(it) == Tier::Workload) {
        named.extend(mentions(&workload.body));
        missing.extend(names_under(&workload.body, &["secret", "configMap"]));
    }
    for given in objects.iter().filter(|it| matches!(&*it.address.kind, "Secret" | "ConfigMap")) {
        missing.remove(given.address.local_name());
    }
    let needed = |index: &usize| {
        let ObjectWork { address, body, turn, .. } = &objects[*index];
        let unchecked = turn.servers.is_empty() && turn.possible_servers.is_empty();
        let supplies =
            missing.contains(address.local_name()) || !mentions(body).is_disjoint(&missing);
        !address.kind.starts_with("Ingress.")
            && (supplies || unchecked && named.contains(address.local_name()))
    };
    custom.iter().copied().filter(needed).collect()
}

/// Notes on each custom resource the Deployments that serve the step's webhooks for it.
fn find_servers(objects: &mut [ObjectWork], custom: &[usize]) {
    let mut by_group = HashMap::<String, BTreeSet<String>>::new();
    for ObjectWork { body, .. } in objects.iter() {
        let spec = &body["spec"];
        let conversion = (&spec["conversion"]["webhook"], vec![&spec["group"]]);
        let admission = items(&body["webhooks"]).map(|webhook| {
            (webhook, items(&webhook["rules"]).flat_map(|rule| items(&rule["apiGroups"])).collect())
        });
        for (webhook, groups) in admission.chain([conversion]) {
            let Some(service) = webhook["clientConfig"]["service"]["name"].as_str() else {
                continue;
            };
            for group in groups.into_iter().filter_map(Value::as_str) {
                by_group.entry(group.into()).or_default().extend(servers_behind(objects, service));
            }
        }
    }
    let servers = |group: &str| by_group.get(group).into_iter().flatten().cloned().collect();
    for index in custom {
        let ObjectWork { address, turn, .. } = &mut objects[*index];
        turn.servers = servers(address.kind.split_once('.').unwrap_or_default().1);
        turn.possible_servers = servers("*");
    }
}

fn servers_behind(objects: &[ObjectWork], service: &str) -> Vec<String> {
    let of_kind = |kind| objects.iter().filter(move |it| it.address.kind == kind);
    let services = of_kind("Service").filter(|it| it.address.local_name() == service);
    let selectors: Vec<_> =
        services.filter_map(|it| it.body["spec"]["selector"].as_object()).collect();
    let selected = |deployment: &&ObjectWork| {
        let labels = &deployment.body["spec"]["template"]["metadata"]["labels"];
        selectors.iter().any(|selector| selector.iter().all(|(key, value)| labels[key] == *value))
    };
    of_kind("Deployment.apps").filter(selected).map(|it| it.address.local_name().into()).collect()
}

/// Collects the names that a pod in `value` gives under keys that start with one of `keys`, such
/// as those of the Secrets that it mounts or reads as variables.
pub(crate) fn names_under<'a>(value: &'a Value, keys: &[&str]) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::from_iter(items(value).flat_map(|item| names_under(item, keys)));
    for (key, field) in value.as_object().into_iter().flatten() {
        if keys.iter().any(|start| key.starts_with(start)) {
            names.extend(field.as_str().or(field["name"].as_str()));
        }
        names.extend(names_under(field, keys));
    }
    names
}
