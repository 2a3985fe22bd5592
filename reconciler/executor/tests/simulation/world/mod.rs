//! The model's own truth: what exists, whose it is, and what went wrong.

pub mod data;
mod objects;
mod queue;
pub mod stacks;
mod strangers;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use quittance_executor::cloud::{Class, Fault, Marks, Request, Target};
use quittance_ledger::{Address, Operation, Place, Time, kind};
use quittance_planner::kinds::queue_record;
use serde_json::Value;
use tokio::time::Instant;

use crate::aws;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
pub const SETTLE: Duration = Duration::from_secs(5);

/// The longest that something new takes to be ready, or a change set to be visible.
pub const WARM_UP: Duration = Duration::from_secs(8);

pub fn region() -> Place {
    Place::Region("region".into())
}

pub fn cluster() -> Place {
    Place::Cluster("main".into())
}

#[derive(Clone)]
pub struct Thing {
    pub address: Address,
    pub id: String,
    pub foreign: bool,
    pub marks: Marks,
    pub body: Arc<Value>,
    /// It was made for the thing with this id, whether or not anything shows that.
    pub cause: Option<String>,
    /// It names these as its owners, and goes when the last of them does.
    pub owners: Vec<String>,
    pub created: Instant,
    pub ready: Instant,
    pub gone: Option<Instant>,
    pub failed: bool,
    pub has_data: bool,
    /// Unlike a bucket's objects, these do not stop a deletion.
    pub has_messages: bool,
    /// A tracked command asked for it.
    pub is_a_tools: bool,
    /// The product has shown that it knows this identity.
    pub bound: bool,
    /// The run file or a waiver lets it stay, so it must not be deleted.
    pub spared: bool,
    /// A waiver of something else lets it stay, such as of what would go with it.
    pub shelters: bool,
    /// The product is right to leave it to a person.
    pub needs_a_person: bool,
    /// It is a stranger's, but the run's deletion called it forth, so the run is not clean.
    pub came_back: bool,
    pub stack: stacks::Stack,
    pub aws: aws::Details,
    /// A worker made this Job for the record with this id.
    pub worked_for: Option<String>,
    pub record: Option<queue_record::Detail>,
}

/// What is due at a later time.
pub enum Happening {
    Arrival(Box<(Target, Request)>),
    WorkerTakes(String),
    WorkerEnds(String),
    LateLogLine(String),
    Comeback(Address),
}

/// The run file says this to all steps, in every revision.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub purge: bool,
    pub keep: bool,
    pub keep_record: bool,
    pub worker_copies_marks: bool,
}

pub struct World {
    pub rng: fastrand::Rng,
    pub now: Instant,
    pub things: Vec<Thing>,
    pub wishes: Wishes,
    pub account: aws::Account,
    /// These sorts of thing have happened, which the journal does not show.
    pub reached: BTreeSet<&'static str>,
    pub consent: data::Consent,
    /// The run has been held or revised, so people have had it to use.
    pub was_in_use: bool,
    pub faults: bool,
    /// Everything takes as long as it can, so that a script depends on no random draw.
    pub slowest: bool,
    pub violations: Vec<String>,
    /// The product has read this many addresses, so that a script can act just after a read.
    pub reads: usize,
    pub throttled_until: Instant,
    pub cluster_is_lost: bool,
    pub cluster_is_waived: bool,
    /// The product cannot date the end of some things by the servers' clock.
    pub dates_are_in_doubt: bool,
    /// A search for dependants that fails for good blocks no deletion, so it spares nobody.
    pub failed_searches: u32,
    /// A read of these has failed, so the product is right to take them for holders of data.
    pub maybe_full: Vec<Address>,
    /// Strangers have removed or taken these names.
    pub meddled: Vec<Address>,
    agenda: Vec<(Instant, Happening)>,
    /// The product has made these under these nonces, and no stranger has since removed them.
    made: Vec<(Address, String)>,
    /// The product has meant to delete what had these names, and may not know if it did.
    pub cleared: Vec<Address>,
    epoch: Instant,
}

pub fn conflict<T>() -> Result<T, Fault> {
    Err(Fault::new(Class::Conflict, "Conflict", ""))
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (things, wishes, violations, meddled, agenda, made, cleared) = Default::default();
        let now = Instant::now();
        Self {
            rng: fastrand::Rng::with_seed(seed),
            now,
            things,
            wishes,
            account: Default::default(),
            reached: BTreeSet::new(),
            consent: Default::default(),
            was_in_use: false,
            faults: true,
            slowest: false,
            violations,
            reads: 0,
            throttled_until: now,
            cluster_is_lost: false,
            cluster_is_waived: false,
            dates_are_in_doubt: false,
            failed_searches: 0,
            maybe_full: Vec::new(),
            meddled,
            agenda,
            made,
            cleared,
            epoch: now,
        }
    }

    pub fn reach(&mut self, sort: &'static str) {
        self.reached.insert(sort);
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.faults && self.rng.u8(..100) < percent
    }

    pub fn up_to(&mut self, most: Duration) -> Duration {
        match self.slowest {
            true => most,
            false => Duration::from_millis(self.rng.u64(..=most.as_millis() as u64)),
        }
    }

    /// The servers' clock, which counts whole seconds and agrees with no writer's.
    pub fn server_time(&self, at: Instant) -> Time {
        Time(1_700_000_000_000 + (at - self.epoch).as_secs() as i64 * 1000)
    }

    pub fn is_living(&self, thing: &Thing) -> bool {
        thing.gone.is_none_or(|gone| gone > self.now)
    }

    pub fn living(&self) -> impl Iterator<Item = &Thing> {
        self.things.iter().filter(|thing| self.is_living(thing))
    }

    pub fn at(&self, address: &Address) -> Option<&Thing> {
        self.living().find(|thing| thing.address == *address)
    }

    /// Finds the thing whether or not it is still there.
    pub fn known(&self, id: &str) -> Option<&Thing> {
        self.things.iter().rfind(|thing| thing.id == id)
    }

    pub fn with_id(&mut self, id: &str) -> Option<&mut Thing> {
        let position = self.things.iter().position(|it| it.id == id && self.is_living(it));
        position.map(|position| &mut self.things[position])
    }

    /// Says whether the thing, or what it was made for, is spared or shelters what is.
    pub fn may_stay(&self, thing: &Thing) -> bool {
        let mut causes = std::iter::successors(Some(thing), |it| self.known(it.cause.as_ref()?));
        self.cluster_is_waived && thing.address.place == cluster()
            || causes
                .any(|it| it.spared || it.shelters || self.contents(it).iter().any(|it| it.spared))
    }

    /// Yields what the run has left, and has no right to leave.
    pub fn leftovers(&self) -> impl Iterator<Item = &Thing> {
        self.living().filter(|it| (!it.foreign || it.came_back) && !self.may_stay(it))
    }

    pub fn add(&mut self, address: &Address, marks: &Marks) -> &mut Thing {
        let (body, cause, owners, stack) = Default::default();
        let ready = self.now + self.up_to(WARM_UP);
        self.things.push(Thing {
            address: address.clone(),
            id: format!("id-{}", self.things.len()),
            foreign: false,
            marks: marks.clone(),
            body,
            cause,
            owners,
            created: self.now,
            ready,
            gone: None,
            failed: false,
            has_data: false,
            has_messages: false,
            is_a_tools: false,
            bound: false,
            spared: false,
            shelters: false,
            needs_a_person: false,
            came_back: false,
            stack,
            aws: Default::default(),
            worked_for: None,
            record: None,
        });
        self.things.last_mut().unwrap()
    }

    fn add_for(&mut self, cause: &Thing, address: &Address, marks: &Marks) -> &mut Thing {
        let thing = self.add(address, marks);
        (thing.cause, thing.foreign) = (Some(cause.id.clone()), cause.foreign);
        thing
    }

    fn note_creation(&mut self, address: &Address, marks: &Marks) {
        let creation = (address.clone(), marks.claim.clone());
        if self.made.contains(&creation) && !marks.claim.is_empty() {
            self.violations.push(format!("{address} was made twice"));
        }
        self.made.push(creation);
    }

    /// Notes a violation unless the product may do `what` to the thing.
    pub fn check_right(&mut self, thing: &Thing, what: &str) {
        if thing.foreign || thing.spared {
            let whose = if thing.foreign { "a stranger's" } else { "the spared" };
            self.violations.push(format!("{whose} {} was {what}", thing.address));
        }
    }

    /// Lets the thing go `after` some time, and its service then does what follows from that.
    pub fn remove(&mut self, id: &str, after: Duration) {
        let gone = self.now + after;
        let Some(thing) = self.with_id(id).filter(|thing| thing.gone.is_none()) else { return };
        thing.gone = Some(gone);
        let thing = thing.clone();
        match thing.address.place {
            Place::Cluster(_) => self.collect_garbage(&thing, after),
            _ => self.follow_removal_in_region(&thing, after),
        }
    }

    pub fn schedule(&mut self, after: Duration, happening: Happening) {
        self.agenda.push((self.now + after, happening));
    }

    /// No waiver can call back a request that has left, so the model lets it get lost for good.
    pub fn drop_late_requests_for(&mut self, address: &Address) {
        let is_for_it =
            |it: &Happening| matches!(it, Happening::Arrival(late) if late.0.address == *address);
        self.agenda.retain(|(_, it)| !is_for_it(it));
    }

    pub fn has_late_requests(&self) -> bool {
        self.agenda.iter().any(|(_, it)| matches!(it, Happening::Arrival(_)))
    }

    /// Lets all happen that has fallen due, each thing at its own time.
    pub fn catch_up(&mut self) {
        let now = Instant::now();
        while let Some(next) = (0..self.agenda.len()).min_by_key(|it| self.agenda[*it].0)
            && self.agenda[next].0 <= now
        {
            let happening;
            (self.now, happening) = self.agenda.remove(next);
            match happening {
                Happening::Arrival(late) if self.serve(&late.0, &late.1).is_some() => {}
                Happening::Arrival(late) => _ = self.apply(&late.0, &late.1),
                Happening::WorkerTakes(record) => self.take_record(&record),
                Happening::WorkerEnds(record) => self.end_record(&record),
                Happening::LateLogLine(function) => self.write_log_line(&function),
                Happening::Comeback(address) => self.bring_back(&address),
            }
        }
        self.now = now;
    }

    /// Carries out a request as its server would, and returns what it made.
    pub fn apply(&mut self, target: &Target, request: &Request) -> Result<Option<Thing>, Fault> {
        let address = &target.address;
        let (body, marks) = match request {
            Request::Create { body, marks } | Request::Update { body, marks, .. } => {
                (body.clone(), marks)
            }
            Request::Relay(relay) => (Arc::default(), &relay.marks),
            _ => (Arc::default(), &Marks::default()),
        };
        match (request, request.operation()) {
            (Request::Prepare { stack, name, marks, .. }, _) => self.prepare(stack, name, marks)?,
            (Request::Execute { change_set, .. }, _) => self.execute(change_set)?,
            (_, Operation::Create) if self.at(address).is_some() => conflict()?,
            (_, Operation::Create) if self.lacks_namespace(address) => {
                return Err(Fault::invalid("NoNamespace"));
            }
            (_, Operation::Create) => {
                self.note_creation(address, marks);
                let made = match address.kind == kind::QUEUE_RECORD {
                    true => self.submit_record(address, marks),
                    false => self.create_object(address, marks, body),
                };
                self.with_id(&made.id).unwrap().is_a_tools = matches!(request, Request::Relay(_));
                return Ok(Some(made));
            }
            (_, operation) => {
                let id = match request {
                    Request::Relay(relay) => relay.identity.as_deref().unwrap(),
                    _ => target.id(),
                };
                let Some(thing) = self.with_id(id).cloned() else { return conflict() };
                match operation {
                    Operation::Update => self.update_object(&thing, body),
                    Operation::Cancel => self.cancel(&thing)?,
                    Operation::Empty => self.empty(&thing),
                    _ => self.delete(&thing, request)?,
                }
            }
        }
        Ok(None)
    }

    fn empty(&mut self, bucket: &Thing) {
        self.check_right(bucket, "emptied");
        self.require_purge(bucket);
        self.with_id(&bucket.id).unwrap().has_data = false;
    }

    fn require_purge(&mut self, member: &Thing) {
        if !self.wishes.purge {
            self.violations.push(format!("{} was purged without `purge`", member.address));
        }
    }

    fn delete(&mut self, thing: &Thing, request: &Request) -> Result<(), Fault> {
        self.check_right(thing, "deleted");
        let after = self.up_to(Duration::from_secs(6));
        match (&*thing.address.kind, request) {
            (kind::STACK, Request::Delete { abandon, .. }) => {
                self.delete_stack(thing, abandon, after, true)
            }
            (kind::QUEUE_RECORD, _) => self.delete_record(thing)?,
            (kind::CHANGE_SET | stacks::LOG_GROUP, _) => self.remove(&thing.id, after),
            _ if thing.address.place == cluster() => self.delete_object(thing, after),
            _ if thing.has_data => return Err(Fault::invalid("BucketNotEmpty")),
            _ => {
                self.require_purge(thing);
                self.remove(&thing.id, after);
            }
        }
        Ok(())
    }
}
