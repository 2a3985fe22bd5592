//! Reads an API server's audit log, which has one `audit.k8s.io/v1` event on each line.

use std::io::BufRead;
use std::path::Path;

use quittance_ledger::{Operation, fact};
use serde::Deserialize;

use super::claims::Request;
use super::{Logged, files};
use crate::Error;

const WRITES: [&str; 5] = ["create", "update", "patch", "delete", "deletecollection"];
/// API groups, and below them subresources, to which a write stores nothing.
const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];
const PASSIVE: [&str; 5] = ["exec", "attach", "portforward", "proxy", "token"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuditEvent {
    #[serde(rename = "auditID")]
    audit_id: String,
    stage: String,
    verb: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user: User,
    impersonated_user: Option<User>,
    #[serde(default)]
    user_agent: String,
    #[serde(default)]
    object_ref: Object,
    response_status: Option<Status>,
    request_received_timestamp: String,
}

#[derive(Deserialize)]
struct User {
    #[serde(default)]
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct Status {
    code: Option<u16>,
}

pub fn read(path: &Path, mut take: impl FnMut(&dyn Logged)) -> Result<(), Error> {
    let mut lines = (1..).zip(files::open(path)?.lines()).peekable();
    while let Some((number, line)) = lines.next() {
        let mistake =
            |why: &dyn std::fmt::Display| Error::input(path, format!("line {number}: {why}"));
        let line = line.map_err(|error| mistake(&error))?;
        // An export from CloudWatch Logs has a time before each event.
        match serde_json::from_str::<AuditEvent>(&line[line.find('{').unwrap_or(0)..]) {
            Ok(event) => take(&event),
            Err(_) if line.trim().is_empty() => {}
            // The server was still writing its last line when the file was copied.
            Err(error) if error.is_eof() && number > 1 && lines.peek().is_none() => {}
            Err(error) => {
                return Err(mistake(&format!("this is not a Kubernetes audit event: {error}")));
            }
        }
    }
    Ok(())
}

impl AuditEvent {
    fn is_verb_for(&self, operation: Operation) -> bool {
        // An apply or a PUT can create, and an eviction is a create that deletes.
        let deletes = self.verb.starts_with("delete");
        !self.object_ref.subresource.is_empty() || deletes == (operation == Operation::Delete)
    }
}

impl Logged for AuditEvent {
    fn id(&self) -> &str {
        &self.audit_id
    }

    fn time(&self) -> &str {
        &self.request_received_timestamp
    }

    fn server(&self) -> Option<String> {
        None
    }

    fn identities(&self) -> Vec<&str> {
        self.impersonated_user.iter().chain([&self.user]).map(|it| it.username.as_str()).collect()
    }

    fn is_final(&self) -> bool {
        self.stage == "ResponseComplete"
    }

    fn is_change(&self) -> bool {
        let Object { api_group, subresource, resource, .. } = &self.object_ref;
        let query = self.request_uri.split_once('?').map_or("", |(_, query)| query);
        let code = self.response_status.as_ref().and_then(|status| status.code);
        WRITES.contains(&&*self.verb)
            && code.is_some_and(|code| (200..300).contains(&code))
            && !resource.is_empty()
            && !REVIEW_GROUPS.contains(&&**api_group)
            && !PASSIVE.contains(&&**subresource)
            && !query.split('&').any(|pair| pair == "dryRun=All")
    }

    fn names(&self) -> Vec<String> {
        let Object { namespace, name, resource, .. } = &self.object_ref;
        let is_global = namespace.is_empty() || resource == "namespaces";
        vec![if is_global { name.clone() } else { format!("{namespace}/{name}") }]
    }

    /// The log has a kind's plural, which is taken to be formed as in English.
    fn is_about(&self, kind: &str) -> bool {
        let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
        let (kind, Object { resource, api_group, .. }) = (kind.to_lowercase(), &self.object_ref);
        let ending = resource.strip_prefix(kind.strip_suffix('y').unwrap_or(&kind));
        api_group == group && ending.is_some_and(|it| ["", "s", "es", "ies", "ys"].contains(&it))
    }

    /// A client can choose its own `Audit-ID`, so the id alone does not show that this is the one.
    fn could_be(&self, request: &Request) -> bool {
        let is_named = self.object_ref.name.is_empty()
            || request.address.name.contains(fact::MASK_START)
            || self.names().contains(&request.address.name);
        WRITES.contains(&&*self.verb) && is_named && self.is_verb_for(request.sent.operation)
    }

    /// Before its first update of an object, Quittance marks the object's fields as applied.
    fn goes_with(&self, request: &Request) -> bool {
        request.sent.operation == Operation::Update
            && self.verb == "patch"
            && self.user_agent == "quittance"
    }

    fn describe(&self) -> String {
        let Object { resource, subresource, .. } = &self.object_ref;
        let slash = if subresource.is_empty() { "" } else { "/" };
        format!("{} {resource}{slash}{subresource} {}", self.verb, self.names().concat())
    }
}
