//! What each scan covers and when it is taken, and the sweep for the marks of open claims.

pub mod churn;
pub mod exclusive;
pub(crate) mod findings;
mod tracked;

use std::collections::BTreeSet;

use quittance_ledger::{Evidence, Place, Time, fact};
use quittance_replay::{Resource, State};

use crate::context::{Freshness, Halt, Planner, Progress, Reach, all, secrets};
use crate::keep_and_shared::shared;
use crate::ownership::{claims, settling};
use crate::world::{Class, Extent, Fault, Horizon, Inventory, Select, Survey};

/// A scan covers what the run claimed or declared, so that a narrow role can finish it.
pub(crate) fn survey_of(p: &Planner, place: &Place) -> Survey {
    let (state, scope) = (p.state, &p.state.opening.scope);
    let (declared, exclusive) = match place {
        Place::Region(_) => scope.aws.as_ref().map(|aws| (&aws.kinds[..], aws.exclusive)),
        Place::Cluster(name) => {
            let exclusive = state.exclusive_clusters.contains_key(name);
            scope.clusters.get(name).map(|cluster| (&cluster.kinds[..], exclusive))
        }
        Place::Host(_) | Place::Ledger => None,
    }
    .unwrap_or_default();
    let mut kinds = BTreeSet::from_iter(declared.iter().map(|kind| (kind.as_str(), None)));
    let mut open = p.policy().account_wide || exclusive;
    let is_all_on_record = matches!(place, Place::Region(_)) && tracked::saw_all_in_aws(state);
    // Neither of these puts a mark on anything at its address.
    let is_of_a_tool = |it: &Resource| it.is_a_call() || is_all_on_record && shared::is_record(it);
    for resource in state.resources.iter().filter(|it| it.claim.is_some() && !is_of_a_tool(it)) {
        let address = &resource.address;
        if address.place == *place {
            kinds.insert((address.kind.as_str(), address.namespace()));
        }
        match (p.rules(resource).properties().reach, place) {
            (Reach::Objects(kind), Place::Cluster(_)) if claims::is_open(resource) => {
                _ = kinds.insert((kind, None))
            }
            (Reach::Anything, _) => open |= !is_all_on_record,
            _ => {}
        }
    }
    if exclusive && matches!(place, Place::Region(_)) {
        // What has members can bring things of any type into the account.
        let groups = p.kinds.registered().filter(|(_, rules)| rules.is_stack());
        kinds.extend(groups.map(|(kind, _)| (kind, None)));
    }
    // A lost event may have claimed anything.
    let everything = open && declared.is_empty() || state.lost_events;
    let kinds =
        kinds.into_iter().map(|(kind, namespace)| (kind.to_owned(), namespace.map(String::from)));
    let select = match (exclusive, p.policy().account_wide) {
        (true, false) => Select::Everything,
        (_, true) => Select::AnyRun,
        _ => Select::Run(state.opening.uid.clone()),
    };
    let narrows = matches!(select, Select::Run(_)) && !state.lost_events;
    let extent = horizon(state, place).filter(|_| narrows).map_or(Extent::All, Extent::NewSince);
    let open_claims = open_claims(state)
        .filter_map(|it| Some((it.claim.as_ref()?.nonce.clone(), claims::opened_in(it, place)?)));
    let (kinds, open_claims) = ((!everything).then(|| kinds.collect()), open_claims.collect());
    // Nobody declared such a cluster, so nobody could narrow its `kinds` to what the role may list.
    let may_be_denied =
        matches!(place, Place::Cluster(name) if state.joined_clusters.contains(name));
    Survey { place: place.clone(), kinds, select, extent, open_claims, may_be_denied }
}

fn open_claims(state: &State) -> impl Iterator<Item = &Resource> {
    state.resources.iter().filter(|it| claims::is_open(it))
}

/// Returns the moment before which the run had made nothing in `place`, and handed out no mark.
fn horizon(state: &State, place: &Place) -> Option<Horizon> {
    let first_open = open_claims(state).find_map(|it| Some((it, claims::opened_in(it, place)?)));
    let made = state.resources.iter().filter(|it| it.claim.is_some() && it.address.place == *place);
    let time = made.filter_map(|it| it.created).chain(first_open.map(|(_, time)| time)).min()?;
    let names = first_open.map(|(claim, _)| fact::BEFORE.all(claim)).unwrap_or_default();
    let strip_place = |(key, tokens): (String, String)| {
        Some((key.strip_prefix(&format!("{place}/"))?.to_owned(), tokens))
    };
    Some(Horizon { time, names: Evidence::from_iter(names.into_iter().filter_map(strip_place)) })
}

/// Waits for a region's index of tags, and demands an answer from after that and every change.
pub(crate) fn await_index(p: &mut Planner, place: &Place) -> Progress<Freshness> {
    let indexed = indexed_from(p, place);
    let lagging = |_| Halt::waiting("AWS's listings and its index of tags to catch up");
    let waited = p.pause_until(indexed).map_err(lagging);
    p.report("run", waited).map(|()| p.after_all_changes().asked_from(indexed))
}

/// Returns when a region's listings and tag index are taken to show all that commands marked.
fn indexed_from(p: &Planner, place: &Place) -> Time {
    let state = p.state;
    let holders = state.steps.iter().filter(|step| step.had_an_open_claim());
    let cleanups = holders.clone().filter_map(|step| step.cleanup).map(|it| state.resource(it));
    let cleanups = cleanups.filter(|it| it.request.is_some()).map(|it| it.touched.at);
    let ended = holders.filter_map(|step| Some(step.last_finish()?.stamp.at)).chain(cleanups).max();
    match ended.filter(|_| matches!(place, Place::Region(_)) && !tracked::saw_all_in_aws(state)) {
        Some(ended) => ended.max(state.clock_changed) + p.policy().settle.max(state.listing_lag),
        None => Time::default(),
    }
}

/// Lists what a scan could not list. An API group that the run itself registered goes with the run.
pub(crate) fn unlisted(state: &State, inventory: &Inventory) -> Vec<String> {
    inventory
        .unlisted(|address| state.at(address).any(|it| it.identity.is_some() && !it.is_sighted()))
}

pub(crate) fn survey<'a>(
    p: &mut Planner<'a>,
    place: &Place,
    fresh: Freshness,
) -> Progress<&'a Inventory> {
    secrets::require_secrets_in(p, place)?;
    p.observe(place.clone(), fresh, |p| survey_of(p, place))
}

/// Binds whatever carries the mark of an open claim, anywhere in the scope.
pub(crate) fn sweep(p: &mut Planner, fresh: Freshness) -> Progress {
    all(p.state.places().iter().map(|place| sweep_in(p, place, fresh)))
}

fn sweep_in(p: &mut Planner, place: &Place, fresh: Freshness) -> Progress {
    match survey(p, place, fresh) {
        Ok(inventory) => {
            findings::bind_marked(p, inventory)?;
            Inventory::failure(&unlisted(p.state, inventory)).map_or(Ok(()), |gaps| {
                Err(Halt::Unreadable(Fault::new(Class::Unavailable, gaps, "")))
            })
        }
        Err(Halt::Unreadable(_)) if settling::place_is_gone(p, place)? => Ok(()),
        Err(halt) => Err(halt),
    }
}
