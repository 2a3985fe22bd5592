//! How a dry run goes past a deletion. It supposes that the resource has gone, in a state of its
//! own, and every other rule applies as it is.

use quittance_ledger::fact::Flag;
use quittance_ledger::{Event, Proof, Tie, evidence, fact};
use quittance_replay::Resource;

use crate::context::{Halt, Planner, Progress};
use crate::keep_and_shared::keep;
use crate::ownership::settling;
use crate::world::stack::ABANDONED;
use crate::world::{Absence, members};

pub(crate) const SUPPOSED_GONE: Flag = Flag("supposed_gone");
/// The revision's steps would have changed it before the pruning.
pub(crate) const SUPPOSED_CHANGED: Flag = Flag("supposed_changed");

/// Takes the place of a request for the resource, and of a wait for its service.
pub(crate) fn suppose_gone(p: &mut Planner, resource: &Resource) -> Progress {
    // A kept queue record has its work cancelled, and then stays.
    if let Some(key) = keep::kept_by(p, resource) {
        return settling::except(p, resource, &format!("kept by `{key}`"));
    }
    p.idle(resource)?;
    let ended = match p.server_time(&resource.address.place, p.now) {
        Err(Halt::Unreadable(_)) => p.now,
        time => time?,
    };
    let facts = evidence([SUPPOSED_GONE.set()]);
    _ = p.record::<()>(Event::Noted { resource: resource.id, facts });
    settling::absent(p, resource, &Absence::by(Proof::Read), ended)
}

/// Says whether a stack that is supposed gone would have deleted `member`.
pub(super) fn went_with_its_stack(p: &Planner, member: &Resource) -> bool {
    let stack = member.parent().filter(|_| member.tie() == Some(Tie::Member));
    stack.map(|it| p.state.resource(it)).is_some_and(|stack| {
        SUPPOSED_GONE.of(stack)
            && !members::is_retained(member)
            && !fact::MOVED.of(member)
            && ABANDONED.of(stack).all(|id| Some(id) != fact::LOGICAL_ID.of(member))
    })
}

/// Says whether `user` will go on using what it uses now. One that steps would change may not.
pub(crate) fn goes_on_using(p: &Planner, user: &Resource) -> bool {
    !p.state.is_to_go(user) && !p.state.lineage(user).any(|it| SUPPOSED_CHANGED.of(it))
}
