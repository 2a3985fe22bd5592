//! From a call's input to its HTTP request, in the service's protocol.

use aws_smithy_http::label::{self, EncodingStrategy};
use aws_smithy_http::query::fmt_string;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_catalog::Call;
use quittance_catalog::model::{Location, Operation, Protocol, Service, Shape, Sort};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{cbor, entries, json, query, xml};
use crate::aws::PASS;
use crate::cloud::{Class, Fault};

#[derive(Default)]
struct Request {
    uri: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Request {
    fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

/// The members of a structure that `value` sets.
pub fn given<'a>(
    shape: &'a Shape,
    value: &'a Value,
) -> impl Iterator<Item = (&'a Shape, &'a Value)> {
    shape.members.iter().map(|it| (it, &value[&it.name])).filter(|(_, value)| !value.is_null())
}

pub fn in_body<'a>(shape: &'a Shape, value: &'a Value) -> Vec<(&'a Shape, &'a Value)> {
    given(shape, value).filter(|(it, _)| it.location == Location::Body).collect()
}

pub fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

pub fn build(service: &Service, call: &Call, input: &Value) -> Result<HttpRequest, Fault> {
    let (operation, mut input) = (call.operation(), input.clone());
    for token in operation.input.members.iter().filter(|it| it.is_token) {
        input[&token.name] = uuid::Uuid::new_v4().to_string().into();
    }
    let (shape, name) = (&operation.input, &call.name);
    let post = |uri: String, body: Vec<u8>| Request { uri, body, ..Request::default() };
    let mut request = match service.protocol {
        Protocol::Query | Protocol::Ec2 => {
            post("/".into(), query::write(name, &service.version, shape, &input).into())
                .with("content-type", "application/x-www-form-urlencoded")
        }
        Protocol::Json => post("/".into(), json::write(shape, &input).to_string().into())
            .with("content-type", format!("application/x-amz-json-{}", service.json_version))
            .with("x-amz-target", format!("{}.{name}", service.target)),
        Protocol::Cbor => post(
            format!("/service/{}/operation/{name}", service.target),
            cbor::write(shape, &input),
        )
        .with("content-type", "application/cbor")
        .with("accept", "application/cbor")
        .with("smithy-protocol", "rpc-v2-cbor"),
        Protocol::RestJson | Protocol::RestXml => rest(service.protocol, operation, &input)?,
    };
    // API Gateway would otherwise answer in HAL, in which each of its lists looks empty.
    if service.signing_name == "apigateway" {
        request = request.with("accept", "application/json");
    }
    if service.has_query_codes {
        request = request.with("x-amzn-query-mode", "true");
    }
    if operation.needs_checksum {
        let checksum = BASE64_STANDARD.encode(Sha256::digest(&request.body));
        request = request.with("x-amz-sdk-checksum-algorithm", "SHA256");
        request = request.with("x-amz-checksum-sha256", checksum);
    }
    if ["POST", "PUT", "PATCH"].contains(&&*operation.method) || !request.body.is_empty() {
        let length = request.body.len().to_string();
        request = request.with("content-length", length);
    }
    let agent = PASS.as_ref().map_or("quittance".into(), |pass| format!("quittance app/{pass}"));
    let Request { uri, headers, body } = request.with("user-agent", agent);
    let start = http::Request::builder().method(&*operation.method).uri(uri);
    let head = headers.iter().fold(start, |head, (name, value)| head.header(name, value));
    let built = head.body(body.into()).map_err(unbuildable)?;
    built.try_into().map_err(unbuildable)
}

fn unbuildable(error: impl std::error::Error + Send + Sync + 'static) -> Fault {
    Fault::caused_by(Class::Invalid, "the request cannot be built", error)
}

fn rest(protocol: Protocol, operation: &Operation, input: &Value) -> Result<Request, Fault> {
    let (shape, mut request) = (&operation.input, Request::default());
    let (path, fixed) = operation.uri.split_once('?').unwrap_or((&operation.uri, ""));
    let (mut path, mut query) =
        (path.to_owned(), Vec::from_iter(fixed.split_terminator('&').map(String::from)));
    for (member, value) in given(shape, input) {
        let name = member.wire_name();
        match member.location {
            // An empty label would leave the path of another call, such as one about a whole list.
            Location::Uri if value == "" => {}
            Location::Uri => {
                let encoded = |strategy| label::fmt_string(scalar(value), strategy);
                path = path.replace(&format!("{{{name}}}"), &encoded(EncodingStrategy::Default));
                path = path.replace(&format!("{{{name}+}}"), &encoded(EncodingStrategy::Greedy));
            }
            Location::Querystring => {
                let values = entries(value.clone()).into_iter();
                query.extend(values.map(|it| format!("{name}={}", fmt_string(scalar(&it)))));
            }
            Location::Header => request = request.with(name, scalar(value)),
            Location::Headers => {
                for (key, value) in value.as_object().into_iter().flatten() {
                    request = request.with(&format!("{name}{key}"), scalar(value));
                }
            }
            Location::Body | Location::StatusCode => {}
        }
    }
    if path.contains('{') {
        return Err(Fault::invalid("a part of the address is missing"));
    }
    request.uri = if query.is_empty() { path } else { format!("{path}?{}", query.join("&")) };
    let (shape, value) = shape.payload().map_or((shape, input), |it| (it, &input[&it.name]));
    let (content_type, body) = match protocol {
        _ if shape.sort == Sort::String && value.is_string() => {
            ("application/octet-stream", scalar(value))
        }
        _ if shape.members.iter().all(|it| it.location != Location::Body) => return Ok(request),
        Protocol::RestXml => ("application/xml", xml::write(shape, value)),
        _ => ("application/json", json::write(shape, value).to_string()),
    };
    Ok(Request { body: body.into(), ..request }.with("content-type", content_type))
}
