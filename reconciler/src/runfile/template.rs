//! A template's members and their deletion policies, for both teardown and `plan`.

use std::collections::BTreeMap;

use quittance_ledger::fact::Policy;
use quittance_ledger::{Evidence, evidence};
use quittance_planner::world::{Declared, DeclaredMember};
use serde::Deserialize;
use serde_json::Value;

use crate::runfile::parse_template;

/// A template's resources by logical id. Empty if the template cannot be read.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Declarations {
    resources: Option<BTreeMap<String, Value>>,
    transform: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    outputs: Value,
}

impl Declarations {
    pub fn parse(template: &str) -> Self {
        parse_template(template).unwrap_or_default()
    }

    /// Lists each member's logical id and type.
    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        let resources = self.resources.iter().flatten();
        resources.filter_map(|(id, resource)| Some((id.as_str(), resource["Type"].as_str()?)))
    }

    /// Returns what a step can know of the template before CloudFormation has seen it.
    pub fn summary(&self) -> Declared {
        let member = |(id, kind): (&str, &str)| {
            let deletion_policy = self.deletion_policy(id, kind)?;
            Some((id.into(), DeclaredMember { kind: kind.into(), deletion_policy }))
        };
        let resources = self.resources.iter().flatten();
        let outputs = self.outputs.as_object().into_iter().flatten();
        Declared {
            is_read: self.resources.is_some(),
            members: self.members().filter_map(member).collect(),
            // What has no type is a loop or an include.
            has_macro: self.transform.is_some() || { resources }
                .any(|(_, it)| !it["Type"].is_string()),
            exports: outputs
                .filter(|(_, it)| it["Export"].is_object())
                .map(|(name, _)| name.clone())
                .collect(),
        }
    }

    /// Returns the member's stated policy, or else its type's default. Returns `None` for a member
    /// that is no longer in the template.
    pub fn deletion_policy(&self, logical_id: &str, kind: &str) -> Option<Policy> {
        self.stated("DeletionPolicy", logical_id).or_else(|| {
            let properties = &self.resources.as_ref()?.get(logical_id)?["Properties"];
            Some(match kind {
                "AWS::RDS::DBCluster" => Policy::Snapshot,
                "AWS::RDS::DBInstance" if properties["DBClusterIdentifier"].is_null() => {
                    Policy::Snapshot
                }
                _ => Policy::Delete,
            })
        })
    }

    pub fn replace_policy(&self, logical_id: &str) -> Option<Policy> {
        self.stated("UpdateReplacePolicy", logical_id)
    }

    /// Returns the properties that the member sets. A value is empty unless it is text or a `Ref`.
    pub fn properties(&self, logical_id: &str, references: &Evidence) -> Option<Evidence> {
        let properties = self.resources.as_ref()?.get(logical_id)?["Properties"].as_object();
        // The parser drops the tag of a `!Ref`, so text that names a member is taken for one.
        let text = |value: &Value| {
            let written = value.as_str().or(value["Ref"].as_str()).unwrap_or_default();
            references.get(written).map_or(written, String::as_str).to_owned()
        };
        Some(evidence(properties.into_iter().flatten().map(|(name, value)| (name, text(value)))))
    }

    /// Says whether a property of a member of one of these types refers to this member.
    pub fn is_named_by(&self, logical_id: &str, kinds: &[&str]) -> bool {
        let resources = self.resources.iter().flatten().map(|it| it.1);
        resources.filter(|it| kinds.iter().any(|kind| it["Type"] == *kind)).any(|it| {
            let properties = it["Properties"].to_string();
            properties.split(|it: char| !it.is_ascii_alphanumeric()).any(|it| it == logical_id)
        })
    }

    fn stated(&self, key: &str, logical_id: &str) -> Option<Policy> {
        let Some(resources) = &self.resources else { return Some(Policy::Unknown) };
        let policy = Some(&resources.get(logical_id)?[key]).filter(|it| !it.is_null())?;
        // A function such as `Ref` hides the value.
        Some(policy.as_str().and_then(|word| word.parse().ok()).unwrap_or(Policy::Unknown))
    }
}
