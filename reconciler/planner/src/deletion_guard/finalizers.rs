//! A deletion that a finalizer delays: when it counts as stuck, and what the user is told.

use std::time::Duration;

use quittance_ledger::{ClusterAccess, Operation, Place, Tie};
use quittance_replay::{Resource, Standing, shell_word};

use super::finalizer_needs::needed_by;
use crate::context::{Freshness, Halt, Planner, Progress};
use crate::ownership;
use crate::world::Phase;
use crate::world::object::{self, Live, NAMESPACE, items};

/// Most finalizers finish within this, and until then the usual order holds.
const GRACE: Duration = Duration::from_secs(10);
/// A namespace does not report the finalizers of its pods, which usually get 30 s to end.
const POD_GRACE: Duration = Duration::from_secs(45);
/// These only wait for an object's dependants.
const OF_THE_COLLECTOR: [&str; 2] = ["foregroundDeletion", "orphan"];
const STRIP: &str = r#"{"metadata":{"finalizers":null}}"#;
const MOST_NAMED: usize = 5;

/// An object whose deletion has waited too long.
pub(super) struct Stuck<'a> {
    pub object: &'a Resource,
    /// Empty for a namespace that waits for those of its contents.
    pub finalizers: Vec<&'a str>,
}

/// Returns those of the `later` resources that must wait for the `peers` that have not gone.
pub(crate) fn held_back<'a>(
    p: &mut Planner<'a>,
    peers: &[&'a Resource],
    later: &[&'a Resource],
) -> Progress<Vec<&'a Resource>> {
    let (mut stuck, mut going) = (Vec::new(), Vec::new());
    let mut holds_all = p.state.teardown.is_none() || p.is_dry_run;
    let is_delayed = |it: &&&Resource| p.removals.get(&it.id).is_some_and(Result::is_err);
    for peer in Vec::from_iter(peers.iter().filter(is_delayed).filter(|_| !holds_all)) {
        match find_stuck(p, peer, peer) {
            Ok(found) if !found.is_empty() => stuck.extend(found),
            Err(Halt::Pending) => return Err(Halt::Pending),
            _ => holds_all = true,
        }
        going.push(*peer);
    }
    let held = match (!holds_all).then(|| needed_by(p, &stuck, &going, later)) {
        Some(Ok(needed)) => needed,
        Some(Err(Halt::Pending)) => return Err(Halt::Pending),
        _ => later.to_vec(),
    };
    for stuck in stuck.iter().take(MOST_NAMED) {
        p.plan.notices.insert(stuck.object.id, notice(p, stuck, &held));
    }
    Ok(held)
}

/// Looks at `object` and its dependants, which go with `root`.
fn find_stuck<'a>(
    p: &mut Planner<'a>,
    root: &Resource,
    object: &'a Resource,
) -> Progress<Vec<Stuck<'a>>> {
    if !matches!(object.address.place, Place::Cluster(_)) {
        return Ok(Vec::new());
    }
    let deletion = root.request.as_ref().filter(|it| it.operation == Operation::Delete);
    let since = deletion.map_or(p.phase_began().at, |it| it.sent.at.max(p.phase_began().at));
    if p.pause_until(since + GRACE.min(p.teardown_timeout() / 2)).is_err() {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    if object.standing == Standing::Owned {
        let fresh = Freshness::after(p.phase_began()).asked_from(since + Duration::from_millis(1));
        let sighting = ownership::same(object, p.presence(object, fresh)?);
        if let Some(sighting) = sighting.filter(|it| it.phase == Phase::Deleting) {
            let names =
                items(&Live::of(sighting)["metadata"]["finalizers"]).flat_map(|it| it.as_str());
            let finalizers = Vec::from_iter(names.filter(|it| !OF_THE_COLLECTOR.contains(it)));
            let has_stuck_contents = object.is(NAMESPACE)
                && (object::awaits_finalizers(sighting) || p.now >= since + POD_GRACE);
            if !finalizers.is_empty() || has_stuck_contents {
                found.push(Stuck { object, finalizers });
            }
        }
    }
    for child in p.state.children(object).filter(|it| it.tie() == Some(Tie::Dependant)) {
        found.extend(find_stuck(p, root, child)?);
    }
    Ok(found)
}

fn notice(p: &Planner, Stuck { object, finalizers }: &Stuck, held: &[&Resource]) -> String {
    let (state, address) = (p.state, &object.address);
    let held =
        held.iter().filter(|it| it.standing == Standing::Owned).map(|it| it.address.to_string());
    let earlier = state.steps.iter().filter(|it| {
        state.is_torn_down() && object.step.is_some_and(|step| state.depends_on(step, it.id))
    });
    let mut held = Vec::from_iter(earlier.map(|it| format!("step {}", it.spec.id)).chain(held));
    let more = held.len().saturating_sub(MOST_NAMED);
    held.truncate(MOST_NAMED);
    held.extend((more > 0).then(|| format!("{more} more")));
    let held = if held.is_empty() { "nothing else".into() } else { held.join(", ") };
    let (run, name) =
        (&state.opening.run, shell_word(&format!("{}/{}", address.kind, address.name)));
    let limit = humantime::format_duration(p.teardown_timeout());
    let leave = format!(
        "The wait lasts up to {limit}. To leave it there, stop this process and run: quittance waive {run} {name} --reason TEXT && quittance teardown {run}"
    );
    if finalizers.is_empty() {
        let look = format!("kubectl describe namespace {0}; kubectl get pods -n {0}", address.name);
        return format!(
            "{address} waits for what is in it, and holds back {held}\nTo see what that is: {look}\n{leave}"
        );
    }
    let namespace = address.namespace().map(|it| format!(" -n {it}")).unwrap_or_default();
    let cluster = match &address.place {
        Place::Cluster(name) => {
            state.opening.scope.clusters.get(name).and_then(|it| it.pin.as_ref())
        }
        _ => None,
    };
    // Without a context, the command could reach a namesake in another cluster.
    let context = match cluster.map(|pin| &pin.access) {
        Some(ClusterAccess::Context(name)) if !name.is_empty() => shell_word(name),
        _ => "CONTEXT".into(),
    };
    format!(
        "{address} waits for the finalizer {}, and holds back {held}\n\
        If no controller will finish it, and what it guards may stay, go on with: kubectl --context {context} patch {} {}{namespace} --type=merge -p '{STRIP}'\n{leave}",
        finalizers.join(" and "),
        address.kind.to_lowercase(),
        shell_word(address.local_name()),
    )
}
