//! Accounts and clusters that the run has to itself, where anything new is residue.

use quittance_ledger::{Place, fact};
use quittance_replay::State;
use wildmatch::WildMatch;

use super::churn::{self, Listed};
use crate::context::{Planner, records};
use crate::evidence::indexed;
use crate::keep_and_shared::shared;
use crate::world::Sighting;
use crate::world::object;

/// Names a resource in the baseline of an exclusive place.
pub fn baseline_key(sighting: &Sighting) -> String {
    let kind = indexed::service_kind(sighting).unwrap_or_else(|| sighting.address.kind.clone());
    format!("{kind} {}", sighting.identity)
}

/// Says why something that the run has no record of is residue, if its place is exclusive.
pub(super) fn why_new(p: &Planner, sighting: &Sighting, listed: &Listed) -> Option<String> {
    let (state, address) = (p.state, &sighting.address);
    let place = match &address.place {
        Place::Region(_) if state.opening.scope.aws.as_ref()?.exclusive => "account",
        Place::Cluster(name) if state.exclusive_clusters.contains_key(name) => "cluster",
        _ => return None,
    };
    // A baseline has what no row could read at the time under its ARN.
    let by_arn = fact::ARN
        .of(sighting)
        .and_then(|arn| Some(format!("AWS::{} {arn}", arn.split(':').nth(2)?)));
    let expected = [baseline_key(sighting)].iter().chain(&by_arn).any(|it| state.baseline.contains(it))
            || is_ignored(state, sighting)
            // It comes with its VPC, and the baseline of an earlier release leaves it out.
            || address.kind == "AWS::EC2::SecurityGroup" && fact::IMPLICIT.of(sighting)
            || object::is_provided(address)
            || records::owned_container(p, address).is_some()
            || churn::is_churn(sighting, listed)
            || shared::was_written(state, address);
    (!expected)
        .then(|| format!("it is new in an exclusive {place}; list it in `ignore` if it may stay"))
}

/// Says whether the `ignore` of its account or cluster names `sighting`.
pub(super) fn is_ignored(state: &State, sighting: &Sighting) -> bool {
    let address = &sighting.address;
    let service = indexed::service_kind(sighting);
    let names = [&address.name, &address.kind, &sighting.identity].map(String::as_str);
    let names = names.into_iter().chain([address.local_name()]);
    let names = names.chain(fact::ARN.of(sighting)).chain(service.as_deref());
    let is_named = |pattern: &String| names.clone().any(|it| WildMatch::new(pattern).matches(it));
    match &address.place {
        Place::Cluster(name) => (state.exclusive_clusters.get(name).into_iter().flatten())
            .any(|pattern| is_named(pattern) || shared::matches(pattern, address)),
        _ => state.opening.scope.aws.iter().flat_map(|aws| &aws.ignore).any(is_named),
    }
}
