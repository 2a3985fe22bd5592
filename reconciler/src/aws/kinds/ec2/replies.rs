//! The parts of EC2's XML replies that we read.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Page<T> {
    #[serde(default, rename = "vpcSet", alias = "reservationSet", alias = "networkInterfaceSet")]
    #[serde(alias = "securityGroupInfo", alias = "volumeSet", alias = "snapshotSet")]
    #[serde(alias = "tagSet", alias = "addressesSet", alias = "dhcpOptionsSet")]
    #[serde(alias = "internetGatewaySet", alias = "natGatewaySet", alias = "networkAclSet")]
    #[serde(alias = "routeTableSet", alias = "securityGroupRuleSet", alias = "subnetSet")]
    #[serde(alias = "vpcEndpointSet")]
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
    pub volume_type: String,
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
