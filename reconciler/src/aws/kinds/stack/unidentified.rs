//! Members that no checked row has identified. Another row or Cloud Control reads them, or their
//! stack's events do.

use aws_sdk_cloudformation::types::StackEvent;
use quittance_ledger::Address;
use quittance_planner::world::masks::is_masked;
use quittance_replay::is_custom_resource;

use super::event_status;
use super::roster::{Entry, was_never_made, without_credential};
use crate::aws::{Region, each, rows, time};
use crate::cloud::{Cause, Fault, Phase, Presence, Sighting, Target, fact};
use quittance_planner::evidence::cloud_control::Clues;
use quittance_planner::evidence::unidentified::{Reading, StackReport};

pub const NO_ROW: &str = "no checked row has identified it";

impl Region<'_> {
    pub fn member_address(&self, Entry { kind, physical_id, .. }: &Entry) -> Address {
        match rows::certain(kind) {
            Some(row) => {
                self.address_by(row, &row.name_of(physical_id).unwrap_or(physical_id.clone()))
            }
            None => self.address(kind, physical_id),
        }
    }

    /// A sighting of a member that is known only from CloudFormation's report.
    pub fn unidentified(&self, stack: &str, entry: &Entry, why: &str) -> Sighting {
        let identity = format!("{stack}#{}#{}", entry.logical_id, entry.physical_id);
        Sighting::new(self.member_address(entry), identity, None).with([
            fact::STACK.is(stack),
            fact::LOGICAL_ID.is(&entry.logical_id),
            fact::UNIDENTIFIED.is(why),
        ])
    }

    /// Has the member found while it lives. If that fails, only the proof is weaker.
    pub(super) async fn member_without_a_row(
        &self,
        stack: &str,
        entry: &Entry,
        clues: &Clues<'_>,
    ) -> Sighting {
        if is_custom_resource(&entry.kind) {
            return self.unidentified(stack, entry, "only its handler knows what it stands for");
        }
        let obstacle = match self.resolve(&entry.kind, clues).await {
            Ok(Some(found)) => return found.add_to(self.unidentified(stack, entry, NO_ROW)),
            Ok(None) => "its identifier did not resolve".into(),
            Err(fault) => fault.in_brief(),
        };
        self.unidentified(stack, entry, &format!("{NO_ROW}, nor has Cloud Control ({obstacle})"))
    }

    /// Reads members of one stack, which share its events.
    pub async fn read_unidentified(
        &self,
        members: &[Target],
        judge: fn(&Target, StackReport, Reading) -> Result<Presence, Fault>,
    ) -> Result<Vec<Result<Presence, Fault>>, Fault> {
        let events = match fact::STACK.of(&members[0]) {
            Some(stack) => self.events(stack, |_| false).await?,
            None => Some(Vec::new()),
        };
        let events = events.as_deref();
        let reads = each(members, |member| async move {
            let report = match events.map(|events| self.deletion_of(events, member)) {
                Some(Some(event)) => StackReport::Deleted(time(event.timestamp())),
                Some(None) => StackReport::NotDeleted,
                None => StackReport::Forgotten,
            };
            judge(member, report, self.read_from_service(member, report).await)
        });
        Ok(reads.await)
    }

    async fn read_from_service(&self, member: &Target, report: StackReport) -> Reading {
        let Address { kind, name, .. } = &member.address;
        let found = match rows::certain(kind) {
            _ if is_masked(name) => return Reading::NotAsked,
            Some(row) => {
                return Reading::ByName(self.get(row, name).await.map(|it| it.map(Box::new)));
            }
            None if fact::RESOLVED.of(member).is_some() => self.read_resolved(member).await,
            None if matches!(report, StackReport::Deleted(_)) || is_custom_resource(kind) => {
                return Reading::NotAsked;
            }
            // It still lives, so it may yet be found.
            None => self.resolve(kind, &Clues::only(name)).await,
        };
        let deletion = match &found {
            Ok(Some(found)) => self.deletion_progress(member, found).await,
            _ => Ok((Phase::Ready, Cause::default())),
        };
        Reading::Resolved { found, deletion }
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
        let name = fact::PHYSICAL_ID.of(member).unwrap_or(&member.address.name);
        // A journal of 0.1.0 has the whole id.
        let name = &*without_credential(&member.address.kind, name);
        let history =
            events.iter().filter(|it| it.logical_resource_id() == fact::LOGICAL_ID.of(member));
        let own = history.clone().find_map(|event| {
            let is_own = |it: &Entry| is_masked(name) || self.member_address(it).name == name;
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
            _ => history.into_iter().find(|event| {
                event_status(event) == "DELETE_COMPLETE"
                    && event.physical_resource_id().is_none_or(str::is_empty)
            }),
        }
    }
}
