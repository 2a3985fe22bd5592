//! A large template, put in a bucket as a claimed object.

use async_trait::async_trait;
use quittance_catalog::Scope;
use quittance_ledger::fact::Text;
use serde_json::Value;

use super::{Driver, unsupported};
use crate::aws::client::{scope_of, text};
use crate::aws::{OrFault, Region};
use crate::cloud::{Fault, Marks, Presence, Receipt, Request, Sighting, Target};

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

fn sight(target: &Target, marks: Marks, object: &Value) -> Sighting {
    let facts = [
        text(&object["version"]).map(|it| VERSION.is(it)),
        text(&object["etag"]).map(|it| ETAG.is(it)),
    ];
    let sighting = Sighting::new(
        target.address.clone(),
        format!("{}#{}", target.address.name, marks.claim),
        None,
    );
    Sighting { marks, ..sighting }.with(facts.into_iter().flatten())
}

impl Region<'_> {
    /// Returns the URL at which CloudFormation can fetch `bucket/key`, in any partition.
    pub(super) fn object_url(&self, path: &str) -> Result<String, Fault> {
        let s3 = quittance_catalog::service("s3");
        let endpoint = s3.endpoint(&self.caller.partition, &self.name, false, false);
        let (url, _) = endpoint.ok_or_else(|| Fault::invalid("the template has no URL"))?;
        Ok(format!("{url}/{path}"))
    }

    fn object_scope(&self, target: &Target) -> Scope {
        let name = target.address.name.as_str();
        let ((bucket, key), version) =
            (name.split_once('/').unwrap_or((name, "")), VERSION.of(target));
        self.scope(scope_of([
            ("Bucket", bucket.into()),
            ("Key", key.into()),
            ("Version", version.into()),
            ("ETag", ETAG.of(target).filter(|_| version.is_none()).into()),
        ]))
    }

    async fn stage(&self, target: &Target, body: &Value, marks: &Marks) -> Result<Receipt, Fault> {
        let mut scope = self.object_scope(target);
        let metadata = marks.pairs(METADATA).into_iter().collect();
        scope.extend(scope_of([("Body", body.clone()), ("Metadata", metadata)]));
        let put = quittance_catalog::call("stage_template");
        let (receipt, object) = self.change(put, &Value::Null, &scope).await?;
        Ok(Receipt { made: Some(sight(target, marks.clone(), &object).into()), ..receipt })
    }

    async fn staged_presence(&self, target: &Target) -> Result<Presence, Fault> {
        let head = quittance_catalog::call("read_template");
        // A reply to HEAD has no body, so only its request id shows that a 404 is S3's own.
        let object = match self.read(head, &Value::Null, &self.object_scope(target)).await {
            Err(fault) if fault.request_id.is_none() => return Err(fault),
            object => object.or_missing(&["NotFound", "NoSuchKey", "NoSuchVersion", "HTTP 404"])?,
        };
        Ok(Presence::read(object.map(|object| {
            sight(target, Marks::read(METADATA, |name| object["metadata"][name].as_str()), &object)
        })))
    }

    /// Deletes the template, by version if the bucket has versions.
    /// A plain delete would only hide it there.
    async fn unstage(&self, target: &Target) -> Result<Receipt, Fault> {
        let delete = quittance_catalog::call("delete_template");
        Ok(self.change(delete, &Value::Null, &self.object_scope(target)).await?.0)
    }
}
