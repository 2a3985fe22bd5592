//! What some fields of a request do, beyond the effect that the catalog has for its operation.

use std::sync::LazyLock;

use quittance_catalog::requests::Effect;
use regex::Regex;

use super::fields::Fields;
use super::recognition::Operation;

/// With one of these, a change or a deletion also leaves something under another name.
const LEAVINGS: [&str; 7] = [
    "newdbinstanceidentifier",
    "newdbclusteridentifier",
    "newusername",
    "replicaupdates.create.regionname",
    "finaldbsnapshotidentifier",
    "finalsnapshotidentifier",
    "retainprimarycluster",
];
const PROTECTIONS: [&str; 5] = [
    "deletionprotection",
    "deletionprotectionenabled",
    "enableterminationprotection",
    "disableapitermination",
    "disableapitermination.value",
];
/// By operation, the field with a log group that the service makes if it is missing.
const LOG_GROUPS: [(&str, &str); 4] = [
    ("ec2:CreateFlowLogs", "loggroupname"),
    ("lambda:CreateFunction", "loggingconfig.loggroup"),
    ("lambda:UpdateFunctionConfiguration", "loggingconfig.loggroup"),
    ("ecs:RegisterTaskDefinition", "containerdefinitions.logconfiguration.options.awslogs-group"),
];
/// By operation, the field with a store whose data the service goes on to delete or overwrite.
const ENDANGERED: [(&str, &str); 3] = [
    ("lambda:CreateEventSourceMapping", "eventsourcearn"),
    ("pipes:CreatePipe", "source"),
    ("s3:PutBucketReplication", "rule.destination.bucket"),
];
/// How the fields end that name a bucket to which a service goes on to add objects.
const DESTINATIONS: [&str; 6] = [
    "resultconfiguration.outputlocation",
    "s3destinationconfiguration.bucketarn",
    "s3destinationupdate.bucketarn",
    "s3configuration.bucketarn",
    "loggingenabled.targetbucket",
    "logdestination",
];
/// By operation, the field with a queue to which a service goes on to add messages.
const FEEDS: [(&str, &str); 2] =
    [("sns:Subscribe", "endpoint"), ("events:PutTargets", "targets.arn")];
const DELETIONS: [&str; 6] =
    [":Delete", ":BatchDelete", ":Deregister", ":Destroy", ":Purge", ":Terminate"];
/// The table of a PartiQL statement that changes items.
static CHANGED_TABLE: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"(?:\s|--[^\n]*\n|/\*(?:[^*]|\*[^/])*\*/)*";
    Regex::new(&format!(r#"(?i)^{gap}(?:update|insert{gap}into|delete{gap}from){gap}"?([\w.-]+)"#))
        .expect("it is valid")
});

fn has(fields: &Fields, path: &str, value: &str) -> bool {
    fields.all(path).any(|it| it == value)
}

pub fn leaves_more(Operation { name, fields, .. }: &Operation) -> bool {
    LEAVINGS.iter().any(|path| fields.all(path).any(|it| it != "false"))
        || has(fields, "deleteautomatedbackups", "false")
        || name == "rds:StopDBInstance" && fields.all("dbsnapshotidentifier").next().is_some()
}

/// Says whether a launch makes volumes or interfaces that outlive their instance.
pub fn leaves_parts(fields: &Fields) -> bool {
    let is_kept =
        |(path, value): (&str, &str)| path.ends_with(".deleteontermination") && value == "false";
    let has_its_interface = fields.all("networkinterface.networkinterfaceid").next().is_some();
    fields
        .iter()
        .any(|it| is_kept(it) && !(has_its_interface && it.0.starts_with("networkinterface.")))
}

/// Says whether a query is a statement that makes a database, a table or a view.
pub fn defines_data(Operation { name, fields, .. }: &Operation) -> bool {
    let is_a_creation =
        |it: &str| it.split_whitespace().any(|it| it.eq_ignore_ascii_case("create"));
    name == "athena:StartQueryExecution" && fields.all("querystring").any(is_a_creation)
}

pub fn tables_in_statements(Operation { name, fields, .. }: &Operation) -> Vec<String> {
    let paths = ["statement", "statements.statement", "transactstatements.statement"];
    let statements =
        paths.iter().filter(|_| name.starts_with("dynamodb:")).flat_map(|it| fields.all(it));
    statements.filter_map(|it| Some(CHANGED_TABLE.captures(it)?[1].into())).collect()
}

/// Until its receiver confirms it, such a subscription has no ARN and cannot be deleted.
pub fn awaits_confirmation(Operation { name, fields, .. }: &Operation) -> bool {
    name == "sns:Subscribe"
        && fields.all("protocol").any(|it| it.starts_with("email") || it.starts_with("http"))
}

pub fn deletes(Operation { name, effect, .. }: &Operation) -> bool {
    *effect == Effect::Delete || DELETIONS.iter().any(|it| name.contains(it))
}

/// Says whether it publishes a message that takes the place of the one that its topic retains.
pub fn replaces_retained_message(Operation { name, fields, .. }: &Operation) -> bool {
    name.ends_with(":Publish") && fields.all("retain").any(|it| it.eq_ignore_ascii_case("true"))
}

/// Lists the ARNs of the queues that it sets a consumer on, and of the buckets that it replicates to.
pub fn endangered_stores(Operation { name, fields, .. }: &Operation) -> impl Iterator<Item = &str> {
    let paths = ENDANGERED.iter().filter(move |it| it.0 == name);
    paths
        .flat_map(|(_, path)| fields.all(path))
        .filter(|it| it.contains(":sqs:") || it.contains(":s3:"))
}

/// Lists the names of the buckets that it has a service deliver to.
pub fn destinations(Operation { fields, .. }: &Operation) -> impl Iterator<Item = &str> {
    let values = fields.iter().filter(|(path, _)| DESTINATIONS.iter().any(|it| path.ends_with(it)));
    let paths = values.filter_map(|(_, it)| it.trim_start_matches("s3://").rsplit(":::").next());
    paths.filter_map(|it| it.split('/').next()).filter(|it| !it.is_empty() && !it.contains(':'))
}

/// Lists the ARNs of the queues that it has a topic or a rule deliver to.
pub fn fed_queues(Operation { name, fields, .. }: &Operation) -> impl Iterator<Item = &str> {
    let paths = FEEDS.iter().filter(move |it| it.0 == name);
    paths.flat_map(|(_, path)| fields.all(path)).filter(|it| it.contains(":sqs:"))
}

pub fn delivers(operation: &Operation) -> bool {
    destinations(operation).chain(fed_queues(operation)).next().is_some()
}

pub fn overwrites_replicas(Operation { fields, .. }: &Operation) -> bool {
    has(fields, "forceoverwritereplicasecret", "true")
        && fields.all("addreplicaregions.region").next().is_some()
}

pub fn log_groups(Operation { name, fields, .. }: &Operation) -> Vec<String> {
    let paths = LOG_GROUPS.iter().filter(|it| it.0 == name);
    paths.flat_map(|(_, path)| fields.all(path)).take(10).map(String::from).collect()
}

/// Says whether the request turns deletion protection on or off, if it does either.
pub fn protects(fields: &Fields) -> Option<bool> {
    let flag = fields.iter().find(|(path, _)| PROTECTIONS.contains(path)).map(|it| it.1);
    // A load balancer has a list of keys and values, and an instance takes one such pair.
    let each = |wanted| fields.iter().filter(move |(path, _)| *path == wanted).map(|it| it.1);
    let mut attributes = each("attributes.key").zip(each("attributes.value"));
    let attribute =
        attributes.find(|(key, _)| *key == "deletion_protection.enabled").map(|it| it.1);
    let named =
        fields.all("value").next().filter(|_| has(fields, "attribute", "disableApiTermination"));
    flag.or(attribute).or(named).map(|it| ["true", "ACTIVE"].contains(&it))
}
