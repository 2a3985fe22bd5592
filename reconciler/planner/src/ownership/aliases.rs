//! Types that CloudFormation knows by another name than their own service does.

use quittance_ledger::{Address, fact};
use quittance_replay::{Resource, Standing, State};

use crate::kinds::dynamodb_table;

/// Pairs a member's type with the type under which a scan lists the same thing.
const ALIASES: [(&str, &str); 3] = [
    (GLOBAL_TABLE, dynamodb_table::KIND),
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
pub(crate) fn member_listed_as<'a>(state: &'a State, listed: &Address) -> Option<&'a Resource> {
    if ALIASES.iter().all(|(_, scanned)| *scanned != listed.kind) {
        return None;
    }
    state.resources.iter().rfind(|member| {
        member.standing != Standing::Absent
            && fact::LOGICAL_ID.of(member).is_some()
            && is_alias(&member.address, listed)
    })
}
