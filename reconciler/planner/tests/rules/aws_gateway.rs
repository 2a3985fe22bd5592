//! Puts a tracked command's calls to the planner, and answers only the reads that it asks for.

use std::sync::Arc;

use quittance_ledger::fact::{self, Millis};
use quittance_ledger::stored::StepOptions;
use quittance_ledger::*;
use quittance_planner::world::calls::{Account, By, Call, Making, Sought};
use quittance_planner::world::*;
use quittance_planner::{Append, Goal, Observations, Queries, Situation, plan};
use quittance_replay::{Resource, Stamp};

use crate::story::*;

pub const QUEUE: &str = "AWS::SQS::Queue";
/// A type whose row has not been checked.
pub const API: &str = "AWS::AppSync::GraphQLApi";
pub const BALANCER: &str = "AWS::ElasticLoadBalancingV2::LoadBalancer";
pub const LISTENER: &str = "AWS::ElasticLoadBalancingV2::Listener";
pub const SECOND_REGION: &str = "us-east-1";
pub const FORBIDDEN: &str = "Forbidden..";

pub fn queue() -> Sighting {
    thing(QUEUE, "q")
}

pub fn in_region(region: &str, mut sighting: Sighting) -> Sighting {
    sighting.address.place = Place::Region(region.into());
    sighting
}

pub fn built_on(parent: &Sighting, part: Sighting) -> Sighting {
    let key = aws::use_key(&parent.address.kind, &parent.address.name);
    part.with([fact::BUILT_ON.is([key.as_str()])])
}

pub struct Asking {
    pub verb: Verb,
    pub address: Address,
    pub call: Call,
    pub drops_marks: bool,
}

/// Makes a call of `svc:Act` that names these resources.
pub fn calling(verb: Verb, named: &[&Sighting]) -> Asking {
    let changes = Vec::from_iter(named.iter().map(|it| Sought::named(it.address.clone())));
    let address = changes.first().map_or(address(kind::CALL, "call"), |it| it.address.clone());
    let account =
        Account { partition: "aws".into(), id: "1".into(), first_region: SECOND_REGION.into() };
    let call = Call { action: "svc:Act".into(), account, changes, ..Call::default() };
    Asking { verb, address, call, drops_marks: false }
}

/// Makes a call that creates `made` by name, and takes marks.
pub fn creating(made: &Sighting) -> Asking {
    let (kind, same) = (made.address.kind.clone(), Some(Sought::named(made.address.clone())));
    let making = Making { kind, same, takes_marks: true, ..Making::default() };
    calling(Verb::Create, &[]).with(|it| it.makes = Some(making))
}

impl Asking {
    pub fn with(mut self, change: impl FnOnce(&mut Call)) -> Self {
        change(&mut self.call);
        self
    }

    pub fn making(self, change: impl FnOnce(&mut Making)) -> Self {
        self.with(|it| change(it.makes.as_mut().unwrap()))
    }
}

pub struct Gateway {
    pub story: Story,
    /// What is there now.
    pub there: Vec<Sighting>,
    pub relatives: Vec<(ResourceId, Relative)>,
    /// How each search fails.
    pub fault: Option<Class>,
    /// The names that the planner has searched for.
    pub sought: Vec<String>,
    /// The names of the resources whose relatives it has asked for.
    pub listed: Vec<String>,
    observations: Observations,
    said: Vec<String>,
}

impl Gateway {
    pub fn new() -> Self {
        Self::with(&[], |_| {})
    }

    pub fn sharing(patterns: &[&str]) -> Self {
        Self::with(patterns, |_| {})
    }

    pub fn with(shared: &[&str], change: impl FnOnce(&mut Opening)) -> Self {
        let mut story = Story::before_the_step(|it| {
            (it.steps[0].kind, it.steps[0].retries) = (StepKind::Command, 5);
            let aws = it.scope.aws.as_mut().unwrap();
            (aws.partition, aws.account) = ("aws".into(), "1".into());
            aws.regions.push(SECOND_REGION.into());
            change(it);
        });
        let shared = shared.iter().map(|it| it.to_string()).collect();
        story
            .append(Event::StepConfigured(StepOptions { shared, ..StepOptions::new(STEP) }.into()));
        story.start(0).own(thing(kind::PROCESSES, "tool"));
        let (there, relatives, fault, sought, listed, observations, said) = Default::default();
        Self { story, there, relatives, fault, sought, listed, observations, said }
    }

    pub fn put(&mut self, sighting: Sighting) -> &mut Self {
        self.there.retain(|it| it.address != sighting.address);
        self.there.push(sighting);
        self
    }

    pub fn own(&mut self, sighting: Sighting) -> ResourceId {
        self.put(sighting.clone()).story.own(sighting)
    }

    /// Claims an earlier call, whose nonce is `first`.
    pub fn claim_call(&mut self, name: &str, facts: &[(&str, &str)]) -> ResourceId {
        let mut facts = evidence(facts.iter().copied());
        facts.insert("since".into(), Millis(self.story.now).to_string());
        let (address, nonce) = (address(kind::CALL, name), "first".into());
        self.story.append(Event::Claimed { step: STEP, address, nonce, open_since: vec![], facts });
        self.story.last()
    }

    pub fn release(&mut self, resource: ResourceId) {
        self.story.append(Event::Released { resource, reason: String::new() });
    }

    pub fn made_by_a_call(&mut self, sighting: Sighting) -> ResourceId {
        let call = self.claim_call("earlier", &[]);
        self.put(sighting.clone()).story.sent(call, Operation::Create, Answer::Accepted);
        let made = self.story.found(Origin::Created { call }, sighting);
        self.release(call);
        made
    }

    /// The resource goes, and that is on record.
    pub fn gone(&mut self, resource: ResourceId) -> &mut Self {
        self.there.retain(|it| it.address != self.story.state.resource(resource).address);
        let (proof, ended, evidence) = (Proof::Read, self.story.now, Evidence::new());
        self.story.append(Event::Absent { resource, proof, ended, evidence });
        self
    }

    fn stamp(&self) -> Stamp {
        Stamp { seq: self.story.state.head.seq, at: self.story.now }
    }

    /// The call arrives, in place of any other.
    pub fn ask(&mut self, Asking { verb, address: at, call, drops_marks }: Asking) -> &mut Self {
        let hints = Hints { drops_marks, call: Some(Arc::new(call)), ..Hints::default() };
        let (processes, ticket) = (address(kind::PROCESSES, "tool"), Box::new(()));
        let request = ToolRequest { processes, address: at, verb, hints, ticket };
        self.observations.tool_requests = vec![(self.stamp(), Arc::new(request))];
        self
    }

    /// Asserts what the planner records, and what it then orders or refuses. `..` ends a prefix.
    #[track_caller]
    pub fn expect(&mut self, expected: &str) -> &mut Self {
        let said = self.decide();
        let agree = expected.strip_suffix("..").map_or(said == expected, |it| said.starts_with(it));
        assert!(agree, "expected `{expected}`, and the planner said `{said}`");
        self
    }

    pub fn decide(&mut self) -> String {
        assert!((0..200).any(|_| !self.turn()), "the planner goes round in circles");
        std::mem::take(&mut self.said).join("; ")
    }

    /// Carries out one plan, and says whether another is due.
    pub fn turn(&mut self) -> bool {
        let (Story { state, kinds, now, .. }, observations) = (&self.story, &self.observations);
        let is_busy = |it: &&Resource| {
            it.is(kind::PROCESSES) && !it.standing.is_settled()
                || it.request.as_ref().is_some_and(|it| it.answer.is_none())
        };
        let busy = &state.resources.iter().filter(is_busy).map(|it| it.id).collect();
        let plan =
            plan(Situation { state, observations, kinds, busy, goal: Goal::Hold, now: *now });
        if !plan.appends.is_empty() {
            plan.appends.into_iter().for_each(|it| self.record(it));
            return true;
        }
        for order in &plan.orders {
            let mark = match &order.request {
                Request::Relay(it) if it.marks.show_a_run() => format!(" as {}", it.marks.claim),
                _ => String::new(),
            };
            let (operation, name) = (order.request.operation(), &order.target.address.name);
            self.said.push(format!("{operation} {name}{mark}"));
        }
        self.said.extend(plan.refusals.iter().map(|(_, it)| format!("{it:?}").replace('"', "")));
        match plan.wake {
            _ if !plan.orders.is_empty() || !plan.refusals.is_empty() => return false,
            _ if !plan.queries.is_empty() => self.read(plan.queries),
            Some(wake) => self.story.now = wake,
            None => return false,
        }
        true
    }

    fn record(&mut self, append: Append) {
        let event = match append {
            Append::Event(event) => event,
            Append::Claim { step, address, open_since, facts } => {
                Event::Claimed { step, address, nonce: "new".into(), open_since, facts }
            }
        };
        let name = |id: &ResourceId| &self.story.state.resource(*id).address.name;
        self.said.push(match &event {
            Event::Claimed { facts, .. } => format!("claim({})", in_brief(facts)),
            Event::Noted { resource, facts } => format!("{}({})", name(resource), in_brief(facts)),
            Event::Found { origin: Origin::Sighted { .. }, address, .. } => {
                format!("sighted {}", address.name)
            }
            Event::Found { address, .. } => format!("found {}", address.name),
            Event::Absent { resource, .. } => format!("absent {}", name(resource)),
            Event::RegionJoined { region, .. } => format!("joined {region}"),
            other => format!("{other:?}"),
        });
        self.story.append(event);
    }

    fn read(&mut self, mut queries: Queries) {
        for (place, _) in queries.take::<ReadClock>() {
            self.file::<ReadClock>(place, Ok(self.story.now));
        }
        for (id, ReadPresence(target)) in queries.take::<ReadPresence>() {
            let found = self.there.iter().find(|it| it.address == target.address).cloned();
            self.file::<ReadPresence>(id, Ok(Presence::read(found)));
        }
        for (id, ListRelatives(target)) in queries.take::<ListRelatives>() {
            self.listed.push(target.address.name);
            let found = self.relatives.iter().filter(|it| it.0 == id).map(|it| it.1.clone());
            self.file::<ListRelatives>(id, Ok(found.collect()));
        }
        for (sought, _) in queries.take::<Sought>() {
            self.sought.push(sought.address.name.clone());
            let found = self.there.iter().filter(|it| match &sought.by {
                By::Lookup(keys) => keys.values().any(|key| *key == it.address.name),
                _ => it.address == sought.address,
            });
            let found = found.cloned().collect();
            let result = self.fault.map_or(Ok(found), |it| Err(Fault::new(it, "Fault", "")));
            self.file::<Sought>(sought, result);
        }
        assert!(queries.is_empty(), "the planner asks for a read that has no answer here");
    }

    fn file<Q: Query>(&mut self, subject: Q::Subject, result: Result<Q::Answer, Fault>) {
        self.observations.begin::<Q>(subject.clone(), self.stamp());
        self.observations.end::<Q>(subject, result, self.story.now);
    }
}

/// Leaves out the facts that every call has, and the values of flags.
fn in_brief(facts: &Evidence) -> String {
    let telling = facts.iter().filter(|it| !["action", "makes", "since"].contains(&it.0.as_str()));
    let words = telling.map(|(name, value)| match value.as_str() {
        "true" => name.clone(),
        _ => format!("{name}={value}"),
    });
    Vec::from_iter(words).join(", ")
}
