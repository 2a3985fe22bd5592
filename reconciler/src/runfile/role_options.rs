//! The options with which a CDK stack's role is assumed.

use serde::Deserialize;

/// An assembly's `assumeRoleAdditionalOptions`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "PascalCase")]
pub(crate) struct RoleOptions {
    pub role_session_name: Option<String>,
    pub duration_seconds: Option<i32>,
    pub external_id: Option<String>,
    pub source_identity: Option<String>,
    pub policy: Option<String>,
    pub policy_arns: Vec<PolicyArn>,
    pub tags: Vec<SessionTag>,
    pub transitive_tag_keys: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(crate) struct PolicyArn {
    pub arn: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct SessionTag {
    pub key: String,
    pub value: String,
}
