//! What a YAML scalar means to kubectl, which is close to YAML 1.1: `on` is true and `010` is 8.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub fn of(text: String, tag: Option<&str>, plain: bool) -> Result<Self, String> {
        let tag = match tag.map(|tag| tag.strip_prefix("tag:yaml.org,2002:")) {
            None if plain => return Ok(Self::resolve(text)),
            Some(Some(tag @ ("null" | "bool" | "int" | "float" | "binary"))) => tag,
            _ => return Ok(Self::Text(text)),
        };
        if tag == "binary" {
            let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
            let bytes = bytes.map_err(|_| "this `!!binary` value is not base64")?;
            return Ok(Self::Text(String::from_utf8_lossy(&bytes).into()));
        }
        match (tag, Self::resolve(text)) {
            ("float", Self::Int(whole)) => Ok(Self::Float(whole as f64)),
            ("null", it @ Self::Null)
            | ("bool", it @ Self::Bool(_))
            | ("int", it @ Self::Int(_))
            | ("float", it @ Self::Float(_)) => Ok(it),
            _ => Err(format!("this value is not what its tag `!!{tag}` says")),
        }
    }

    fn resolve(text: String) -> Self {
        match text.as_str() {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False"
            | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(&text).unwrap_or(Self::Text(text)),
        }
    }

    pub fn into_value(self) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Int(whole) => whole.into(),
            Self::Float(number) if number.is_finite() => float(number),
            Self::Float(_) => return Err("JSON has no such number; put it in quotes".into()),
            Self::Text(text) => text.into(),
        })
    }

    /// A key is resolved like any scalar and then written out again, so `on` becomes `true`.
    pub fn into_key(self) -> Result<String, String> {
        Ok(match self {
            Self::Null => return Err("a key is empty or null; put it in quotes".into()),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(whole) => whole.to_string(),
            Self::Float(number) => float_key(number as f32),
            Self::Text(text) => text,
        })
    }
}

/// A whole number reaches the server as an integer, however it was written.
pub(super) fn float(number: f64) -> Value {
    number.to_string().parse::<i64>().map_or_else(|_| number.into(), Value::from)
}

fn number(text: &str) -> Option<Scalar> {
    let plain = text.replace('_', "");
    match text.bytes().next()? {
        b'+' | b'-' | b'0'..=b'9' => {}
        // After a leading point, an underscore may only stand between digits.
        b'.' if text.match_indices('_').all(|(at, _)| {
            let is_digit = |at| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
            is_digit(at - 1) && is_digit(at + 1)
        }) => {}
        _ => return None,
    }
    let decimal = || {
        let spelt = plain.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        plain.parse().ok().filter(|number: &f64| spelt && number.is_finite()).map(Scalar::Float)
    };
    integer(&plain).or_else(decimal)
}

fn integer(plain: &str) -> Option<Scalar> {
    // Only a binary number may have its sign after the prefix.
    if let Some(Ok(whole)) = plain.strip_prefix("0b").map(|bits| i64::from_str_radix(bits, 2)) {
        return Some(Scalar::Int(whole));
    }
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(plain);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let value = i128::from(size) * if plain.starts_with('-') { -1 } else { 1 };
    let too_large = (plain == unsigned).then_some(Scalar::Float(size as f64));
    i64::try_from(value).ok().map(Scalar::Int).or(too_large)
}

/// Formats a number as Go's `%g` does.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(it, power)| Some((it, power.parse::<i32>().ok()?)))
    {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
    }
}
