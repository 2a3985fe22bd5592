//! What a read by Cloud Control shows.
//!
//! It answers "not found" for a wrong identifier too. So that only shows absence for an identifier
//! under which the resource was once found.

use quittance_ledger::{Address, Evidence, Time, fact};
use serde_json::Value;

use crate::world::{Cause, Marks, Phase, Sighting, Target};

/// What AWS makes up is at least this long.
const MIN_GENERATED: usize = 8;

/// Prefixes of the types whose services go on describing what has been deleted.
const LINGERING: [&str; 11] = [
    "AWS::Batch::JobDefinition",
    "AWS::EC2::CustomerGateway",
    "AWS::EC2::EC2Fleet",
    "AWS::EC2::NatGateway",
    "AWS::EC2::SpotFleet",
    "AWS::EC2::TransitGateway",
    "AWS::EC2::VPCEndpoint",
    "AWS::EC2::VPCPeeringConnection",
    "AWS::EC2::VPN",
    "AWS::ECS::",
    "AWS::KMS::",
];

/// Settings of a whole region, which only look as if they had an id of their own.
pub const SETTINGS: [&str; 2] = ["AWS::ApiGateway::Account", "AWS::SES::VdmAttributes"];
pub(super) fn lingers(kind: &str) -> bool {
    LINGERING.iter().any(|start| kind.starts_with(start))
}

/// A setting can still be read once its stack has gone, and others rely on it.
pub fn is_a_setting(kind: &str, id: &str, account: &str) -> bool {
    SETTINGS.contains(&kind) || id == account
}

/// What an identifier is worked out from.
pub struct Clues<'a> {
    /// The physical id, or the ARN of something that is no member.
    pub id: &'a str,
    /// The member's logical id, and the properties that its template sets. A value is empty unless
    /// it is text or a plain reference.
    pub declared: Option<(&'a str, Evidence)>,
}

impl<'a> Clues<'a> {
    pub fn only(id: &'a str) -> Self {
        Self { id, declared: None }
    }
}

/// All that the first read of a resource gave. Properties can hold secrets, so it is never kept.
pub struct Description<'a> {
    pub identifier: &'a str,
    pub properties: &'a Value,
    /// The properties that make up an identifier of its type, in their order.
    pub identifier_parts: Vec<&'a str>,
    pub read_only: Vec<&'a str>,
    pub clues: &'a Clues<'a>,
    pub account: &'a str,
    pub region: &'a str,
}

impl Description<'_> {
    /// Says whether no other resource can come to have the identifier.
    fn is_unique(&self) -> bool {
        (self.is_generated() || self.is_named_by_its_stack()) && !self.is_a_nested_name()
    }

    /// Read-only is not enough: an ARN can follow from a name, and a setting from its account.
    fn is_generated(&self) -> bool {
        let properties = self.properties.as_object().into_iter().flatten();
        let chosen = properties.filter(|(name, _)| !self.read_only.contains(&name.as_str()));
        let chosen = chosen.filter_map(|(_, value)| value.as_str()).filter(|it| it.len() > 2);
        let chosen = Vec::from_iter(chosen.chain([self.account, self.region]));
        self.identifier_parts.iter().zip(self.identifier.split('|')).any(|(part, value)| {
            self.read_only.contains(part)
                && part.ends_with("Id")
                && value.len() >= MIN_GENERATED
                && value.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
                && chosen.iter().all(|it| !value.contains(it))
        })
    }

    /// Says whether the template leaves the name to CloudFormation, which ends it in a random part.
    fn is_named_by_its_stack(&self) -> bool {
        let Some((logical_id, properties)) = &self.clues.declared else { return false };
        let sets_the_name =
            |key: &String| key.ends_with("Name") || self.identifier_parts.contains(&key.as_str());
        let Some((stem, random)) = self.clues.id.rsplit_once(['-', '_']) else { return false };
        let start: String = logical_id.to_lowercase().chars().take(MIN_GENERATED).collect();
        !properties.keys().any(sets_the_name)
            && stem.to_lowercase().contains(&start)
            && random.len() >= MIN_GENERATED
    }

    /// Some types take their name within a property, as in `Template.TemplateName`, and return it
    /// as a read-only id.
    fn is_a_nested_name(&self) -> bool {
        let outer = self.properties.as_object().into_iter().flatten();
        let mut inner = outer.filter_map(|(_, it)| it.as_object()).flatten();
        let is_identifier_part =
            |value: &Value| self.identifier.split('|').any(|part| value == part);
        inner.any(|(key, value)| key.ends_with("Name") && is_identifier_part(value))
    }
}

/// A resource that Cloud Control or a row has found.
#[derive(Clone)]
pub struct Resolved {
    marks: Marks,
    facts: Evidence,
    created: Option<Time>,
    is_deleting: bool,
}

impl Resolved {
    pub fn new(identifier: &str, marks: Marks, tagged_stack: Option<&str>) -> Self {
        let facts = [
            Some(fact::RESOLVED.is(identifier)),
            (!marks.claim.is_empty()).then(|| fact::MARK.is(&marks.claim)),
            tagged_stack.map(|stack| fact::TAGGED_STACK.is(stack)),
        ];
        let facts = facts.into_iter().flatten().collect();
        Self { marks, facts, created: None, is_deleting: false }
    }

    pub fn by_a_row(mut self, created: Option<Time>, is_deleting: bool) -> Self {
        self.facts.extend([fact::BY_ROW.set()]);
        Self { created, is_deleting, ..self }
    }

    pub fn described_by(self, description: &Description) -> Self {
        self.with_a_generated_id(description.is_unique())
    }

    pub fn with_a_generated_id(mut self, has_one: bool) -> Self {
        self.facts.extend(has_one.then(|| fact::GENERATED_ID.set()));
        self
    }

    pub fn phase(&self) -> (Phase, Cause) {
        match self.is_deleting {
            true => (Phase::Deleting, Cause::new("its deletion to finish", "")),
            false => (Phase::Ready, Cause::default()),
        }
    }

    /// Says whether its own service has shown both that a run marked it, and when it was made.
    pub(super) fn is_marked_and_dated(&self) -> bool {
        self.marks.show_a_run() && self.created.is_some()
    }

    /// Sights something that is no member, and has its ARN for a name.
    pub fn at(self, address: &Address) -> Sighting {
        let (arn, (phase, note)) = (&address.name, self.phase());
        let identity = self.created.map_or(arn.clone(), |created| format!("{arn}@{}", created.0));
        let sighting = Sighting::new(address.clone(), identity, self.created);
        self.add_to(Sighting { phase, note, ..sighting }).with([fact::ARN.is(arn)])
    }

    /// Says whether this is still the resource that `target` was found as, and no namesake. Returns
    /// `None` if that had neither a generated id nor a mark to tell by.
    pub fn is_same_as(&self, target: &Target) -> Option<bool> {
        let then = if fact::RESOLVED.of(target).is_some() { &target.facts } else { &self.facts };
        let by_mark = || fact::MARK.of(then).map(|mark| mark == self.marks.claim);
        // A read missed it just before a tracked command made it.
        let by_name = || fact::MADE_IN.of(then).map(|_| true);
        fact::GENERATED_ID.of(then).then_some(true).or_else(by_mark).or_else(by_name)
    }

    /// A deletion has no precondition, so this is asked of a read just before it.
    pub fn may_be_deleted_as(&self, target: &Target) -> bool {
        let is_member = fact::UNIDENTIFIED.of(target).is_some();
        self.is_same_as(target) == Some(true)
            && (is_member || self.created == target.created)
            && fact::MARK.of(&self.facts).is_none_or(|mark| Some(mark) == fact::MARK.of(target))
    }

    pub fn add_to(self, sighting: Sighting) -> Sighting {
        let marks = if self.marks.show_a_run() { self.marks } else { sighting.marks.clone() };
        Sighting { marks, ..sighting }.with(self.facts)
    }
}
