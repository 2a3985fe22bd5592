//! What the drivers would say of the model.

use std::sync::Arc;
use std::time::Duration;

use quittance_executor::cloud::fact::{Millis, Policy};
use quittance_executor::cloud::*;
use quittance_ledger::{Evidence, Place, Proof, Time, kind};
use quittance_planner::deletion_guard::IsEmpty;
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::kinds::service::ListCallers;
use quittance_planner::kinds::{job, queue_record};
use quittance_planner::steps::shared_objects::Compare;
use quittance_planner::world::object::MANIFEST_DIGEST;
use quittance_planner::world::stack::{Detail, FindRootCause, NamedChangeSet, placeholder_marks};
use quittance_planner::world::volumes::{self, ListMounts, Volume};
use quittance_planner::world::{Attempt, ChangeSetPhase, ChangeSetView, ReadChangeSet, Work};

use crate::aws::{self, Sort};
use crate::cloud::Model;
use crate::world::stacks::{CUSTOM, Member, log_group_of};
use crate::world::{SETTLE, Thing, World};
use quittance_planner::evidence::unidentified::{self, Reading, StackReport};
use quittance_planner::steps::object_update::{TryChange, Way};

/// The model knows the answer to a query of this type.
pub trait Known: Query {
    fn answer(&self, model: &Model, world: &mut World) -> Self::Answer;

    /// Says whether the query fails for good once the cluster is lost.
    fn needs_the_cluster(&self) -> bool {
        self.batch_key().is_some_and(|(place, _)| is_cluster(place))
    }

    fn failure(&self, _: &mut World, injected: Option<Class>) -> Option<Class> {
        injected
    }

    fn note_failure(&self, _: &mut World) {}
}

fn is_cluster(place: &Place) -> bool {
    matches!(place, Place::Cluster(_))
}

impl Known for Attempt {
    fn answer(&self, model: &Model, _: &mut World) -> Arc<Work> {
        model.files.iter().find(|step| step.spec.id == self.id).unwrap().work.clone()
    }
}

impl Known for ReadPresence {
    fn answer(&self, _: &Model, world: &mut World) -> Presence {
        presence(world, &self.0)
    }
}

impl Known for ReadAddress {
    fn answer(&self, _: &Model, world: &mut World) -> Presence {
        Presence::read(world.at(&self.0.address).map(|it| sight(world, it)))
    }
}

impl Known for Diagnose {
    fn answer(&self, _: &Model, _: &mut World) -> Cause {
        Cause::default()
    }
}

impl Known for ListMounts {
    fn answer(&self, _: &Model, world: &mut World) -> Vec<Sighting> {
        let mounts = |it: &&Thing| {
            it.address.kind == volumes::STATEFUL_SET && World::claim_of(&it.address) == self.0
        };
        world.living().filter(mounts).map(|it| sight(world, it)).collect()
    }
}

impl Known for ListContents {
    fn answer(&self, _: &Model, world: &mut World) -> Inventory {
        let contents = world.at(&self.0).into_iter().flat_map(|it| world.contents(it));
        Inventory {
            sightings: contents.map(|it| sight(world, it)).collect(),
            ..Inventory::default()
        }
    }

    fn needs_the_cluster(&self) -> bool {
        true
    }
}

impl Known for ListCallers {
    fn answer(&self, _: &Model, _: &mut World) -> Self::Answer {
        Default::default()
    }
}

impl Known for IsEmpty {
    fn answer(&self, _: &Model, world: &mut World) -> bool {
        world.at(&self.0.address).is_none_or(|it| !it.holds_data())
    }

    fn note_failure(&self, world: &mut World) {
        world.maybe_full.push(self.0.address.clone());
    }
}

impl Known for Compare {
    fn answer(&self, _: &Model, _: &mut World) -> Vec<String> {
        Vec::new()
    }
}

impl Known for TryChange {
    fn answer(&self, _: &Model, _: &mut World) -> Way {
        Way::InPlace
    }
}

impl Known for FindRootCause {
    fn answer(&self, _: &Model, world: &mut World) -> Cause {
        let undeleted = world.known(self.0.id()).into_iter().flat_map(|it| &it.stack.undeleted);
        let names = undeleted.flat_map(|(_, members)| members).map(|it| &*it.address.name);
        Cause::new(Vec::from_iter(names).join(" "), "")
    }
}

impl Known for ReadClock {
    fn answer(&self, _: &Model, world: &mut World) -> Time {
        world.server_time(world.now)
    }
}

impl Known for MakeContact {
    fn answer(&self, _: &Model, world: &mut World) -> Contact {
        Contact { time: world.server_time(world.now), undated: Evidence::new() }
    }
}

impl Known for ListRelatives {
    fn answer(&self, _: &Model, world: &mut World) -> Vec<Relative> {
        if Sort::of(&self.0.address).is_some() {
            return aws::reads::relatives(world, &self.0);
        }
        let (Target { address, identity, .. }, world) = (&self.0, &*world);
        let all = |relation: Relation, fits: &dyn Fn(&Thing) -> bool| {
            relation.of(world.living().filter(|it| fits(it)).map(|it| sight(world, it)))
        };
        let Some(id) = identity else {
            let is_dead_namesake = |id: &String| {
                world.known(id).is_some_and(|it| it.address == *address && !world.is_living(it))
            };
            return all(Relation::Orphan, &|it| it.owners.iter().any(is_dead_namesake));
        };
        let named = match &*address.kind {
            crate::world::stacks::FUNCTION => Some(log_group_of(address)),
            volumes::STATEFUL_SET => Some(World::claim_of(address)),
            _ => None,
        };
        let made_for_it =
            |it: &Thing, kind| it.cause.as_ref() == Some(id) && it.address.kind == kind;
        let roster = world.known(id).into_iter().flat_map(|it| &it.stack.roster);
        [
            Relation::Member.of(roster.map(|it| sight_member(world, id, it))),
            all(Relation::Dependant, &|it| it.address.kind == "Pod" && it.owners.contains(id)),
            all(Relation::Orphan, &|it| made_for_it(it, "Pod") && it.owners.is_empty()),
            all(Relation::ProvisionedFor, &|it| made_for_it(it, "PersistentVolume")),
            all(Relation::ProvisionedIn, &|it| {
                let claim = it.cause.as_ref().and_then(|it| world.known(it));
                claim.is_some_and(|it| {
                    made_for_it(it, volumes::VOLUME_CLAIM) && !world.is_living(it)
                })
            }),
            all(Relation::NamedAfter, &|it| Some(&it.address) == named.as_ref()),
            all(Relation::SameName, &|it| it.address == *address && it.id != *id),
        ]
        .concat()
    }
}

impl Known for Search {
    fn answer(&self, _: &Model, world: &mut World) -> Inventory {
        let found = world.living().filter(|it| {
            let is_marked = it.marks.run == crate::scenario::UID && it.address.place == self.place;
            is_marked || it.owners.iter().any(|id| self.owners.contains(id))
        });
        Inventory { sightings: found.map(|it| sight(world, it)).collect(), ..Inventory::default() }
    }

    fn needs_the_cluster(&self) -> bool {
        true
    }

    fn note_failure(&self, world: &mut World) {
        world.failed_searches += 1;
    }
}

impl Known for Survey {
    fn answer(&self, _: &Model, world: &mut World) -> Inventory {
        let stale = if world.chance(30) { SETTLE / 2 } else { Duration::ZERO };
        let listed = world.things.iter().filter(|it| {
            let kind = &*it.address.kind;
            it.gone.is_none_or(|gone| gone + stale > world.now)
                && it.address.place == self.place
                && ![kind::CHANGE_SET, kind::QUEUE_RECORD, CUSTOM].contains(&kind)
                && self.kinds.iter().all(|kinds| kinds.iter().any(|(it, _)| it == kind))
                && !it.stack.in_review
                && Sort::of(&it.address).is_none_or(Sort::has_a_checked_row)
                && self.select.admits(&it.marks)
        });
        Inventory { sightings: listed.map(|it| sight(world, it)).collect(), ..Inventory::default() }
    }

    fn needs_the_cluster(&self) -> bool {
        is_cluster(&self.place)
    }
}

impl Known for ReadChangeSet {
    fn answer(&self, _: &Model, world: &mut World) -> (Option<ChangeSetView>, Presence) {
        let visible = |it: &&Thing| {
            it.address.kind == kind::CHANGE_SET
                && (it.id == self.id || it.address.name == self.id)
                && it.ready <= world.now
        };
        let view = world.living().find(visible).map(|it| ChangeSetView {
            attachments: Vec::new(),
            arn: it.id.clone(),
            stack_arn: it.cause.clone().unwrap(),
            phase: match it.stack.executed {
                None if it.stack.changes.is_empty() => ChangeSetPhase::NoChanges,
                None => ChangeSetPhase::Available,
                Some(done) if done > world.now => ChangeSetPhase::Executing,
                Some(_) => ChangeSetPhase::Executed,
            },
            changes: it.stack.changes.clone(),
            policy_actions: Evidence::new(),
            unexplained: Vec::new(),
            reason: Cause::default(),
        });
        (view, presence(world, &self.stack))
    }
}

/// A read may still show what has just gone. It never hides what is there.
fn presence(world: &mut World, target: &Target) -> Presence {
    world.reads += 1;
    if let Some(sort) = Sort::of(&target.address) {
        return aws::reads::presence(world, sort, target);
    }
    if fact::UNIDENTIFIED.of(target).is_some() {
        return presence_by_its_stack(world, target);
    }
    world.with_id(target.id()).into_iter().for_each(|thing| thing.bound = true);
    let stale = if world.chance(20) { Duration::from_secs(2) } else { Duration::ZERO };
    let by_arn = target.identity.is_some()
        && [kind::STACK, kind::CHANGE_SET].contains(&&*target.address.kind);
    let matches =
        |it: &&Thing| if by_arn { it.id == target.id() } else { it.address == target.address };
    let thing = world.things.iter().rfind(matches);
    if let Some(gone) = thing.and_then(|it| it.gone).filter(|gone| *gone + stale <= world.now) {
        // CloudFormation remembers a deleted stack.
        let ended = by_arn.then(|| world.server_time(gone));
        return Presence::Absent(Absence { ended, ..Absence::by(Proof::Read) });
    }
    Presence::read(thing.map(|thing| {
        let holds_contents = thing.has_data && target.purge;
        Sighting { holds_contents, ..sight(world, thing) }
    }))
}

fn presence_by_its_stack(world: &World, target: &Target) -> Presence {
    let stack = world.known(fact::STACK.of(target).unwrap()).unwrap();
    let member = stack.stack.roster.iter().find(|it| it.address == target.address).unwrap();
    let report = match member.deleted.filter(|it| *it <= world.now) {
        Some(deleted) => StackReport::Deleted(Some(world.server_time(deleted))),
        None => StackReport::NotDeleted,
    };
    let reading = match &*target.address.kind {
        CUSTOM => Reading::NotAsked,
        _ => Reading::ByName(Ok(world.at(&target.address).map(|it| sight(world, it).into()))),
    };
    unidentified::presence(target, report, reading).unwrap()
}

fn sight_member(world: &World, stack: &str, member: &Member) -> Sighting {
    let Member { logical_id, address, .. } = member;
    let is_readable = address.kind != CUSTOM && member.deleted.is_none_or(|it| it > world.now);
    let sighting = match world.at(address).filter(|_| is_readable) {
        Some(thing) => sight(world, thing),
        None => Sighting::new(address.clone(), format!("{stack}#{logical_id}"), None)
            .with([fact::UNIDENTIFIED.is("it could not be read")]),
    };
    let policy =
        if member.retained || member.left_behind { Policy::Retain } else { Policy::Delete };
    sighting
        .with([fact::STACK.is(stack), fact::LOGICAL_ID.is(logical_id)])
        .with([fact::REPORTED.is(Millis(world.server_time(member.reported)))])
        .with((!member.former || member.left_behind).then(|| fact::DELETION_POLICY.is(policy)))
        .with((member.former && member.left_behind).then(|| fact::FORMER.set()))
        .with((address.kind == crate::world::stacks::FUNCTION).then(|| fact::LATE_RELATIVES.set()))
}

pub fn sight(world: &World, thing: &Thing) -> Sighting {
    let Thing { address, id, .. } = thing;
    if let Some(sort) = Sort::of(address) {
        return aws::reads::sight(world, sort, thing);
    }
    let mut sighting = Sighting::new(address.clone(), id, Some(world.server_time(thing.created)));
    (sighting.marks, sighting.owners) = (thing.marks.clone(), thing.owners.clone());
    sighting.controlled = address.kind == "Pod";
    sighting.manifest_digest =
        thing.body["metadata"]["annotations"][MANIFEST_DIGEST].as_str().map(Into::into);
    sighting.phase = match (thing.gone, &thing.stack.undeleted) {
        _ if address.kind == kind::PROCESSES => Phase::Ready,
        (None, Some((failed, _))) if *failed <= world.now => Phase::DeleteFailed,
        (Some(_), _) | (_, Some(_)) => Phase::Deleting,
        _ if thing.ready > world.now && !thing.stack.in_review => Phase::Busy,
        _ if thing.failed => Phase::Failed,
        _ => Phase::Ready,
    };
    match (&*address.kind, &thing.cause) {
        (kind::STACK, _) => sight_stack(world, thing, sighting),
        (kind::QUEUE_RECORD, _) => {
            let detail = thing.record.clone().unwrap();
            let status = format!("{:?}", detail.stage);
            Sighting { created: None, phase: Phase::Ready, ..sighting }
                .with_detail(queue_record::Detail { status, ..detail })
        }
        (job::KIND, _) if thing.ready <= world.now => {
            let ending = if thing.failed { Err(Cause::default()) } else { Ok(()) };
            Sighting { ending: Some(ending), ..sighting }
        }
        (volumes::STATEFUL_SET, _) => sighting.with([volumes::CLAIM_TEMPLATES.is(["data"])]),
        ("PersistentVolume", _) => sighting
            .with_detail(Volume { goes_with_its_claim: !thing.needs_a_person, is_older: false }),
        // As in AWS, a queue gets no tag that names its stack.
        ("AWS::SQS::Queue", Some(stack)) => sighting.with([fact::LISTING_STACK.is(stack)]),
        ("AWS::S3::Bucket", Some(stack)) => sighting.with([fact::TAGGED_STACK.is(stack)]),
        (crate::world::stacks::FUNCTION, Some(stack)) => {
            // Lambda gives no time of creation.
            Sighting { created: None, ..sighting }
                .with([fact::TAGGED_STACK.is(stack), fact::LATE_RELATIVES.set()])
        }
        _ => sighting,
    }
}

fn sight_stack(world: &World, thing: &Thing, mut sighting: Sighting) -> Sighting {
    let visible = || world.change_sets_of(&thing.id).filter(|it| it.ready <= world.now);
    let named = |it: &Thing| NamedChangeSet { name: it.address.name.clone(), arn: it.id.clone() };
    let in_review: Option<Vec<_>> = thing.stack.in_review.then(|| visible().map(named).collect());
    if let Some(change_sets) = &in_review {
        sighting.marks = placeholder_marks(change_sets);
    }
    let undeleted = thing.stack.undeleted.iter().flat_map(|(_, members)| members);
    let detail = Detail {
        in_review,
        last_change_set: visible().find(|it| it.stack.executed.is_some()).map(|it| it.id.clone()),
        creation_failed: sighting.phase == Phase::Failed && !thing.stack.was_built,
        undeleted: undeleted.map(|it| (it.logical_id.clone(), it.address.kind.clone())).collect(),
        ..Detail::default()
    };
    sighting.with_detail(detail)
}
