//! A tool that calls AWS, and the gateway's part in each call.

use std::sync::Arc;

use quittance_executor::cloud::{Class, Hints, Verb};
use quittance_ledger::{Address, kind};
use quittance_planner::world::CommandWork;
use quittance_planner::world::calls::{By, Call, Making, Sought};
use tokio::time::Instant;

use super::Sort;
use super::sorts::Row;
use super::strangers::THEIRS;
use crate::cloud::Model;
use crate::commands::Reply;
use crate::world::{Thing, World, region};

const CALLS: usize = 8;
/// Every step may ask for this name.
const COMMON: &str = "common";

/// A request's body, which the planner never sees.
pub struct Deed {
    pub(super) sort: Sort,
    pub(super) name: String,
    pub(super) what: What,
    pub(super) asked: Instant,
}

pub(super) enum What {
    Create { count: usize, inside: Option<Address> },
    Change,
    Protect(bool),
    Attach(Address),
    Delete,
}

impl Deed {
    pub(super) fn address(&self) -> Address {
        self.sort.at(&self.name)
    }

    /// As the gateway describes it. A repeat has the same `invocation`, and so the same address.
    fn describe(&self, invocation: u32) -> (Address, Verb, Call) {
        let sort = self.sort;
        let What::Create { inside, .. } = &self.what else {
            let verb = if matches!(self.what, What::Delete) { Verb::Delete } else { Verb::Change };
            let call = Call {
                action: sort.action(&format!("{verb:?}")),
                changes: vec![Sought::named(self.address())],
                protects: if let What::Protect(on) = self.what { Some(on) } else { None },
                ..Call::default()
            };
            return (self.address(), verb, call);
        };
        let (action, same) = (sort.action("Create"), sort.same(&self.name));
        let name = same.as_ref().filter(|it| it.by == By::Name).map(|_| format!(" {}", self.name));
        let name = format!("{action}{} #{invocation:x}", name.unwrap_or_default());
        let (kind, takes_marks) = (sort.kind().into(), sort.takes_tags());
        let call = Call {
            action,
            makes: Some(Making { kind, same, takes_marks, ..Making::default() }),
            uses: inside.iter().map(|it| it.name.clone()).collect(),
            ..Call::default()
        };
        (Address::new(kind::CALL, &region(), name), Verb::Create, call)
    }
}

impl World {
    /// It may be about what the tool has `made`, what any tool has, a stranger's, or nothing at all.
    fn draw_deed(&mut self, own_name: &str, made: &[Address]) -> Deed {
        let sort = *self.rng.choice(self.account.sorts).unwrap();
        // A call that a wrong row cannot place is passed on, whoever's the resource is.
        let spares_strangers = self.row_of(sort) != Row::Right;
        let names = [own_name, own_name, own_name, COMMON, THEIRS];
        let name = *self.rng.choice(&names[..names.len() - usize::from(spares_strangers)]).unwrap();
        let existing = |world: &mut Self, sort: Sort| {
            let looks_around = world.rng.u8(..3) == 0;
            let may_be_named = |it: &&Thing| !it.foreign || !spares_strangers;
            let known = match looks_around {
                true => {
                    Vec::from_iter(world.living().filter(may_be_named).map(|it| it.address.clone()))
                }
                false => made.to_vec(),
            };
            world.rng.choice(Vec::from_iter(known.into_iter().filter(|it| it.kind == sort.kind())))
        };
        let (asked, target) = (self.now, existing(self, sort));
        let is_blind = target.is_none() && sort.same(name).is_some() && self.rng.u8(..6) == 0;
        if !is_blind && (target.is_none() || self.rng.u8(..3) == 0) {
            let (mut sort, mut inside) = (sort, None);
            while let Some(outer) = sort.lies_in().filter(|_| inside.is_none()) {
                inside = existing(self, outer);
                sort = if inside.is_some() { sort } else { outer };
            }
            let count = if sort == Sort::Instance { self.rng.usize(1..4) } else { 1 };
            return Deed { sort, name: name.into(), what: What::Create { count, inside }, asked };
        }
        let what = match (self.rng.u8(..5), sort) {
            (0..2, _) => What::Delete,
            (draw, Sort::Table) => What::Protect(draw > 2),
            (_, Sort::Role) => existing(self, Sort::Policy).map_or(What::Change, What::Attach),
            _ => What::Change,
        };
        Deed { sort, name: target.map_or(name.into(), |it| it.name), what, asked }
    }

    pub fn note_request(&mut self, deed: &Arc<Deed>) {
        self.account.asked.push((deed.address(), Arc::downgrade(deed), self.now));
    }
}

impl Model {
    /// It goes on whatever the reply, and repeats a request that got none, as the SDKs do.
    pub async fn call_aws(&self, processes: &Address, command: &CommandWork) {
        let mut made = Vec::new();
        for _ in 0..CALLS {
            let (deed, invocation, repeats) = {
                let mut world = self.world.get();
                let deed = Arc::new(world.draw_deed(&command.written, &made));
                world.note_request(&deed);
                (deed, world.rng.u32(..), world.rng.u8(..3))
            };
            let mut reply = self.write(processes, &deed, invocation).await;
            for _ in 0..repeats {
                if matches!(reply, Err(Class::Unavailable | Class::Throttled)) {
                    self.travel().await;
                    self.world.get().reach("a repeated call");
                    reply = self.write(processes, &deed, invocation).await;
                }
            }
            made.extend(reply.into_iter().flatten().map(|name| deed.sort.at(&name)));
            self.travel().await;
        }
    }

    async fn write(&self, processes: &Address, deed: &Arc<Deed>, invocation: u32) -> Reply {
        let (address, verb, call) = deed.describe(invocation);
        let hints = Hints { call: Some(call.into()), ..Hints::default() };
        let submit = |hints| self.gateway.ask(processes, verb, &address, hints, Some(deed.clone()));
        let protected = matches!(deed.what, What::Protect(_)).then(|| deed.address());
        self.world.get().account.unconfirmed_protections.extend(protected.clone());
        let reply = match submit(hints.clone()).await {
            Err(Class::Denied) => submit(Hints { drops_marks: true, ..hints }).await,
            reply => reply,
        };
        let unconfirmed = &mut self.world.get().account.unconfirmed_protections;
        let own = unconfirmed.iter().position(|it| Some(it) == protected.as_ref());
        own.filter(|_| reply.is_ok()).map(|it| unconfirmed.remove(it));
        reply
    }
}
