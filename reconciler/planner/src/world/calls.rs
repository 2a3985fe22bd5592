//! A tracked command's call to AWS, as far as the planner may see it.

use quittance_ledger::fact::{Flag, List, Parsed, Text};
use quittance_ledger::{Address, Evidence, Time, kind};
use quittance_replay::{State, Step};

use super::{Cause, Query, Sighting};

/// On a command's processes: it has started code, which can create things unseen.
pub(crate) const STARTED_CODE: Flag = Flag("started_code");
/// On a command's processes: it has sent the gateway a request for AWS.
pub const CALLED_AWS: Flag = Flag("called_aws");
/// Whether the last thing that a tracked command did to its deletion protection was to turn it on.
pub(crate) const PROTECTED_BY_TOOL: Parsed<bool> = Parsed::new("protected_by_tool");
/// On a command's processes: its step only has `purge` by default.
pub(crate) const PURGES_BY_DEFAULT: Flag = Flag("purges_by_default");
/// The log groups that its creation named.
pub const LOGS_TO: List = List::lines("logs_to");
/// The type that a call creates.
pub(crate) const MAKES: Text = Text("makes");

/// The name of a store of which a data call only shows the type.
pub const ANY_STORE: &str = "*";

pub(crate) fn has_called_aws(state: &State, step: &Step) -> bool {
    state.resources_of(step).any(|it| it.is_a_call() || CALLED_AWS.of(it))
}

/// Says whether a read of the type is believed when it finds nothing.
pub(crate) fn is_trusted(kind: &str) -> bool {
    kind == kind::STACK || quittance_catalog::checked(kind).is_some()
}

/// Says whether a call that makes the first type also makes the second, and gives it the marks.
pub(crate) fn comes_with(made: &str, part: &str) -> bool {
    made == "AWS::EC2::Instance"
        && ["AWS::EC2::Volume", "AWS::EC2::NetworkInterface"].contains(&part)
}

/// What a call does, without its body.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// Such as `sqs:CreateQueue`.
    pub action: String,
    pub account: Account,
    /// The run file leaves the regions open.
    pub may_join: bool,
    /// The existing resources that it changes or deletes, the main one first.
    pub changes: Vec<Sought>,
    pub makes: Option<Making>,
    /// The ids and ARNs that it mentions.
    pub uses: Vec<String>,
    /// It turns deletion protection on, or off.
    pub protects: Option<bool>,
    pub starts_code: bool,
    /// It also does something that the catalog cannot follow, as a final snapshot is.
    pub leaves_more: bool,
    /// It deletes something that is not among its `changes`.
    pub deletes_blindly: bool,
    /// Its service takes names in forms that the catalog does not know, so a miss shows nothing.
    pub has_loose_names: bool,
    /// Those that the request names, and that its service makes if they are missing.
    pub log_groups: Vec<String>,
    /// What the members of the stack that it deploys would change outside that stack.
    pub attachments: Vec<Address>,
}

#[derive(Clone, Debug, Default)]
pub struct Account {
    pub partition: String,
    pub id: String,
    /// Where what belongs to no region is filed.
    pub first_region: String,
}

#[derive(Clone, Debug, Default)]
pub struct Making {
    pub kind: String,
    /// How to find what the call would collide with, and afterwards what it has made.
    pub same: Option<Sought>,
    /// The keys of `same` may hold a secret.
    pub is_private: bool,
    /// The marks can go into the request.
    pub takes_marks: bool,
    /// It also makes parts that last, and that only the marks can find.
    pub needs_marks: bool,
    /// It can only go with the first resource that the call changes.
    pub is_a_part: bool,
}

/// Asks for what a request names. The address has the type and the region to look in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sought {
    pub address: Address,
    pub by: By,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum By {
    /// The name in the address, which its service may spell in another way.
    Name,
    /// The row's lookup that has the name in the address, with these keys.
    Lookup(Evidence),
    /// The nonce in the address, among what is no older than this.
    Mark(Time),
}

impl Sought {
    pub fn named(address: Address) -> Self {
        Self { address, by: By::Name }
    }
}

impl Query for Sought {
    type Subject = Self;
    type Answer = Vec<Sighting>;

    fn messages(found: &mut Vec<Sighting>) -> Vec<&mut Cause> {
        found.iter_mut().map(|it| &mut it.note).collect()
    }

    fn is_rationed(_: &Vec<Sighting>) -> bool {
        true
    }
}
