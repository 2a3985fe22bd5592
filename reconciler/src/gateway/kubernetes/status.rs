//! The gateway's own replies, in the form in which an API server gives them.

use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use kube::client::Body;
use quittance_ledger::Address;
use serde_json::{Value, json};

use crate::cloud::{Class, Fault};
use crate::kube::transport::JSON;

/// A failure with which the gateway answers in the cluster's place.
#[derive(Debug)]
pub(super) struct Status {
    pub code: StatusCode,
    pub message: String,
    /// The name of the object that the failure is about.
    name: Option<String>,
}

impl Status {
    pub fn new(code: StatusCode, why: impl std::fmt::Display) -> Self {
        Self { code, message: format!("Quittance: {why}"), name: None }
    }

    pub fn forbidden(why: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, why)
    }

    pub fn bad_request(why: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    /// kubectl only shows the message of a failed discovery if it is plain text.
    pub fn into_text(self) -> Response<Body> {
        let mut response = Response::new(Body::from(self.message.into_bytes()));
        *response.status_mut() = self.code;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        response
    }

    /// Some tools look for the words "not found".
    pub fn not_found(address: &Address) -> Self {
        let name = address.local_name();
        let message = format!("{} \"{name}\" not found", address.kind);
        Self { code: StatusCode::NOT_FOUND, message, name: Some(name.into()) }
    }
}

impl From<Fault> for Status {
    fn from(fault: Fault) -> Self {
        match fault.class {
            Class::Denied => Self::forbidden(fault),
            Class::Expired => Self::new(StatusCode::UNAUTHORIZED, fault),
            _ => Self::new(StatusCode::BAD_GATEWAY, fault),
        }
    }
}

impl From<Status> for Response<Body> {
    fn from(Status { code, message, name }: Status) -> Self {
        let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
        let details = name.map(|name| json!({"name": name}));
        let fields =
            json!({"status": "Failure", "reason": reason, "message": message, "details": details});
        respond(code, fields)
    }
}

pub(super) fn success() -> Response<Body> {
    respond(StatusCode::OK, json!({"status": "Success"}))
}

fn respond(code: StatusCode, mut status: Value) -> Response<Body> {
    (status["kind"], status["apiVersion"]) = ("Status".into(), "v1".into());
    (status["metadata"], status["code"]) = (json!({}), code.as_u16().into());
    let mut response = Response::new(Body::from(status.to_string().into_bytes()));
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
