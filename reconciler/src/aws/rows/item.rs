//! Reading one resource by its row, and what that shows of it.

use quittance_catalog::{Expression, Hook, Row, Scope, is_true};
use quittance_ledger::{Evidence, Time};
use quittance_planner::evidence::rows::may_show_absence;
use quittance_planner::world::aws::{Detail, Interface, use_key};
use serde_json::Value;

use super::STACK_TAG;
use crate::aws::Region;
use crate::aws::client::{entries, matches_code, misfit, text};
use crate::cloud::{Cause, Class, Fault, Marks, Phase, Sighting, fact};

const UNLISTED: &str = "unlisted";

/// What a row's read has picked.
pub(super) struct Item {
    pub row: &'static Row,
    pub name: String,
    pub value: Value,
    /// The parts of its address, its ARN and its facts.
    pub scope: Scope,
}

impl Item {
    /// Null, if the row has no such expression.
    pub fn get<'a>(&self, expression: impl Into<Option<&'a Expression>>) -> Result<Value, Fault> {
        expression
            .into()
            .map_or(Ok(Value::Null), |it| it.on(&self.value, &self.scope).map_err(misfit))
    }

    pub fn is<'a>(&self, expression: impl Into<Option<&'a Expression>>) -> Result<bool, Fault> {
        Ok(is_true(&self.get(expression)?))
    }

    pub fn text(&self, expression: &Option<Expression>) -> Result<Option<String>, Fault> {
        Ok(text(&self.get(expression)?).map(String::from))
    }

    pub fn created(&self) -> Result<Option<Time>, Fault> {
        Ok(time(&self.get(&self.row.created)?))
    }

    pub fn tags(&self) -> Result<Evidence, Fault> {
        let field = |tag: &Value, names: [&str; 3]| {
            names.iter().find_map(|it| tag[it].as_str()).unwrap_or_default().to_owned()
        };
        let pair = |tag: &Value| {
            (field(tag, ["Key", "key", "TagKey"]), field(tag, ["Value", "value", "TagValue"]))
        };
        Ok(match self.get(&self.row.tags)? {
            Value::Object(tags) => {
                tags.into_iter().filter_map(|(key, it)| Some((key, it.as_str()?.into()))).collect()
            }
            tags => entries(tags).iter().map(pair).collect(),
        })
    }

    fn phase(&self) -> Result<(Phase, Cause), Fault> {
        let (row, note) = (self.row, self.get(&self.row.note)?);
        let [code, message] = [0, 1].map(|it| note[it].as_str().unwrap_or_default());
        let phase = match &row.scheduled {
            Some(scheduled) if self.is(&scheduled.when)? => {
                let date = time(&self.get(&scheduled.date)?).map(|date| format!(" on {date}"));
                let note = format!("{}{}", scheduled.note, date.unwrap_or_default());
                return Ok((Phase::DeletionScheduled, Cause::new(note, "")));
            }
            _ if self.is(&row.deleting)? => Phase::Deleting,
            _ if self.is(&row.busy)? => Phase::Busy,
            _ => Phase::Ready,
        };
        let note = match phase {
            Phase::Deleting if code.is_empty() => Cause::new("its deletion to finish", ""),
            Phase::Busy => Cause::new("its service to finish changing it", ""),
            _ => Cause::new(code, message),
        };
        Ok((phase, note))
    }

    fn detail(&self) -> Result<Detail, Fault> {
        let row = self.row;
        let interface = row.interface.as_ref().map(|it| {
            Ok::<_, Fault>(Interface {
                managed: self.is(&it.managed)?,
                attached: self.is(&it.attached)?,
            })
        });
        let (has_deletion_protection, in_use) = (self.is(&row.protected)?, self.text(&row.in_use)?);
        Ok(Detail { has_deletion_protection, in_use, interface: interface.transpose()? })
    }

    fn uses(&self) -> Result<Vec<String>, Fault> {
        let mut keys = Vec::new();
        for (kind, expression) in &self.row.uses {
            let ids = entries(self.get(expression)?);
            let used = quittance_catalog::checked(kind);
            let names = ids.iter().filter_map(|id| used?.name_of(text(id)?));
            keys.extend(names.map(|name| use_key(kind, &name)));
        }
        Ok(keys)
    }
}

/// A timestamp or a number is in milliseconds. SQS gives seconds, as text.
pub(super) fn time(value: &Value) -> Option<Time> {
    let seconds = || value.as_str()?.parse::<i64>().ok().map(|it| it.saturating_mul(1000));
    value.as_i64().or_else(seconds).map(Time)
}

fn identity_by_mark(arn: &str, marks: &Marks) -> String {
    format!("{arn}#{}", marks.claim)
}

pub(super) fn is_identified_by_mark(sighting: &Sighting) -> bool {
    (fact::ARN.of(sighting))
        .is_some_and(|arn| sighting.identity == identity_by_mark(arn, &sighting.marks))
}

pub(super) fn shows_absence(row: &Row, fault: &Fault) -> bool {
    matches_code(&row.absent, fault) && may_show_absence(row, fault)
}

impl Region<'_> {
    pub(super) fn scope_at(&self, row: &Row, name: &str) -> Result<Scope, Fault> {
        let mut parts = row.parts(name).ok_or_else(|| Fault::invalid("its name is no address"))?;
        let place = [&*self.caller.partition, &self.name, &self.caller.account];
        if let Some(arn) = row.arn_of(&parts, place) {
            parts.entry("Arn".into()).or_insert(arn);
        }
        Ok(self.scope(parts.into_iter().map(|(part, value)| (part, value.into())).collect()))
    }

    /// Returns `None` if its service only remembers it.
    pub(super) fn item_of(
        &self,
        row: &'static Row,
        name: &str,
        value: Value,
    ) -> Result<Option<Item>, Fault> {
        let mut item = Item { row, name: name.into(), value, scope: self.scope_at(row, name)? };
        if let Some(arn) = item.text(&row.own_arn)?.filter(|_| row.is_checked) {
            item.scope.insert("Arn".into(), arn.into());
        }
        for (name, expression) in &row.facts {
            item.scope.insert(name.clone(), item.get(expression)?);
        }
        Ok((!item.is(&row.gone)?).then_some(item))
    }

    /// Returns `None` only if the service itself says that there is no such thing.
    pub(super) async fn item(&self, row: &'static Row, name: &str) -> Result<Option<Item>, Fault> {
        let found = match row.hook {
            Some(Hook::Bucket) => self.bucket(row, name).await?.map(|it| (name.into(), it)),
            None => self.find(row, name).await?,
        };
        let Some((name, value)) = found else { return Ok(None) };
        let Some(mut item) = self.item_of(row, &name, value)? else { return Ok(None) };
        for (member, call) in &row.with {
            if call.when.is_some() && !item.is(&call.when)? {
                continue;
            }
            item.value[member] = match self.read(call, &item.value, &item.scope).await {
                Err(fault) if shows_absence(row, &fault) => {
                    // Some services say that of whatever is not ready, so only the read counts.
                    let is_gone =
                        row.traits().name_is_certain || self.find(row, &name).await?.is_none();
                    return if is_gone { Ok(None) } else { Err(fault.reclassed(Class::Conflict)) };
                }
                picked => picked?,
            };
            item.scope.insert(member.clone(), item.value[member].clone());
        }
        Ok(Some(item))
    }

    /// Makes the row's first read, and returns the name under which the service knows the resource.
    async fn find(&self, row: &'static Row, name: &str) -> Result<Option<(String, Value)>, Fault> {
        let scope = self.scope_at(row, name)?;
        let applies =
            |when: &Expression| when.on(&Value::Null, &scope).is_ok_and(|it| is_true(&it));
        let alias = row.read_by_alias.as_ref().filter(|it| it.when.as_ref().is_some_and(applies));
        let id_of = |item: &Value| Some(text(&row.id.as_ref()?.on(item, &scope).ok()?)?.to_owned());
        let parts = row.parts(name).unwrap_or_default();
        let is_it = |item: &Value| {
            alias.is_some()
                || id_of(item).is_some_and(|id| id == name || is_own_part(row, &parts, &id))
        };
        let enough =
            |picked: &Value| picked.as_array().map_or(!picked.is_null(), |it| it.iter().any(is_it));
        let picked =
            match self.read_until(alias.unwrap_or(&row.read), &Value::Null, &scope, enough).await {
                Err(fault) if shows_absence(row, &fault) => return Ok(None),
                picked => picked?,
            };
        let is_listed = !picked.is_object();
        let Some(item) = entries(picked).into_iter().find(|it| !is_listed || is_it(it)) else {
            return match row.absent.iter().any(|it| it == UNLISTED) {
                true => Ok(None),
                false => Err(Fault::incomplete("description").in_call(Some(&row.read.name))),
            };
        };
        let respelt = id_of(&item).filter(|_| row.is_checked && (alias.is_some() || !is_listed));
        Ok(Some((respelt.unwrap_or(name.into()), item)))
    }

    /// Without a unique id, a resource is told from others of the same name by its creation time,
    /// or else by its mark.
    pub(super) fn sight(&self, item: &Item) -> Result<Sighting, Fault> {
        let (row, tags, created) = (item.row, item.tags()?, item.created()?);
        let marks = Marks::read(Marks::TAGS, |key| tags.get(key).map(String::as_str));
        let by_name = format!("{}/{}", row.kind, item.name);
        let arn = item.scope.get("Arn").and_then(text);
        let identity = match (item.text(&row.unique)?, created.filter(|_| !row.dated_late)) {
            (Some(id), _) => id,
            (None, Some(created)) => format!("{}@{}", arn.unwrap_or(&by_name), created.0),
            (None, None) => identity_by_mark(arn.unwrap_or(&by_name), &marks),
        };
        let own_facts =
            row.facts.keys().filter_map(|it| Some((it.clone(), text(&item.scope[it])?.into())));
        let (uses, (phase, note)) = (item.uses()?, item.phase()?);
        let sighting = Sighting::new(self.address_by(row, &item.name), identity, created)
            .with(arn.map(|arn| fact::ARN.is(arn)))
            .with(tags.get(STACK_TAG).map(|stack| fact::TAGGED_STACK.is(stack)))
            .with((!row.traits().log_groups.is_empty()).then(|| fact::LATE_RELATIVES.set()))
            .with((!uses.is_empty()).then(|| fact::BUILT_ON.is(uses.iter().map(String::as_str))))
            .with(item.is(&row.implicit)?.then(|| fact::IMPLICIT.set()))
            .with(own_facts)
            .with_detail(item.detail()?);
        Ok(Sighting { marks, phase, note, ..sighting })
    }
}

/// A child can be called like its parent, so a checked row's id is only compared with its own part.
fn is_own_part(row: &Row, parts: &quittance_catalog::Parts, id: &str) -> bool {
    let own = ["Id", "Name"].iter().find_map(|it| parts.get(*it)).filter(|_| row.is_checked);
    own.map_or(parts.values().any(|it| it == id), |own| own == id)
}
