//! The options of a deletion or an eviction, wherever the client has put them.

use bytes::Bytes;
use http::Request;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::body::{Format, parse};
use super::protobuf::Envelope;
use super::route::{flag, parameter};
use super::status::Status;

#[derive(Clone, Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DeleteOptions {
    #[prost(int64, optional, tag = 1)]
    grace_period_seconds: Option<i64>,
    #[prost(message, tag = 2)]
    pub preconditions: Option<Preconditions>,
    #[prost(bool, optional, tag = 3)]
    orphan_dependents: Option<bool>,
    #[prost(string, optional, tag = 4)]
    propagation_policy: Option<String>,
    #[prost(string, repeated, tag = 5)]
    #[serde(default, deserialize_with = "crate::runfile::or_empty")]
    pub dry_run: Vec<String>,
}

#[derive(Clone, Message, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Preconditions {
    #[prost(string, optional, tag = 1)]
    pub uid: Option<String>,
    #[prost(string, optional, tag = 2)]
    resource_version: Option<String>,
}

#[derive(Message, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Eviction {
    #[prost(message, tag = 2)]
    delete_options: Option<DeleteOptions>,
}

impl DeleteOptions {
    /// As on the server, the query only counts if there is no body.
    pub fn of_deletion(request: &Request<Bytes>) -> Result<Self, Status> {
        if !request.body().is_empty() {
            return read(request);
        }
        let given = |name| parameter(request.uri(), name);
        let grace = given("gracePeriodSeconds").map(|seconds| seconds.parse());
        Ok(Self {
            grace_period_seconds: grace.transpose().map_err(Status::bad_request)?,
            preconditions: None,
            orphan_dependents: flag(request.uri(), "orphanDependents"),
            propagation_policy: given("propagationPolicy"),
            dry_run: Vec::from_iter(given("dryRun")),
        })
    }

    pub fn of_eviction(request: &Request<Bytes>) -> Result<Self, Status> {
        let mut options = read::<Eviction>(request)?.delete_options.unwrap_or_default();
        options.dry_run.extend(parameter(request.uri(), "dryRun"));
        Ok(options)
    }

    /// Says whether the dependants of an object of `kind` stay. Those of two old kinds do by default.
    pub fn orphans(&self, kind: &str) -> bool {
        let by_policy = self.propagation_policy.as_ref().map(|it| it == "Orphan");
        by_policy
            .or(self.orphan_dependents)
            .unwrap_or(["Job.batch", "ReplicationController"].contains(&kind))
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run.iter().any(|it| it == "All")
    }
}

fn read<T>(request: &Request<Bytes>) -> Result<T, Status>
where
    T: Message + Default + serde::de::DeserializeOwned,
{
    match Format::of(request)? {
        Format::Protobuf => Envelope::open(request.body())?.read(),
        _ => serde_json::from_value(parse(request.body())?).map_err(Status::bad_request),
    }
}
