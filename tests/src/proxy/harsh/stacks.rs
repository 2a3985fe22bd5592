//! Stacks and change sets that take time, and deletions that fail.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Call, Reply, locked, rewritten, success};
use crate::{Aws, elements};

/// Source: `CreateChangeSet` and `ExecuteChangeSet`, which only start the work. AWS takes from
/// seconds to hours, and these are just long enough for a client to see each state.
const PREPARATION: Duration = Duration::from_millis(150);
const OPERATION: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Stacks {
    /// Both maps are keyed by ARN.
    change_sets: HashMap<String, ChangeSet>,
    overlays: HashMap<String, Overlay>,
    /// By stack, this is the name of its execution role, if that existed when it was given.
    roles: HashMap<String, String>,
    pub hangs_next: bool,
}

struct ChangeSet {
    stack: String,
    creates: bool,
    made: Instant,
}

/// A stack is shown in this state, whatever the emulator says.
struct Overlay {
    status: &'static str,
    until: Option<Instant>,
    /// The logical id and name of each bucket that failed its deletion.
    full: Vec<(String, String)>,
}

impl Stacks {
    fn show(&mut self, stack: &str, status: &'static str, lasts: Option<Duration>) {
        let until = lasts.map(|it| Instant::now() + it);
        self.overlays.insert(stack.into(), Overlay { status, until, full: Vec::new() });
    }

    fn shown(&self, stack: &str) -> Option<&Overlay> {
        self.overlays.get(stack).filter(|it| it.until.is_none_or(|until| Instant::now() < until))
    }

    fn status(&self, stack: &str) -> &'static str {
        self.shown(stack).map_or("", |it| it.status)
    }

    /// Rewrites the part of a reply that describes one stack.
    fn stack(&self, mut xml: String) -> String {
        if let Some(overlay) = self.shown(within(&xml, "StackId")) {
            xml = with_element(&xml, "StackStatus", overlay.status);
        }
        // Source: `CreateChangeSet`. Its tags are for the stack that its execution makes.
        match within(&xml, "StackStatus") {
            "REVIEW_IN_PROGRESS" => with_element(&xml, "Tags", ""),
            _ => xml,
        }
    }

    fn change_set(&self, xml: String) -> String {
        let Some(change_set) = self.change_sets.get(within(&xml, "ChangeSetId")) else {
            return xml;
        };
        if change_set.made.elapsed() < PREPARATION {
            let unfinished = with_element(&xml, "Status", "CREATE_IN_PROGRESS");
            return with_element(&unfinished, "ExecutionStatus", "UNAVAILABLE");
        }
        let executing = within(&xml, "ExecutionStatus").starts_with("EXECUTE_")
            && self.status(&change_set.stack).ends_with("_IN_PROGRESS");
        if executing { with_element(&xml, "ExecutionStatus", "EXECUTE_IN_PROGRESS") } else { xml }
    }
}

pub fn answer(state: &Mutex<Stacks>, aws: &Aws, call: &Call) -> Option<Reply> {
    let stack = call.field("StackName").unwrap_or_default();
    match &*call.action {
        "DeleteStack" => return delete(state, aws, call, &stack),
        // Source: `CancelUpdateStack`.
        "CancelUpdateStack" if locked(state).status(&stack) == "UPDATE_IN_PROGRESS" => {
            locked(state).show(&stack, "UPDATE_ROLLBACK_COMPLETE", None);
            return Some(success("<CancelUpdateStackResponse/>"));
        }
        _ => {}
    }
    let role = call.field("RoleARN").and_then(|arn| Some(arn.rsplit('/').next()?.to_owned()));
    let role = role.filter(|role| role_exists(aws, role));
    let (reply, mut state) = (aws.forward(call)?, locked(state));
    let full = state.shown(&stack).map(|it| it.full.clone()).unwrap_or_default();
    Some(rewritten(reply, |xml| match &*call.action {
        "CreateChangeSet" => {
            let (stack, made) = (within(&xml, "StackId").to_owned(), Instant::now());
            let creates = call.field("ChangeSetType").as_deref() == Some("CREATE");
            state.roles.extend(role.map(|role| (stack.clone(), role)));
            state.change_sets.insert(within(&xml, "Id").into(), ChangeSet { stack, creates, made });
            xml
        }
        "ExecuteChangeSet" => {
            let executed = state.change_sets.get(&call.field("ChangeSetName").unwrap_or_default());
            if let Some((stack, creates)) = executed.map(|it| (it.stack.clone(), it.creates)) {
                let lasts = (!std::mem::take(&mut state.hangs_next)).then_some(OPERATION);
                state.show(
                    &stack,
                    if creates { "CREATE_IN_PROGRESS" } else { "UPDATE_IN_PROGRESS" },
                    lasts,
                );
            }
            xml
        }
        "DescribeChangeSet" => state.change_set(xml),
        "DescribeStacks" => {
            xml.split_inclusive("<StackName>").map(|it| state.stack(it.into())).collect()
        }
        "ListStackResources" => {
            let member = |it: &str| match full
                .iter()
                .any(|full| full.0 == within(it, "LogicalResourceId"))
            {
                true => with_element(it, "ResourceStatus", "DELETE_FAILED"),
                false => it.into(),
            };
            xml.split_inclusive("</member>").map(member).collect()
        }
        "DescribeStackEvents" if call.field("NextToken").is_none() => {
            let failures =
                String::from_iter(full.iter().map(|bucket| failure_event(&stack, bucket)));
            xml.replacen("<StackEvents>", &format!("<StackEvents>{failures}"), 1)
        }
        _ => xml,
    }))
}

fn delete(state: &Mutex<Stacks>, aws: &Aws, call: &Call, stack: &str) -> Option<Reply> {
    let refused = |why: String| Some(call.error(400, "ValidationError", &why));
    // Source: `CancelUpdateStack`, which is the way out of an update.
    if locked(state).status(stack) == "UPDATE_IN_PROGRESS" {
        return refused(format!(
            "Stack [{stack}] cannot be deleted while in status UPDATE_IN_PROGRESS"
        ));
    }
    // Source: `DeleteStack` on `RoleARN`, and AWS's knowledge centre on stacks that cannot be deleted.
    let role = call.field("RoleARN").and_then(|arn| Some(arn.rsplit('/').next()?.to_owned()));
    let role = role.or_else(|| locked(state).roles.get(stack).cloned());
    if let Some(role) = role.filter(|role| !role_exists(aws, role)) {
        return refused(format!(
            "Role arn:aws:iam::{}:role/{role} is invalid or cannot be assumed",
            aws.account
        ));
    }
    // Source: `DeleteBucket`, and `DeleteStack` on `RetainResources`. AWS would delete the other
    // members first, which the emulator cannot be made to do.
    let full = full_buckets(aws, stack);
    if !full.is_empty() {
        if call.field("RetainResources.member.1").is_some() {
            return refused("the lab cannot make the emulator skip a full bucket".into());
        }
        locked(state)
            .overlays
            .insert(stack.into(), Overlay { status: "DELETE_FAILED", until: None, full });
        return Some(success("<DeleteStackResponse/>"));
    }
    let reply = aws.forward(call)?;
    if reply.status().is_success() {
        locked(state).show(stack, "DELETE_IN_PROGRESS", Some(OPERATION));
    }
    Some(reply)
}

fn role_exists(aws: &Aws, name: &str) -> bool {
    aws.try_query("iam", "GetRole", &[("RoleName", name)]).is_ok()
}

/// Lists the buckets that the stack would delete and that hold something.
fn full_buckets(aws: &Aws, stack: &str) -> Vec<(String, String)> {
    let ask = |action| aws.try_query("cloudformation", action, &[("StackName", stack)]);
    let members = ask("ListStackResources").unwrap_or_default();
    let mut full = Vec::new();
    for member in
        members.split("</member>").filter(|it| within(it, "ResourceType") == "AWS::S3::Bucket")
    {
        let (logical_id, name) =
            (within(member, "LogicalResourceId"), within(member, "PhysicalResourceId"));
        let (_, versions) =
            aws.request("s3", "GET", &format!("/{name}?versions&max-keys=1"), &[], "");
        if versions.contains("<Key>") {
            let template =
                elements(&ask("GetTemplate").expect("the stack exists"), "TemplateBody").concat();
            let template: Value =
                serde_saphyr::from_str(&template).expect("the emulator has parsed it");
            let policy = &template["Resources"][logical_id]["DeletionPolicy"];
            if ![json!("Retain"), json!("RetainExceptOnCreate")].contains(policy) {
                full.push((logical_id.into(), name.into()));
            }
        }
    }
    full
}

fn failure_event(stack: &str, (logical_id, name): &(String, String)) -> String {
    format!(
        "<member><StackId>{stack}</StackId><LogicalResourceId>{logical_id}</LogicalResourceId>\
        <PhysicalResourceId>{name}</PhysicalResourceId><ResourceType>AWS::S3::Bucket</ResourceType>\
        <ResourceStatus>DELETE_FAILED</ResourceStatus>\
        <ResourceStatusReason>The bucket you tried to delete is not empty</ResourceStatusReason></member>"
    )
}

/// Returns what is inside the first element called `name`. `xml` need not be a whole document.
fn within<'a>(xml: &'a str, name: &str) -> &'a str {
    let rest = xml.split_once(&format!("<{name}>")).map_or("", |(_, rest)| rest);
    rest.split_once(&format!("</{name}>")).map_or("", |(inside, _)| inside)
}

fn with_element(xml: &str, name: &str, inside: &str) -> String {
    let element = |inside: &str| format!("<{name}>{inside}</{name}>");
    xml.replacen(&element(within(xml, name)), &element(inside), 1)
}
