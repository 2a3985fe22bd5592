//! What a row of the catalog shows of an AWS resource, beyond its sighting.

use quittance_ledger::{Address, ResourceId};

use super::{Cause, Query, Target};

pub const LOG_GROUP: &str = "AWS::Logs::LogGroup";
/// What the intent to turn deletion protection off calls it.
pub(crate) const PROTECTION: &str = "deletion protection";

/// What tools set up once for a whole account, and others then come to rely on.
pub(crate) const SHARED_BY_DEFAULT: [&str; 3] = [
    "AWS::CloudFormation::Stack/CDKToolkit",
    "AWS::CloudFormation::Stack/aws-sam-cli-managed-default",
    "AWS::IAM::ServiceLinkedRole",
];

/// Services that applications use, and that no cluster or controller runs on.
const FOR_APPLICATIONS: [&str; 9] =
    ["ApiGateway", "DynamoDB", "Events", "Kinesis", "Lambda", "S3", "SNS", "SQS", "StepFunctions"];

pub(crate) fn can_carry_a_cluster(kind: &str) -> bool {
    kind.split("::").nth(1).is_none_or(|service| !FOR_APPLICATIONS.contains(&service))
}

/// Returns what a person would call the resource. A secret's ARN ends in random characters.
pub(crate) fn name_in_arn(arn: &str) -> Option<&str> {
    let resource = quittance_catalog::Arn::parse(arn)?.resource;
    match resource.strip_prefix("secret:") {
        Some(secret) => secret.rsplit_once('-').map(|it| it.0),
        None => resource.rsplit([':', '/']).next(),
    }
}

/// Says whether `text` is one of EC2's ids, which are never used again.
pub fn is_an_ec2_id(text: &str) -> bool {
    let is_a_prefix =
        |it| quittance_catalog::apis("ec2").iter().any(|api| api.id_prefixes.contains_key(it));
    text.rsplit_once('-').is_some_and(|(prefix, id)| id.len() >= 8 && is_a_prefix(prefix))
}

#[derive(Default)]
pub struct Detail {
    pub has_deletion_protection: bool,
    /// What else forbids its deletion, for a person to read.
    pub in_use: Option<String>,
    pub interface: Option<Interface>,
}

/// The state of a network interface.
#[derive(Clone, Copy)]
pub struct Interface {
    /// A service made it, and removes it by itself.
    pub managed: bool,
    pub attached: bool,
}

/// Names a resource in the fact `BUILT_ON`. Names alone would clash from type to type.
pub fn use_key(kind: &str, name: &str) -> String {
    format!("{kind}/{name}")
}

/// An attachment, association, rule or part that must be undone before a resource can be deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    /// Such as `inline policy read-only`. No other link of the resource has it.
    pub name: String,
    /// What else undoing it changes.
    pub other: Option<Address>,
    /// It is not undone, and the deletion destroys `other` too.
    pub takes_other_along: bool,
    /// All that uses `other` must have gone first.
    pub after_its_users: bool,
    /// It is being undone.
    pub is_going: bool,
}

/// Asks for the target's links, in the order in which they are to be undone.
#[derive(Debug)]
pub struct ListLinks(pub Target);

impl Query for ListLinks {
    type Subject = ResourceId;
    type Answer = Vec<Link>;

    fn messages(_: &mut Vec<Link>) -> Vec<&mut Cause> {
        Vec::new()
    }

    fn is_rationed(_: &Vec<Link>) -> bool {
        true
    }
}
