//! Typed keys for facts, which the ledger stores as maps of strings.
//!
//! A key's name is part of the ledger format, and never changes. A fact that only one kind of
//! resource has is declared in that kind's file.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use quittance_ledger::{Evidence, Time, evidence};
use quittance_replay::{Resource, Step};

/// The resource has this ARN.
pub const ARN: Text = Text("arn");
/// The resource is a member of the stack with this ARN.
pub const STACK: Text = Text("stack");
/// The member goes by this name in its stack's template.
pub const LOGICAL_ID: Text = Text("logical_id");
/// This becomes of the member when its stack is deleted.
pub const DELETION_POLICY: Parsed<Policy> = Parsed::new("deletion_policy");
/// This becomes of the member when an update replaces it.
pub const REPLACE_POLICY: Parsed<Policy> = Parsed::new("update_replace_policy");
/// The member's stack last made or changed it at this time.
pub const REPORTED: Parsed<Millis> = Parsed::new("reported");
/// The member's stack did not make it, but took it in.
pub const IMPORTED: Flag = Flag("imported");
/// A refactor has handed the member to another stack.
pub const MOVED: Flag = Flag("moved");
/// An update has removed or replaced the member, and has not deleted it.
pub const FORMER: Flag = Flag(quittance_replay::FORMER_MEMBER);
/// The resource's own tags name the stack with this ARN.
pub const TAGGED_STACK: Text = Text("tagged_stack");
/// The stack with this ARN lists the resource, or may be about to. Many types have no tag for that.
pub const LISTING_STACK: Text = Text("listing_stack");
/// For this reason the member's identity was not read from its own service. It is never deleted
/// directly, unless [`GENERATED_ID`] or [`MARK`] tells it from a namesake.
pub const UNIDENTIFIED: Text = Text("unfenced");
/// Cloud Control has found the resource under this identifier, so its "not found" shows absence.
pub const RESOLVED: Text = Text("cloud_control_id");
/// AWS made up that identifier, and no other resource will have it.
pub const GENERATED_ID: Flag = Flag("generated_id");
/// The resource was seen with this nonce as its mark.
pub const MARK: Text = Text("mark");
/// Cloud Control reports on the latest deletion under this token.
pub const DELETION_REQUEST: Text = Text("deletion_request");
/// Where in the resource the run has put secrets, so that a later writer can read them back.
pub const SECRET_PLACES: Text = Text("secret_places");
/// The member's stack says that it has deleted it, and a read still finds it.
pub const REPORTED_DELETED: Flag = Flag("reported_deleted");
/// An index of tags put the resource forward, and its type has no reader. Its name is its ARN.
pub const INDEXED: Flag = Flag("indexed");
/// The stack that its tags name has this physical id for such a resource.
pub const PHYSICAL_ID: Text = Text("physical_id");
/// Cloud Control does not find the resource under what seems to be its identifier.
pub const NOT_RESOLVED: Flag = Flag("not_resolved");
/// A scan listed the resource, and could not read its marks.
pub const UNREAD: Flag = Flag("unread");
/// The stack has these names in its CDK assembly, and `keep` can refer to them.
pub const ARTIFACT: List = List::lines("artifact");
/// These names and ARNs must outlive the resource.
pub const USES: List = List::lines("uses");
/// Its service can make something named after the resource even once the resource is gone.
pub const LATE_RELATIVES: Flag = Flag("late_kin");
/// Someone else also applied the resource, and so may make it again.
pub const CONTESTED: Flag = Flag("contested");
/// The resource is named as a service names its own work, and shows that someone else made it.
pub const LOOKS_HAND_MADE: Flag = Flag("looks_hand_made");
/// A tracked command created the resource by applying it.
pub const APPLIED_BY_TOOL: Flag = Flag("applied_by_tool");
/// The ledger knows the run whose mark the resource carries by this id.
pub const RUN_ID: Text = Text("run_id");
/// This helps a person to recognise the resource.
pub const DETAIL: Text = Text("detail");
/// For this reason a sighted resource is residue.
pub const WHY: Text = Text("why");
/// For this reason a sighted resource may stay.
pub const EXCEPTION: Text = Text("exception");
/// The server gave this warning when it accepted a request.
pub const WARNING: Text = Text("warning");
/// By step, this is the latest attempt that updated the resource.
pub const UPDATED_BY: Family = Family("updated_by/");
/// By place and kind, these are the tokens of the names that were there before an open claim.
pub const BEFORE: Family = Family("before/");

/// Whatever has facts can be read through a key.
pub trait HasFacts {
    /// Returns the facts as the ledger stores them.
    fn facts(&self) -> &Evidence;
}

impl HasFacts for Evidence {
    fn facts(&self) -> &Evidence {
        self
    }
}

impl HasFacts for Resource {
    fn facts(&self) -> &Evidence {
        &self.facts
    }
}

impl<T: HasFacts> HasFacts for &T {
    fn facts(&self) -> &Evidence {
        (**self).facts()
    }
}

/// This is one fact as the ledger stores it: a name and a value.
pub type Pair = (String, String);

/// A fact of this key is a name or a sentence.
#[derive(Clone, Copy)]
pub struct Text(pub &'static str);

impl Text {
    /// Reads the fact.
    pub fn of(self, holder: &impl HasFacts) -> Option<&str> {
        holder.facts().get(self.0).map(String::as_str)
    }

    /// States the fact.
    pub fn is(self, value: impl Into<String>) -> Pair {
        (self.0.into(), value.into())
    }
}

/// A fact of this key holds if it is there.
#[derive(Clone, Copy)]
pub struct Flag(pub &'static str);

impl Flag {
    /// Reads the fact.
    pub fn of(self, holder: &impl HasFacts) -> bool {
        holder.facts().contains_key(self.0)
    }

    /// States the fact.
    pub fn set(self) -> Pair {
        Text(self.0).is("true")
    }
}

/// A fact of this key is several names.
#[derive(Clone, Copy)]
pub struct List {
    /// The ledger knows the fact by this name.
    pub name: &'static str,
    separator: &'static str,
}

impl List {
    /// Declares a list with one name on each line.
    pub const fn lines(name: &'static str) -> Self {
        Self { name, separator: "\n" }
    }

    /// Declares a list with spaces between its names.
    pub const fn words(name: &'static str) -> Self {
        Self { name, separator: " " }
    }

    /// Reads the fact. A missing list is empty.
    pub fn of(self, holder: &impl HasFacts) -> impl Iterator<Item = &str> + Clone {
        let text = Text(self.name).of(holder).unwrap_or_default();
        text.split(self.separator).filter(|name| !name.is_empty())
    }

    /// States the fact.
    pub fn is<'a>(self, names: impl IntoIterator<Item = &'a str>) -> Pair {
        Text(self.name).is(Vec::from_iter(names).join(self.separator))
    }
}

/// A fact of this key is a `T`.
pub struct Parsed<T> {
    /// The ledger knows the fact by this name.
    pub name: &'static str,
    value: PhantomData<T>,
}

impl<T: FromStr + Display> Parsed<T> {
    /// Declares the key.
    pub const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    /// Reads the fact. A value that is no `T` counts as missing.
    pub fn of(self, holder: &impl HasFacts) -> Option<T> {
        Text(self.name).of(holder)?.parse().ok()
    }

    /// States the fact.
    pub fn is(self, value: T) -> Pair {
        Text(self.name).is(value.to_string())
    }
}

/// The names of these facts share a prefix, and the rest of each name is only known at run time.
#[derive(Clone, Copy)]
pub struct Family(pub &'static str);

impl Family {
    /// Reads the fact called `name`.
    pub fn of<'a>(self, holder: &'a impl HasFacts, name: &str) -> Option<&'a str> {
        holder.facts().get(&format!("{}{name}", self.0)).map(String::as_str)
    }

    /// Reads all of the family's facts, without their prefix.
    pub fn all(self, holder: &impl HasFacts) -> Evidence {
        let facts = holder.facts().iter();
        evidence(facts.filter_map(|(name, value)| Some((name.strip_prefix(self.0)?, value))))
    }

    /// Says whether the fact with this whole name belongs to the family.
    pub fn has(self, name: &str) -> bool {
        name.starts_with(self.0)
    }

    /// States the fact called `name`.
    pub fn is(self, name: &str, value: impl Display) -> Pair {
        (format!("{}{name}", self.0), value.to_string())
    }
}

/// A template says this of what becomes of a member that its stack no longer wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// The stack deletes it.
    #[default]
    Delete,
    /// The stack leaves it.
    Retain,
    /// The stack leaves it, unless its creation is being rolled back.
    RetainExceptOnCreate,
    /// The stack takes a snapshot of it, and then deletes it.
    Snapshot,
    /// The policy could not be read from the template.
    Unknown,
}

impl Policy {
    /// Says whether the member outlives its stack.
    pub fn retains(self) -> bool {
        matches!(self, Self::Retain | Self::RetainExceptOnCreate)
    }

    fn word(self) -> &'static str {
        match self {
            Self::Delete => "Delete",
            Self::Retain => "Retain",
            Self::RetainExceptOnCreate => "RetainExceptOnCreate",
            Self::Snapshot => "Snapshot",
            Self::Unknown => "Unknown",
        }
    }
}

impl Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word())
    }
}

impl FromStr for Policy {
    type Err = ();

    fn from_str(word: &str) -> Result<Self, ()> {
        let all =
            [Self::Delete, Self::Retain, Self::RetainExceptOnCreate, Self::Snapshot, Self::Unknown];
        all.into_iter().find(|policy| policy.word() == word).ok_or(())
    }
}

/// This time is stored as a count of milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Millis(pub Time);

impl Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}

impl FromStr for Millis {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(|millis| Self(Time(millis)))
    }
}

/// This names one attempt of one step, and is stored as `step/attempt`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StepAttempt {
    pub step: String,
    attempt: u32,
}

impl StepAttempt {
    pub fn latest(step: &Step) -> Self {
        Self { step: step.spec.id.clone(), attempt: step.attempt }
    }
}

impl Display for StepAttempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.step, self.attempt)
    }
}

impl FromStr for StepAttempt {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (step, attempt) = text.split_once('/').ok_or(())?;
        Ok(Self { step: step.into(), attempt: attempt.parse().map_err(drop)? })
    }
}
