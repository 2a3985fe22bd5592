//! Which objects `shared` covers, and the run's records of its writes to them.

use quittance_ledger::{Address, Origin, Place, fact};
use quittance_replay::{Resource, Stamp, Standing, State, Step, pattern_of, shell_word};
use wildmatch::WildMatch;

use crate::context::{Planner, records};
use crate::world::aws::{SHARED_BY_DEFAULT, name_in_arn};
use crate::world::object;

/// Says whether a pattern, `KIND` or `KIND/name`, names the object. The kind may have its group,
/// the name may have its namespace or be the end of an ARN, and `*` matches anything.
pub fn matches(pattern: &str, address: &Address) -> bool {
    let (kind, name) = pattern.split_once('/').unwrap_or((pattern, "*"));
    let matches_any =
        |pattern, texts: [&str; 2]| texts.iter().any(|it| WildMatch::new(pattern).matches(it));
    let kind_alone = address.kind.split('.').next().unwrap_or_default();
    let in_arn = name_in_arn(&address.name);
    matches_any(kind, [&address.kind, kind_alone.rsplit("::").next().unwrap_or_default()])
        && matches_any(name, [&address.name, in_arn.unwrap_or(address.local_name())])
}

pub(crate) fn is_shared_by_default(address: &Address) -> bool {
    matches!(address.place, Place::Region(_))
        && SHARED_BY_DEFAULT.iter().any(|it| matches(it, address))
}

/// Says whether a step's `patterns` share the object. One that stands for a whole kind leaves out
/// what lies in the run's own namespaces, which would otherwise never go.
fn is_listed(patterns: &[String], address: &Address, is_in_own_namespace: bool) -> bool {
    let has_a_name = |pattern: &str| {
        pattern.split_once('/').is_some_and(|(_, name)| !name.trim_matches(['*', '/']).is_empty())
    };
    patterns.iter().any(|it| matches(it, address) && (has_a_name(it) || !is_in_own_namespace))
}

/// Says whether the step shares the object.
pub(crate) fn covers(p: &Planner, step: &Step, address: &Address) -> bool {
    let is_in_own_namespace = || {
        records::owned_container(p, address).is_some()
            || object::namespace_of(address).is_some_and(|it| p.foreseen.contains(&it))
    };
    !step.spec.shared.is_empty() && is_listed(&step.spec.shared, address, is_in_own_namespace())
        || is_shared_by_default(address)
}

/// Says whether an object in one of the run's namespaces is shared, and so keeps that namespace.
pub(crate) fn is_shared_in_place(
    p: &Planner,
    address: &Address,
    record: Option<&Resource>,
) -> bool {
    let is_the_runs = record.is_some_and(|it| it.standing == Standing::Owned);
    let mut steps = p.state.steps.iter();
    !is_the_runs
        && (was_written(p.state, address)
            || steps.any(|step| is_listed(&step.spec.shared, address, true)))
}

/// Says whether the resource is shared although it has the run's marks: a command put them on, or
/// a later revision began to share it.
pub(crate) fn spares(state: &State, resource: &Resource) -> bool {
    let is_listed_for = |object: &Resource, is_in_own_namespace| {
        let mut since = object
            .step
            .iter()
            .flat_map(|step| state.step(*step).definitions_since(object.recorded));
        let is_claimed = object.claim.is_some() || object.is_made_by_a_call();
        let predates = is_claimed && state.revision_at(object.recorded) < state.revision();
        (matches!(object.origin, Some(Origin::Marked { .. })) || predates)
            && since.any(|spec| is_listed(&spec.shared, &object.address, is_in_own_namespace))
    };
    let is_going = |namespace: &Address| {
        state.at(namespace).any(|it| it.standing == Standing::Owned && !is_listed_for(it, false))
    };
    is_listed_for(resource, false)
        && is_listed_for(resource, object::namespace_of(&resource.address).iter().any(is_going))
}

pub(crate) fn is_record(resource: &Resource) -> bool {
    fact::SHARED.of(resource).is_some()
}

/// Says whether the run has written to a shared object at `address`, or may have.
pub(crate) fn was_written(state: &State, address: &Address) -> bool {
    state.at(address).any(|it| is_record(it) && it.standing != Standing::Released)
}

/// Returns when the run last wrote to any shared object.
pub(crate) fn last_write(state: &State) -> Stamp {
    let records = state.resources.iter().filter(|it| is_record(it));
    records.map(|it| it.touched).max().unwrap_or_default()
}

/// Says how to make `address` shared, in the words of the form that the run has.
pub(crate) fn how_to_share(state: &State, address: &Address) -> String {
    let pattern = pattern_of(address);
    match state.opening.is_one_line() {
        true => format!("give Quittance `--shared {}`", shell_word(&pattern)),
        false => format!("list `{pattern}` under `shared`"),
    }
}
