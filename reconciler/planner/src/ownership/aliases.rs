//! Finding the record of something that a scan lists under another type or name.

use quittance_ledger::{Address, fact};
use quittance_replay::{Resource, Standing, State};

use crate::evidence::indexed::is_arn_of;
use crate::world::Sighting;

/// Pairs a member's type with the type under which a scan lists the same thing.
const ALIASES: [(&str, &str); 3] = [
    (GLOBAL_TABLE, "AWS::DynamoDB::Table"),
    ("AWS::IAM::ServiceLinkedRole", "AWS::IAM::Role"),
    ("AWS::KMS::ReplicaKey", "AWS::KMS::Key"),
];
/// Its replicas in other regions have the same name.
const GLOBAL_TABLE: &str = "AWS::DynamoDB::GlobalTable";

/// Says whether what a scan lists at `listed` is the stack's member at `member`.
pub fn is_alias(member: &Address, listed: &Address) -> bool {
    ALIASES.contains(&(&member.kind, &listed.kind))
        && member.name == listed.name
        && (member.place == listed.place || member.kind == GLOBAL_TABLE)
}

/// Returns the living member that a scan has listed under its other type.
pub(super) fn member_listed_as<'a>(state: &'a State, listed: &Address) -> Option<&'a Resource> {
    if ALIASES.iter().all(|(_, scanned)| *scanned != listed.kind) {
        return None;
    }
    state.resources.iter().rfind(|member| {
        member.standing != Standing::Absent
            && fact::LOGICAL_ID.of(member).is_some()
            && is_alias(&member.address, listed)
    })
}

/// Returns the record of what an index has listed, if there is one under another name or type.
pub(super) fn record_of_indexed<'a>(state: &'a State, listed: &Sighting) -> Option<&'a Resource> {
    if !fact::INDEXED.of(listed) {
        return None;
    }
    let mut here =
        state.resources.iter().rev().filter(|it| it.address.place == listed.address.place);
    here.find(|record| match fact::UNIDENTIFIED.of(record) {
        None => record.identity.as_ref() == Some(&listed.identity),
        Some(_) => match fact::PHYSICAL_ID.of(listed) {
            Some(id) => {
                record.address.name == id && fact::STACK.of(record) == fact::TAGGED_STACK.of(listed)
            }
            None => is_arn_of(&listed.address, &record.address),
        },
    })
}
