//! Direct readers: one file for each service, behind one interface. A new type is added here.

mod dynamodb;
mod logs;
mod s3;

/// Declares the modules whose SDK crates are slow to build.
macro_rules! slow_to_build {
    ($($module:ident),*) => {$(
        #[cfg(feature = "all-readers")]
        mod $module;
    )*};
}
slow_to_build!(backup, ec2, ecr, eks, iam, kms, lambda, secrets, sns, sqs, ssm);

use async_trait::async_trait;
use quittance_ledger::{Address, Place, Tie, Time};

pub(super) use logs::implicit_log_groups;
#[cfg(feature = "all-readers")]
pub(super) use ssm::parameters_under;

use super::{Arn, Region, gather};
use crate::cloud::{
    Bond, Class, Contents, Fault, Marks, Phase, Presence, Receipt, Relative, Request, Sighting,
    Target, fact,
};

pub(super) const STACK_TAG: &str = "aws:cloudformation:stack-id";

/// Every type that a full build reads directly.
pub const KINDS: [&str; 19] = [
    "AWS::S3::Bucket",
    "AWS::DynamoDB::Table",
    "AWS::Logs::LogGroup",
    "AWS::Backup::BackupVault",
    "AWS::EC2::VPC",
    "AWS::EC2::Instance",
    "AWS::EC2::NetworkInterface",
    "AWS::EC2::SecurityGroup",
    "AWS::EC2::Volume",
    "AWS::ECR::Repository",
    "AWS::EKS::Cluster",
    "AWS::IAM::Role",
    "AWS::IAM::InstanceProfile",
    "AWS::KMS::Key",
    "AWS::Lambda::Function",
    "AWS::SecretsManager::Secret",
    "AWS::SNS::Topic",
    "AWS::SQS::Queue",
    "AWS::SSM::Parameter",
];

#[cfg(not(feature = "all-readers"))]
pub(super) const ALL: &[&dyn Reader] = &[&s3::Buckets, &dynamodb::Tables, &logs::Groups];

#[cfg(feature = "all-readers")]
pub(super) const ALL: &[&dyn Reader] = &[
    &s3::Buckets,
    &dynamodb::Tables,
    &logs::Groups,
    &backup::Vaults,
    &ec2::Ec2::Vpc,
    &ec2::Ec2::Instance,
    &ec2::Ec2::Interface,
    &ec2::Ec2::SecurityGroup,
    &ec2::Ec2::Volume,
    &ecr::Repositories,
    &eks::Clusters,
    &iam::Roles,
    &iam::Profiles,
    &kms::Keys,
    &lambda::Functions,
    &secrets::Secrets,
    &sns::Topics,
    &sqs::Queues,
    &ssm::Parameters,
];

pub(super) type Listing = Vec<Result<Option<Sighting>, Fault>>;

#[async_trait]
pub(super) trait Reader: Sync {
    /// The CloudFormation type.
    fn kind(&self) -> &'static str;

    /// The name in an ARN that the tagging API gave, if the ARN is of this kind.
    fn name_in<'a>(&self, arn: Arn<'a>, whole: &'a str) -> Option<&'a str>;

    /// The name in CloudFormation's physical id.
    fn name_of<'a>(&self, physical_id: &'a str) -> &'a str {
        physical_id
    }

    /// Whether the service says when a resource was created.
    fn is_dated(&self) -> bool {
        true
    }

    /// Whether it belongs to no region. The run files it under its first.
    fn is_global(&self) -> bool {
        false
    }

    /// `None` only if the service itself says that there is no such thing.
    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault>;

    async fn names(&self, region: &Region<'_>) -> Result<Vec<String>, Fault>;

    /// Each read has its own result, since a resource's policy can shut us out of that one alone.
    async fn list(&self, region: &Region<'_>) -> Result<Listing, Fault> {
        let names = self.names(region).await?;
        gather(names.iter().map(|name| async move { Ok(self.get(region, name).await) })).await
    }

    async fn kin(&self, _region: &Region<'_>, _target: &Target) -> Result<Vec<Relative>, Fault> {
        Ok(Vec::new())
    }

    async fn contents(&self, _region: &Region<'_>, _name: &str) -> Result<Contents, Fault> {
        Ok(Contents::Nothing)
    }

    /// Removes one batch of the contents.
    async fn empty(&self, _region: &Region<'_>, _name: &str) -> Result<Receipt, Fault> {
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

pub(super) fn reader(kind: &str) -> Option<&'static dyn Reader> {
    ALL.iter().copied().find(|reader| reader.kind() == kind)
}

pub(super) fn related(bond: Bond, sightings: impl IntoIterator<Item = Sighting>) -> Vec<Relative> {
    sightings.into_iter().map(|sighting| Relative { bond, sighting }).collect()
}

/// What a reader has read of one resource.
struct Found<'a> {
    name: &'a str,
    arn: &'a str,
    /// An id that is never reused, where the service has one.
    unique_id: Option<&'a str>,
    created: Option<Time>,
    tags: Vec<(&'a str, &'a str)>,
}

impl Found<'_> {
    /// A reusable name is told from its namesakes by its creation time, or else by its mark.
    fn sighting(self, reader: &dyn Reader, region: &Region) -> Sighting {
        let tag =
            |key: &str| self.tags.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        let marks = Marks::read(Marks::TAGS, tag);
        let identity = match (self.unique_id, self.created) {
            (Some(id), _) => id.to_owned(),
            (None, Some(created)) => format!("{}@{}", self.arn, created.0),
            (None, None) => format!("{}#{}", self.arn, marks.claim),
        };
        let mut sighting = Sighting::new(reader.address(region, self.name), identity, self.created)
            .with_fact(fact::ARN, self.arn);
        sighting
            .facts
            .extend(tag(STACK_TAG).map(|stack| (fact::TAGGED_STACK.into(), stack.into())));
        if !implicit_log_groups(reader.kind(), self.name).is_empty() {
            sighting.facts.insert(fact::LATE_KIN.into(), "true".into());
        }
        Sighting { marks, ..sighting }
    }
}

#[cfg(feature = "all-readers")]
fn pairs(tags: Option<&std::collections::HashMap<String, String>>) -> Vec<(&str, &str)> {
    tags.into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str())).collect()
}

impl Region<'_> {
    pub(super) async fn reader_presence(&self, target: &Target) -> Result<Presence, Fault> {
        let Some(reader) = reader(&target.address.kind) else {
            let sighting = Sighting::new(target.address.clone(), target.id(), None);
            let shield = Some("this build has no reader for its type".into());
            return Ok(Presence::read(Some(Sighting {
                phase: Phase::Unconfirmed,
                shield,
                ..sighting
            })));
        };
        let Some(mut sighting) = reader.get(self, &target.address.name).await? else {
            return Ok(Presence::read(None));
        };
        let by_mark = sighting.created.is_none() && sighting.identity.contains('#');
        if by_mark && (sighting.identity != target.id() || sighting.marks.claim.is_empty()) {
            // A changed mark may be a namesake, or ours with its tags removed.
            if self.reported_deleted(target).await? {
                sighting.identity.push_str("(a later one)");
            } else {
                sighting.identity = target.id().into();
                sighting.shield = Some(
                    "neither a creation time nor a mark shows that it is still the same one".into(),
                );
            }
        }
        if target.purge && sighting.identity == target.id() {
            sighting.contents = reader.contents(self, &target.address.name).await?;
        }
        Ok(Presence::read(Some(sighting)))
    }

    pub(super) async fn reader_kin(&self, target: &Target) -> Result<Vec<Relative>, Fault> {
        let (kind, name) = (&target.address.kind, &target.address.name);
        let names = implicit_log_groups(kind, name);
        let groups = gather(names.iter().map(|name| logs::Groups.get(self, name)))
            .await?
            .into_iter()
            .flatten();
        // Without a reader a successor cannot be ruled out, so its log groups are only reported.
        let Some(reader) = reader(kind) else { return Ok(related(Bond::Survivor, groups)) };
        let mut kin = related(Bond::Tied(Tie::Named), groups);
        kin.extend(reader.kin(self, target).await?);
        if kin.iter().any(|relative| relative.bond == Bond::Tied(Tie::Named)) {
            kin.extend(related(Bond::Successor, reader.get(self, name).await?));
        }
        Ok(kin)
    }

    /// These services delete by name, so the identity is read once more just before.
    pub(super) async fn reader_removal(
        &self,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        let reader = reader(&target.address.kind)
            .ok_or_else(|| Fault::invalid("this build has no reader for its type"))?;
        let name = &target.address.name;
        if reader.get(self, name).await?.is_none_or(|now| now.identity != target.id()) {
            return Err(Fault::new(
                Class::Conflict,
                "it has gone or been replaced since it was last read",
                "",
            ));
        }
        let removed = if matches!(request, Request::Empty) {
            reader.empty(self, name).await
        } else {
            reader.delete(self, target).await
        };
        removed.map_err(|mut fault| {
            match (fault.cause.code.contains("NotEmpty"), target.purge) {
                (true, true) => fault.class = Class::Conflict,
                (true, false) => {
                    fault.cause.code.push_str(" (`purge: true` on the step empties it)")
                }
                _ => {}
            }
            fault
        })
    }
}

#[cfg(not(feature = "all-readers"))]
pub(super) async fn parameters_under(_: &Region<'_>, _: &str) -> Result<Vec<Sighting>, Fault> {
    Err(Fault::invalid("`ssm_paths` needs a build with the feature all-readers"))
}

#[cfg(not(feature = "all-readers"))]
impl Region<'_> {
    pub async fn eks_endpoint(&self, _: &str) -> Result<(String, Option<String>), Fault> {
        Err(Fault::invalid("`eks` needs a build with the feature all-readers"))
    }
}
