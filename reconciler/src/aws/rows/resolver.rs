//! Reading and deleting by a row that must first earn trust for the resource.

use quittance_catalog::Row;
use quittance_ledger::Address;
use quittance_planner::evidence::cloud_control::{Clues, Resolved};
use quittance_planner::evidence::rows::{self, Find};

use super::STACK_TAG;
use super::item::Item;
use super::removal::{judged, replaced};
use crate::aws::Region;
use crate::cloud::{Fault, Marks, Receipt, Sighting, Target, fact};

fn resolved(item: &Item) -> Result<Resolved, Fault> {
    let tags = item.tags()?;
    let tag = |key: &str| tags.get(key).map(String::as_str);
    let found = Resolved::new(&item.name, Marks::read(Marks::TAGS, tag), tag(STACK_TAG));
    Ok(found.by_a_row(item.created()?, item.is(&item.row.deleting)?))
}

impl Region<'_> {
    /// Looks for a resource that is thought to live. `None` proves nothing, and nor would a fault.
    pub(in crate::aws) async fn resolve_by(
        &self,
        row: &'static Row,
        clues: &Clues<'_>,
    ) -> Option<Resolved> {
        let item = self.item(row, &rows::name_to_try(row, clues)?).await.ok()??;
        let (id, arn) = (item.text(&row.id).ok()?, item.text(&row.own_arn).ok()?);
        let find = Find {
            row,
            name: &item.name,
            id: id.as_deref(),
            arn: arn.as_deref(),
            clues,
            account: &self.caller.account,
            region: &self.name,
        };
        find.trusted(resolved(&item).ok()?)
    }

    /// Reads by a generated row what a tool's request names. `None` proves nothing.
    pub(in crate::aws) async fn get_unchecked(
        &self,
        row: &'static Row,
        address: &Address,
    ) -> Result<Option<Sighting>, Fault> {
        let Some(item) = self.item(row, &address.name).await? else { return Ok(None) };
        let (id, arn) = (item.text(&row.id)?, item.text(&row.own_arn)?);
        let parts = row.parts(&address.name).unwrap_or_default();
        if id.is_some_and(|id| parts.values().all(|it| *it != id) && arn != Some(id)) {
            return Err(Fault::invalid("its row has read another resource"));
        }
        let mut found =
            resolved(&item)?.with_a_generated_id(row.generated_part.is_some()).at(address);
        found.facts.remove(fact::ARN.0);
        Ok(Some(found.with(arn.map(|it| fact::ARN.is(it)))))
    }

    async fn trusted_item(&self, target: &Target) -> Result<Option<Item>, Fault> {
        let row = quittance_catalog::row(&target.address.kind);
        let (row, name) = (row.zip(fact::RESOLVED.of(target)))
            .ok_or_else(|| Fault::invalid("the row that found it is no longer in the catalog"))?;
        self.item(row, name).await
    }

    /// Reads the target under the name that its row once found it by. `None` proves that it is gone.
    pub(in crate::aws) async fn read_trusted(
        &self,
        target: &Target,
    ) -> Result<Option<Resolved>, Fault> {
        self.trusted_item(target).await?.as_ref().map(resolved).transpose()
    }

    /// The deletion has no precondition, so the generated id or the mark is read once more first.
    pub(in crate::aws) async fn delete_trusted(&self, target: &Target) -> Result<Receipt, Fault> {
        let item = self.trusted_item(target).await?.ok_or_else(replaced)?;
        if !resolved(&item)?.may_be_deleted_as(target) {
            return Err(replaced());
        }
        let deleted = self.change(&item.row.delete, &item.value, &item.scope).await;
        Ok(deleted.map_err(|fault| judged(fault, true))?.0)
    }
}
