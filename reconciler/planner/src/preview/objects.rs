//! What a step would do to a Kubernetes object that the run already has.

use quittance_ledger::Address;
use quittance_replay::Resource;

use super::Action;
use super::steps::Turn;
use crate::context::{Halt, Planner, Progress, records};
use crate::pruning;
use crate::steps::object_update::{self, Update, Way};
use crate::steps::slots;
use crate::world::object::{PLURAL, Role, mentions};
use crate::world::{ObjectWork, Sighting, Work};

pub(super) fn change(
    p: &mut Planner,
    turn: &mut Turn,
    resource: &Resource,
    sighting: &Sighting,
    object: &ObjectWork,
) -> Progress<Action> {
    let body = match object_update::due(p, turn.step, resource, object, sighting)? {
        Update::Apply(body) => body,
        update => return Ok(action_of(&update)),
    };
    // The server would try the change against things as they are, and not as they would be by then.
    let untried = |turn: &mut Turn, first: &Address| {
        turn.note(&format!(
            "the change of {} cannot be tried before that of {first}",
            object.address
        ));
        Ok(Action::Update)
    };
    if let Some(definition) = changed_definition(p, turn, resource) {
        return untried(turn, definition);
    }
    let tried = object_update::try_change(p, resource, &body);
    // An admission plugin refuses as a missing permission does.
    if matches!(tried, Ok(Way::None(_)) | Err(Halt::Unreadable(_))) {
        let names = mentions(&body);
        if let Some(needed) = p.foreseen.iter().filter(|new| names.contains(new.local_name())).min()
        {
            return untried(turn, needed);
        }
    }
    match tried? {
        Way::Taken { holder: Some(holder), .. } if is_freed(p, turn, holder, object)? => {
            Ok(Action::Update)
        }
        Way::None(cause) => {
            Err(Halt::Failed(format!("{} would be refused: {cause}", object.address)))
        }
        way => object_update::after_trying(p, resource, body, way).map(|it| action_of(&it)),
    }
}

fn action_of(update: &Update) -> Action {
    match update {
        Update::Unneeded => Action::Unchanged,
        Update::Apply(_) => Action::Update,
        Update::Replace => Action::Replace,
    }
}

/// The definition of a custom resource's kind, if the revision would have changed it by now.
fn changed_definition<'a>(p: &Planner<'a>, turn: &Turn, custom: &Resource) -> Option<&'a Address> {
    let group = custom.address.kind.split_once('.')?.1;
    let name = format!("{}.{group}", PLURAL.of(custom)?);
    let mut changed = turn.deployment.written.iter().map(|id| &p.state.resource(*id).address);
    changed.find(|it| {
        Role::of(&it.kind) == Role::Definition
            && it.name == name
            && it.place == custom.address.place
    })
}

/// Says whether the object with the identity `holder` gives up its port or address in this revision.
fn is_freed(p: &mut Planner, turn: &Turn, holder: &str, object: &ObjectWork) -> Progress<bool> {
    let Some(holder) = records::owned(p, holder) else { return Ok(false) };
    let Work::Kubernetes(work) = turn.work else { return Ok(false) };
    match work.objects.iter().find(|it| it.address == holder.address) {
        Some(manifest) => Ok(slots::gives_way(manifest, object)),
        None => pruning::will_drop(p, holder),
    }
}
