//! From a physical id to Cloud Control's identifier.

use quittance_planner::evidence::cloud_control::Clues;

use super::schema::Schema;
use crate::aws::client::{entries, text};
use crate::aws::{Arn, Region};
use crate::cloud::Fault;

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
                let lacks_only_the_id = values.iter().filter(|it| **it == id).count() == 1;
                Vec::from_iter(lacks_only_the_id.then(|| values.join("|")))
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
        let filter = if either.starts_with("eipalloc-") { "allocation-id" } else { "public-ip" };
        let pairs = self.ask("address_pairs", [("Filter", filter.into()), ("Id", either.into())]);
        Ok(entries(pairs.await?).iter().filter_map(text).map(String::from).collect())
    }
}
