//! What each of AWS's operations does, for the gateway that sees a tool's requests.
//!
//! A *template* is text in which `{path}` stands for a field of the request, and `{reply.path}` for
//! one of its reply. A path has the names on the wire, in lower case and without indices.
//! `{path=text}` has a default, and `|last`, `|lower` or `|after_scheme` may follow.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::Protocol;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Api {
    /// As botocore calls it.
    pub name: String,
    /// As IAM calls it.
    pub prefix: String,
    pub protocol: Protocol,
    #[serde(default)]
    pub target: String,
    pub version: String,
    /// The type of each of EC2's ids, by what comes before its last hyphen.
    #[serde(default)]
    pub id_prefixes: BTreeMap<String, String>,
    pub operations: BTreeMap<String, Action>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Action {
    /// The method and the URI, in a REST protocol.
    pub route: String,
    /// The headers, and after a `?` the parameters, that tell it from others of its route.
    pub requires: Vec<String>,
    pub effect: Effect,
    /// What it changes, deletes or writes data to, the main one first.
    pub targets: Vec<Locator>,
    pub makes: Option<Creation>,
    pub starts_code: bool,
    /// Its reply has temporary credentials.
    pub issues_keys: bool,
    /// It is a data call that deletes or changes what its targets hold.
    pub destroys_data: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It leaves nothing behind.
    #[default]
    Read,
    Data,
    Change,
    Delete,
    Create,
    Unknown,
}

/// How a request names a resource: directly, or by the keys of one of its row's lookups.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Locator {
    /// Without it, the name is an ARN or one of EC2's ids.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Templates, of which the first that can be filled in counts.
    pub name: Vec<String>,
    pub lookup: Option<String>,
    pub keys: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Creation {
    #[serde(rename = "type")]
    pub kind: String,
    /// As in a [`Locator`]. They find what it would collide with, and then what it has made.
    pub name: Vec<String>,
    pub lookup: Option<String>,
    pub keys: BTreeMap<String, String>,
    pub keys_are_private: bool,
    /// Templates for what it has made, if `name` does not say.
    pub made: Vec<String>,
    /// Unless these fields have these values, it only changes what `name` names.
    pub when: BTreeMap<String, String>,
    /// AWS's status and code if the name is taken. Without them, the creation may succeed then.
    pub taken: Option<(u16, String)>,
    pub tags: Option<Tags>,
    /// The member for which the server ignores a second request.
    pub token: Option<String>,
}

/// Where a creation takes tags.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tags {
    /// In a JSON or CBOR body.
    pub member: Option<String>,
    /// What comes before the index, in the Query protocol.
    pub query: Option<String>,
    /// The members of an entry. A map has neither.
    pub key: Option<String>,
    pub value: Option<String>,
    /// For EC2's tag specifications.
    pub resource_types: Vec<String>,
    /// The root of an XML body, which has them under `Tags`.
    pub xml: Option<String>,
}
