//! Resources that no checked row has identified. Their type's row is tried, and then Cloud Control.
//!
//! Whichever finds one is recorded with the identifier that worked, and is asked from then on.

use quittance_ledger::Address;
use quittance_planner::evidence::cloud_control::{Clues, Resolved, is_a_setting};

use super::Region;
use super::kinds::unsupported;
use crate::cloud::{Cause, Fault, Phase, Receipt, Request, Sighting, Target, fact};

impl Region<'_> {
    /// Looks for the identifier of a resource that is thought to live. `None` proves nothing.
    pub(super) async fn resolve(
        &self,
        kind: &str,
        clues: &Clues<'_>,
    ) -> Result<Option<Resolved>, Fault> {
        if is_a_setting(kind, clues.id, &self.caller.account) {
            return Err(Fault::invalid("it is a setting of the whole account"));
        }
        if let Some(row) = quittance_catalog::row(kind)
            && let Some(found) = self.resolve_by(row, clues).await
        {
            return Ok(Some(found));
        }
        self.resolve_by_cloud_control(kind, clues).await
    }

    /// Reads the target under the identifier that once resolved. `None` proves that it is gone.
    pub(super) async fn read_resolved(&self, target: &Target) -> Result<Option<Resolved>, Fault> {
        match fact::BY_ROW.of(target) {
            true => self.read_trusted(target).await,
            false => self.read_by_cloud_control(target).await,
        }
    }

    /// Says how the latest deletion of the target, which was just `found`, stands.
    pub(super) async fn deletion_progress(
        &self,
        target: &Target,
        found: &Resolved,
    ) -> Result<(Phase, Cause), Fault> {
        match fact::DELETION_REQUEST.of(target) {
            Some(token) => self.progress_in_cloud_control(token).await,
            None => Ok(found.phase()),
        }
    }

    /// Returns whatever has the identifier of a member that is gone, as far as that can be told.
    pub(super) async fn successor_of(&self, member: &Target) -> Result<Option<Sighting>, Fault> {
        let Address { kind, name, .. } = &member.address;
        let row = quittance_catalog::checked(kind);
        let is_there = async {
            Ok::<_, Fault>(match row.and_then(|row| Some((row, row.name_of_member(name, None)?))) {
                // Cloud Control goes on describing some types, such as ECS clusters, once deleted.
                Some((row, name)) => self.get(row, &name).await?.is_some(),
                None if fact::RESOLVED.of(member).is_some() => {
                    let found = self.read_resolved(member).await?;
                    found.is_some_and(|it| it.is_same_as(member) != Some(true))
                }
                None => self.resolve(kind, &Clues::only(name)).await?.is_some(),
            })
        };
        match is_there.await {
            Err(fault) if fault.is_lasting() => Ok(None),
            is_there => Ok(is_there?.then(|| Sighting::new(member.address.clone(), name, None))),
        }
    }

    pub(super) async fn send_resolved(
        &self,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        match (request, fact::RESOLVED.of(target)) {
            (Request::Delete { .. }, Some(_)) if fact::BY_ROW.of(target) => {
                self.delete_trusted(target).await
            }
            (Request::Delete { .. }, Some(identifier)) => {
                self.delete_by_cloud_control(target, identifier).await
            }
            _ => Err(unsupported(target, request)),
        }
    }
}
