//! AWS's API models, trimmed to the calls that rows make and the members that they name.
//!
//! The rest of a reply, which can hold secrets, is therefore dropped as it is parsed.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Expression;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// As botocore calls it.
    pub name: String,
    /// As in settings such as `AWS_ENDPOINT_URL_EC2`.
    pub id: String,
    /// The first label of its hosts.
    pub host: String,
    pub signing_name: String,
    pub protocol: Protocol,
    pub version: String,
    /// What comes before an operation's name in the JSON and CBOR protocols.
    #[serde(default)]
    pub target: String,
    #[serde(default)]
    pub json_version: String,
    /// It once spoke the Query protocol, and still gives the error codes that it had then.
    #[serde(default)]
    pub has_query_codes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Query,
    Ec2,
    Json,
    RestJson,
    RestXml,
    #[serde(rename = "smithy-rpc-v2-cbor")]
    Cbor,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    /// As IAM calls it.
    pub action: String,
    pub method: String,
    pub uri: String,
    #[serde(default)]
    pub host_prefix: String,
    #[serde(default)]
    pub needs_checksum: bool,
    /// The names of all its inputs that are text, whether or not a row sets them.
    #[serde(default)]
    pub takes: Vec<String>,
    #[serde(default)]
    pub input: Shape,
    #[serde(default)]
    pub output: Shape,
    /// The element around the output, in the Query protocol.
    pub wrapper: Option<String>,
    pub paging: Option<Paging>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// By input, what in a page gives its value for the next.
    pub tokens: BTreeMap<String, Expression>,
    /// Whether there is a next page, if the tokens do not tell.
    pub more: Option<Expression>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    /// As a member of a structure.
    pub name: String,
    #[serde(rename = "type")]
    pub sort: Sort,
    /// Its name on the wire, if that differs.
    pub wire: Option<String>,
    pub location: Location,
    /// Those of a structure, the one of a list, or the key and the value of a map.
    pub members: Vec<Shape>,
    /// Its entries have no element around them.
    pub flattened: bool,
    /// The member that is the whole body.
    pub payload: Option<String>,
    pub namespace: Option<String>,
    /// The server ignores a second request with the same value.
    pub is_token: bool,
}

impl Shape {
    pub fn wire_name(&self) -> &str {
        self.wire.as_deref().unwrap_or(&self.name)
    }

    /// The shape of a list's entries, or of a map's values.
    pub fn entry(&self) -> &Self {
        self.members.last().unwrap_or(self)
    }

    pub fn payload(&self) -> Option<&Self> {
        self.members.iter().find(|it| Some(&it.name) == self.payload.as_ref())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    #[default]
    String,
    Boolean,
    Integer,
    Float,
    /// Held as milliseconds since 1970.
    Timestamp,
    Document,
    Structure,
    List,
    Map,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    #[default]
    Body,
    Uri,
    Querystring,
    Header,
    /// A map, each of whose keys follows the wire name in a header's name.
    Headers,
    StatusCode,
}

#[derive(Debug, Deserialize)]
pub struct Partition {
    domain: String,
    dual_stack_domain: String,
}

/// The URL, and the region to sign for. `{region}` may stand in either.
#[derive(Debug, Deserialize)]
pub struct Endpoint(String, String);

impl Service {
    /// Returns the URL and the region to sign for, unless the service has no such endpoint.
    pub fn endpoint(
        &self,
        partition: &str,
        region: &str,
        fips: bool,
        dual_stack: bool,
    ) -> Option<(String, String)> {
        let variant = [if fips { "+fips" } else { "" }, if dual_stack { "+dual" } else { "" }];
        let exceptions = crate::ENDPOINTS.get(&self.name)?;
        let exception = [region, partition]
            .iter()
            .find_map(|it| exceptions.get(&format!("{it}{}", variant.concat())));
        if let Some(Endpoint(url, signed_for)) = exception {
            let [url, signed_for] = [url, signed_for].map(|it| it.replace("{region}", region));
            return (!url.is_empty()).then_some((url, signed_for));
        }
        let Partition { domain, dual_stack_domain } = crate::PARTITIONS.get(partition)?;
        let domain = if dual_stack { dual_stack_domain } else { domain };
        let suffix = if fips { "-fips" } else { "" };
        Some((format!("https://{}{suffix}.{region}.{domain}", self.host), region.into()))
    }
}
