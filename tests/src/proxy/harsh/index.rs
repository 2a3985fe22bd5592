//! A tagging index that lags and keeps the dead, and members without CloudFormation's own tags.
//!
//! Source: `GetResources`, which returns "tagged or previously tagged resources" a page at a time,
//! for far more services than the emulator's does. How long it lags is not documented.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Call, Reply, list, locked, rewritten, success, text};
use crate::{Aws, elements};

/// Less than the shortest `settle` that the tests use.
const LAG: Duration = Duration::from_millis(800);
const SYSTEM: &str = "aws:cloudformation:";
/// Source: the registry, where these types have `cloudFormationSystemTags: false`.
const WITHOUT_SYSTEM_TAGS: [&str; 5] = [":dynamodb:", ":sqs:", ":kms:", ":iam:", ":service/"];

#[derive(Default)]
pub struct Index {
    /// By region and ARN, these are the tags, and when they show.
    entries: HashMap<String, BTreeMap<String, (Vec<Value>, Instant)>>,
    /// Whatever is new to the index is taken to date from the latest change that passed the proxy.
    changed: Option<Instant>,
}

/// Lets the index see what a call is about to delete.
pub fn before(index: &Mutex<Index>, aws: &Aws, call: &Call) {
    if !call.is_change() {
        return;
    }
    let deletes =
        ["Delete", "DELETE", "Deregister", "Release"].iter().any(|it| call.action.starts_with(it));
    // A listing for each of hundreds of deletions would only measure the lab.
    let seen_lately = locked(index).changed.is_some_and(|it| it.elapsed() < LAG / 8);
    if deletes && !seen_lately {
        refresh(index, aws);
    }
    locked(index).changed = Some(Instant::now());
}

pub fn answer(index: &Mutex<Index>, aws: &Aws, call: &Call) -> Reply {
    let request = call.json();
    let skipped = text(&request["PaginationToken"]).parse().unwrap_or(0);
    if skipped == 0 {
        refresh(index, aws);
    }
    let passes = |tags: &[Value], filter: &Value| {
        let values = list(&filter["Values"]);
        tags.iter().any(|it| {
            it["Key"] == filter["Key"] && (values.is_empty() || values.contains(&it["Value"]))
        })
    };
    let (mut index, arns) = (locked(index), list(&request["ResourceARNList"]));
    let entries = index.entries.entry(aws.region.clone()).or_default().iter();
    let matching = Vec::from_iter(entries.filter(|(arn, (tags, shown))| {
        *shown <= Instant::now()
            && (arns.is_empty() || arns.iter().any(|it| it == *arn))
            && list(&request["TagFilters"]).iter().all(|filter| passes(tags, filter))
    }));
    let size = request["ResourcesPerPage"].as_u64().unwrap_or(50) as usize;
    let page = matching.iter().skip(skipped).take(size);
    let page =
        Vec::from_iter(page.map(|(arn, (tags, _))| json!({"ResourceARN": arn, "Tags": tags})));
    let token = Some(skipped + size).filter(|next| *next < matching.len()).map(|it| it.to_string());
    success(
        json!({"ResourceTagMappingList": page, "PaginationToken": token.unwrap_or_default()})
            .to_string(),
    )
}

fn refresh(index: &Mutex<Index>, aws: &Aws) {
    let listed = aws.json("tagging", "GetResources", &json!({}));
    let listed = list(&listed["ResourceTagMappingList"]).iter();
    let mut found = Vec::from_iter(
        listed.map(|it| (text(&it["ResourceARN"]).to_owned(), list(&it["Tags"]).to_vec())),
    );
    found.extend(in_ec2(aws));
    found.extend(in_rds(aws));
    for arn in log_groups(aws) {
        if !locked(index).entries.get(&aws.region).is_some_and(|it| it.contains_key(&arn)) {
            let listed = aws.try_json("logs", "ListTagsForResource", &json!({"resourceArn": arn}));
            let tags = listed.unwrap_or_default()["tags"].as_object().cloned().unwrap_or_default();
            found.push((
                arn,
                tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect(),
            ));
        }
    }
    let mut index = locked(index);
    let shown = index.changed.map_or_else(Instant::now, |changed| changed + LAG);
    let entries = index.entries.entry(aws.region.clone()).or_default();
    for (arn, mut tags) in found.into_iter().filter(|(_, tags)| !tags.is_empty()) {
        if WITHOUT_SYSTEM_TAGS.iter().any(|part| arn.contains(part)) {
            tags.retain(|tag| !text(&tag["Key"]).starts_with(SYSTEM));
        }
        entries.entry(arn).or_insert((Vec::new(), shown)).0 = tags;
    }
}

fn in_ec2(aws: &Aws) -> BTreeMap<String, Vec<Value>> {
    let described = super::machines::with_true_types(&aws.query("ec2", "DescribeTags", &[]));
    let [types, ids, keys, values] =
        ["resourceType", "resourceId", "key", "value"].map(|it| elements(&described, it));
    let mut tags = BTreeMap::<_, Vec<_>>::new();
    for (index, id) in ids.iter().enumerate() {
        let entry = tags.entry(aws.arn("ec2", &format!("{}/{id}", types[index]))).or_default();
        entry.push(json!({"Key": keys[index], "Value": values[index]}));
    }
    tags
}

fn in_rds(aws: &Aws) -> Vec<(String, Vec<Value>)> {
    let described = aws.query("rds", "DescribeDBSnapshots", &[]);
    let tags_of = |arn: String| {
        let listed = aws.query("rds", "ListTagsForResource", &[("ResourceName", &arn)]);
        let tags = elements(&listed, "Key").into_iter().zip(elements(&listed, "Value"));
        (arn, tags.map(|(key, value)| json!({"Key": key, "Value": value})).collect())
    };
    elements(&described, "DBSnapshotArn").into_iter().map(tags_of).collect()
}

fn log_groups(aws: &Aws) -> Vec<String> {
    aws.log_groups().iter().map(|name| aws.arn("logs", &format!("log-group:{name}"))).collect()
}

/// Takes CloudFormation's own tags out of a reply, for the types that do not get them.
pub fn without_system_tags(call: &Call, reply: Reply) -> Reply {
    match (call.service(), &*call.action) {
        ("iam", "GetRole") => rewritten(reply, |xml| {
            let untagged = |it: &str| match it.split_once("</member>") {
                Some((tag, rest)) if tag.starts_with(&format!("<Key>{SYSTEM}")) => rest.to_owned(),
                _ => format!("<member>{it}"),
            };
            let mut parts = xml.split("<member>");
            parts.next().map(String::from).into_iter().chain(parts.map(untagged)).collect()
        }),
        ("dynamodb", "ListTagsOfResource")
        | ("sqs", "ListQueueTags")
        | ("kms", "ListResourceTags") => rewritten(reply, |body| {
            let mut body: Value =
                serde_json::from_str(&body).expect("the emulator answers in JSON");
            match body.get_mut("Tags") {
                Some(Value::Array(tags)) => tags.retain(|tag| {
                    [&tag["Key"], &tag["TagKey"]].iter().all(|key| !text(key).starts_with(SYSTEM))
                }),
                Some(Value::Object(tags)) => tags.retain(|key, _| !key.starts_with(SYSTEM)),
                _ => {}
            }
            body.to_string()
        }),
        _ => reply,
    }
}
