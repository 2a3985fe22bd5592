//! CEL assertions, and the values that they saw.

use std::collections::BTreeMap;

use cel::common::ast::{Expr, IdedExpr};
use cel::{Context, Program};
use serde_json::Value;

use crate::cloud::Assessment;

const MAX_SAW_CHARS: usize = 2000;

pub fn compile(expression: &str) -> Result<Program, String> {
    Program::compile(expression).map_err(|errors| {
        let first = errors.errors.first().map(|error| error.msg.as_str()).unwrap_or_default();
        format!("this is not a CEL expression: {first}")
    })
}

/// `mask` is applied before what was seen is shortened, so that no half of a secret is left.
pub fn assess(
    assertion: &str,
    variables: &BTreeMap<&str, Value>,
    mask: &dyn Fn(&str) -> String,
) -> Assessment {
    let mut context = Context::default();
    for (name, value) in variables {
        context.add_variable_from_value(*name, to_cel(value));
    }
    let program = compile(assertion);
    let result = program
        .as_ref()
        .map_err(String::clone)
        .and_then(|it| it.execute(&context).map_err(|error| error.to_string()));
    let mut paths = Vec::new();
    if let Ok(program) = &program {
        collect_paths(program.expression(), &mut paths);
    }
    let mut seen: Vec<_> = paths.iter().filter_map(|path| show(path, variables)).collect();
    seen.sort();
    seen.dedup();
    match &result {
        Ok(cel::Value::Bool(_)) => {}
        Ok(_) => seen.insert(0, "a result that is neither true nor false".into()),
        Err(error) => seen.insert(0, format!("an error ({error})")),
    }
    let saw = mask(&seen.join(", ")).chars().take(MAX_SAW_CHARS).collect();
    Assessment { assertion: assertion.into(), passed: result == Ok(cel::Value::Bool(true)), saw }
}

/// Whole numbers become `int`, which is what a literal such as `1` is.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into)
        }
        Value::String(text) => text.clone().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| (name.clone(), to_cel(field)));
            fields.collect::<std::collections::HashMap<_, _>>().into()
        }
    }
}

/// Every chain such as `body.policy.caps` that the expression reads.
fn collect_paths<'a>(node: &'a IdedExpr, paths: &mut Vec<Vec<&'a str>>) {
    let inner: Vec<&IdedExpr> = match (&node.expr, path_of(node)) {
        (_, Some(path)) => return paths.push(path),
        (Expr::Select(select), _) => vec![&select.operand],
        (Expr::Call(call), _) => {
            call.target.iter().map(|target| &**target).chain(&call.args).collect()
        }
        (Expr::Comprehension(each), _) => vec![&each.iter_range, &each.loop_step],
        (Expr::List(list), _) => list.elements.iter().collect(),
        _ => Vec::new(),
    };
    inner.into_iter().for_each(|node| collect_paths(node, paths));
}

fn path_of(node: &IdedExpr) -> Option<Vec<&str>> {
    match &node.expr {
        Expr::Ident(name) => Some(vec![name]),
        Expr::Select(select) => Some([path_of(&select.operand)?, vec![&select.field]].concat()),
        _ => None,
    }
}

fn show(path: &[&str], variables: &BTreeMap<&str, Value>) -> Option<String> {
    let value = path[1..].iter().try_fold(variables.get(path[0])?, |value, field| value.get(field));
    Some(value.map_or_else(
        || format!("{} is missing", path.join(".")),
        |value| format!("{} = {value}", path.join(".")),
    ))
}
