//! From a physical id to Cloud Control's identifier, and whether a namesake could have that too.

use quittance_ledger::Evidence;
use serde::Deserialize;
use serde_json::Value;

use super::schema::Schema;
use crate::aws::kinds::ec2::calls;
use crate::aws::{Arn, Region};
use crate::cloud::Fault;

/// What AWS makes up is at least this long.
const MIN_GENERATED: usize = 8;

/// An identifier is worked out from these.
pub(in crate::aws) struct Clues<'a> {
    /// This is the physical id, or the ARN of something that is no member.
    pub id: &'a str,
    /// These are the member's logical id and the properties that its template sets. A value is
    /// empty unless it is text or a plain reference.
    pub declared: Option<(&'a str, Evidence)>,
}

impl<'a> Clues<'a> {
    pub fn only(id: &'a str) -> Self {
        Self { id, declared: None }
    }

    /// Says whether the template leaves the name to CloudFormation, which ends it in a random part.
    pub(super) fn is_named_by_its_stack(&self, schema: &Schema) -> bool {
        let Some((logical_id, properties)) = &self.declared else { return false };
        let names_it =
            |key: &String| key.ends_with("Name") || schema.parts().contains(&key.as_str());
        let Some((stem, random)) = self.id.rsplit_once(['-', '_']) else { return false };
        let start: String = logical_id.to_lowercase().chars().take(MIN_GENERATED).collect();
        !properties.keys().any(names_it)
            && stem.to_lowercase().contains(&start)
            && random.len() >= MIN_GENERATED
    }
}

/// Some types take their name within a property, as in `Template.TemplateName`, and return it as a
/// read-only id.
pub(super) fn is_a_nested_name(identifier: &str, properties: &Value) -> bool {
    let outer = properties.as_object().into_iter().flatten();
    let mut inner = outer.filter_map(|(_, it)| it.as_object()).flatten();
    inner.any(|(key, it)| key.ends_with("Name") && identifier.split('|').any(|part| it == part))
}

impl Region<'_> {
    /// Lists the identifiers to try. Each holds the id, so that none is another resource's.
    pub(super) async fn identifiers(
        &self,
        kind: &str,
        schema: &Schema,
        clues: &Clues<'_>,
    ) -> Result<Vec<String>, Fault> {
        let (id, parts) = (clues.id, schema.parts());
        let path = Arn::parse(id).map(|arn| Vec::from_iter(arn.resource.split(['/', ':'])));
        let last = path.as_ref().and_then(|path| path.last().copied());
        Ok(match (kind, path.as_deref()) {
            ("AWS::EC2::EIP", _) => self.address_pair(last.unwrap_or(id)).await?,
            ("AWS::ECS::Service", Some([_, cluster, _])) => vec![format!("{id}|{cluster}")],
            ("AWS::ApiGateway::Stage", Some([_, _, api, _, stage])) => {
                vec![format!("{api}|{stage}")]
            }
            ("AWS::Events::Rule", None) => {
                vec![self.arn("events", &format!("rule/{}", id.replace('|', "/")))]
            }
            _ if parts.len() > 1 && id.split('|').count() != parts.len() => {
                let declared =
                    |part: &&str| clues.declared.as_ref()?.1.get(*part).filter(|it| !it.is_empty());
                let values =
                    Vec::from_iter(parts.iter().map(|it| declared(it).map_or(id, String::as_str)));
                let is_whole = values.iter().filter(|it| **it == id).count() == 1;
                Vec::from_iter(is_whole.then(|| values.join("|")))
            }
            _ => {
                match last.filter(|_| parts.iter().all(|it| !it.to_lowercase().ends_with("arn"))) {
                    Some(last) => vec![last.into(), id.into()],
                    None => vec![id.into()],
                }
            }
        })
    }

    /// An Elastic IP is known by its address or by its allocation, and its identifier needs both.
    async fn address_pair(&self, either: &str) -> Result<Vec<String>, Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Address {
            public_ip: String,
            allocation_id: String,
        }

        let name = if either.starts_with("eipalloc-") { "allocation-id" } else { "public-ip" };
        let filter = [("Filter.1.Name", name), ("Filter.1.Value.1", either)];
        let addresses =
            calls::page::<Address>(self, "DescribeAddresses", &filter).await?.items.item;
        let ours =
            addresses.iter().filter(|it| it.public_ip == either || it.allocation_id == either);
        Ok(ours.map(|it| format!("{}|{}", it.public_ip, it.allocation_id)).collect())
    }

    /// Says whether the service made up a part of the identifier. Being read-only is not enough: an
    /// ARN can follow from a name, and a setting can go by its account.
    pub(super) fn is_generated(
        &self,
        schema: &Schema,
        identifier: &str,
        properties: &Value,
    ) -> bool {
        let chosen = properties
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !schema.is_read_only(name));
        let chosen = chosen.filter_map(|(_, value)| value.as_str()).filter(|it| it.len() > 2);
        let chosen = Vec::from_iter(chosen.chain([&*self.caller.account, &*self.name]));
        schema.parts().into_iter().zip(identifier.split('|')).any(|(part, value)| {
            schema.is_read_only(part)
                && part.ends_with("Id")
                && value.len() >= MIN_GENERATED
                && value.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
                && chosen.iter().all(|it| !value.contains(it))
        })
    }
}
