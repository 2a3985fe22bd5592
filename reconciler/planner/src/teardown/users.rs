//! What is built on an AWS resource goes before it.

use quittance_ledger::{Address, Time, fact};
use quittance_replay::{Resource, Standing};

use super::blockers::{Deletion, remove_early};
use super::stacks::clear_retained;
use crate::context::{Freshness, Planner, Progress, all};
use crate::ownership;
use crate::world::aws::use_key;
use crate::world::members::{living_stack_of, root_of};

/// Removes the run's resources that are built on what is at `used`.
pub(super) fn clear<'a>(p: &mut Planner<'a>, used: &Address, deletion: Deletion<'a>) -> Progress {
    let (state, root, key) = (p.state, deletion.root, use_key(&used.kind, &used.name));
    let users = p.index().by_use.get(key.as_str()).cloned().unwrap_or_default();
    let users = users.into_iter().filter(|it| it.was_owned() && it.id != root.id);
    all(users.map(|user| match living_stack_of(state, user) {
        Some(_)
            if !p.rules(root).is_stack() && root_of(state, user).id == root_of(state, root).id =>
        {
            clear_retained(p, user, deletion.deadline)
        }
        // Stacks have their own order, by their steps, parameters and imports.
        Some(_) => Ok(()),
        None if !state.is_to_go(user) && !is_still_built_on(p, user, &key)? => Ok(()),
        None => remove_early(p, user, deletion),
    }))
}

/// A tool goes on changing what it has made, so what that is built on is read anew before any goes.
pub(super) fn note_uses(p: &mut Planner, resource: &Resource) -> Progress {
    let is_untouched = resource.request.as_ref().is_none_or(|it| it.by_tool);
    if !resource.is_made_by_a_call() || resource.standing != Standing::Owned || !is_untouched {
        return Ok(());
    }
    p.idle(resource)?;
    let fresh = Freshness::after(resource.touched.max(p.teardown_began()));
    match ownership::same(resource, p.presence(resource, fresh)?) {
        Some(it) if fact::BUILT_ON.of(it).ne(fact::BUILT_ON.of(resource)) => {
            p.note(resource, [fact::BUILT_ON.is(fact::BUILT_ON.of(it))])
        }
        _ => Ok(()),
    }
}

/// Its record only says what it was built on when it was found.
fn is_still_built_on(p: &mut Planner, user: &Resource, key: &str) -> Progress<bool> {
    let sighting = ownership::same(user, p.presence(user, p.current(user))?);
    Ok(sighting.is_some_and(|it| fact::BUILT_ON.of(it).any(|used| used == key)))
}

/// Halts until the resource has been read with its users gone, since one may be what holds it.
pub(super) fn await_release<'a>(
    p: &mut Planner<'a>,
    resource: &'a Resource,
    deadline: Time,
) -> Progress {
    clear(p, &resource.address, Deletion { root: resource, deadline })?;
    let key = use_key(&resource.address.kind, &resource.address.name);
    let users = p.state.resources.iter().filter(|it| fact::BUILT_ON.of(it).any(|used| used == key));
    match users.filter_map(|it| it.settled).max() {
        Some(gone) => p.presence(resource, p.recent(gone.max(resource.touched))).map(drop),
        None => Ok(()),
    }
}
