//! When a generated row is believed.
//!
//! Such a row is a guess, and a wrong one can read or delete another resource, or miss its own. So
//! it earns trust for each resource: by finding that very one, at an address with every part that
//! its creation had, which its deletion carries too. Only then does its "not found" show absence.

use quittance_catalog::{Arn, Call, Parts, Row};
use serde_json::Value;

use super::cloud_control::{Clues, Description, Resolved};
use crate::world::{Class, Fault};

const NOT_FOUND: [&str; 4] = ["NotFound", "NoSuch", "DoesNotExist", "NonExistent"];

/// Whether an error that the row lists as absence can be taken for that.
pub fn may_show_absence(row: &Row, fault: &Fault) -> bool {
    let says_so = NOT_FOUND.iter().any(|it| fault.cause.code.contains(it));
    row.is_checked || fault.class == Class::Invalid && says_so
}

/// The name to read the resource by, unless the row cannot be trusted with it whatever it finds.
pub fn name_to_try(row: &Row, clues: &Clues) -> Option<String> {
    let declared = clues.declared.as_ref().map(|(_, properties)| properties);
    let name = row.name_of_member(clues.id, declared)?;
    let is_declared =
        |input: &str| declared.into_iter().flatten().any(|it| it.0.eq_ignore_ascii_case(input));
    can_address(row, is_declared).then_some(name)
}

/// Says whether the row's calls carry the whole address of what was created with the `given` inputs.
pub fn can_address(row: &Row, is_given: impl Fn(&str) -> bool) -> bool {
    row.is_checked || !left_out(row).any(is_given) && deletes_what_it_reads(row)
}

/// The inputs of the read and the deletion that could narrow the address, and that the row leaves out.
fn left_out(row: &Row) -> impl Iterator<Item = &'static str> {
    [&row.read, &row.delete].into_iter().flat_map(move |call| {
        let operation = call.operation();
        let is_a_token = |input: &str| input.to_lowercase().ends_with("token") || input == "Marker";
        let inputs = operation.takes.iter().map(String::as_str);
        inputs.filter(move |it| {
            call.input.get(it).is_none() && !is_a_token(it) && !is_another_name(row, it)
        })
    })
}

/// A call may take the resource's name, id or ARN as it likes, and the row has picked one.
fn is_another_name(row: &Row, input: &str) -> bool {
    let (input, noun) = (input.to_lowercase(), row.kind.rsplit("::").next().unwrap_or_default());
    let subject = ["name", "id", "arn"].iter().find_map(|it| input.strip_suffix(it));
    subject.is_some_and(|it| noun.to_lowercase().ends_with(it))
}

fn inputs(call: &Call) -> impl Iterator<Item = &Value> {
    let values = call.input.as_object().into_iter().flat_map(|it| it.values());
    values.map(|value| value.get(0).unwrap_or(value))
}

/// Both calls take parts of the address as they are, and the deletion takes all of it, or the ARN
/// or the id that the read gave.
fn deletes_what_it_reads(row: &Row) -> bool {
    let parts = Vec::from_iter(row.part_names().map(|it| Value::from(format!("{{{it}}}"))));
    let is_read_back = |input: &Value| input.as_str().is_some_and(|it| it.starts_with('$'));
    let takes_the_arn =
        |input: &Value| row.own_arn.as_ref().is_some_and(|it| *input == format!("${}", it.0));
    let is_whole = parts.iter().all(|part| inputs(&row.delete).any(|it| it == part));
    inputs(&row.read).all(|it| parts.contains(it))
        && inputs(&row.delete).all(|it| parts.contains(it) || is_read_back(it))
        && (is_whole || inputs(&row.delete).any(takes_the_arn))
}

/// What a row's first read of a resource gave.
pub struct Find<'a> {
    pub row: &'a Row,
    pub name: &'a str,
    /// The id and the ARN that the reply has for it.
    pub id: Option<&'a str>,
    pub arn: Option<&'a str>,
    pub clues: &'a Clues<'a>,
    pub account: &'a str,
    pub region: &'a str,
}

impl Find<'_> {
    /// Returns `found`, with what tells it from a namesake, if it is what was sought.
    pub fn trusted(&self, found: Resolved) -> Option<Resolved> {
        let (row, parts) = (self.row, self.row.parts(self.name)?);
        if row.is_checked {
            let is_its_name =
                row.unique.as_ref().is_some_and(|it| ["{Id}", "{Arn}"].contains(&&*it.0));
            return Some(found.with_a_generated_id(is_its_name));
        }
        let declared = self.clues.declared.iter().flat_map(|(_, properties)| properties);
        let description = Description {
            identifier: self.name,
            properties: &declared.map(|(name, value)| (name.as_str(), value.as_str())).collect(),
            identifier_parts: row.part_names().collect(),
            read_only: row.generated_part.as_deref().into_iter().collect(),
            clues: self.clues,
            account: self.account,
            region: self.region,
        };
        self.is_the_one(&parts).then(|| found.described_by(&description))
    }

    fn is_the_one(&self, parts: &Parts) -> bool {
        let (sought, is_a_part) = (self.clues.id, |it: &str| parts.values().any(|part| part == it));
        if Arn::parse(sought).is_some() {
            return self.arn.map_or(is_a_part(sought), |arn| arn == sought);
        }
        // Without its template, nothing says which parts its creation had.
        let has_every_part = self.clues.declared.is_some()
            || self.row.generated_part.is_some()
            || left_out(self.row).next().is_none();
        let is_echoed = self.id.is_none_or(|id| is_a_part(id) || self.arn == Some(id));
        has_every_part && is_echoed && sought.split('|').all(is_a_part)
    }
}
