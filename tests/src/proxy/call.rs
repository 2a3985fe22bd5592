//! One request, named in a way that rules can match.

use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{HeaderMap, Response};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Aws,
    Kubernetes,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub api: Api,
    /// Such as `DeleteStack`, `POST jobs`, `LIST pods`, `WATCH jobs`, or `PUT s3` for a REST service of AWS.
    pub action: String,
    pub method: String,
    /// With its query.
    pub path: String,
    headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Call {
    pub(super) fn new(api: Api, head: Parts, body: Bytes) -> Self {
        let path = head.uri.path_and_query().map(ToString::to_string).unwrap_or_default();
        let mut call = Self {
            api,
            action: String::new(),
            method: head.method.to_string(),
            path,
            headers: head.headers,
            body,
        };
        call.action = match api {
            Api::Aws => {
                let target = call
                    .header("x-amz-target")
                    .rsplit_once('.')
                    .map(|(_, action)| action.to_owned());
                let in_path = call.path.split_once("/operation/").map(|(_, it)| it.to_owned());
                target
                    .or(in_path.filter(|_| !call.header("smithy-protocol").is_empty()))
                    .or(call.field("Action"))
                    .unwrap_or_else(|| format!("{} {}", call.method, call.service()))
            }
            Api::Kubernetes if call.path.to_lowercase().contains("watch=true") => {
                kubernetes_action("WATCH", head.uri.path())
            }
            Api::Kubernetes => kubernetes_action(&call.method, head.uri.path()),
        };
        call
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The AWS service that the request is signed for.
    pub fn service(&self) -> &str {
        self.header("authorization").split('/').nth(3).unwrap_or_default()
    }

    /// The AWS region that the request is signed for.
    pub fn region(&self) -> &str {
        self.header("authorization").split('/').nth(2).unwrap_or_default()
    }

    pub fn access_key(&self) -> &str {
        self.header("authorization").split(['=', '/']).nth(1).unwrap_or_default()
    }

    /// The body of a JSON request.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The headers, without those that belong to one connection.
    pub(crate) fn passed_on(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        for hop in ["host", "content-length", "transfer-encoding", "accept-encoding", "expect"] {
            headers.remove(hop);
        }
        headers
    }

    /// A field of a Query request.
    pub fn field(&self, name: &str) -> Option<String> {
        form_urlencoded::parse(&self.body)
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.path.contains(text) || String::from_utf8_lossy(&self.body).contains(text)
    }

    /// Whether it goes to a table called `ledger`.
    pub fn is_to_the_ledger(&self) -> bool {
        self.service() == "dynamodb" && self.mentions("ledger\"")
    }

    /// Whether it changes the account or the cluster.
    pub fn is_change(&self) -> bool {
        let reads = [
            "Describe",
            "List",
            "Get",
            "Query",
            "Scan",
            "AssumeRole",
            "GET",
            "HEAD",
            "LIST",
            "WATCH",
            "POST selfsubject",
        ];
        !reads.iter().any(|read| self.action.starts_with(read)) && !self.is_to_the_ledger()
    }

    pub(super) fn error(&self, status: u16, code: &str, message: &str) -> Response<Bytes> {
        let xml = format!(
            "<Error><Code>{code}</Code><Message>{}</Message></Error>",
            message.replace('&', "&amp;").replace('<', "&lt;")
        );
        let body = match self.service() {
            _ if self.api == Api::Kubernetes => json!({"kind": "Status", "status": "Failure", "code": status, "reason": code, "message": message}).to_string(),
            "s3" => xml,
            "ec2" => format!("<Response><Errors>{xml}</Errors></Response>"),
            service if ["route53", "cloudfront"].contains(&service) || self.field("Action").is_some() => {
                format!("<ErrorResponse>{xml}</ErrorResponse>")
            }
            _ => json!({"__type": code, "message": message}).to_string(),
        };
        let mut head = Response::builder().status(status);
        if !self.header("smithy-protocol").is_empty() {
            head = head.header("x-amzn-query-error", format!("{code};Sender"));
        }
        head.body(body.into()).expect("the status is valid")
    }
}

fn kubernetes_action(method: &str, path: &str) -> String {
    let segments: Vec<_> =
        path.split('/').skip(if path.starts_with("/apis") { 4 } else { 3 }).collect();
    let within = if segments.len() > 2 && segments[0] == "namespaces" {
        &segments[2..]
    } else {
        &segments[..]
    };
    match (method, within) {
        (_, []) => "GET discovery".into(),
        ("GET", [plural]) => format!("LIST {plural}"),
        (_, [plural, ..]) => format!("{method} {plural}"),
    }
}
