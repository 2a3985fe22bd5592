//! What a template's members change outside their stack, as a queue's policy changes its queue.

use quittance_catalog::Arn;
use quittance_ledger::{Address, Evidence, Place};
use quittance_planner::world::calls::ANY_STORE;
use serde_json::{Map, Value, json};

use super::Region;
use crate::cloud::Fault;
use crate::runfile::{LongForm, parse_template};

const QUEUE: &str = "AWS::SQS::Queue";
const TOPIC: &str = "AWS::SNS::Topic";
const SECRET: &str = "AWS::SecretsManager::Secret";
/// A type of member, its property, and the type of what that names. CloudFormation lets each of
/// these overwrite what is there.
const OVERWRITERS: [(&str, &str, &str); 9] = [
    ("AWS::SQS::QueuePolicy", "Queues", QUEUE),
    ("AWS::SQS::QueueInlinePolicy", "Queue", QUEUE),
    ("AWS::SNS::TopicPolicy", "Topics", TOPIC),
    ("AWS::SNS::TopicInlinePolicy", "TopicArn", TOPIC),
    ("AWS::IAM::Policy", "Roles", "AWS::IAM::Role"),
    ("AWS::IAM::Policy", "Users", "AWS::IAM::User"),
    ("AWS::IAM::Policy", "Groups", "AWS::IAM::Group"),
    ("AWS::SecretsManager::ResourcePolicy", "SecretId", SECRET),
    ("AWS::SecretsManager::RotationSchedule", "SecretId", SECRET),
];
/// These delete the messages that they read. Their source need not be a queue.
const CONSUMERS: [(&str, &str, &str); 2] = [
    ("AWS::Lambda::EventSourceMapping", "EventSourceArn", QUEUE),
    ("AWS::Pipes::Pipe", "Source", QUEUE),
];

pub fn can_attach(kind: &str) -> bool {
    OVERWRITERS.iter().chain(&CONSUMERS).any(|it| it.0 == kind)
}

/// A stack as it is about to be deployed.
pub struct Deployment<'a> {
    pub name: &'a str,
    pub template: &'a str,
    /// A value that is not known, such as a `NoEcho` one, is [`HIDDEN`].
    pub parameters: Evidence,
    /// Says whether the member with this logical id is to be made or changed.
    pub is_changed: &'a (dyn Fn(&str) -> bool + Sync),
}

/// As CloudFormation shows the value of a `NoEcho` parameter.
pub const HIDDEN: &str = "****";

impl Region<'_> {
    /// Lists the resources outside the stack that its members would change. One that only
    /// CloudFormation can name, as by an import, is called [`ANY_STORE`].
    pub async fn attachments(&self, stack: Deployment<'_>) -> Result<Vec<Address>, Fault> {
        let caller = self.aws.caller().await?;
        let suffix =
            if caller.partition == "aws-cn" { "amazonaws.com.cn" } else { "amazonaws.com" };
        let mut values = stack.parameters;
        values.extend(quittance_ledger::evidence([
            ("AWS::AccountId", &*caller.account),
            ("AWS::Partition", &caller.partition),
            ("AWS::Region", &self.name),
            ("AWS::StackName", stack.name),
            ("AWS::URLSuffix", suffix),
            ("AWS::NoValue", ""),
        ]));
        let named = named_outside(stack.template, values, stack.is_changed).into_iter();
        Ok(named.map(|(kind, text)| self.address_of_attachment(kind, text.as_deref())).collect())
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

/// Lists each type with the name that the template gives, if that can be worked out.
fn named_outside(
    template: &str,
    mut values: Evidence,
    is_changed: &dyn Fn(&str) -> bool,
) -> Vec<(&'static str, Option<String>)> {
    let Some(LongForm(template)) = parse_template(template) else { return Vec::new() };
    for (name, declared) in template["Parameters"].as_object().into_iter().flatten() {
        // Its default is the name of the SSM parameter that has the value.
        let is_indirect = declared["Type"].as_str().is_some_and(|it| it.starts_with("AWS::SSM::"));
        let default = declared["Default"].as_str().filter(|_| !is_indirect);
        values.entry(name.clone()).or_insert(default.unwrap_or(HIDDEN).into());
    }
    values.retain(|_, it| it != HIDDEN);
    let Some(members) = template["Resources"].as_object() else { return Vec::new() };
    let (scope, mut named) = (Scope { members, values }, Vec::new());
    for (_, member) in members.iter().filter(|(id, _)| is_changed(id)) {
        let of_its_type = OVERWRITERS.iter().chain(&CONSUMERS).filter(|it| member["Type"] == it.0);
        for rule @ (_, property, kind) in of_its_type {
            let names = scope.names(&member["Properties"][property]).into_iter();
            let is_a_queue =
                |it: &Option<String>| it.as_ref().is_some_and(|it| it.contains(":sqs:"));
            let names = names.filter(|it| !CONSUMERS.contains(rule) || is_a_queue(it));
            named.extend(names.map(|it| (*kind, it)));
        }
    }
    named
}

/// What a template's functions can refer to.
struct Scope<'a> {
    members: &'a Map<String, Value>,
    values: Evidence,
}

impl Scope<'_> {
    /// Leaves out the stack's own members.
    fn names(&self, value: &Value) -> Vec<Option<String>> {
        let branches = value["Fn::If"].as_array().and_then(|it| it.get(1..));
        if let Some(several) = branches.or(value.as_array().map(Vec::as_slice)) {
            return several.iter().flat_map(|it| self.names(it)).collect();
        }
        if value.is_null() || self.refers_to_a_member(value) {
            return Vec::new();
        }
        let Some(text) = self.text(value) else { return vec![None] };
        text.split(',')
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(|it| Some(it.into()))
            .collect()
    }

    fn refers_to_a_member(&self, value: &Value) -> bool {
        let is_a_member =
            |it: &str| it.split(['.', '}']).next().is_some_and(|id| self.members.contains_key(id));
        match value {
            Value::String(text) => text.split("${").skip(1).any(is_a_member),
            Value::Array(all) => all.iter().any(|it| self.refers_to_a_member(it)),
            Value::Object(all) => {
                all.contains_key("Fn::GetAtt")
                    || value["Ref"].as_str().is_some_and(is_a_member)
                    || all.values().any(|it| self.refers_to_a_member(it))
            }
            _ => false,
        }
    }

    fn text(&self, value: &Value) -> Option<String> {
        if let Some(text) = value.as_str() {
            return (!text.contains("{{resolve:")).then(|| text.into());
        }
        let (function, argument) = value.as_object()?.iter().next()?;
        match function.as_str() {
            "Ref" => self.values.get(argument.as_str()?).cloned(),
            "Fn::Split" if argument[0] == "," => self.text(&argument[1]),
            "Fn::Join" => {
                let parts = argument[1].as_array()?.iter().map(|it| self.text(it));
                Some(Option::<Vec<_>>::from_iter(parts)?.join(argument[0].as_str()?))
            }
            "Fn::Sub" => {
                let text = self.text(argument.get(0).unwrap_or(argument))?;
                let mut pieces = text.split("${");
                let start = pieces.next()?.to_owned();
                pieces.try_fold(start, |done, piece| {
                    let (name, rest) = piece.split_once('}')?;
                    let reference = json!({"Ref": name});
                    Some(done + &self.text(argument[1].get(name).unwrap_or(&reference))? + rest)
                })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(member: &str) -> Vec<Option<String>> {
        let template = format!(
            "Mappings: {{123: {{on: 1.5, off: null}}}}
Parameters:
  Given: {{Type: String, Default: unused}}
  Default: {{Type: CommaDelimitedList, Default: 'a, b'}}
  Empty: {{Type: String, Default: ''}}
  Stored: {{Type: 'AWS::SSM::Parameter::Value<String>', Default: /path}}
Resources:
  Own: {{Type: AWS::IAM::Role}}
  It: {member}"
        );
        let values = quittance_ledger::evidence([("Given", "given"), ("AWS::NoValue", "")]);
        named_outside(&template, values, &|_| true).into_iter().map(|it| it.1).collect()
    }

    #[test]
    fn a_name_is_worked_out_or_unknown_or_the_stacks_own() {
        let cases: [(&str, &[Option<&str>]); 13] = [
            ("[Own, !Ref Own, {Ref: Own}, !GetAtt Own.Arn, !Sub 'x${Own.Arn}']", &[Some("Own")]),
            ("[!Ref Given, {Ref: Given}]", &[Some("given"); 2]),
            ("!Ref Default", &[Some("a"), Some("b")]),
            ("[!Ref Empty, !Ref 'AWS::NoValue']", &[]),
            ("[!Sub '${Given}-x']", &[Some("given-x")]),
            ("[!Sub ['${A}-${Given}', {A: !Ref Given}]]", &[Some("given-given")]),
            ("[!Join ['-', [a, !Ref Given, 1]]]", &[Some("a-given-1")]),
            ("!Split [',', 'a,b']", &[Some("a"), Some("b")]),
            ("!If [Cold, [!Ref Own], [theirs]]", &[Some("theirs")]),
            ("[!ImportValue theirs, {'Fn::ImportValue': theirs}]", &[None; 2]),
            ("[!Ref Stored]", &[None]),
            ("['{{resolve:ssm:/path}}']", &[None]),
            ("[!Sub '${Undeclared}']", &[None]),
        ];
        for (roles, expected) in cases {
            let found =
                named(&format!("{{Type: AWS::IAM::Policy, Properties: {{Roles: {roles}}}}}"));
            assert_eq!(Vec::from_iter(found.iter().map(Option::as_deref)), expected, "{roles}");
        }
    }

    #[test]
    fn a_consumer_only_counts_if_its_source_is_seen_to_be_a_queue() {
        let of = |source| {
            named(&format!("{{Type: AWS::Pipes::Pipe, Properties: {{Source: {source}}}}}"))
        };
        assert_eq!(of("'arn:aws:sqs:r:1:q'"), [Some("arn:aws:sqs:r:1:q".into())]);
        assert_eq!([of("'arn:aws:kinesis:r:1:stream/s'"), of("!ImportValue it")], [[], []]);
    }
}
