//! What the events beyond a journal's damage point to. It is reported, and never deleted.

use quittance_ledger::{Address, Entry, Event, Evidence, Origin, Place, StepKind, evidence, kind};
use quittance_planner::world::stack::SSM_PATHS;
use quittance_replay::{SoundPart, State, Step};

use crate::Error;
use crate::cloud::fact;
use quittance_ledger::Time;

const BEYOND_THE_DAMAGE: &str =
    "only an event beyond the damage names it; delete it yourself, or `waive` it";

/// The address, identity and facts of something that the run may have left.
type Lead = (Address, String, Evidence);

/// The first events of a salvage, and the state that they lead to.
#[derive(Default)]
pub(super) struct Draft {
    pub state: State,
    pub events: Vec<Event>,
}

impl Draft {
    pub fn fold(&mut self, event: Event, at: Time) -> Result<(), Error> {
        self.state.suppose(event, at).map_err(|it| Error::Internal(it.to_string()))
    }

    pub fn append(&mut self, event: Event) -> Result<(), Error> {
        self.events.push(event.clone());
        self.fold(event, Time::now())
    }
}

/// Records what the events beyond the damage name and no scan would find, so that the run reads it.
pub(super) fn carry_leads(draft: &mut Draft, sound: &SoundPart) -> Result<(), Error> {
    for Entry { event, .. } in &sound.later {
        if let Event::ClusterPinned { cluster, .. } = event
            && draft.state.opening.scope.clusters.get(cluster).is_some_and(|it| it.pin.is_none())
        {
            draft.append(event.clone())?;
        }
    }
    let leads = sound.later.iter().filter_map(|entry| lead(&entry.event, &sound.state));
    let state = &draft.state;
    let lost = unrecorded_submissions(state, &sound.later).chain(lost_ssm_paths(&sound.later));
    let lost: Vec<_> = lost.filter_map(|(name, why)| lost_claim(state, name, why)).collect();
    for (address, identity, mut facts) in leads.chain(lost) {
        let state = &draft.state;
        let claimed = state.at(&address).any(|it| it.claim.is_some());
        if state.places().contains(&address.place)
            && !claimed
            && state.known(&address, &identity).is_none()
        {
            facts.entry(fact::WHY.0.into()).or_insert(BEYOND_THE_DAMAGE.into());
            let origin = Origin::Sighted { step: None };
            draft.append(Event::Found { origin, address, identity, created: None, facts })?;
        }
    }
    Ok(())
}

/// Returns what `event` points to, if no scan would find it. The relatives of what the sound part
/// owns are derived again, so only those of other resources are leads.
fn lead(event: &Event, sound: &State) -> Option<Lead> {
    match event {
        Event::Found {
            origin: Origin::Derived { parent, .. }, address, identity, facts, ..
        } if parent.0 as usize >= sound.resources.len() => {
            Some((address.clone(), identity.clone(), facts.clone()))
        }
        Event::Claimed { address, nonce, facts, .. } if address.kind == kind::QUEUE_RECORD => {
            Some((address.clone(), nonce.clone(), facts.clone()))
        }
        // A placeholder in review has no tags, so a scan for the run's marks would miss it.
        Event::Prepared { change_set, .. } => {
            let arn = &change_set.stack_arn;
            let (region, name) = (arn.split(':').nth(3)?, arn.split('/').nth(1)?);
            let address = Address::new(kind::STACK, &Place::Region(region.into()), name);
            Some((address, arn.clone(), Evidence::new()))
        }
        _ => None,
    }
}

/// Makes a stand-in for something that cannot be read. It stays until a person waives it.
fn lost_claim(state: &State, name: String, why: &str) -> Option<Lead> {
    let address = Address::new(kind::LOST_CLAIM, state.places().first()?, &name);
    Some((address, name, evidence([fact::WHY.is(why)])))
}

/// Lists the queue steps that may have run but have no claim left. A queue's table is never
/// scanned, so their records are unresolved.
fn unrecorded_submissions(
    state: &State,
    later: &[Entry],
) -> impl Iterator<Item = (String, &'static str)> {
    let unrecorded = move |queue: &&Step| {
        let (mut claimed, mut started) = (!queue.resources.is_empty(), queue.attempt > 0);
        for Entry { event, .. } in later {
            match event {
                Event::Claimed { step, .. } => claimed |= *step == queue.id,
                Event::StepStarted { step } | Event::StepFinished { step, .. } => {
                    started |= *step == queue.id;
                }
                _ => {}
            }
        }
        !claimed && (started || later.is_empty())
    };
    let queues = state.steps.iter().filter(|step| step.spec.kind == StepKind::Queue);
    let why =
        "the step may have submitted one, and its claim is lost; look for it, then `waive` this";
    queues.filter(unrecorded).map(move |queue| (format!("record of step {}", queue.spec.id), why))
}

/// Lists the SSM paths in the events beyond the damage. The parameters below them carry no marks.
fn lost_ssm_paths(later: &[Entry]) -> impl Iterator<Item = (String, &'static str)> {
    let paths = later.iter().filter_map(|entry| match &entry.event {
        Event::Claimed { facts, .. } | Event::Noted { facts, .. } => Some(SSM_PATHS.of(facts)),
        _ => None,
    });
    let why = "only an event beyond the damage has this path; look there, then `waive` this";
    paths.flatten().map(move |path| (format!("parameters below {path}"), why))
}
