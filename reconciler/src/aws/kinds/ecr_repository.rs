//! ECR repositories and their images.

use async_trait::async_trait;
use aws_sdk_ecr::Client;
use aws_sdk_ecr::operation::RequestId;
use aws_sdk_ecr::types::ImageIdentifier;

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, time};
use crate::cloud::{Class, Contents, Fault, Receipt, Sighting, Target};

const MISSING: &[&str] = &["RepositoryNotFoundException"];
const BATCH: usize = 100;

pub struct Repositories;

async fn digests(
    region: &Region<'_>,
    name: &str,
) -> Result<std::collections::BTreeSet<String>, Fault> {
    let images = region
        .reads(Client::new)
        .list_images()
        .repository_name(name)
        .into_paginator()
        .items()
        .send()
        .try_collect()
        .await;
    Ok(images
        .or_missing(MISSING)?
        .into_iter()
        .flatten()
        .filter_map(|image| image.image_digest)
        .collect())
}

#[async_trait]
impl Reader for Repositories {
    fn kind(&self) -> &str {
        "AWS::ECR::Repository"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix("repository/").filter(|_| arn.service == "ecr")
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let client = region.reads(Client::new);
        let Some(described) = client
            .describe_repositories()
            .repository_names(name)
            .send()
            .await
            .or_missing(MISSING)?
        else {
            return Ok(None);
        };
        let repository =
            described.repositories().first().ok_or_else(|| Fault::incomplete("repository"))?;
        let arn = repository.repository_arn().unwrap_or(name);
        Ok(client.list_tags_for_resource().resource_arn(arn).send().await.or_missing(MISSING)?.map(
            |listed| {
                let tags = listed.tags().iter().map(|tag| (tag.key(), tag.value())).collect();
                Found { name, arn, unique_id: None, created: time(repository.created_at()), tags }
                    .sighting(self, region)
            },
        ))
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let repositories = region
            .reads(Client::new)
            .describe_repositories()
            .max_results(1000)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(repositories
            .into_iter()
            .filter_map(|it| Some(Listed::dated(it.repository_name?, it.created_at.as_ref())))
            .collect())
    }

    async fn contents(&self, region: &Region<'_>, name: &str) -> Result<Contents, Fault> {
        Ok(if digests(region, name).await?.is_empty() { Contents::Nothing } else { Contents::Data })
    }

    /// An image that an index refers to can only be deleted after the index, so
    /// batches are tried until one works.
    async fn empty(&self, region: &Region<'_>, name: &str) -> Result<Receipt, Fault> {
        let images: Vec<_> = digests(region, name)
            .await?
            .iter()
            .map(|it| ImageIdentifier::builder().image_digest(it).build())
            .collect();
        let mut outcome = Ok(Receipt::default());
        for batch in images.chunks(BATCH) {
            let deleted = region
                .writes(Client::new)
                .batch_delete_image()
                .repository_name(name)
                .set_image_ids(Some(batch.into()))
                .send()
                .await
                .or_fault()?;
            match deleted.failures().first().filter(|_| deleted.image_ids().is_empty()) {
                Some(failure) => {
                    outcome = Err(Fault::new(
                        Class::Conflict,
                        "no image was deleted",
                        failure.failure_reason().unwrap_or_default(),
                    ))
                }
                None => return Ok(Receipt::with_request_id(deleted.request_id())),
            }
        }
        outcome
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_repository()
            .repository_name(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
