//! Listing and undoing what a resource is linked to.

use quittance_catalog::{self as catalog, Expression, Source, is_true};
use quittance_planner::world::aws::Link;
use serde_json::Value;

use super::item::{Item, shows_absence};
use crate::aws::client::{entries, misfit, text};
use crate::aws::{Region, gather};
use crate::cloud::{Class, Fault, Receipt, Target};

impl Region<'_> {
    pub async fn links(&self, target: &Target) -> Result<Vec<Link>, Fault> {
        let Some(row) = super::identifying(target) else { return Ok(Vec::new()) };
        let Some(item) = self.item(row, &target.address.name).await? else { return Ok(Vec::new()) };
        let links = gather(row.links.iter().map(|sort| self.links_of(&item, sort))).await?;
        Ok(links.into_iter().flatten().map(|(link, _)| link).collect())
    }

    /// Each comes with the entry that its undoing is filled in from.
    async fn links_of(
        &self,
        item: &Item,
        sort: &catalog::Link,
    ) -> Result<Vec<(Link, Value)>, Fault> {
        let picked = match &sort.list {
            Source::Item { pick } => item.get(pick)?,
            Source::Call(call) => match self.read(call, &item.value, &item.scope).await {
                Err(fault) if shows_absence(item.row, &fault) => Value::Null,
                picked => picked?,
            },
        };
        let link = |entry: Value| {
            let get = |expression: &Expression| expression.on(&entry, &item.scope).map_err(misfit);
            let id = sort.id.as_ref().map_or(Ok(entry.clone()), get)?;
            let id = text(&id).ok_or_else(|| Fault::incomplete("name"))?;
            let mut other = sort.other.as_deref().map(|kind| (kind, id.to_owned()));
            for (kind, expression) in &sort.other_is_part_of {
                other = text(&get(expression)?).map(|name| (kind.as_str(), name.into())).or(other);
            }
            let place = self.address_by(item.row, id).place;
            let link = Link {
                name: format!("{} {id}", sort.what),
                other: other.map(|(kind, name)| quittance_ledger::Address::new(kind, &place, name)),
                takes_other_along: sort.undo.is_none(),
                after_its_users: sort.after_its_users,
                is_going: sort.going.as_ref().map(get).transpose()?.is_some_and(|it| is_true(&it)),
            };
            Ok((link, entry))
        };
        entries(picked).into_iter().map(link).collect()
    }

    /// Undoes the link, provided that it is still what the planner decided on.
    pub(super) async fn unlink(&self, item: &Item, link: &Link) -> Result<Receipt, Fault> {
        for sort in item.row.links.iter().filter(|it| link.name.starts_with(&it.what)) {
            let mut links = self.links_of(item, sort).await?.into_iter();
            let found = links.find(|(it, _)| it == link).zip(sort.undo.as_ref());
            let Some(((_, entry), undo)) = found else { continue };
            return match self.change(undo, &entry, &item.scope).await {
                // A list can lag behind.
                Err(fault)
                    if fault.cause.code.contains("NotFound") || shows_absence(item.row, &fault) =>
                {
                    Err(fault.reclassed(Class::Conflict))
                }
                undone => Ok(undone?.0),
            };
        }
        Err(Fault::new(Class::Conflict, "the link has changed since it was last read", ""))
    }
}
