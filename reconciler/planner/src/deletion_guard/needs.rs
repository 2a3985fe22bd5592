//! What a resource that stays cannot do without, and so stays too.

use quittance_ledger::{Operation, Place, fact, kind};
use quittance_replay::{Resource, Standing, State};

use super::{has_served_nobody, is_discarded};
use crate::context::{Freshness, Planner, Progress, is_holder};
use crate::ownership;
use crate::world::aws::use_key;
use crate::world::object::{self, Live, Role, items, mentions};
use crate::world::{Sighting, access, members, stack, volumes};

/// Returns what stays by a promise, and is built on the AWS resource `used`. A person who waives a
/// whole stack takes that one over, and nothing else.
pub(crate) fn kept_user<'a>(
    p: &mut Planner<'a>,
    used: &'a Resource,
) -> Progress<Option<&'a Resource>> {
    if !matches!(used.address.place, Place::Region(_)) {
        return Ok(None);
    }
    let kept = p.index().exceptions.iter().filter(|it| it.standing == Standing::Excepted);
    user_in_aws(p, used, kept.copied().collect())
}

/// Returns what is being spared and may need `used`.
pub(super) fn spared_user<'a>(
    p: &mut Planner<'a>,
    used: &'a Resource,
) -> Progress<Option<&'a Resource>> {
    let state = p.state;
    match used.address.place {
        _ if p.replacing == Some(used.id) => Ok(None),
        Place::Region(_) => {
            user_in_aws(p, used, state.resources.iter().filter(|it| it.spared).collect())
        }
        Place::Cluster(_) => {
            let is_neighbour =
                |it: &&Resource| it.address.place == used.address.place && it.id != used.id;
            let waived = p.index().exceptions.iter().filter(|it| it.is_waived_object());
            let holders = Vec::from_iter(
                p.index().holders.iter().chain(waived).copied().filter(is_neighbour),
            );
            for holder in holders {
                if is_secret_of(p, used, holder) || holder.spared && is_used_by(p, used, holder)? {
                    return Ok(Some(holder));
                }
            }
            Ok(None)
        }
        Place::Host(_) | Place::Ledger => Ok(None),
    }
}

/// A stack is given the subnets and keys of others as parameters. Imports are found as relatives.
fn user_in_aws<'a>(
    p: &mut Planner<'a>,
    used: &'a Resource,
    staying: Vec<&'a Resource>,
) -> Progress<Option<&'a Resource>> {
    let state = p.state;
    let (mut parts, mut names) = (vec![used], Vec::new());
    while let Some(part) = parts.pop().filter(|_| !staying.is_empty()) {
        names.extend(part.names().map(String::from));
        names.push(use_key(&part.address.kind, &part.address.name));
        parts.extend(members::of(state, part).filter(|it| it.standing == Standing::Owned));
    }
    for user in staying.into_iter().filter(|user| state.lineage(user).all(|it| it.id != used.id)) {
        let mut given = Vec::from_iter(fact::USES.of(user).chain(fact::BUILT_ON.of(user)));
        if user.is(kind::STACK) {
            let detail = sight(p, user)?.and_then(Sighting::detail::<stack::Detail>);
            given.extend(
                detail
                    .into_iter()
                    .flat_map(|it| it.parameters.values())
                    .flat_map(|it| it.split(',')),
            );
        }
        if given.iter().any(|value| names.iter().any(|it| it == value)) {
            return Ok(Some(user));
        }
    }
    Ok(None)
}

/// A volume can be of no use without the password that was generated for it. Helm's record of a
/// release is no such Secret, and would keep Helm from installing again.
fn is_secret_of(p: &Planner, secret: &Resource, holder: &Resource) -> bool {
    let state = p.state;
    let is_a_candidate = secret.is("Secret")
        && object::helm_release_of(&secret.address).is_none()
        && secret.address.namespace() == holder.address.namespace()
        && is_holder(p.kinds, &holder.address, holder);
    if !is_a_candidate || is_discarded(p, holder) || has_served_nobody(state, holder) {
        return false;
    }
    let is_made_with_it = (secret.step, secret.attempt) == (holder.step, holder.attempt);
    let mut read = state.lineage(holder).flat_map(|it| volumes::SECRETS.of(it));
    match state.is_to_go(secret) {
        true => {
            (state.is_to_go(holder) || holder.standing == Standing::Waived)
                && (is_made_with_it || read.any(|it| it == secret.address.local_name()))
        }
        false => is_made_with_it,
    }
}

/// A command may delete a Secret and make it again with the same value, as Helm does for a hook.
/// Such a Secret is no leftover of its attempt, since the earlier one cannot be had back.
pub(super) fn is_a_renewed_secret(state: &State, secret: &Resource) -> bool {
    let is_renewed = |old: &Resource| {
        let deletion = old.request.as_ref().filter(|it| it.operation == Operation::Delete);
        (old.step, old.attempt) != (secret.step, secret.attempt)
            && deletion.is_some_and(|it| it.by_tool)
    };
    secret.is("Secret")
        && object::helm_release_of(&secret.address).is_none()
        && state.at(&secret.address).any(is_renewed)
}

/// Says whether the spared object `user` names `used`, or cannot be finalized without it.
fn is_used_by<'a>(p: &mut Planner<'a>, used: &Resource, user: &Resource) -> Progress<bool> {
    let role = Role::of(&user.address.kind);
    if !matches!(role, Role::Workload | Role::Custom) {
        return Ok(false);
    }
    let Some(object) = sight(p, user)?.map(Live::of) else { return Ok(false) };
    let in_reach = used
        .address
        .namespace()
        .zip(user.address.namespace())
        .is_none_or(|(one, other)| one == other);
    if in_reach && mentions(object).contains(used.address.local_name()) {
        return Ok(true);
    }
    let has_finalizers = items(&object["metadata"]["finalizers"]).next().is_some();
    Ok(role == Role::Custom && has_finalizers && comes_with_the_operator(p, used, user)?)
}

/// Without its operator, a custom resource with a finalizer could never be deleted. The operator is
/// taken to be all that goes together with a role for the resource's API group.
fn comes_with_the_operator(
    p: &mut Planner,
    object: &Resource,
    custom: &Resource,
) -> Progress<bool> {
    let (state, group) = (p.state, custom.address.kind.split_once('.').unwrap_or_default().1);
    let peers = object.step.into_iter().flat_map(|step| state.resources_of(state.step(step)));
    let roles = peers.filter(|peer| {
        access::is_a_role(&peer.address) && peer.standing == Standing::Owned && state.is_to_go(peer)
    });
    for role in roles {
        if sight(p, role)?.is_some_and(|role| mentions(Live::of(role)).contains(group)) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn sight<'a>(
    p: &mut Planner<'a>,
    resource: &Resource,
) -> Progress<Option<&'a Sighting>> {
    let presence = p.presence(resource, Freshness::after(p.phase_began()))?;
    Ok(ownership::same(resource, presence))
}
