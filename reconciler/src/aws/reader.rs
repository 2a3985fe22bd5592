//! The driver for any AWS type that is read, listed and deleted by name.

use std::collections::HashMap;

use async_trait::async_trait;
use quittance_ledger::{Address, Place, Time};

use super::kinds::log_group::Groups;
use super::kinds::{Driver, unsupported};
use super::{Arn, Region, gather};
use crate::cloud::{
    Class, Contents, Fault, Marks, Presence, Receipt, Relation, Relative, Request, Sighting,
    Target, fact,
};

pub(super) const STACK_TAG: &str = "aws:cloudformation:stack-id";

/// One resource in a listing.
pub(crate) struct Listed {
    pub name: String,
    /// An upper bound on the creation time.
    pub created: Option<Time>,
    /// Some listings have all that a read would give.
    pub sighting: Option<Sighting>,
}

impl Listed {
    pub fn named(name: String) -> Self {
        Self { name, created: None, sighting: None }
    }

    pub fn dated(name: String, created: Option<&aws_smithy_types::DateTime>) -> Self {
        Self { created: super::time(created), ..Self::named(name) }
    }

    pub fn in_full(sighting: Sighting) -> Self {
        Self {
            name: sighting.address.name.clone(),
            created: sighting.created,
            sighting: Some(sighting),
        }
    }
}

/// Makes a type a [`Driver`], readable as a stack's member, and visible to scans.
#[async_trait]
pub(crate) trait Reader: Send + Sync {
    /// The CloudFormation type.
    fn kind(&self) -> &str;

    /// The name in an ARN from the tagging API, if the ARN is of this type.
    fn name_in<'a>(&self, arn: Arn<'a>, whole: &'a str) -> Option<&'a str>;

    fn name_of<'a>(&self, physical_id: &'a str) -> &'a str {
        physical_id
    }

    /// Whether the listing tells old from new. If not, the names are recorded with a claim.
    fn is_listed_with_dates(&self) -> bool {
        false
    }

    /// Scans skip a type that cannot carry tags.
    fn is_taggable(&self) -> bool {
        true
    }

    /// A type that belongs to no region is filed under the run's first.
    fn is_global(&self) -> bool {
        false
    }

    /// Names the log groups that the service makes for a resource. A late log line brings one back.
    fn log_groups(&self, _name: &str) -> Vec<String> {
        Vec::new()
    }

    /// Returns `None` only if the service itself says that there is no such thing.
    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault>;

    /// Lists every resource of the type, at the cost of its pages alone.
    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault>;

    /// Lists its relatives, other than its log groups.
    async fn related(&self, _: &Region<'_>, _: &Target) -> Result<Vec<Relative>, Fault> {
        Ok(Vec::new())
    }

    async fn contents(&self, _: &Region<'_>, _name: &str) -> Result<Contents, Fault> {
        Ok(Contents::Nothing)
    }

    /// Says whether an exact read shows that it holds no data. Most services have no such read.
    async fn is_empty(&self, _: &Region<'_>, _name: &str) -> Result<bool, Fault> {
        Ok(false)
    }

    /// Removes one batch of the contents.
    async fn empty(&self, _: &Region<'_>, _name: &str) -> Result<Receipt, Fault> {
        Ok(Receipt::default())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault>;

    fn address(&self, region: &Region<'_>, name: &str) -> Address {
        let first = region.aws.default_region().filter(|_| self.is_global());
        Address::new(
            self.kind(),
            &Place::Region(first.unwrap_or_else(|| region.name.clone())),
            name,
        )
    }
}

/// What a reader has read of one resource.
pub(super) struct Found<'a> {
    pub name: &'a str,
    pub arn: &'a str,
    /// An id that the service never reuses, if it has one.
    pub unique_id: Option<&'a str>,
    pub created: Option<Time>,
    pub tags: Vec<(&'a str, &'a str)>,
}

impl Found<'_> {
    /// Without a unique id, a resource is told from others of the same name by its creation time,
    /// or else by its mark.
    pub fn sighting(self, reader: &dyn Reader, region: &Region) -> Sighting {
        let tag =
            |key: &str| self.tags.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        let marks = Marks::read(Marks::TAGS, tag);
        let identity = match (self.unique_id, self.created) {
            (Some(id), _) => id.to_owned(),
            (None, Some(created)) => format!("{}@{}", self.arn, created.0),
            (None, None) => identity_by_mark(self.arn, &marks),
        };
        let sighting = Sighting::new(reader.address(region, self.name), identity, self.created)
            .with([fact::ARN.is(self.arn)])
            .with(tag(STACK_TAG).map(|stack| fact::TAGGED_STACK.is(stack)))
            .with((!reader.log_groups(self.name).is_empty()).then(|| fact::LATE_RELATIVES.set()));
        Sighting { marks, ..sighting }
    }
}

fn identity_by_mark(arn: &str, marks: &Marks) -> String {
    format!("{arn}#{}", marks.claim)
}

fn is_identified_by_mark(sighting: &Sighting) -> bool {
    fact::ARN
        .of(sighting)
        .is_some_and(|arn| sighting.identity == identity_by_mark(arn, &sighting.marks))
}

/// Turns a map of tags into the pairs of a [`Found`].
pub(super) fn pairs(tags: Option<&HashMap<String, String>>) -> Vec<(&str, &str)> {
    tags.into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

#[async_trait]
impl<R: Reader> Driver for R {
    async fn presence(&self, region: &Region<'_>, target: &Target) -> Result<Presence, Fault> {
        presence(self, region, target).await
    }

    async fn relatives(
        &self,
        region: &Region<'_>,
        target: &Target,
    ) -> Result<Vec<Relative>, Fault> {
        relatives(self, region, target).await
    }

    async fn send(
        &self,
        region: &Region<'_>,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        send(self, region, target, request).await
    }
}

async fn presence(
    reader: &dyn Reader,
    region: &Region<'_>,
    target: &Target,
) -> Result<Presence, Fault> {
    let Some(mut sighting) = reader.get(region, &target.address.name).await? else {
        return Ok(Presence::read(None));
    };
    let mark_differs = sighting.identity != target.id() || sighting.marks.claim.is_empty();
    // A different mark may mean another resource of the same name, or ours with its tags removed.
    if mark_differs && is_identified_by_mark(&sighting) && !fact::UNREAD.of(target) {
        match region.reported_deleted(target).await? {
            true => sighting.identity.push_str("(a later one)"),
            false => (sighting.identity, sighting.identity_in_doubt) = (target.id().into(), true),
        }
    }
    if target.purge && sighting.identity == target.id() {
        sighting.contents = reader.contents(region, &target.address.name).await?;
    }
    Ok(Presence::read(Some(sighting)))
}

async fn relatives(
    reader: &dyn Reader,
    region: &Region<'_>,
    target: &Target,
) -> Result<Vec<Relative>, Fault> {
    let name = &target.address.name;
    let log_groups = reader.log_groups(name);
    let log_groups = gather(log_groups.iter().map(|group| Groups.get(region, group))).await?;
    let mut relatives = Relation::NamedAfter.of(log_groups.into_iter().flatten());
    relatives.extend(reader.related(region, target).await?);
    if relatives.iter().any(|relative| relative.relation == Relation::NamedAfter) {
        relatives.extend(Relation::SameName.of(reader.get(region, name).await?));
    }
    Ok(relatives)
}

/// Empties or deletes the target.
/// These services go by name, so the identity is read once more just before.
async fn send(
    reader: &dyn Reader,
    region: &Region<'_>,
    target: &Target,
    request: &Request,
) -> Result<Receipt, Fault> {
    let name = &target.address.name;
    if reader.get(region, name).await?.is_none_or(|now| now.identity != target.id()) {
        let why = "it has gone or been replaced since it was last read";
        return Err(Fault::new(Class::Conflict, why, ""));
    }
    let removed = match request {
        Request::Empty => reader.empty(region, name).await,
        Request::Delete { .. } => reader.delete(region, target).await,
        other => Err(unsupported(target, other)),
    };
    removed.map_err(|mut fault| {
        match (fault.cause.code.contains("NotEmpty"), target.purge) {
            (true, true) => fault.class = Class::Conflict,
            (true, false) => fault.cause.code.push_str(" (`purge: true` on the step empties it)"),
            (false, _) => {}
        }
        fault
    })
}
