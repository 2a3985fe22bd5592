//! The parts of EC2's XML replies that we read.

use aws_smithy_types::error::ErrorMetadata;
use quick_xml::events::Event;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::cloud::{Class, Fault};

/// Parses the reply to `action`. Any other document is a fault, or a gateway's page would pass for
/// an empty list, and so for absence.
pub fn parse<T: DeserializeOwned>(action: &str, body: &[u8]) -> Result<T, Fault> {
    let (mut reader, root) = (quick_xml::Reader::from_reader(body), format!("{action}Response"));
    let is_the_reply = loop {
        match reader.read_event() {
            Ok(Event::Start(first) | Event::Empty(first)) => {
                break first.local_name().as_ref() == root;
            }
            Ok(Event::Eof) | Err(_) => break false,
            Ok(_) => {}
        }
    };
    if !is_the_reply {
        return Err(Fault::incomplete(&root));
    }
    quick_xml::de::from_reader(body)
        .map_err(|error| Fault::caused_by(Class::Unavailable, "the reply cannot be parsed", error))
}

/// Reads the code and message of a failure. A body that is not EC2's has neither.
pub fn error(body: &[u8]) -> ErrorMetadata {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Response {
        errors: Errors,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Errors {
        error: Vec<Error>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Error {
        code: String,
        #[serde(default)]
        message: String,
    }

    let response = quick_xml::de::from_reader::<_, Response>(body).ok();
    match response.and_then(|it| it.errors.error.into_iter().next()) {
        Some(Error { code, message }) => {
            ErrorMetadata::builder().code(code).message(message).build()
        }
        None => ErrorMetadata::builder().build(),
    }
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Page<T> {
    #[serde(default, rename = "vpcSet", alias = "reservationSet", alias = "networkInterfaceSet")]
    #[serde(alias = "securityGroupInfo", alias = "volumeSet")]
    pub items: Set<T>,
    #[serde(default, rename = "nextToken")]
    pub next_token: String,
}

#[derive(Deserialize)]
pub struct Set<T> {
    #[serde(default = "Vec::new")]
    pub item: Vec<T>,
}

impl<T> Default for Set<T> {
    fn default() -> Self {
        Self { item: Vec::new() }
    }
}

#[derive(Deserialize)]
pub struct Tag {
    pub key: String,
    #[serde(default)]
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Vpc {
    pub vpc_id: String,
    #[serde(default)]
    pub tag_set: Set<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reservation {
    #[serde(default)]
    pub instances_set: Set<Instance>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub instance_id: String,
    pub vpc_id: Option<String>,
    #[serde(default)]
    pub instance_state: InstanceState,
    #[serde(default)]
    pub tag_set: Set<Tag>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InstanceState {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interface {
    pub network_interface_id: String,
    pub vpc_id: Option<String>,
    pub interface_type: Option<String>,
    pub status: Option<String>,
    #[serde(default)]
    pub requester_managed: bool,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub group_set: Set<SecurityGroup>,
    #[serde(default)]
    pub tag_set: Set<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SecurityGroup {
    pub group_id: String,
    #[serde(default)]
    pub group_name: String,
    pub vpc_id: Option<String>,
    #[serde(default)]
    pub tag_set: Set<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub volume_id: String,
    pub create_time: Option<String>,
    #[serde(default)]
    pub size: String,
    #[serde(default)]
    pub status: String,
    #[serde(default)]
    pub attachment_set: Set<Attachment>,
    #[serde(default)]
    pub tag_set: Set<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub instance_id: Option<String>,
}
