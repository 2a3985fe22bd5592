//! Listing a type, at the cost of its pages alone.

use quittance_catalog::{Hook, Row, Scope};
use quittance_ledger::Time;
use serde_json::Value;

use super::item::{shows_absence, time};
use crate::aws::client::{entries, misfit, scope_of, text};
use crate::aws::{Region, gather};
use crate::cloud::{Fault, Sighting};

/// One resource in a listing.
pub(in crate::aws) struct Listed {
    pub name: String,
    /// An upper bound on the creation time.
    pub created: Option<Time>,
    /// Some listings have all that a read would give.
    pub sighting: Option<Sighting>,
}

impl Region<'_> {
    pub(in crate::aws) async fn list(&self, row: &'static Row) -> Result<Vec<Listed>, Fault> {
        let Some(parent) = row.listed_within.as_deref().and_then(quittance_catalog::checked) else {
            return self.list_by_prefix(row, None).await;
        };
        let parents = self.list_by_prefix(parent, None).await?;
        let within = parents.iter().map(|it| async move {
            match self.list_in(row, &self.scope_at(parent, &it.name)?).await {
                Err(fault) if shows_absence(parent, &fault) => Ok(Vec::new()),
                listed => listed,
            }
        });
        Ok(gather(within).await?.into_iter().flatten().collect())
    }

    /// Only some rows' lists take a prefix.
    pub(super) async fn list_by_prefix(
        &self,
        row: &'static Row,
        prefix: Option<&str>,
    ) -> Result<Vec<Listed>, Fault> {
        match row.hook {
            Some(Hook::Bucket) => self.listed(row, self.buckets(row, prefix).await?),
            None => self.list_in(row, &self.scope(scope_of([("Prefix", prefix.into())]))).await,
        }
    }

    async fn list_in(&self, row: &'static Row, scope: &Scope) -> Result<Vec<Listed>, Fault> {
        let list = row.list.as_ref().ok_or_else(|| Fault::invalid("its row has no list"))?;
        self.listed(row, entries(self.read(list, &Value::Null, scope).await?))
    }

    /// Each entry is a name or an ARN, a pair of that and a date, or a whole item.
    pub(in crate::aws) fn listed(
        &self,
        row: &'static Row,
        entries: Vec<Value>,
    ) -> Result<Vec<Listed>, Fault> {
        let mut listed = Vec::new();
        for entry in entries {
            let id = match (&entry, &row.id) {
                (Value::Object(_), Some(id)) => id.on(&entry, &Scope::new()).map_err(misfit)?,
                (Value::Array(_), _) => entry[0].clone(),
                _ => entry.clone(),
            };
            let id = text(&id).ok_or_else(|| Fault::incomplete("name"))?;
            let name = row.name_of(id).unwrap_or(id.into());
            if !entry.is_object() {
                listed.push(Listed { name, created: time(&entry[1]), sighting: None });
            } else if let Some(item) = self.item_of(row, &name, entry)? {
                let sighting = self.sight(&item)?;
                listed.push(Listed { name, created: sighting.created, sighting: Some(sighting) });
            }
        }
        Ok(listed)
    }
}
