//! What a template's members change outside their stack, as a queue's policy changes its queue.

use aws_sdk_cloudformation::Client;
use quittance_catalog::Arn;
use quittance_ledger::{Address, Evidence, Place, evidence};
use quittance_planner::world::calls::ANY_STORE;
use serde_json::Value;

use super::client::entries;
use super::intrinsics::Scope;
use super::{OrFault, Region};
use crate::cloud::Fault;
use crate::runfile::{LongForm, parse_template};

const QUEUE: &str = "AWS::SQS::Queue";
const TOPIC: &str = "AWS::SNS::Topic";
const SECRET: &str = "AWS::SecretsManager::Secret";
/// A type of member, its property, and the type of what that names. CloudFormation lets each of
/// these overwrite what is there.
const OVERWRITERS: [(&str, &str, &str); 12] = [
    ("AWS::SQS::QueuePolicy", "Queues", QUEUE),
    ("AWS::SQS::QueueInlinePolicy", "Queue", QUEUE),
    ("AWS::SNS::TopicPolicy", "Topics", TOPIC),
    ("AWS::SNS::TopicInlinePolicy", "TopicArn", TOPIC),
    ("AWS::IAM::Policy", "Roles", "AWS::IAM::Role"),
    ("AWS::IAM::Policy", "Users", "AWS::IAM::User"),
    ("AWS::IAM::Policy", "Groups", "AWS::IAM::Group"),
    ("AWS::SecretsManager::ResourcePolicy", "SecretId", SECRET),
    ("AWS::SecretsManager::RotationSchedule", "SecretId", SECRET),
    ("AWS::SecretsManager::SecretTargetAttachment", "SecretId", SECRET),
    ("AWS::Cognito::IdentityPoolRoleAttachment", "IdentityPoolId", "AWS::Cognito::IdentityPool"),
    ("AWS::ApiGateway::Deployment", "RestApiId", "AWS::ApiGateway::RestApi"),
];
/// These delete the messages that they read. Their source need not be a queue.
const CONSUMERS: [(&str, &str); 2] =
    [("AWS::Lambda::EventSourceMapping", "EventSourceArn"), ("AWS::Pipes::Pipe", "Source")];

pub fn can_attach(kind: &str) -> bool {
    OVERWRITERS.iter().any(|it| it.0 == kind) || CONSUMERS.iter().any(|it| it.0 == kind)
}

/// A stack as it is about to be deployed.
pub struct Deployment<'a> {
    pub name: &'a str,
    pub template: &'a str,
    /// As they were given, so that of an SSM type has the name of the SSM parameter.
    pub parameters: Evidence,
    /// Says whether the member with this logical id is to be made or changed.
    pub is_changed: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Region<'_> {
    /// Lists the resources outside the stack that its members would change. One whose name cannot
    /// be worked out is called [`ANY_STORE`].
    pub async fn attachments(&self, stack: Deployment<'_>) -> Result<Vec<Address>, Fault> {
        let Some(LongForm(template)) = parse_template(stack.template) else {
            return Ok(Vec::new());
        };
        let caller = self.aws.caller().await?;
        let suffix =
            if caller.partition == "aws-cn" { "amazonaws.com.cn" } else { "amazonaws.com" };
        let mut values = stack.parameters;
        values.extend(evidence([
            ("AWS::AccountId", &*caller.account),
            ("AWS::Partition", &caller.partition),
            ("AWS::Region", &self.name),
            ("AWS::StackName", stack.name),
            ("AWS::URLSuffix", suffix),
        ]));
        let mut scope = Scope::new(&template, values);
        let mut named = named_outside(&scope, stack.is_changed);
        if named.iter().any(|(_, name)| name.is_none() || !scope.stored.is_empty()) {
            self.look_up(&mut scope).await?;
            named = named_outside(&scope, stack.is_changed);
        }
        // A row's name leaves out the account, and would pass for that of a namesake here.
        let is_here = |text: &&str| Arn::parse(text).is_none_or(|it| it.account == caller.account);
        let each = named
            .iter()
            .map(|(kind, it)| self.address_of_attachment(kind, it.as_deref().filter(is_here)));
        Ok(each.collect())
    }

    /// Reads the region's exports, and the template's SSM parameters. What is denied stays unknown.
    async fn look_up(&self, scope: &mut Scope<'_>) -> Result<(), Fault> {
        let pages = self.reads::<Client>().list_exports().into_paginator().items().send();
        let exports = unless_denied(pages.try_collect().await.or_fault())?;
        scope.exports = evidence(exports.iter().filter_map(|it| it.name().zip(it.value())));
        for (parameter, path) in std::mem::take(&mut scope.stored) {
            let read = self.ask("parameter_values", [("Name", path.into())]).await;
            let value = entries(unless_denied(read)?).pop();
            scope.values.extend(value.and_then(|it| Some((parameter, it.as_str()?.into()))));
        }
        Ok(())
    }

    fn address_of_attachment(&self, kind: &str, text: Option<&str>) -> Address {
        let row = quittance_catalog::checked(kind);
        let name = row.zip(text).and_then(|(row, text)| row.name_of(text));
        let home = self.aws.default_region().filter(|_| row.is_some_and(|it| it.global));
        let in_arn = text.and_then(Arn::parse).map(|it| it.region).filter(|it| !it.is_empty());
        let region = home.unwrap_or_else(|| in_arn.unwrap_or(&self.name).into());
        Address::new(kind, &Place::Region(region), name.unwrap_or(ANY_STORE.into()))
    }
}

fn unless_denied<T: Default>(read: Result<T, Fault>) -> Result<T, Fault> {
    read.or_else(|fault| if fault.is_lasting() { Ok(T::default()) } else { Err(fault) })
}

/// Lists each type with the name that the template gives, if that can be worked out.
fn named_outside(
    scope: &Scope,
    is_changed: &dyn Fn(&str) -> bool,
) -> Vec<(&'static str, Option<String>)> {
    let members = scope.template["Resources"].as_object().into_iter().flatten();
    let mut named = Vec::new();
    for (_, member) in members.filter(|(id, it)| is_changed(id) && !scope.leaves_out(it)) {
        let (properties, is_its_own) = (&member["Properties"], |kind| member["Type"] == kind);
        for (_, property, kind) in OVERWRITERS.iter().filter(|it| is_its_own(it.0)) {
            named.extend(scope.names(&properties[property]).into_iter().map(|it| (*kind, it)));
        }
        let sources = CONSUMERS.iter().filter(|it| is_its_own(it.0)).map(|it| &properties[it.1]);
        let names = sources.chain(queues_of_sam_events(properties)).flat_map(|it| scope.names(it));
        let queues = names.filter(|it| it.as_ref().is_none_or(|it| it.contains(":sqs:")));
        named.extend(queues.map(|it| (QUEUE, it)));
    }
    named
}

/// Only a change set shows the consumers that SAM's transform makes of these.
fn queues_of_sam_events(properties: &Value) -> impl Iterator<Item = &Value> {
    let events = properties["Events"].as_object().into_iter().flat_map(|it| it.values());
    events.flat_map(|it| {
        [&it["Properties"]["Queue"], &it["Properties"]["SqsSubscription"]["QueueArn"]]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_consumer_counts_unless_its_source_is_seen_not_to_be_a_queue() {
        let named = |member: &str| {
            let LongForm(template) =
                parse_template(&format!("Resources: {{It: {member}}}")).unwrap();
            let found = named_outside(&Scope::new(&template, Evidence::new()), &|_| true);
            Vec::from_iter(found.into_iter().map(|it| it.1))
        };
        let pipe = |it| named(&format!("{{Type: AWS::Pipes::Pipe, Properties: {{Source: {it}}}}}"));
        assert_eq!(pipe("'arn:aws:sqs:r:1:q'"), [Some("arn:aws:sqs:r:1:q".into())]);
        assert_eq!(pipe("!ImportValue it"), [None]);
        assert_eq!(pipe("'arn:aws:kinesis:r:1:stream/s'"), []);
        let events = "{Properties: {Events: {In: {Properties: {Queue: 'arn:aws:sqs:r:1:q'}}}}}";
        let conditional =
            "{Type: AWS::IAM::Policy, Condition: !Equals [a, b], Properties: {Roles: [r]}}";
        assert_eq!(named(conditional), []);
        assert_eq!(named(events), [Some("arn:aws:sqs:r:1:q".into())]);
    }
}
