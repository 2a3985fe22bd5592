//! The bodies of the JSON and REST-JSON protocols.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_types::DateTime;
use quittance_catalog::model::{Location, Shape, Sort};
use serde_json::{Map, Value};

use super::reply::from_text;
use super::request::in_body;

pub fn write(shape: &Shape, value: &Value) -> Value {
    match (shape.sort, value) {
        (Sort::Structure, _) | (Sort::String, Value::Null) => {
            let members = in_body(shape, value).into_iter();
            members.map(|(member, value)| (member.wire_name(), write(member, value))).collect()
        }
        (Sort::List, Value::Array(all)) => all.iter().map(|it| write(shape.entry(), it)).collect(),
        (Sort::Map, Value::Object(all)) => {
            all.iter().map(|(key, it)| (key, write(shape.entry(), it))).collect()
        }
        _ => value.clone(),
    }
}

pub fn read(shape: &Shape, body: &[u8]) -> Result<Value, BoxError> {
    let object: Map<String, Value> = serde_json::from_slice(body)?;
    convert(shape, &object.into())
}

/// Keeps the members that the shape has, under the model's names.
pub fn convert(shape: &Shape, value: &Value) -> Result<Value, BoxError> {
    Ok(match (shape.sort, value) {
        (_, Value::Null) | (Sort::Document, _) => value.clone(),
        (Sort::Structure, Value::Object(object)) => {
            let members = shape.members.iter().filter(|it| it.location == Location::Body);
            let present = members.filter_map(|it| Some((it, object.get(it.wire_name())?)));
            let converted = present.map(|(it, value)| Ok((it.name.clone(), convert(it, value)?)));
            Value::Object(converted.collect::<Result<_, BoxError>>()?)
        }
        (Sort::List, Value::Array(all)) => {
            all.iter().map(|it| convert(shape.entry(), it)).collect::<Result<_, _>>()?
        }
        (Sort::Map, Value::Object(all)) => {
            let converted =
                all.iter().map(|(key, it)| Ok((key.clone(), convert(shape.entry(), it)?)));
            Value::Object(converted.collect::<Result<_, BoxError>>()?)
        }
        // An identity has these milliseconds in it, so they are cut off just as the SDK cuts them.
        (Sort::Timestamp, Value::Number(seconds)) => {
            DateTime::from_secs_f64(seconds.as_f64().unwrap_or_default()).to_millis()?.into()
        }
        (Sort::Timestamp, Value::String(text)) => from_text(shape, text)?,
        (Sort::Structure | Sort::List | Sort::Map | Sort::Timestamp, _) => {
            return Err(format!("{} has the wrong type", shape.name).into());
        }
        _ => value.clone(),
    })
}
