//! Making one of the catalog's calls: filling in its input, following its pages, and picking.

use quittance_catalog::{Call, Expression, Invalid, Scope, fill, is_true};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::aws::{Access, Region, fault};
use crate::cloud::{Class, Fault, Receipt, Symptom};

/// A reply that an expression does not fit would not fit it the next time either.
pub fn misfit(Invalid(why): Invalid) -> Fault {
    Fault::new(Class::Unavailable, why, "").with_symptom(Symptom::Garbled)
}

pub fn scope_of<const N: usize>(values: [(&str, Value); N]) -> Scope {
    values.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|it| !it.is_empty())
}

/// The entries of a list, or else the value itself. Null is no entry.
pub fn entries(value: Value) -> Vec<Value> {
    let all = if let Value::Array(entries) = value { entries } else { vec![value] };
    all.into_iter().filter(|it| !it.is_null()).collect()
}

/// Whether the service's answer is one of `codes`, which have the form of a row's `absent`.
pub fn matches_code(codes: &[String], fault: &Fault) -> bool {
    codes.iter().any(|pattern| {
        let (code, words) = pattern.split_once(": ").unwrap_or((pattern, ""));
        WildMatch::new(code).matches(&fault.cause.code) && fault.cause.message.contains(words)
    })
}

fn pick_from(call: &Call, page: &Value, scope: &Scope) -> Result<Value, Fault> {
    let refused = call.refused.as_ref().map(|it| it.on(page, scope));
    if let Some(refusal) = refused.transpose().map_err(misfit)?.filter(is_true) {
        let [code, message] = [0, 1].map(|it| refusal[it].as_str().unwrap_or_default());
        let class = fault::class_of_code(code).unwrap_or(Class::Conflict);
        return Err(Fault::new(class, code, message).in_call(Some(&call.name)));
    }
    call.pick.as_ref().map_or(Ok(page.clone()), |it| it.on(page, scope).map_err(misfit))
}

fn join(picked: &mut Value, more: Value) {
    match (picked, more) {
        (Value::Array(all), Value::Array(more)) => all.extend(more),
        (Value::Object(all), Value::Object(more)) => all.extend(more),
        (picked @ Value::Null, more) => *picked = more,
        _ => {}
    }
}

/// Sets the input for the page after `page`, and says whether there is one.
fn turn_page(call: &Call, input: &mut Value, page: &Value) -> Result<bool, Fault> {
    let Some(paging) = call.operation().paging.as_ref().filter(|_| !call.first_page) else {
        return Ok(false);
    };
    let in_page = |expression: &Expression| expression.on(page, &Scope::new()).map_err(misfit);
    let more = paging.more.as_ref().map(in_page).transpose()?.and_then(|it| it.as_bool());
    let (before, mut has_token) = (input.clone(), false);
    for (name, source) in &paging.tokens {
        let token = Some(in_page(source)?).filter(is_true);
        has_token |= token.is_some();
        input[name] = token.unwrap_or_default();
    }
    match more.unwrap_or(has_token) {
        true if !has_token || *input == before => {
            Err(Fault::incomplete("token for a further page").in_call(Some(&call.name)))
        }
        more => Ok(more),
    }
}

impl Region<'_> {
    /// Adds what every call may refer to.
    pub(in crate::aws) fn scope(&self, values: Scope) -> Scope {
        let mut scope = scope_of([
            ("Partition", self.caller.partition.as_str().into()),
            ("Region", self.name.as_str().into()),
            ("Account", self.caller.account.as_str().into()),
        ]);
        scope.extend(values);
        scope
    }

    /// Makes the read that `calls.yaml` has under `name`.
    pub(in crate::aws) async fn ask<const N: usize>(
        &self,
        name: &str,
        values: [(&str, Value); N],
    ) -> Result<Value, Fault> {
        self.read(quittance_catalog::call(name), &Value::Null, &self.scope(scope_of(values))).await
    }

    /// Joins what the call picks from each of its pages. Its input's expressions apply to `item`.
    pub(in crate::aws) async fn read(
        &self,
        call: &Call,
        item: &Value,
        scope: &Scope,
    ) -> Result<Value, Fault> {
        self.read_until(call, item, scope, |_| false).await
    }

    /// Stops at the first page whose pick is `enough`.
    pub(in crate::aws) async fn read_until(
        &self,
        call: &Call,
        item: &Value,
        scope: &Scope,
        enough: impl Fn(&Value) -> bool,
    ) -> Result<Value, Fault> {
        let (mut input, mut picked) =
            (fill(&call.input, item, scope).map_err(misfit)?, Value::Null);
        loop {
            let page = match self.exchange(call, &input, Access::Read).await {
                Err(fault) if matches_code(&call.or_none, &fault) => return Ok(Value::Null),
                reply => reply?.output,
            };
            let more = pick_from(call, &page, scope)?;
            let is_enough = enough(&more);
            join(&mut picked, more);
            if is_enough || !turn_page(call, &mut input, &page)? {
                return Ok(picked);
            }
        }
    }

    /// Sends a change once, and returns what the call picks from the reply too.
    pub(in crate::aws) async fn change(
        &self,
        call: &Call,
        item: &Value,
        scope: &Scope,
    ) -> Result<(Receipt, Value), Fault> {
        let input = fill(&call.input, item, scope).map_err(misfit)?;
        let reply = self.exchange(call, &input, Access::Write).await?;
        let picked = pick_from(call, &reply.output, scope)?;
        Ok((Receipt::with_request_id(reply.request_id.as_deref()), picked))
    }
}
