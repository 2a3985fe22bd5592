//! Members whose identity no reader has given. Cloud Control speaks for them, or else their stack.

use aws_sdk_cloudformation::types::StackEvent;
use quittance_ledger::{Address, Proof};
use quittance_planner::world::masks::is_masked;
use quittance_replay::is_custom_resource;

use super::event_status;
use super::roster::{Entry, was_never_made};
use crate::aws::cloud_control::{Clues, lingers};
use crate::aws::many::is_lasting;
use crate::aws::reader::Reader;
use crate::aws::{Region, time};
use crate::cloud::{Absence, Fault, Phase, Presence, Sighting, Target, fact};

pub const NO_READER: &str = "no reader covers its type";

/// The member's stack says this of it.
#[derive(Clone, Copy)]
enum Word<'a> {
    Deleted(&'a StackEvent),
    NotDeleted,
    /// CloudFormation forgets a stack 90 days after its deletion.
    Forgotten,
}

impl Word<'_> {
    /// Takes the stack's word, since nothing better can be had.
    fn on_trust(self, target: &Target) -> Result<Presence, Fault> {
        match self {
            Self::Deleted(_) => Ok(self.absence(Proof::StackEvent)),
            Self::NotDeleted => Ok(Presence::read(Some(there(target)))),
            Self::Forgotten => {
                Err(Fault::invalid("CloudFormation no longer has its stack's events"))
            }
        }
    }

    fn absence(self, proof: Proof) -> Presence {
        let ended = if let Self::Deleted(event) = self { time(event.timestamp()) } else { None };
        Presence::Absent(Absence { ended, ..Absence::by(proof) })
    }
}

fn there(target: &Target) -> Sighting {
    Sighting::new(target.address.clone(), target.id(), target.created)
}

impl Region<'_> {
    pub fn member_address(&self, Entry { kind, physical_id, .. }: &Entry) -> Address {
        match self.aws.registry.reader(kind) {
            Some(reader) => reader.address(self, reader.name_of(physical_id)),
            None => self.address(kind, physical_id),
        }
    }

    /// Makes the sighting of a member that is known only by what CloudFormation says of it.
    pub fn unidentified(&self, stack: &str, entry: &Entry, why: &str) -> Sighting {
        let identity = format!("{stack}#{}#{}", entry.logical_id, entry.physical_id);
        Sighting::new(self.member_address(entry), identity, None).with([
            fact::STACK.is(stack),
            fact::LOGICAL_ID.is(&entry.logical_id),
            fact::UNIDENTIFIED.is(why),
        ])
    }

    /// Has Cloud Control find the member while it lives. If that fails, only the proof is weaker.
    pub(super) async fn member_without_a_reader(
        &self,
        stack: &str,
        entry: &Entry,
        clues: &Clues<'_>,
    ) -> Sighting {
        if is_custom_resource(&entry.kind) {
            return self.unidentified(stack, entry, "only its handler knows what it stands for");
        }
        let obstacle = match self.resolve(&entry.kind, clues).await {
            Ok(Some(found)) => return found.add_to(self.unidentified(stack, entry, NO_READER)),
            Ok(None) => "its identifier did not resolve".into(),
            Err(fault) => fault.in_brief(),
        };
        self.unidentified(
            stack,
            entry,
            &format!("{NO_READER}, nor does Cloud Control ({obstacle})"),
        )
    }

    /// Reads members of one stack, which share its events.
    pub async fn unidentified_presence(
        &self,
        targets: &[Target],
    ) -> Result<Vec<Result<Presence, Fault>>, Fault> {
        let events = match fact::STACK.of(&targets[0]) {
            Some(stack) => self.events(stack, |_| false).await?,
            None => Some(Vec::new()),
        };
        let events = events.as_deref();
        let reads = self.each(targets, |target| async move {
            let word = events.map_or(Word::Forgotten, |events| {
                self.deletion_of(events, target).map_or(Word::NotDeleted, Word::Deleted)
            });
            match self.aws.registry.reader(&target.address.kind) {
                _ if is_masked(&target.address.name) => word.on_trust(target),
                Some(reader) => self.presence_by_name(reader, target, word).await,
                None => self.presence_by_cloud_control(target, word).await,
            }
        });
        Ok(reads.await)
    }

    async fn presence_by_name(
        &self,
        reader: &dyn Reader,
        target: &Target,
        word: Word<'_>,
    ) -> Result<Presence, Fault> {
        match reader.get(self, &target.address.name).await {
            Ok(None) => Ok(Presence::read(None)),
            // CloudFormation reports a key as deleted as soon as its deletion is scheduled.
            Ok(Some(it)) if it.phase == Phase::DeletionScheduled => {
                Ok(Presence::read(Some(Sighting { identity: target.id().into(), ..it })))
            }
            Err(fault) if !is_lasting(&fault) => Err(fault),
            Ok(Some(_)) | Err(_) => word.on_trust(target),
        }
    }

    async fn presence_by_cloud_control(
        &self,
        target: &Target,
        word: Word<'_>,
    ) -> Result<Presence, Fault> {
        let (kind, deleted) = (&target.address.kind, matches!(word, Word::Deleted(_)));
        let found = match fact::RESOLVED.of(target) {
            Some(_) => match self.read_resolved(target).await {
                Ok(Some(found)) => found,
                Ok(None) => return Ok(word.absence(Proof::Read)),
                Err(fault) if !is_lasting(&fault) => return Err(fault),
                Err(_) if deleted => return word.on_trust(target),
                Err(fault) => return Err(fault),
            },
            None if deleted || is_custom_resource(kind) => return word.on_trust(target),
            // It still lives, so it may yet be found.
            None => match self.resolve(kind, &Clues::only(&target.address.name)).await {
                Ok(Some(found)) => found,
                Ok(None) | Err(_) => return word.on_trust(target),
            },
        };
        let same = found.is_same_as(target);
        if deleted && (same != Some(true) || lingers(kind)) {
            return word.on_trust(target);
        }
        let (phase, note) = self.deletion_progress(target).await?;
        let sighting =
            Sighting { phase, note, identity_in_doubt: same == Some(false), ..there(target) };
        Ok(Presence::read(Some(
            found.add_to(sighting).with(deleted.then(|| fact::REPORTED_DELETED.set())),
        )))
    }

    /// Says whether the stack that made `target` reports having deleted it.
    pub async fn reported_deleted(&self, target: &Target) -> Result<bool, Fault> {
        let Some(stack) = fact::STACK.of(target) else { return Ok(false) };
        let events = self.events(stack, |_| false).await?;
        Ok(events.is_some_and(|events| self.deletion_of(&events, target).is_some()))
    }

    /// Returns the event by which the member is gone. An update can give a logical id a second
    /// resource, whose events show nothing about the first.
    fn deletion_of<'a>(&self, events: &'a [StackEvent], member: &Target) -> Option<&'a StackEvent> {
        let name = &member.address.name;
        let history =
            events.iter().filter(|it| it.logical_resource_id() == fact::LOGICAL_ID.of(member));
        let own = history.clone().find_map(|event| {
            let is_own = |it: &Entry| is_masked(name) || self.member_address(it).name == *name;
            Some((event, Entry::after(event).filter(is_own)?))
        });
        match own {
            Some((event, entry))
                if event_status(event) == "DELETE_COMPLETE" || was_never_made(events, &entry) =>
            {
                Some(event)
            }
            Some((event, _))
                if !["CREATE_FAILED", "CREATE_IN_PROGRESS"].contains(&event_status(event)) =>
            {
                None
            }
            // The rollback of a creation that failed need not repeat the physical id.
            _ => history.into_iter().find(|it| {
                event_status(it) == "DELETE_COMPLETE"
                    && it.physical_resource_id().is_none_or(str::is_empty)
            }),
        }
    }
}
