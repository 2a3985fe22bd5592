//! Holds the product to the actions of its published policies. Their resources are placeholders,
//! and are not compared. Other programs, such as a command's, may do anything.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use quittance_catalog::Row;
use serde_json::Value;

use super::{Call, Reply, list, text, types};
use crate::checkout;

/// The manual asks for these besides `ledger.json`, for `table create`.
const TABLE_CREATE: [&str; 2] = ["dynamodb:CreateTable", "dynamodb:UpdateContinuousBackups"];

/// What `quittance types --permissions` adds for the types that no published file has.
static OF_GENERATED_ROWS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let actions = |rows: &mut dyn Iterator<Item = &'static Row>| {
        BTreeSet::from_iter(rows.flat_map(|it| &it.actions_to_read() | &it.actions_to_delete()))
    };
    &actions(&mut quittance_catalog::generated_rows())
        - &actions(&mut quittance_catalog::checked_rows())
});

pub struct Policy {
    runner: BTreeSet<String>,
    ledger: BTreeSet<String>,
    pub withheld: Vec<String>,
    pub missing: Vec<String>,
}

fn allowed_by(file: &str) -> BTreeSet<String> {
    let path = checkout().join("docs/examples/permissions").join(file);
    let policy = std::fs::read(path).expect("the policy is in the checkout");
    let policy: Value = serde_json::from_slice(&policy).expect("the policy is JSON");
    let allowing = list(&policy["Statement"]).iter().filter(|it| it["Effect"] == "Allow");
    allowing.flat_map(|it| list(&it["Action"])).map(|action| text(action).into()).collect()
}

impl Policy {
    pub fn published() -> Self {
        let ledger =
            allowed_by("ledger.json").into_iter().chain(TABLE_CREATE.map(String::from)).collect();
        Self {
            runner: &allowed_by("runner.json") | &allowed_by("types.json"),
            ledger,
            withheld: Vec::new(),
            missing: Vec::new(),
        }
    }

    pub fn refusal(&mut self, call: &Call) -> Option<Reply> {
        let agent = call.header("user-agent");
        if !agent.starts_with("aws-sdk-rust") && agent != "quittance" {
            return None;
        }
        let allowed = if call.is_to_the_ledger() { &self.ledger } else { &self.runner };
        let is_allowed =
            |it: &String| allowed.contains(it) || OF_GENERATED_ROWS.contains(it.as_str());
        let action =
            needs(call).into_iter().find(|it| !is_allowed(it) || self.withheld.contains(it))?;
        self.missing.extend((!is_allowed(&action)).then(|| action.clone()));
        let (status, code) = match call.service() {
            "ec2" => (403, "UnauthorizedOperation"),
            _ if call.header("x-amz-target").is_empty() => (403, "AccessDenied"),
            _ => (400, "AccessDeniedException"),
        };
        Some(call.error(status, code, &format!("User is not authorized to perform: {action}")))
    }
}

/// Lists the call's own action, and those that it implies.
fn needs(call: &Call) -> Vec<String> {
    let (service, action) = (call.service(), call.action.as_str());
    let own = match (service, action) {
        // Source: their own pages, by which they need no permission or only a role's trust.
        ("sts", "GetCallerIdentity" | "AssumeRoleWithWebIdentity") | ("", _) => return Vec::new(),
        // Source: "Using IAM with DynamoDB transactions". Each write within needs its own action.
        ("dynamodb", "TransactWriteItems") => {
            let request = call.json();
            let writes = list(&request["TransactItems"]).iter().filter_map(Value::as_object);
            return writes
                .flat_map(|it| it.keys())
                .map(|write| format!("dynamodb:{write}Item"))
                .collect();
        }
        ("tagging", _) => format!("tag:{action}"),
        ("cloudcontrolapi", _) => format!("cloudformation:{action}"),
        ("monitoring", _) => format!("cloudwatch:{action}"),
        ("s3", _) if let Some(action) = object_action(call) => format!("s3:{action}"),
        _ if action.contains(' ') => rest_action(call),
        _ => format!("{service}:{action}"),
    };
    let has = |field: &str| call.field(field).is_some();
    let implied = [
        // Source: `DescribeStacks`, on a call that names no stack.
        (action == "DescribeStacks" && !has("StackName"), "cloudformation:ListStacks"),
        // Source: the deployment role in the CDK's bootstrap template, which has it for this.
        (action == "CreateChangeSet" && call.mentions("Parameter%3A%3AValue"), "ssm:GetParameters"),
        // Source: `CreateChangeSet` and `DeleteStack`, on `TemplateURL` and `RoleARN`.
        (has("TemplateURL"), "s3:GetObject"),
        (has("RoleARN"), "iam:PassRole"),
        // Source: `AssumeRole`, on session tags and on a source identity.
        (action == "AssumeRole" && has("Tags.member.1.Key"), "sts:TagSession"),
        (action == "AssumeRole" && has("SourceIdentity"), "sts:SetSourceIdentity"),
        // Source: `GetFunction`, which only returns tags to a caller who may list them.
        (own == "lambda:GetFunction", "lambda:ListTags"),
    ];
    // Source: the registry. A handler acts with the caller's permissions.
    let handled =
        types::named(text(&call.json()["TypeName"])).filter(|_| service == "cloudcontrolapi");
    let by_handler =
        handled.map_or("", |it| if action == "GetResource" { it.reading } else { it.deleting });
    let implied =
        implied.into_iter().filter(|it| it.0).map(|it| it.1).chain(by_handler.split_whitespace());
    std::iter::once(own.clone()).chain(implied.map(String::from)).collect()
}

/// A call that names a version of an object needs an action of its own.
fn object_action(call: &Call) -> Option<&'static str> {
    match call.method.as_str() {
        _ if !call.path.contains("versionId=") => None,
        "HEAD" => Some("GetObjectVersion"),
        "DELETE" => Some("DeleteObjectVersion"),
        _ => None,
    }
}

/// A REST call does not name its action, so it is told by its method, its path and its query.
fn rest_action(call: &Call) -> String {
    let split = |uri: &'_ str| {
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let pieces = |text: &str, by| {
            Vec::from_iter(text.split(by).filter(|it| !it.is_empty()).map(String::from))
        };
        (pieces(path, '/'), pieces(query, '&'))
    };
    let (path, query) = split(&call.path);
    let fitting = quittance_catalog::operations_of(call.service()).filter(|operation| {
        let (route, fixed) = split(&operation.uri);
        let is_greedy = route.last().is_some_and(|it| it.ends_with("+}"));
        operation.method == call.method
            && (route.len() == path.len() || is_greedy && route.len() < path.len())
            && route.iter().zip(&path).all(|(one, other)| one == other || one.starts_with('{'))
            && fixed.iter().all(|it| query.contains(it))
    });
    let closest = fitting
        .max_by_key(|it| (it.uri.contains('?'), std::cmp::Reverse(it.uri.matches('{').count())));
    closest.map_or_else(|| format!("{} {}", call.method, call.path), |it| it.action.clone())
}
