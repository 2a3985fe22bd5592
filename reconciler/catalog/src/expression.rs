//! The expressions and the inputs of a row.
//!
//! An expression is JMESPath, in which `{Name}` stands for a value of the scope as a literal. In an
//! input, `{Name}` is that value or is put into the text around it, and `$` starts an expression.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde_json::Value;

/// The parts of an address, and whatever else a row may refer to by name.
pub type Scope = BTreeMap<String, Value>;

/// An expression does not fit the value that it was applied to.
#[derive(Debug)]
pub struct Invalid(pub String);

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Debug, Deserialize)]
pub struct Expression(pub String);

impl Expression {
    pub fn on(&self, value: &Value, scope: &Scope) -> Result<Value, Invalid> {
        evaluate(&self.0, value, scope)
    }
}

fn evaluate(expression: &str, value: &Value, scope: &Scope) -> Result<Value, Invalid> {
    let literal = |value: &Value| format!("`{}`", value.to_string().replace('`', r"\u0060"));
    // The library's message would quote the expression, with a resource's name in it.
    let invalid = || Invalid(format!("the reply does not fit `{expression}`"));
    let compiled = jmespath::compile(&substitute(expression, scope, literal));
    let found = compiled.and_then(|it| it.search(value)).map_err(|_| invalid())?;
    serde_json::to_value(&*found).map_err(|_| invalid())
}

/// Replaces each `{Name}`. A name that the scope lacks stands for null.
fn substitute(text: &str, scope: &Scope, write: impl Fn(&Value) -> String) -> String {
    let mut pieces = text.split('{');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| is_a_name(name)) {
            Some((name, rest)) => {
                result += &write(scope.get(name).unwrap_or(&Value::Null));
                result += rest;
            }
            None => result += &format!("{{{piece}"),
        }
    }
    result
}

fn is_a_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// Makes a call's input. Its expressions are applied to `item`.
pub fn fill(input: &Value, item: &Value, scope: &Scope) -> Result<Value, Invalid> {
    Ok(match input {
        Value::String(text) => {
            let name = text.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
            match (text.strip_prefix('$'), name.filter(|it| is_a_name(it))) {
                (Some(expression), _) => evaluate(expression, item, scope)?,
                (_, Some(name)) => scope.get(name).cloned().unwrap_or_default(),
                _ => substitute(text, scope, |it| it.as_str().unwrap_or_default().into()).into(),
            }
        }
        Value::Array(inputs) => {
            inputs.iter().map(|it| fill(it, item, scope)).collect::<Result<_, _>>()?
        }
        Value::Object(inputs) => {
            let filled = inputs.iter().map(|(key, it)| Ok((key.clone(), fill(it, item, scope)?)));
            Value::Object(filled.collect::<Result<_, _>>()?)
        }
        other => other.clone(),
    })
}

/// As in JMESPath, null, `false` and whatever is empty are false.
pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(it) => *it,
        Value::Number(_) => true,
        Value::String(it) => !it.is_empty(),
        Value::Array(it) => !it.is_empty(),
        Value::Object(it) => !it.is_empty(),
    }
}
