//! Emptying, unlinking and deleting by a checked row.

use quittance_catalog::{Row, is_true};
use serde_json::Value;

use super::item::{Item, shows_absence};
use crate::aws::Region;
use crate::aws::client::{entries, misfit};
use crate::aws::kinds::unsupported;
use crate::cloud::{Class, Fault, Receipt, Request, Target};

pub(super) fn replaced() -> Fault {
    Fault::new(Class::Conflict, "it has gone or been replaced since it was last read", "")
}

/// Takes a refusal for what may pass, if it is about the resource's state or its contents.
pub(super) fn judged(mut fault: Fault, purge: bool) -> Fault {
    let is_for_now =
        ["State", "NotDisabled", "Contains"].iter().any(|it| fault.cause.code.contains(it));
    match (fault.cause.code.contains("NotEmpty"), purge) {
        (true, true) => fault.class = Class::Conflict,
        (true, false) => fault.cause.code.push_str(" (`purge: true` on the step empties it)"),
        (false, _) if is_for_now && fault.class == Class::Invalid => fault.class = Class::Conflict,
        (false, _) => {}
    }
    fault
}

impl Region<'_> {
    /// These services go by name, so the identity is read once more just before.
    pub(in crate::aws) async fn send_by(
        &self,
        row: &'static Row,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        let item = self.item(row, &target.address.name).await?.ok_or_else(replaced)?;
        if self.sight_as(&item, target)?.identity != target.id() {
            return Err(replaced());
        }
        let sent = match request {
            Request::Empty => self.empty(&item).await,
            Request::Unlink(link) => self.unlink(&item, link).await,
            Request::Unprotect => match &row.unprotect {
                Some(call) => self.change(call, &item.value, &item.scope).await.map(|it| it.0),
                None => Err(unsupported(target, request)),
            },
            Request::Delete { .. } => {
                let call = row.purge.as_ref().filter(|_| target.purge).unwrap_or(&row.delete);
                self.change(call, &item.value, &item.scope).await.map(|(receipt, _)| receipt)
            }
            other => Err(unsupported(target, other)),
        };
        sent.map_err(|fault| judged(fault, target.purge))
    }

    /// Lists at least the first of the things that it holds.
    pub(super) async fn contents(&self, item: &Item) -> Result<Vec<Value>, Fault> {
        let Some(contents) = &item.row.contents else { return Ok(Vec::new()) };
        match self.read(&contents.list, &item.value, &item.scope).await {
            Err(fault) if shows_absence(item.row, &fault) => Ok(Vec::new()),
            listed => Ok(entries(listed?)),
        }
    }

    /// Removes one batch. One that is refused whole may only be waiting for a later one, as an
    /// image does for its index, so batches are tried until one works.
    async fn empty(&self, item: &Item) -> Result<Receipt, Fault> {
        let Some(contents) = &item.row.contents else { return Ok(Receipt::default()) };
        let (mut fresh, mut lingering) = (Vec::new(), Vec::new());
        for entry in self.contents(item).await? {
            let lingers = contents.lingering.as_ref().map(|it| it.on(&entry, &item.scope));
            let lingers = lingers.transpose().map_err(misfit)?.is_some_and(|it| is_true(&it));
            if lingers { &mut lingering } else { &mut fresh }.push(entry);
        }
        let remove = async |batch: &[Value]| {
            match self.change(&contents.remove, &batch.into(), &item.scope).await {
                // A list can lag behind.
                Err(fault) if shows_absence(item.row, &fault) => {
                    Err(fault.reclassed(Class::Conflict))
                }
                removed => Ok(removed?.0),
            }
        };
        if let Some(batch) = lingering.chunks(contents.batch).next().filter(|_| fresh.is_empty()) {
            return match remove(batch).await {
                Err(fault) if fault.class != Class::Invalid => Err(fault),
                _ => Err(Fault::new(
                    Class::Conflict,
                    "what it holds is expired or still being deleted",
                    "",
                )),
            };
        }
        let mut outcome = Ok(Receipt::default());
        for batch in fresh.chunks(contents.batch) {
            outcome = remove(batch).await;
            if !outcome.as_ref().is_err_and(|fault| fault.class == Class::Conflict) {
                break;
            }
        }
        outcome
    }
}
