//! Finds what a tracked command's call names, or has made.

use aws_sdk_cloudformation::Client;
use quittance_catalog::Row;
use quittance_ledger::{Address, Time, kind};
use quittance_planner::world::calls::{By, Sought};
use serde_json::Value;

use super::client::entries;
use super::rows::listing::Listed;
use super::{OrFault, Region, gather};
use crate::cloud::{Fault, Sighting, Target};

/// What is dated a little before a call can still be its work.
const DATE_SLACK_MILLIS: i64 = 60_000;

impl Region<'_> {
    pub async fn sought(&self, Sought { address, by }: &Sought) -> Result<Vec<Sighting>, Fault> {
        if address.kind == kind::STACK {
            let stack = self.presence_of(&Target::at(address.clone())).await?;
            return Ok(Vec::from_iter(stack.sighting().cloned()));
        }
        let row = quittance_catalog::row(&address.kind);
        let row = row.ok_or_else(|| Fault::invalid(format!("{} has no row", address.kind)))?;
        let read = async {
            match by {
                By::Name if row.is_checked => {
                    Ok(Vec::from_iter(self.get(row, &address.name).await?))
                }
                By::Name => Ok(Vec::from_iter(self.get_unchecked(row, address).await?)),
                By::Lookup(keys) => {
                    let lookup = row.lookups.get(&address.name);
                    let lookup =
                        lookup.ok_or_else(|| Fault::invalid("its row has no such lookup"))?;
                    let scope = keys.iter().map(|(name, it)| (name.clone(), it.as_str().into()));
                    let picked =
                        self.read(lookup, &Value::Null, &self.scope(scope.collect())).await?;
                    let mut found =
                        self.read_listed(row, self.listed(row, entries(picked))?).await?;
                    for (name, key) in keys.iter().filter(|it| row.facts.contains_key(it.0)) {
                        found.retain(|it| it.facts.get(name) == Some(key));
                    }
                    Ok(found)
                }
                By::Mark(since) => self.marked_with(row, address, *since).await,
            }
        };
        self.aws.presences.admit(address, read).await
    }

    async fn marked_with(
        &self,
        row: &'static Row,
        mark: &Address,
        since: Time,
    ) -> Result<Vec<Sighting>, Fault> {
        let mut listed = self.list(row).await?;
        listed
            .retain(|it| it.created.is_none_or(|created| created.0 + DATE_SLACK_MILLIS >= since.0));
        let mut found = self.read_listed(row, listed).await?;
        found.retain(|it| it.marks.claim == mark.name);
        Ok(found)
    }

    pub(super) async fn read_listed(
        &self,
        row: &'static Row,
        listed: Vec<Listed>,
    ) -> Result<Vec<Sighting>, Fault> {
        let read = listed.into_iter().map(|Listed { name, sighting, .. }| async move {
            if sighting.is_some() { Ok(sighting) } else { self.get(row, &name).await }
        });
        Ok(gather(read).await?.into_iter().flatten().collect())
    }

    /// Returns the ARN of the stack that has the change set, if there is such a change set.
    pub async fn stack_of_change_set(&self, arn: &str) -> Result<Option<String>, Fault> {
        let described =
            self.reads::<Client>().describe_change_set().change_set_name(arn).send().await;
        Ok(described.or_missing(&["ChangeSetNotFound"])?.and_then(|it| it.stack_id))
    }
}
