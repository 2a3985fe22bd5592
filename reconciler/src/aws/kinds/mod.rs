//! The driver of each AWS type, and the registry that finds them.

#[cfg(feature = "all-readers")]
mod backup_vault;
mod change_set;
mod dynamodb_table;
pub(super) mod ec2;
#[cfg(feature = "all-readers")]
mod ecr_repository;
mod eks_cluster;
#[cfg(feature = "all-readers")]
mod iam_instance_profile;
#[cfg(feature = "all-readers")]
mod iam_role;
#[cfg(feature = "all-readers")]
mod kms_alias;
#[cfg(feature = "all-readers")]
mod kms_key;
#[cfg(feature = "all-readers")]
mod lambda_function;
pub(super) mod log_group;
pub(crate) mod queue_record;
mod s3_bucket;
mod secret;
pub(super) mod snapshot;
mod sns_topic;
mod sqs_queue;
mod ssm_parameter;
pub(crate) mod stack;
pub(crate) mod staged_template;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use quittance_ledger::kind;

use super::Region;
use super::reader::Reader;
use crate::cloud::{Fault, Presence, Receipt, Relative, Request, Target};

/// Reads one AWS type and sends its requests. Most types implement [`Reader`] instead.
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

#[derive(Default)]
pub(crate) struct Registry {
    drivers: HashMap<String, Arc<dyn Driver>>,
    /// In scan order.
    readers: Vec<Arc<dyn Reader>>,
}

impl Registry {
    pub fn built_in() -> Self {
        let mut registry = Self::default();
        registry.register(kind::STACK, stack::Stacks);
        registry.register(kind::CHANGE_SET, change_set::ChangeSets);
        registry.register(kind::QUEUE_RECORD, queue_record::Records);
        registry.register(crate::cloud::STAGED_TEMPLATE, staged_template::Templates);
        snapshot::SORTS.into_iter().for_each(|sort| registry.register(sort.kind, sort));

        registry.register_reader(s3_bucket::Buckets);
        registry.register_reader(dynamodb_table::Tables);
        registry.register_reader(log_group::Groups);
        #[cfg(feature = "all-readers")]
        registry.register_reader(backup_vault::Vaults);
        ec2::Ec2::ALL.into_iter().for_each(|reader| registry.register_reader(reader));
        #[cfg(feature = "all-readers")]
        registry.register_reader(ecr_repository::Repositories);
        registry.register_reader(eks_cluster::Clusters);
        #[cfg(feature = "all-readers")]
        registry.register_reader(iam_role::Roles);
        #[cfg(feature = "all-readers")]
        registry.register_reader(iam_instance_profile::Profiles);
        #[cfg(feature = "all-readers")]
        registry.register_reader(kms_key::Keys);
        #[cfg(feature = "all-readers")]
        registry.register_reader(kms_alias::Aliases);
        #[cfg(feature = "all-readers")]
        registry.register_reader(lambda_function::Functions);
        registry.register_reader(secret::Secrets);
        registry.register_reader(sns_topic::Topics);
        registry.register_reader(sqs_queue::Queues);
        registry.register_reader(ssm_parameter::Parameters);
        registry
    }

    fn register(&mut self, kind: &str, driver: impl Driver + 'static) {
        self.drivers.insert(kind.into(), Arc::new(driver));
    }

    fn register_reader(&mut self, reader: impl Reader + 'static) {
        let reader = Arc::new(reader);
        self.drivers.insert(reader.kind().into(), reader.clone());
        self.readers.push(reader);
    }

    pub fn driver(&self, kind: &str) -> Option<&dyn Driver> {
        self.drivers.get(kind).map(|driver| &**driver)
    }

    pub fn readers(&self) -> impl Iterator<Item = &dyn Reader> + Clone {
        self.readers.iter().map(|reader| &**reader)
    }

    pub fn reader(&self, kind: &str) -> Option<&dyn Reader> {
        self.readers().find(|reader| reader.kind() == kind)
    }

    pub fn scannable_kinds(&self) -> impl Iterator<Item = &str> + Clone {
        self.readers().filter(|it| it.is_taggable()).map(Reader::kind).chain([kind::STACK])
    }
}
