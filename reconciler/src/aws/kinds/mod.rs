//! The drivers of the AWS kinds that take more than a row.

mod change_set;
pub(crate) mod queue_record;
pub(super) mod snapshot;
pub(crate) mod stack;
pub(crate) mod staged_template;

use async_trait::async_trait;
use quittance_ledger::kind;

use super::Region;
use crate::cloud::{Fault, Presence, Receipt, Relative, Request, STAGED_TEMPLATE, Target};

/// Reads one kind and sends its requests.
#[async_trait]
pub(crate) trait Driver: Send + Sync {
    async fn presence(&self, region: &Region<'_>, target: &Target) -> Result<Presence, Fault>;

    async fn relatives(&self, _: &Region<'_>, _: &Target) -> Result<Vec<Relative>, Fault> {
        Ok(Vec::new())
    }

    async fn send(
        &self,
        region: &Region<'_>,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault>;
}

pub(super) fn unsupported(target: &Target, request: &Request) -> Fault {
    Fault::invalid(format!("no driver can {} {}", request.operation(), target.address.kind))
}

pub(super) fn driver(kind: &str) -> Option<&'static dyn Driver> {
    Some(match kind {
        kind::STACK => &stack::Stacks,
        kind::CHANGE_SET => &change_set::ChangeSets,
        kind::QUEUE_RECORD => &queue_record::Records,
        STAGED_TEMPLATE => &staged_template::Templates,
        _ => snapshot::SORTS.iter().find(|sort| sort.kind == kind)?,
    })
}
