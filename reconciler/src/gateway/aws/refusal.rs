//! The gateway's own replies, in the form in which each service gives them.

use ciborium::Value;
use http::{Response, StatusCode};
use quittance_catalog::model::Protocol;

use super::fields::write_tree;
use super::{Body, whole};
use crate::cloud::{Class, Fault};

/// A failure with which the gateway answers in AWS's place.
#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    /// Without one, the service's own for "access denied".
    code: Option<String>,
    message: String,
}

impl Failure {
    pub fn new(status: u16, code: &str, why: impl std::fmt::Display) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
        Self { status, code: Some(code.into()), message: format!("Quittance: {why}") }
    }

    pub fn denied(why: impl std::fmt::Display) -> Self {
        Self { code: None, ..Self::new(403, "", why) }
    }

    /// A client repeats the request after this.
    pub fn unavailable(why: impl std::fmt::Display) -> Self {
        Self::new(503, "ServiceUnavailable", why)
    }

    pub fn into_response(self, protocol: Protocol, service: &str) -> Response<Body> {
        let Self { status, code, message } = self;
        let code = code.unwrap_or_else(|| match protocol {
            Protocol::Ec2 => "UnauthorizedOperation".into(),
            Protocol::Query | Protocol::RestXml => "AccessDenied".into(),
            _ => "AccessDeniedException".into(),
        });
        let text = message
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace(char::is_control, " ");
        let error = format!(
            "<Error><Type>Sender</Type><Code>{code}</Code><Message>{text}</Message></Error>"
        );
        let members = [("__type", &code), ("message", &message), ("Message", &message)];
        let tree = Value::Map(members.map(|(name, it)| (name.into(), it.as_str().into())).into());
        let (media_type, body) = match protocol {
            Protocol::Ec2 => (
                "text/xml",
                format!("<Response><Errors>{error}</Errors><RequestID/></Response>").into(),
            ),
            Protocol::RestXml if service == "s3" => ("application/xml", error.into()),
            Protocol::Query | Protocol::RestXml => {
                ("text/xml", format!("<ErrorResponse>{error}</ErrorResponse>").into())
            }
            Protocol::Cbor => ("application/cbor", write_tree(protocol, &tree).unwrap_or_default()),
            Protocol::Json | Protocol::RestJson => {
                ("application/json", write_tree(protocol, &tree).unwrap_or_default())
            }
        };
        let mut head = Response::builder().status(status).header("content-type", media_type);
        if protocol == Protocol::Cbor {
            head = head.header("smithy-protocol", "rpc-v2-cbor");
        }
        head.header("x-amzn-errortype", code)
            .body(whole(body))
            .expect("the catalog's codes are words")
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault.class {
            Class::Denied | Class::Invalid | Class::OutOfScope | Class::Expired => {
                Self::denied(fault)
            }
            Class::Throttled | Class::Unavailable | Class::Conflict => Self::unavailable(fault),
        }
    }
}
