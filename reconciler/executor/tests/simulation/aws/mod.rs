//! A tracked command's calls to AWS: the tool, the services, the driver, and the people around them.

mod doubts;
pub mod reads;
mod services;
mod sorts;
mod strangers;
mod tool;

use std::sync::Weak;

use fastrand::Rng;
use quittance_ledger::Address;
use tokio::time::Instant;

pub use self::sorts::Sort;
use self::sorts::{Row, THEMES};
pub use self::strangers::WINDOW;
pub use self::tool::Deed;
use crate::world::{Thing, World};

/// What each seed draws for its account, and what has gone on there.
#[derive(Default)]
pub struct Account {
    /// The tools keep to a few types, so that their calls meet.
    sorts: &'static [Sort],
    may_not_tag: bool,
    generated_rows: Row,
    /// Each request of a tool, when it was made and when it was sent.
    asked: Vec<(Address, Weak<Deed>, Instant)>,
    /// A tool has not heard what came of its request to turn the protection of these on or off.
    unconfirmed_protections: Vec<Address>,
    /// A tool's change or deletion has met one of these sorts that no read could have shown yet.
    crossed: Vec<Sort>,
}

impl Account {
    pub fn new(rng: &mut Rng) -> Self {
        Self {
            sorts: rng.choice(THEMES).unwrap(),
            may_not_tag: rng.u8(..4) == 0,
            generated_rows: rng.choice([Row::Right, Row::Right, Row::Blind, Row::Failing]).unwrap(),
            ..Self::default()
        }
    }
}

impl World {
    /// The run lifts no protection before its end, nor one that a person may have turned on.
    pub fn keeps_its_protection(&self, thing: &Thing) -> bool {
        let is_unconfirmed = self.account.unconfirmed_protections.contains(&thing.address);
        thing.aws.is_protected && (is_unconfirmed || !self.consent.to_the_end)
    }
}

/// What only a thing of a [`Sort`] has.
#[derive(Clone, Default)]
pub struct Details {
    /// The name that its maker gave it, which need not be in its address.
    given_name: String,
    built_on: Vec<Address>,
    /// The ids of the policies that are attached to it.
    policies: Vec<String>,
    is_protected: bool,
}
