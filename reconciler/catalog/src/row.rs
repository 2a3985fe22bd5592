//! How one type is named, read, listed, unlinked, emptied and deleted.
//!
//! The *item* is what the row's `read` picks from its reply. Expressions apply to it unless their
//! comment names something else. `checked/*.yaml` has some short forms, which `generator/rows.py`
//! expands.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::model::Operation;
use crate::{Expression, Parts, Traits};

type Maybe = Option<Expression>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    /// The CloudFormation type.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub is_checked: bool,

    /// Patterns of its name in an address. The last has every part, and any before it leave out
    /// parts that are at their `defaults`. A part is called after its property in a template.
    #[serde(default = "only_an_id")]
    pub name: Vec<String>,
    #[serde(default)]
    pub defaults: Parts,
    /// Patterns of a member's physical id, if that is neither its name nor its ARN.
    #[serde(default)]
    pub physical: Vec<String>,
    /// Patterns of its ARN, as `service:resource`.
    #[serde(default)]
    pub arn: Vec<String>,
    /// The part that is the whole ARN, if that is not called `Arn`.
    pub arn_part: Option<String>,
    /// It belongs to no region, and is filed under the run's first.
    #[serde(default)]
    pub global: bool,

    pub hook: Option<Hook>,
    /// Picks the item, or a list in which `id` finds it.
    pub read: Call,
    /// Reads it, `when` it is asked for by another name than its `id`.
    pub read_by_alias: Option<Call>,
    /// Further reads, each of which adds a member to the item and a name to its scope.
    #[serde(default)]
    pub with: BTreeMap<String, Call>,
    /// Each picks the names of those that a tool's request means, by keys from that request.
    /// What it picks must also have each key that is called like one of the `facts`.
    #[serde(default)]
    pub lookups: BTreeMap<String, Call>,
    /// The answers that mean "there is no such thing": an error's code, in which `*` stands for
    /// any text; `Code: words of its message`; or `unlisted`, for a whole list without it.
    pub absent: Vec<String>,

    /// Its name, or the part of its name that is its own.
    pub id: Maybe,
    pub own_arn: Maybe,
    /// What no other resource will ever have. Without that it is told from a namesake by
    /// `created`, or else by its mark.
    pub unique: Maybe,
    /// The part of a generated row's address that the server is thought to make up.
    pub generated_part: Option<String>,
    pub created: Maybe,
    /// Its date is when it became ready, which neither identifies it nor shows who made it.
    #[serde(default)]
    pub dated_late: bool,
    /// A map, or a list of keys and values.
    pub tags: Maybe,
    /// Recorded with it. Other calls of the row can refer to them by name.
    #[serde(default)]
    pub facts: BTreeMap<String, Expression>,
    /// A code and a message that help a person to recognise it.
    pub note: Maybe,

    /// Its service only remembers it.
    pub gone: Maybe,
    pub deleting: Maybe,
    /// Its service would refuse a deletion until it has finished what it is doing.
    pub busy: Maybe,
    pub scheduled: Option<Scheduled>,
    /// It comes and goes with something else, whose marks it may have inherited.
    pub implicit: Maybe,
    /// It has deletion protection.
    pub protected: Maybe,
    /// Says, for a person, what else forbids its deletion.
    pub in_use: Maybe,
    pub interface: Option<Interface>,

    /// Picks names or ARNs, pairs of those and a date, or whole items.
    pub list: Option<Call>,
    /// The type for each of whose resources `list` is called.
    pub listed_within: Option<String>,
    #[serde(default)]
    pub lists_dates: bool,
    #[serde(default)]
    pub scan: Scan,

    /// By type, the names or ARNs of what must outlive it.
    #[serde(default)]
    pub uses: BTreeMap<String, Expression>,
    #[serde(default)]
    pub relatives: Vec<Relative>,
    #[serde(default)]
    pub links: Vec<Link>,
    pub contents: Option<Contents>,
    /// An exact read that picks whether it holds nothing.
    pub empty: Option<Call>,
    /// Turns its deletion protection off.
    pub unprotect: Option<Call>,
    pub delete: Call,
    /// Takes the place of `delete` under `purge`.
    pub purge: Option<Call>,
}

fn only_an_id() -> Vec<String> {
    vec!["{Id+}".into()]
}

/// A quirk that takes code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hook {
    /// Only the list of buckets, in the partition's main region, has a bucket's date and owner.
    Bucket,
}

/// What a scan does about the type, if the run file's `kinds` do not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scan {
    /// It reads what an index of tags puts forward.
    #[default]
    ByIndex,
    /// The same, and since the type has no dates, its names are noted before a mark is handed out.
    Baseline,
    /// It lists the type for marked resources, if the role allows that.
    IfAllowed,
    Always,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// As botocore calls it.
    pub service: String,
    #[serde(rename = "call")]
    pub name: String,
    #[serde(default)]
    pub input: Value,
    /// Applied to each page of the reply. Without it, the page itself is picked.
    pub pick: Maybe,
    pub when: Maybe,
    #[serde(default)]
    pub first_page: bool,
    /// The errors, in the form of `absent`, for which nothing is picked.
    #[serde(default)]
    pub or_none: Vec<String>,
    /// Picks a code and a message from a successful reply which must count as a refusal.
    pub refused: Maybe,
    /// The IAM actions that it needs besides its own.
    #[serde(default)]
    pub needs: Vec<String>,
}

impl Call {
    pub fn operation(&self) -> &'static Operation {
        let key = format!("{}.{}", self.service, self.name);
        crate::OPERATIONS.get(&key).expect("the generator keeps each call's model")
    }
}

/// Where a list comes from.
#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Source {
    Call(Call),
    Item { pick: Expression },
}

impl Source {
    fn call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scheduled {
    /// Its service will delete it on a date that cannot be brought forward.
    pub when: Expression,
    pub note: String,
    pub date: Maybe,
}

/// What a network interface is to the things that it lies in.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    pub managed: Expression,
    pub attached: Expression,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relative {
    #[serde(rename = "type")]
    pub kind: String,
    pub relation: Relation,
    /// Picks what a `list` does.
    pub search: Source,
    /// One without marks is not in the way.
    pub only_marked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Inside,
    UsedBy,
    NamedAfter,
    Provisioned,
}

/// A sort of attachment, association, rule or part, which is undone before the deletion. Its
/// expressions apply to each entry of its `list`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// Followed by the `id`, it names the link for a person.
    pub what: String,
    pub list: Source,
    /// Without it, the entry is its own id.
    pub id: Maybe,
    /// The type of what is called `id`, if undoing the link changes that too.
    pub other: Option<String>,
    /// By type, the name of what `other` comes and goes with, if it does.
    #[serde(default)]
    pub other_is_part_of: BTreeMap<String, Expression>,
    /// All that uses `other` must have gone first.
    #[serde(default)]
    pub after_its_users: bool,
    /// It is being undone.
    pub going: Maybe,
    /// Without it, `other` is deleted along with the resource, which so stays if that must.
    pub undo: Option<Call>,
}

/// The data that keeps it from being deleted, and that only `purge` removes.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents {
    pub list: Call,
    /// How many entries one call removes.
    pub batch: usize,
    /// Applied to an entry, says that its removal may be accepted and change nothing.
    pub lingering: Maybe,
    /// Its input's expressions apply to the batch.
    pub remove: Call,
}

fn actions<'a>(calls: impl Iterator<Item = &'a Call>) -> BTreeSet<&'a str> {
    let each = calls.flat_map(|call| call.needs.iter().chain([&call.operation().action]));
    each.map(String::as_str).collect()
}

impl Row {
    pub fn traits(&self) -> &'static Traits {
        static NONE: std::sync::LazyLock<Traits> = std::sync::LazyLock::new(Traits::default);
        crate::traits(&self.kind).unwrap_or(&NONE)
    }

    /// Whether the run file's `kinds` may name it.
    pub fn can_be_listed(&self) -> bool {
        self.list.is_some() && self.tags.is_some()
    }

    /// The IAM actions that finding it and proving its absence take.
    pub fn actions_to_read(&self) -> BTreeSet<&str> {
        let calls = [&self.read].into_iter().chain(&self.read_by_alias).chain(self.with.values());
        actions(calls.chain(&self.list).chain(self.lookups.values()))
    }

    /// The further actions that deleting it takes. Reading its relatives is their own rows' matter.
    pub fn actions_to_delete(&self) -> BTreeSet<&str> {
        let searches = self.relatives.iter().filter_map(|it| it.search.call());
        let links = self.links.iter().flat_map(|it| it.list.call().into_iter().chain(&it.undo));
        let contents = self.contents.iter().flat_map(|it| [&it.list, &it.remove]);
        let deletions =
            [&self.delete].into_iter().chain(&self.purge).chain(&self.empty).chain(&self.unprotect);
        &actions(searches.chain(links).chain(contents).chain(deletions)) - &self.actions_to_read()
    }
}
