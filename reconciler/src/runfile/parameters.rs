//! A stack's parameters: lists, and the files that the AWS CLI and CodePipeline read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use quittance_ledger::Evidence;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::files::{Dialect, Document};
use super::render::{Rendered, Renderer, Use};
use super::schema::{Text, or_empty};

pub type Parameters = BTreeMap<String, Parameter>;

/// A scalar, or a list of them.
#[derive(Debug)]
pub struct Parameter {
    pub line: u64,
    /// `None` for a scalar that the parser has taken for a number or a boolean.
    items: Option<Vec<Text>>,
    /// The value's bytes in the file, so that `1.10` keeps its text.
    written: Range<usize>,
}

impl Parameter {
    fn items(&self, document: &Document) -> Vec<Text> {
        self.items.clone().unwrap_or_else(|| {
            let value = document.text.get(self.written.clone()).unwrap_or_default().into();
            vec![Text { value, line: self.line }]
        })
    }

    pub(super) fn as_written(&self, document: &Document) -> String {
        Vec::from_iter(self.items(document).into_iter().map(|item| item.value)).join(",")
    }
}

impl<'de> Deserialize<'de> for Parameter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: Items(mut items), referenced, defined, .. } =
            Spanned::deserialize(deserializer)?;
        let (line, span) = (referenced.line(), defined.span());
        items.iter_mut().flatten().for_each(|item| item.line = item.line.max(line));
        let start = span.byte_offset().unwrap_or_default() as usize;
        Ok(Self {
            line,
            items,
            written: start..start + span.byte_len().unwrap_or_default() as usize,
        })
    }
}

struct Items(Option<Vec<Text>>);

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Items(None))
    }
}

impl<'de> Visitor<'de> for Items {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("text, or a list of texts")
    }

    fn visit_str<E>(self, value: &str) -> Result<Self, E> {
        Ok(Self(Some(vec![Text { value: value.into(), line: 0 }])))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(|items| Self(Some(items)))
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<Self, E> {
        Err(E::custom("a value is empty; give one, or remove its key"))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i128<E>(self, _: i128) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u128<E>(self, _: u128) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }
}

impl JsonSchema for Parameter {
    fn schema_name() -> Cow<'static, str> {
        "Parameter".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = Text::json_schema(generator);
        json_schema!({"type": ["string", "number", "boolean", "array"], "items": item})
    }
}

/// An entry of the list that `aws cloudformation create-stack --parameters` reads.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    parameter_key: Text,
    parameter_value: Option<Parameter>,
    #[serde(default)]
    use_previous_value: bool,
}

/// CodePipeline's template configuration.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Configuration {
    #[serde(default, deserialize_with = "or_empty")]
    parameters: Parameters,
    #[serde(default, deserialize_with = "or_empty")]
    tags: BTreeMap<String, Text>,
    stack_policy: Option<Value>,
}

/// The contents of a parameters file. It has no references, since other tools read it too.
#[derive(Default)]
pub struct Given {
    pub parameters: BTreeMap<String, Text>,
    pub tags: BTreeMap<String, Text>,
    /// As JSON.
    pub stack_policy: Option<String>,
}

impl Given {
    pub fn read(file: &Document) -> Rendered<Self> {
        let pairs = match &file.parse::<Value>(Dialect::RunFile)?[..] {
            [Value::Object(_)] => return Self::from_configuration(file),
            [Value::Array(items)] if items.first().is_some_and(Value::is_string) => {
                assignments(file)?
            }
            [Value::Array(_)] => entries(file)?,
            _ => {
                let forms = "a list of `ParameterKey` with `ParameterValue`, a list of `KEY=VALUE`, or `Parameters`";
                return Err(
                    file.mistake(1, format!("a parameters file holds one of these: {forms}"))
                );
            }
        };
        let mut given = Self::default();
        for (name, value) in pairs {
            let line = value.line;
            if given.parameters.insert(name.clone(), value).is_some() {
                return Err(file.mistake(line, format!("`{name}` is given twice; keep one")));
            }
        }
        Ok(given)
    }

    fn from_configuration(file: &Document) -> Rendered<Self> {
        let Configuration { parameters, tags, stack_policy } =
            file.parse(Dialect::RunFile)?.remove(0);
        let text = |it: Parameter| Text { value: it.as_written(file), line: it.line };
        let parameters = parameters.into_iter().map(|(name, it)| (name, text(it))).collect();
        let stack_policy = stack_policy.filter(|policy| *policy != serde_json::json!({}));
        if stack_policy.as_ref().is_some_and(|policy| policy["Statement"].is_null()) {
            return Err(
                file.mistake(file.line_of("StackPolicy", 1), "a `StackPolicy` needs a `Statement`")
            );
        }
        Ok(Self { parameters, tags, stack_policy: stack_policy.map(|policy| policy.to_string()) })
    }
}

fn assignments(file: &Document) -> Rendered<Vec<(String, Text)>> {
    let pair = |Text { value, line }| match value.split_once('=') {
        Some((name, value)) => Ok((name.into(), Text { value: value.into(), line })),
        None => Err(file.mistake(line, "an item has no `=`; write it as KEY=VALUE")),
    };
    file.parse::<Vec<Text>>(Dialect::RunFile)?.into_iter().flatten().map(pair).collect()
}

fn entries(file: &Document) -> Rendered<Vec<(String, Text)>> {
    let pair = |entry: Entry| {
        let Text { value: name, line } = entry.parameter_key;
        match entry.parameter_value.filter(|_| !entry.use_previous_value) {
            Some(value) => Ok((name, Text { value: value.as_written(file), line })),
            None => Err(file.mistake(
                line,
                format!("`{name}` needs a `ParameterValue`, since a run's new stack has no previous value"),
            )),
        }
    };
    file.parse::<Vec<Entry>>(Dialect::RunFile)?.into_iter().flatten().map(pair).collect()
}

impl Renderer<'_> {
    /// Fills in the references, and joins each list with commas, as CloudFormation takes it.
    pub(super) fn parameters(&mut self, parameters: &Parameters) -> Rendered<Evidence> {
        let document = &self.blueprint.document;
        let each = parameters.iter().map(|(name, parameter)| {
            Ok((name.clone(), self.list(&parameter.items(document), Use::Value)?.join(",")))
        });
        each.collect()
    }
}
