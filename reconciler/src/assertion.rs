//! CEL assertions, and the values that they saw.

use std::borrow::Cow;
use std::collections::BTreeMap;

use cel::common::ast::operators::INDEX;
use cel::common::ast::{Expr, IdedExpr, LiteralValue};
use cel::{Context, Program};
use quittance_planner::steps::check::Assessment;
use serde_json::Value;

const MAX_READS: usize = 200;
const MAX_SAW_CHARS: usize = 2000;

pub fn compile(expression: &str) -> Result<Program, String> {
    Program::compile(expression).map_err(|errors| {
        let first = errors.errors.first().map(|error| error.msg.as_str()).unwrap_or_default();
        format!("this is not a CEL expression: {first}")
    })
}

/// Evaluates `assertion`, and describes the values that it read. `mask` is applied before that
/// description is shortened, so that no half of a secret is left.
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
    let mut seen = Vec::new();
    if let Ok(program) = &program {
        let scope = variables
            .iter()
            .map(|(name, value)| (*name, ((*name).to_owned(), Some(value))))
            .collect();
        collect_reads(program.expression(), &scope, &mut seen);
    }
    match &result {
        Ok(cel::Value::Bool(_)) => {}
        Ok(_) => seen.insert(0, "a result that is neither true nor false".into()),
        Err(error) => seen.insert(0, format!("an error ({error})")),
    }
    let saw = mask(&seen.join(", ")).chars().take(MAX_SAW_CHARS).collect();
    Assessment { assertion: assertion.into(), passed: result == Ok(cel::Value::Bool(true)), saw }
}

/// Converts JSON to CEL. Whole numbers become `int`, the type of a literal such as `1`.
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

/// A path such as `body.caps[0].cpu`, and the value there if there is one.
type Located<'a> = (String, Option<&'a Value>);
type Scope<'a> = BTreeMap<&'a str, Located<'a>>;

/// Describes each value that the expression reads, once for each turn of a loop.
fn collect_reads(node: &IdedExpr, scope: &Scope, seen: &mut Vec<String>) {
    let inner: Vec<&IdedExpr> = match (&node.expr, locate(node, scope)) {
        (_, Some((path, value))) => {
            let read = value
                .map_or_else(|| format!("{path} is missing"), |value| format!("{path} = {value}"));
            return seen.extend((seen.len() < MAX_READS && !seen.contains(&read)).then_some(read));
        }
        (Expr::Select(select), _) => vec![&select.operand],
        (Expr::Call(call), _) => {
            call.target.iter().map(|target| &**target).chain(&call.args).collect()
        }
        (Expr::List(list), _) => list.elements.iter().collect(),
        (Expr::Comprehension(each), _) => match locate(&each.iter_range, scope) {
            Some((path, Some(range))) if !elements(range).is_empty() => {
                for (index, element) in elements(range).iter().enumerate() {
                    let mut scope = scope.clone();
                    scope.insert(&each.iter_var, (format!("{path}[{index}]"), Some(element)));
                    collect_reads(&each.loop_step, &scope, seen);
                }
                Vec::new()
            }
            _ => vec![&each.iter_range, &each.loop_step],
        },
        _ => Vec::new(),
    };
    inner.into_iter().for_each(|node| collect_reads(node, scope, seen));
}

/// Returns what a loop goes over: a list's items, or a map's keys.
fn elements(range: &Value) -> Cow<'_, [Value]> {
    match range {
        Value::Array(items) => items.into(),
        other => other
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys())
            .map(|key| key.as_str().into())
            .collect(),
    }
}

fn locate<'a>(node: &IdedExpr, scope: &Scope<'a>) -> Option<Located<'a>> {
    let (container, key) = match &node.expr {
        Expr::Ident(name) => return scope.get(name.as_str()).cloned(),
        Expr::Select(select) => (&*select.operand, Value::from(select.field.as_str())),
        Expr::Call(call) if call.func_name == INDEX => {
            let key = match &call.args.get(1)?.expr {
                Expr::Literal(LiteralValue::Int(index)) => (*index.inner()).into(),
                Expr::Literal(LiteralValue::String(key)) => key.inner().into(),
                _ => locate(&call.args[1], scope)?.1?.clone(),
            };
            (&call.args[0], key)
        }
        _ => return None,
    };
    let (path, value) = locate(container, scope)?;
    Some(match (key.as_str(), key.as_u64()) {
        (Some(field), _) => (format!("{path}.{field}"), value.and_then(|it| it.get(field))),
        (_, index) => (
            format!("{path}[{key}]"),
            value.zip(index).and_then(|(it, index)| it.get(index as usize)),
        ),
    })
}
