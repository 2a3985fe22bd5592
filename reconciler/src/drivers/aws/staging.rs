//! A large template, put in a bucket as a claimed object.

use aws_sdk_s3::Client;
use aws_sdk_s3::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sdk_s3::operation::RequestId;
use aws_sdk_s3::primitives::ByteStream;
use serde_json::Value;

use super::Region;
use super::fault::OrMissing;
use crate::cloud::{Class, Fault, Marks, Presence, Receipt, Sighting, Target};

pub(super) const KIND: &str = "AWS::S3::Object";
const METADATA: [&str; 2] = ["quittance-run", "quittance-claim"];
const VERSION: &str = "version";
const ETAG: &str = "etag";

fn split(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

fn sight(target: &Target, marks: Marks, version: Option<&str>, etag: Option<&str>) -> Sighting {
    let facts = [(VERSION, version), (ETAG, etag)]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    let sighting = Sighting::new(
        target.address.clone(),
        format!("{}#{}", target.address.name, marks.claim),
        None,
    );
    Sighting { marks, facts: quittance_ledger::evidence(facts), ..sighting }
}

impl Region<'_> {
    /// Where CloudFormation can fetch `bucket/key`, in any partition.
    pub(super) async fn object_url(&self, path: &str) -> Result<String, Fault> {
        let invalid = |error: &dyn std::fmt::Display| {
            Fault::new(Class::Invalid, "the template has no URL", error)
        };
        let params =
            Params::builder().region(&self.name).build().map_err(|error| invalid(&error))?;
        let endpoint = DefaultResolver::new()
            .resolve_endpoint(&params)
            .await
            .map_err(|error| invalid(&error))?;
        Ok(format!("{}/{path}", endpoint.url()))
    }

    pub(super) async fn stage(
        &self,
        target: &Target,
        body: &Value,
        marks: &Marks,
    ) -> Result<Receipt, Fault> {
        let (bucket, key) = split(&target.address.name);
        let body = ByteStream::from(body.as_str().unwrap_or_default().as_bytes().to_vec());
        let put = self
            .writes(Client::new)
            .put_object()
            .bucket(bucket)
            .key(key)
            .body(body)
            .if_none_match("*");
        let put = marks
            .pairs(METADATA)
            .into_iter()
            .fold(put, |put, (name, value)| put.metadata(name, value));
        let put = put.expected_bucket_owner(&self.caller.account).send().await?;
        let made = sight(target, marks.clone(), put.version_id(), put.e_tag());
        Ok(Receipt { made: Some(made.into()), ..Receipt::with_request_id(put.request_id()) })
    }

    pub(super) async fn staged_presence(&self, target: &Target) -> Result<Presence, Fault> {
        let (bucket, key) = split(&target.address.name);
        let head = self
            .reads(Client::new)
            .head_object()
            .bucket(bucket)
            .key(key)
            .set_version_id(target.fact(VERSION).map(String::from));
        let head = head.expected_bucket_owner(&self.caller.account).send().await;
        // A reply to HEAD has no body, so only its request id shows that a 404 is S3's own.
        let head = match head.map_err(Fault::from) {
            Err(fault) if fault.request_id.is_none() => return Err(fault),
            head => head.or_missing(&["NotFound", "NoSuchVersion", "HTTP 404"])?,
        };
        Ok(Presence::read(head.map(|head| {
            let marks =
                Marks::read(METADATA, |name| head.metadata()?.get(name).map(String::as_str));
            sight(target, marks, head.version_id(), head.e_tag())
        })))
    }

    /// By version where the bucket keeps them, since a plain delete would only hide it.
    pub(super) async fn unstage(&self, target: &Target) -> Result<Receipt, Fault> {
        let (bucket, key) = split(&target.address.name);
        let delete = self
            .writes(Client::new)
            .delete_object()
            .bucket(bucket)
            .key(key)
            .expected_bucket_owner(&self.caller.account);
        let delete = match target.fact(VERSION) {
            Some(version) => delete.version_id(version),
            None => delete.set_if_match(target.fact(ETAG).map(String::from)),
        };
        Ok(Receipt::with_request_id(delete.send().await?.request_id()))
    }
}
