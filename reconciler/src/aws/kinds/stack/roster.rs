//! Everything that a stack has ever held, by CloudFormation's own account.
//!
//! Its list of members leaves out what an update replaced or removed, and what a rollback undid.
//! Any of those may have been retained, and then only the events show it.

use std::collections::BTreeSet;

use aws_sdk_cloudformation::types::{Stack, StackEvent, StackResourceSummary};
use quittance_ledger::Time;
use quittance_planner::world::eks;

use super::events::is_about_the_stack;
use super::{event_status, status};
use crate::aws::{Region, time};
use crate::cloud::Fault;

/// Types that stand for an EKS cluster, and have its name as their physical id.
const EKS_BY_PROXY: [&str; 2] = ["Custom::AWSCDK-EKS-Cluster", "AWSQS::EKS::Cluster"];

/// A current or former member of a stack.
pub struct Entry {
    pub kind: String,
    pub logical_id: String,
    pub physical_id: String,
    pub whereabouts: Whereabouts,
    /// No later resource has its logical id, so the template describes this one.
    pub is_current: bool,
    pub is_imported: bool,
    /// When the stack last made or changed it. Anything younger only shares its name.
    pub reported: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whereabouts {
    Held,
    /// The stack has let go of it without deleting it.
    LeftBehind,
    /// A refactor has handed it to another stack.
    Moved,
    /// The stack has deleted it or failed to make it, so whatever has its id may be a stranger's.
    Gone,
}

impl Entry {
    fn new(
        ids: [Option<&str>; 3],
        whereabouts: Whereabouts,
        reported: Option<Time>,
    ) -> Option<Self> {
        let [kind, logical_id, physical_id] = ids.map(|id| id.filter(|id| !id.is_empty()));
        // A handler that has failed gives a marker with colons in place of a name.
        let is_cluster = EKS_BY_PROXY.contains(&kind?) && !physical_id?.contains(':');
        let kind = if is_cluster { eks::KIND } else { kind? };
        let (kind, logical_id, physical_id) =
            (kind.into(), logical_id?.into(), without_credential(kind, physical_id?));
        let (is_current, is_imported) = (true, false);
        Some(Self { kind, logical_id, physical_id, whereabouts, is_current, is_imported, reported })
    }

    fn listed(summary: &StackResourceSummary) -> Option<Self> {
        let whereabouts = match summary.resource_status().map_or("", |status| status.as_str()) {
            "DELETE_COMPLETE" | "CREATE_FAILED" => Whereabouts::Gone,
            "DELETE_SKIPPED" => Whereabouts::LeftBehind,
            _ => Whereabouts::Held,
        };
        let ids = [
            summary.resource_type(),
            summary.logical_resource_id(),
            summary.physical_resource_id(),
        ];
        Self::new(ids, whereabouts, time(summary.last_updated_timestamp()))
    }

    /// Makes the entry of a resource that the stack no longer lists, from its newest event.
    pub fn after(event: &StackEvent) -> Option<Self> {
        let whereabouts = match event_status(event) {
            "DELETE_COMPLETE" | "CREATE_FAILED" => Whereabouts::Gone,
            "DELETE_SKIPPED" | "DELETE_FAILED" => Whereabouts::LeftBehind,
            "EXPORT_IN_PROGRESS" | "EXPORT_COMPLETE" => Whereabouts::Moved,
            // An import that is undone leaves the resource as it was.
            status if status.starts_with("IMPORT_") && status != "IMPORT_COMPLETE" => {
                Whereabouts::LeftBehind
            }
            _ => Whereabouts::Held,
        };
        let ids =
            [event.resource_type(), event.logical_resource_id(), event.physical_resource_id()];
        Self::new(ids, whereabouts, time(event.timestamp())).filter(|_| !is_about_the_stack(event))
    }
}

impl Region<'_> {
    /// Lists the stack's members, and then its former ones from the newest to the oldest.
    pub async fn roster(&self, stack: &Stack) -> Result<Vec<Entry>, Fault> {
        let arn = stack.stack_id().unwrap_or_default();
        let members = self.list_members(arn).await?;
        let mut roster = Vec::from_iter(members.iter().filter_map(Entry::listed));
        let statuses = members.iter().filter_map(|it| Some(it.resource_status()?.as_str()));
        let is_new =
            |it| matches!(it, "REVIEW_IN_PROGRESS" | "CREATE_IN_PROGRESS" | "CREATE_COMPLETE");
        if statuses.chain([status(stack)]).all(is_new) {
            return Ok(roster);
        }
        let events = self.events(arn, |_| false).await?.unwrap_or_default();
        let key = |it: &Entry| (it.kind.clone(), it.physical_id.clone());
        let mut resources = BTreeSet::from_iter(roster.iter().map(key));
        let mut logical_ids = BTreeSet::from_iter(roster.iter().map(|it| it.logical_id.clone()));
        for entry in events.iter().filter_map(Entry::after) {
            if resources.insert(key(&entry)) {
                roster.push(Entry {
                    is_current: logical_ids.insert(entry.logical_id.clone()),
                    ..entry
                });
            }
        }
        roster.retain(|it| it.whereabouts == Whereabouts::Held || !was_never_made(&events, it));
        let imports =
            Vec::from_iter(events.iter().filter(|it| event_status(it).starts_with("IMPORT_")));
        for entry in &mut roster {
            entry.is_imported = imports.iter().any(|it| is_about(it, entry));
            // A stack also reports a deletion that it skipped or that failed, whoever has the name.
            let made = events
                .iter()
                .find(|it| is_about(it, entry) && !event_status(it).starts_with("DELETE_"));
            entry.reported = made.and_then(|it| time(it.timestamp())).or(entry.reported);
        }
        Ok(roster)
    }
}

fn is_about(event: &StackEvent, entry: &Entry) -> bool {
    event.logical_resource_id() == Some(&entry.logical_id)
        && event.physical_resource_id() == Some(&entry.physical_id)
}

/// A stack also reports on a member whose name was a stranger's all along. Neither that nor its log
/// groups and snapshots are the stack's.
pub(super) fn was_never_made(events: &[StackEvent], entry: &Entry) -> bool {
    let mut history = events.iter().filter(|it| is_about(it, entry));
    let collided = |event: &StackEvent| {
        let reason = event.resource_status_reason().unwrap_or_default();
        event_status(event) == "CREATE_FAILED"
            && (reason.contains("already exist") || reason.contains("AlreadyExists"))
    };
    history.clone().any(collided) && !history.any(|it| event_status(it) == "CREATE_COMPLETE")
}

/// The id of an AppSync key ends in the key itself, which a digest then stands for.
pub(super) fn without_credential(kind: &str, id: &str) -> String {
    let (start, key) = id.split_at(id.rfind(['/', '|']).map_or(0, |it| it + 1));
    match kind == "AWS::AppSync::ApiKey" && !key.starts_with("sha256-") {
        true => format!("{start}sha256-{}", &quittance_ledger::digest(key)[..12]),
        false => id.into(),
    }
}
