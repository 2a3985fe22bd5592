//! A large template, put in a bucket as a claimed object.

use async_trait::async_trait;
use aws_sdk_s3::Client;
use aws_sdk_s3::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sdk_s3::operation::RequestId;
use aws_sdk_s3::primitives::ByteStream;
use quittance_ledger::fact::Text;
use serde_json::Value;

use super::{Driver, unsupported};
use crate::aws::{OrFault, Region};
use crate::cloud::{Class, Fault, Marks, Presence, Receipt, Request, Sighting, Target};

const METADATA: [&str; 2] = ["quittance-run", "quittance-claim"];
const VERSION: Text = Text("version");
const ETAG: Text = Text("etag");

pub struct Templates;

#[async_trait]
impl Driver for Templates {
    async fn presence(&self, region: &Region<'_>, target: &Target) -> Result<Presence, Fault> {
        region.staged_presence(target).await
    }

    async fn send(
        &self,
        region: &Region<'_>,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        match request {
            Request::Create { body, marks } => region.stage(target, body, marks).await,
            Request::Delete { .. } => region.unstage(target).await,
            other => Err(unsupported(target, other)),
        }
    }
}

fn split(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

fn sight(target: &Target, marks: Marks, version: Option<&str>, etag: Option<&str>) -> Sighting {
    let facts = [version.map(|it| VERSION.is(it)), etag.map(|it| ETAG.is(it))];
    let sighting = Sighting::new(
        target.address.clone(),
        format!("{}#{}", target.address.name, marks.claim),
        None,
    );
    Sighting { marks, ..sighting }.with(facts.into_iter().flatten())
}

impl Region<'_> {
    /// Returns the URL at which CloudFormation can fetch `bucket/key`, in any partition.
    pub(super) async fn object_url(&self, path: &str) -> Result<String, Fault> {
        let what = "the template has no URL";
        let params = Params::builder().region(&self.name).build();
        let params = params.map_err(|error| Fault::caused_by(Class::Invalid, what, error))?;
        let endpoint = DefaultResolver::new().resolve_endpoint(&params).await;
        let endpoint = endpoint.map_err(|error| Fault::caused_by(Class::Invalid, what, error))?;
        Ok(format!("{}/{path}", endpoint.url()))
    }

    async fn stage(&self, target: &Target, body: &Value, marks: &Marks) -> Result<Receipt, Fault> {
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
        let put = put.expected_bucket_owner(&self.caller.account).send().await.or_fault()?;
        let made = sight(target, marks.clone(), put.version_id(), put.e_tag());
        Ok(Receipt { made: Some(made.into()), ..Receipt::with_request_id(put.request_id()) })
    }

    async fn staged_presence(&self, target: &Target) -> Result<Presence, Fault> {
        let (bucket, key) = split(&target.address.name);
        let head = self
            .reads(Client::new)
            .head_object()
            .bucket(bucket)
            .key(key)
            .set_version_id(VERSION.of(target).map(String::from));
        let head = head.expected_bucket_owner(&self.caller.account).send().await;
        // A reply to HEAD has no body, so only its request id shows that a 404 is S3's own.
        let head = match head.or_fault() {
            Err(fault) if fault.request_id.is_none() => return Err(fault),
            head => head.or_missing(&["NotFound", "NoSuchVersion", "HTTP 404"])?,
        };
        Ok(Presence::read(head.map(|head| {
            let marks =
                Marks::read(METADATA, |name| head.metadata()?.get(name).map(String::as_str));
            sight(target, marks, head.version_id(), head.e_tag())
        })))
    }

    /// Deletes the template, by version if the bucket has versions.
    /// A plain delete would only hide it there.
    async fn unstage(&self, target: &Target) -> Result<Receipt, Fault> {
        let (bucket, key) = split(&target.address.name);
        let delete = self
            .writes(Client::new)
            .delete_object()
            .bucket(bucket)
            .key(key)
            .expected_bucket_owner(&self.caller.account);
        let delete = match VERSION.of(target) {
            Some(version) => delete.version_id(version),
            None => delete.set_if_match(ETAG.of(target).map(String::from)),
        };
        Ok(Receipt::with_request_id(delete.send().await.or_fault()?.request_id()))
    }
}
