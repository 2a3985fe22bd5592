//! S3 buckets, with every object version and delete marker.

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::operation::RequestId;
use aws_sdk_s3::types::{Bucket, Delete, ObjectIdentifier};

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Access, Arn, OrFault, Region, time};
use crate::cloud::{Class, Contents, Fault, Receipt, Sighting, Target};

pub struct Buckets;

async fn buckets(region: &Region<'_>, prefix: Option<&str>) -> Result<Vec<Bucket>, Fault> {
    // In any other region, S3 gives the time of a bucket's last edit as its creation date.
    let asked = region.home().unwrap_or(&region.name);
    let request = region
        .aws
        .client(asked, Access::Read, "", Client::new)
        .list_buckets()
        .set_prefix(prefix.map(String::from));
    let mut buckets =
        request.max_buckets(1000).into_paginator().items().send().try_collect().await.or_fault()?;
    buckets.retain(|bucket| bucket.bucket_region().is_none_or(|home| home == region.name));
    Ok(buckets)
}

async fn versions(
    region: &Region<'_>,
    name: &str,
    max_keys: i32,
) -> Result<Vec<ObjectIdentifier>, Fault> {
    let request = region.reads(Client::new).list_object_versions().bucket(name).max_keys(max_keys);
    let page = request.expected_bucket_owner(&region.caller.account).send().await.or_fault()?;
    let versions = page.versions().iter().map(|it| (&it.key, &it.version_id));
    let markers = page.delete_markers().iter().map(|it| (&it.key, &it.version_id));
    let identify = |(key, version): (&Option<String>, &Option<String>)| {
        ObjectIdentifier::builder().set_key(key.clone()).set_version_id(version.clone()).build()
    };
    versions.chain(markers).map(identify).collect::<Result<_, _>>().or_fault()
}

#[async_trait]
impl Reader for Buckets {
    fn kind(&self) -> &str {
        "AWS::S3::Bucket"
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        (arn.service == "s3" && arn.account.is_empty() && !arn.resource.contains('/'))
            .then_some(arn.resource)
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let request = region
            .reads(Client::new)
            .get_bucket_tagging()
            .bucket(name)
            .expected_bucket_owner(&region.caller.account);
        let tagged =
            request.send().await.or_missing(&["NoSuchTagSet"]).or_missing(&["NoSuchBucket"]);
        let Some(tagged) = tagged.transpose() else { return Ok(None) };
        let listed = buckets(region, Some(name))
            .await?
            .into_iter()
            .find(|bucket| bucket.name() == Some(name));
        let (bucket, tags) = match (listed, tagged) {
            // The name is in use in another account or region.
            (None, Err(fault)) if matches!(fault.class, Class::Denied | Class::Invalid) => {
                return Ok(None);
            }
            (None, Ok(_)) => {
                return Err(Fault::new(Class::Unavailable, "the list of buckets is behind", ""));
            }
            (Some(bucket), Ok(tags)) => (bucket, tags),
            (_, Err(fault)) => return Err(fault),
        };
        let tags =
            tags.iter().flat_map(|it| it.tag_set()).map(|tag| (tag.key(), tag.value())).collect();
        let arn = &format!("arn:{}:s3:::{name}", region.caller.partition);
        Ok(Some(
            Found {
                name,
                arn,
                unique_id: None,
                created: region.home().and(time(bucket.creation_date())),
                tags,
            }
            .sighting(self, region),
        ))
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let listed = |it: Bucket| Some(Listed::dated(it.name?, it.creation_date.as_ref()));
        Ok(buckets(region, None).await?.into_iter().filter_map(listed).collect())
    }

    async fn contents(&self, region: &Region<'_>, name: &str) -> Result<Contents, Fault> {
        let first =
            versions(region, name, 1).await.or_missing(&["NoSuchBucket"])?.unwrap_or_default();
        Ok(if first.is_empty() { Contents::Nothing } else { Contents::Data })
    }

    async fn is_empty(&self, region: &Region<'_>, name: &str) -> Result<bool, Fault> {
        Ok(self.contents(region, name).await? == Contents::Nothing)
    }

    async fn empty(&self, region: &Region<'_>, name: &str) -> Result<Receipt, Fault> {
        let mut batch = versions(region, name, 1000).await?;
        batch.truncate(1000);
        if batch.is_empty() {
            return Ok(Receipt::default());
        }
        let request = region
            .writes(Client::new)
            .delete_objects()
            .bucket(name)
            .expected_bucket_owner(&region.caller.account);
        let deleted = request
            .delete(Delete::builder().set_objects(Some(batch)).quiet(true).build().or_fault()?)
            .send()
            .await
            .or_fault()?;
        let Some(error) = deleted.errors().first() else {
            return Ok(Receipt::with_request_id(deleted.request_id()));
        };
        let code = error.code().unwrap_or_default();
        let class = if matches!(code, "InternalError" | "SlowDown") {
            Class::Throttled
        } else {
            Class::Denied
        };
        Err(Fault::new(class, code, error.message().unwrap_or_default()))
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let request = region.writes(Client::new).delete_bucket().bucket(&target.address.name);
        Ok(Receipt::with_request_id(
            request
                .expected_bucket_owner(&region.caller.account)
                .send()
                .await
                .or_fault()?
                .request_id(),
        ))
    }
}
