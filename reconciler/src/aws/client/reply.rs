//! From an HTTP reply to a call's output, or to its error's code and message.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use aws_smithy_types::error::ErrorMetadata;
use quittance_catalog::Call;
use quittance_catalog::model::{Location, Protocol, Service, Shape, Sort};
use serde_json::{Value, json};

use super::runtime::Success;
use super::{cbor, json, xml};
use crate::aws::Access;
use crate::aws::fault::garbled;
use crate::cloud::Fault;

pub fn parse(
    service: &Service,
    call: &Call,
    Success { headers, body }: &Success,
    access: Access,
) -> Result<Value, Fault> {
    let operation = call.operation();
    let (whole, payload) = (&operation.output, operation.output.payload());
    let shape = payload.unwrap_or(whole);
    let has_no_body =
        !whole.members.is_empty() && whole.members.iter().all(|it| it.location != Location::Body);
    let parsed = match service.protocol {
        Protocol::Query | Protocol::Ec2 => {
            xml::read_query(&call.name, operation.wrapper.as_deref(), shape, body)
        }
        // To a read, an empty page would pass for an empty list, and so for absence.
        _ if has_no_body || body.is_empty() && access == Access::Write => Ok(json!({})),
        Protocol::RestXml => xml::read_rest(&call.name, shape, body),
        Protocol::Json | Protocol::RestJson => json::read(shape, body),
        Protocol::Cbor => cbor::read(body).and_then(|it| json::convert(shape, &it)),
    };
    let parsed = parsed.map_err(garbled)?;
    let mut output = payload.map_or(parsed.clone(), |it| json!({&it.name: parsed}));
    for member in &whole.members {
        let name = member.wire_name().to_lowercase();
        output[&member.name] = match (member.location, headers.get(&name)) {
            (Location::Header, Some(text)) => from_text(member, text).map_err(garbled)?,
            (Location::Headers, _) => headers
                .iter()
                .filter_map(|(key, it)| Some((key.strip_prefix(&name)?, it)))
                .collect(),
            _ => continue,
        };
    }
    Ok(output)
}

pub fn from_text(shape: &Shape, text: &str) -> Result<Value, BoxError> {
    Ok(match shape.sort {
        Sort::String | Sort::Document => text.into(),
        _ if text.is_empty() => Value::Null,
        Sort::Boolean => text.parse::<bool>()?.into(),
        Sort::Integer => text.parse::<i64>()?.into(),
        Sort::Float => text.parse::<f64>()?.into(),
        Sort::Timestamp if shape.location == Location::Header => {
            DateTime::from_str(text, Format::HttpDate)?.to_millis()?.into()
        }
        Sort::Timestamp => {
            DateTime::from_str(text, Format::DateTimeWithOffset)?.to_millis()?.into()
        }
        Sort::Structure | Sort::List | Sort::Map => {
            return Err("text stands for a container".into());
        }
    })
}

/// A body that is not the service's has neither a code nor a message.
pub fn error_in(protocol: Protocol, headers: &Headers, body: &[u8]) -> ErrorMetadata {
    let fields = match protocol {
        Protocol::Query | Protocol::Ec2 | Protocol::RestXml => xml::read_error(body),
        Protocol::Json | Protocol::RestJson => serde_json::from_slice(body).ok(),
        Protocol::Cbor => cbor::read(body).ok(),
    };
    let fields = fields.unwrap_or_default();
    let field = |names: [&str; 3]| names.iter().find_map(|it| fields[it].as_str());
    let query_code = headers.get("x-amzn-query-error").and_then(|it| it.split(';').next());
    // As in `aws.service#Code:http://internal/`.
    let qualified = headers.get("x-amzn-errortype").or(field(["__type", "code", "Code"]));
    let code = query_code.or(qualified.and_then(|it| it.split(':').next()?.rsplit('#').next()));
    let mut error = ErrorMetadata::builder();
    if let Some(code) = code {
        error = error.code(code);
    }
    error.message(field(["message", "Message", "errorMessage"]).unwrap_or_default()).build()
}
