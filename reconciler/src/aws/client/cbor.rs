//! The bodies of the RPC v2 CBOR protocol, which have the structure of the JSON protocol's.

use aws_smithy_cbor::data::Type;
use aws_smithy_cbor::{Decoder, Encoder};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_types::date_time::Format;
use quittance_catalog::model::Shape;
use serde_json::{Map, Value};

use super::json;

const MAX_DEPTH: usize = 64;

pub fn write(shape: &Shape, input: &Value) -> Vec<u8> {
    let mut encoder = Encoder::new(Vec::new());
    encode(&mut encoder, &json::write(shape, input));
    encoder.into_writer()
}

fn encode(encoder: &mut Encoder, value: &Value) {
    match value {
        Value::Null => _ = encoder.null(),
        Value::Bool(it) => _ = encoder.boolean(*it),
        Value::String(it) => _ = encoder.str(it),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => _ = encoder.long(whole),
            None => _ = encoder.double(number.as_f64().unwrap_or_default()),
        },
        Value::Array(entries) => {
            encoder.array(entries.len());
            entries.iter().for_each(|it| encode(encoder, it));
        }
        Value::Object(members) => {
            encoder.map(members.len());
            members.iter().for_each(|(name, it)| encode(encoder.str(name), it));
        }
    }
}

pub fn read(body: &[u8]) -> Result<Value, BoxError> {
    Some(decode(&mut Decoder::new(body), 0)?).filter(Value::is_object).ok_or("it is no map".into())
}

fn decode(decoder: &mut Decoder, depth: usize) -> Result<Value, BoxError> {
    Ok(match decoder.datatype()? {
        _ if depth > MAX_DEPTH => return Err("it is nested too deeply".into()),
        Type::Bool => decoder.boolean()?.into(),
        Type::String | Type::StringIndef => decoder.string()?.into(),
        Type::U8 | Type::U16 | Type::U32 | Type::U64 => decoder.long()?.into(),
        Type::I8 | Type::I16 | Type::I32 | Type::I64 => decoder.long()?.into(),
        Type::F16 | Type::F32 | Type::F64 => decoder.double()?.into(),
        Type::Tag => decoder.timestamp()?.fmt(Format::DateTime)?.into(),
        Type::Array | Type::ArrayIndef => {
            let (length, mut entries) = (decoder.list()?, Vec::new());
            repeat(decoder, length, |it| decode(it, depth + 1).map(|it| entries.push(it)))?;
            entries.into()
        }
        Type::Map | Type::MapIndef => {
            let (length, mut members) = (decoder.map()?, Map::new());
            repeat(decoder, length, |it| {
                Ok(_ = members.insert(it.string()?, decode(it, depth + 1)?))
            })?;
            members.into()
        }
        _ => decoder.skip().map(|()| Value::Null)?,
    })
}

/// Reads `length` entries, or those up to a break.
fn repeat(
    decoder: &mut Decoder,
    length: Option<u64>,
    mut entry: impl FnMut(&mut Decoder) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    if let Some(length) = length {
        return (0..length).try_for_each(|_| entry(decoder));
    }
    while decoder.datatype()? != Type::Break {
        entry(decoder)?;
    }
    Ok(decoder.skip()?)
}
