//! The driver of every type that has a row in the catalog.
//!
//! A row never takes over a record that was made without it. With another identity, a living
//! resource would look replaced, and so absent.

mod bucket;
mod item;
mod links;
pub(super) mod listing;
mod relatives;
mod removal;
mod resolver;

use quittance_catalog::Row;
use quittance_ledger::{Address, Place};

use super::Region;
use crate::cloud::{Fault, Presence, Sighting, Target, fact};

pub(super) const STACK_TAG: &str = "aws:cloudformation:stack-id";

/// Returns the checked row that has identified the record. What was recorded without one keeps its
/// name and its identity, and so is never read as if a row had named it.
pub(super) fn identifying(target: &Target) -> Option<&'static Row> {
    let is_known_otherwise = fact::UNIDENTIFIED.of(target).is_some()
        || fact::INDEXED.of(target)
        || fact::RESOLVED.of(target).is_some();
    quittance_catalog::checked(&target.address.kind).filter(|_| !is_known_otherwise)
}

/// Returns the row that can read a member by its physical id alone, identified or not.
pub(super) fn certain(kind: &str) -> Option<&'static Row> {
    quittance_catalog::checked(kind).filter(|row| row.traits().name_is_certain)
}

impl Region<'_> {
    pub(super) fn address_by(&self, row: &Row, name: &str) -> Address {
        let first = self.aws.default_region().filter(|_| row.global);
        Address::new(&row.kind, &Place::Region(first.unwrap_or_else(|| self.name.clone())), name)
    }

    /// Returns `None` only if the service itself says that there is no such thing.
    pub(super) async fn get(
        &self,
        row: &'static Row,
        name: &str,
    ) -> Result<Option<Sighting>, Fault> {
        self.item(row, name).await?.map(|item| self.sight(&item)).transpose()
    }

    pub(super) async fn presence_by(
        &self,
        row: &'static Row,
        target: &Target,
    ) -> Result<Presence, Fault> {
        let Some(item) = self.item(row, &target.address.name).await? else {
            return Ok(Presence::read(None));
        };
        let mut sighting = self.sight_as(&item, target)?;
        let is_unmarked = sighting.marks.claim.is_empty() && fact::MADE_IN.of(target).is_none();
        let mark_differs = sighting.identity != target.id() || is_unmarked;
        // A different mark may mean another resource of the same name, or ours with its tags removed.
        if mark_differs && item::is_identified_by_mark(&sighting) && !fact::UNREAD.of(target) {
            match self.reported_deleted(target).await? {
                true => sighting.identity.push_str("(a later one)"),
                false => {
                    (sighting.identity, sighting.identity_in_doubt) = (target.id().into(), true)
                }
            }
        }
        if target.purge && sighting.identity == target.id() {
            sighting.holds_contents = !self.contents(&item).await?.is_empty();
        }
        Ok(Presence::read(Some(sighting)))
    }

    /// A tracked command can put another of the run's marks on what it has made, and a first read can
    /// come before the tags show. Neither makes it another resource.
    fn sight_as(&self, item: &item::Item, target: &Target) -> Result<Sighting, Fault> {
        let mut sighting = self.sight(item)?;
        if item::is_identified_by_mark(&sighting)
            && fact::MADE_IN.of(target) == Some(&sighting.marks.run)
        {
            sighting.identity = target.id().into();
        }
        Ok(sighting)
    }

    /// Says whether an exact read shows that it holds no data. Most services have no such read.
    pub async fn is_empty(&self, address: &Address) -> Result<bool, Fault> {
        let row = quittance_catalog::checked(&address.kind);
        let Some((row, call)) = row.and_then(|row| Some((row, row.empty.as_ref()?))) else {
            return Ok(false);
        };
        let scope = self.scope_at(row, &address.name)?;
        Ok(self.read(call, &serde_json::Value::Null, &scope).await? == true)
    }
}
