//! The few fields that the gateway needs of Kubernetes' protobuf encoding.
//!
//! Every built-in kind has its metadata as field 1. A message that is appended to another is merged
//! into it, so the metadata can be changed without knowing the rest.

use std::collections::BTreeMap;

use prost::Message;

use super::status::Status;

const MAGIC: &[u8] = b"k8s\0";

/// `runtime.Unknown`, which wraps each object on the wire.
#[derive(Clone, Message)]
pub(super) struct Envelope {
    #[prost(bytes, tag = 1)]
    type_meta: Vec<u8>,
    #[prost(bytes, tag = 2)]
    object: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Object {
    #[prost(message, tag = 1)]
    pub metadata: Option<Metadata>,
}

#[derive(Message)]
pub(super) struct Job {
    #[prost(message, tag = 2)]
    pub spec: Option<JobSpec>,
}

#[derive(Message)]
pub(super) struct JobSpec {
    #[prost(message, tag = 6)]
    pub template: Option<Object>,
}

#[derive(Message)]
pub(super) struct StatefulSet {
    #[prost(message, tag = 2)]
    pub spec: Option<StatefulSetSpec>,
}

#[derive(Message)]
pub(super) struct StatefulSetSpec {
    #[prost(message, tag = 10)]
    pub retention: Option<Retention>,
}

#[derive(Message)]
pub(super) struct Retention {
    #[prost(string, tag = 2)]
    pub when_scaled: String,
}

#[derive(Message)]
pub(super) struct Secret {
    #[prost(btree_map = "string, bytes", tag = 2)]
    pub data: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, string", tag = 4)]
    pub string_data: BTreeMap<String, String>,
}

/// The parts of an object's metadata that the gateway reads and sets. An empty one is not set.
#[derive(Clone, Message)]
pub(super) struct Metadata {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub generate_name: String,
    #[prost(string, tag = 5)]
    pub uid: String,
    #[prost(string, tag = 6)]
    pub resource_version: String,
    #[prost(btree_map = "string, string", tag = 11)]
    pub labels: BTreeMap<String, String>,
}

impl Envelope {
    pub fn open(bytes: &[u8]) -> Result<Self, Status> {
        let bytes = bytes.strip_prefix(MAGIC);
        decode(bytes.ok_or_else(|| Status::bad_request("the body is not Kubernetes' protobuf"))?)
    }

    pub fn read<T: Message + Default>(&self) -> Result<T, Status> {
        decode(&self.object)
    }

    /// Returns the bytes of the object with `metadata` merged in.
    pub fn merged(mut self, metadata: Metadata) -> Vec<u8> {
        self.object.extend(Object { metadata: Some(metadata) }.encode_to_vec());
        [MAGIC, &self.encode_to_vec()].concat()
    }
}

fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T, Status> {
    T::decode(bytes).map_err(Status::bad_request)
}
