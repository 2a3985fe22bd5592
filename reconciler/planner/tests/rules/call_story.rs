//! Puts a tracked command's calls to AWS on record, and says what the planner makes of them.

use std::sync::Arc;

use quittance_ledger::fact::{self, Millis};
use quittance_ledger::{Answer, Event, Evidence, Operation, ResourceId, StepKind, evidence, kind};
use quittance_planner::world::calls::{By, Call, Sought};
use quittance_planner::world::*;
use quittance_planner::{Append, Situation, plan};
use quittance_replay::Resource;

use crate::story::*;

/// An action, and the type that it makes.
pub type Creates = (&'static str, &'static str);

/// It fails on a taken name.
pub const ROLE: Creates = ("iam:CreateRole", "AWS::IAM::Role");
/// It succeeds on a taken name.
pub const TOPIC: Creates = ("sns:CreateTopic", "AWS::SNS::Topic");
/// AWS picks its id.
pub const VPC: Creates = ("ec2:CreateVpc", "AWS::EC2::VPC");
/// It is found by keys.
pub const TARGET_GROUP: Creates =
    ("elasticloadbalancing:CreateTargetGroup", "AWS::ElasticLoadBalancingV2::TargetGroup");
/// Its row is generated.
pub const APPLICATION: Creates = ("appconfig:CreateApplication", "AWS::AppConfig::Application");

/// The seconds after a call from which reads show all that it has made.
pub const SHOWN: u64 = 10 + SETTLE;
/// The seconds after a call between which its work can be dated.
pub const EARLIEST: i64 = -5;
pub const LATEST: i64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Came {
    Owned,
    /// An entry keeps the verdict unproven.
    Doubted,
    OwnedAndDoubted,
    Nothing,
    Undecided,
}

#[derive(Clone, Debug)]
pub struct Sent {
    kind: &'static str,
    facts: Evidence,
    answer: Answer,
}

/// Makes an accepted call without marks, whose reply names `x`.
pub fn call((action, kind): Creates) -> Sent {
    let facts =
        evidence([("action", action), ("makes", kind), ("unmarked", "true"), ("made", "x")]);
    Sent { kind, facts, answer: Answer::Accepted }
}

impl Sent {
    pub fn with(mut self, fact: &str, value: &str) -> Self {
        self.facts.insert(fact.into(), value.into());
        self
    }

    pub fn without(mut self, fact: &str) -> Self {
        self.facts.remove(fact);
        self
    }

    pub fn named(self) -> Self {
        self.with("name", "x")
    }

    pub fn keyed(self) -> Self {
        self.with("lookup", "keys")
    }

    pub fn free(self) -> Self {
        self.with("was_free", "true")
    }

    pub fn marked(self) -> Self {
        self.without("unmarked")
    }

    pub fn lost(self) -> Self {
        Self { answer: Answer::Lost("no reply".into()), ..self.without("made") }
    }

    pub fn refused(self) -> Self {
        Self { answer: Answer::Refused("denied".into()), ..self.without("made") }
    }

    /// Makes the sighting of an `x` of the call's type.
    pub fn result(&self, created: Option<i64>) -> Sighting {
        let it = thing(self.kind, "x");
        match created {
            Some(seconds) => created_after(seconds, it),
            None => Sighting { created: None, ..it },
        }
    }

    pub fn record(&self, story: &mut Story) -> ResourceId {
        let name = format!("call {}", story.state.resources.len());
        let resource = story.claim(address(kind::CALL, &name), false);
        let mut facts = self.facts.clone();
        facts.insert("since".into(), Millis(story.now).to_string());
        story.sent(resource, Operation::Create, self.answer.clone());
        story.append(Event::Noted { resource, facts });
        resource
    }

    /// Every read for the call's work gives `read`.
    pub fn show(&self, story: &mut Story, id: ResourceId, read: Result<Vec<Sighting>, Fault>) {
        let call = story.state.resource(id);
        let nonce = call.claim.as_ref().unwrap().nonce.clone();
        let ways = [
            ("x", By::Name),
            ("y", By::Name),
            ("keys", By::Lookup(Evidence::new())),
            (&nonce, By::Mark(call.recorded.at)),
        ];
        for (name, by) in ways {
            story.answer::<Sought>(Sought { address: address(self.kind, name), by }, read.clone());
        }
    }

    /// Starts a story in which a command has made the call, and reads give `read`.
    pub fn story(&self, read: Result<Vec<Sighting>, Fault>) -> (Story, ResourceId) {
        let mut story = command();
        let id = self.record(&mut story);
        self.show(&mut story, id, read);
        (story, id)
    }

    /// Says what comes of the call if `found` is first read after `seconds`.
    pub fn finding(&self, found: Sighting, seconds: u64) -> Came {
        follow(self.story(Ok(vec![found])).0.wait(seconds))
    }
}

pub fn command() -> Story {
    let mut story = Story::with_step(|it| it.kind = StepKind::Command);
    story.own(thing(kind::PROCESSES, "tool"));
    story
}

/// Plans, while the command runs, until nothing more is appended.
pub fn follow(story: &mut Story) -> Came {
    let busy = &[ResourceId(0)].into_iter().collect();
    loop {
        let appends = story.ask(|it| plan(Situation { busy, ..it })).appends;
        if appends.is_empty() {
            break;
        }
        for append in appends {
            let Append::Event(event) = append else { panic!("nothing is to be claimed") };
            story.append(event);
        }
        assert!(story.state.head.seq < 100, "the planner goes round in circles");
    }
    let owns = story.state.resources.iter().any(Resource::is_made_by_a_call);
    match (owns, doubt(story).is_some()) {
        (true, false) => Came::Owned,
        (true, true) => Came::OwnedAndDoubted,
        (false, true) => Came::Doubted,
        (false, false) if story.state.open_calls.is_empty() => Came::Nothing,
        (false, false) => Came::Undecided,
    }
}

pub fn doubt(story: &Story) -> Option<&str> {
    story.state.resources.iter().find(|it| it.is(kind::UNSEEN)).and_then(|it| fact::WHY.of(it))
}

/// The command waits for a decision on `call`.
pub fn request(story: &mut Story, verb: Verb, call: Call) -> &mut Story {
    story.tool_request = Some(Arc::new(ToolRequest {
        processes: address(kind::PROCESSES, "tool"),
        address: address(kind::CALL, "next"),
        verb,
        hints: Hints { call: Some(call.into()), ..Hints::default() },
        ticket: Box::new(()),
    }));
    story
}

/// The command asks to change `there`.
pub fn request_change<'a>(story: &'a mut Story, action: &str, there: Sighting) -> &'a mut Story {
    let sought = Sought::named(there.address.clone());
    story.answer::<Sought>(sought.clone(), Ok(vec![there.clone()])).put(there);
    let call = Call { action: action.into(), changes: vec![sought], ..Call::default() };
    request(story, Verb::Change, call)
}

/// Each case has the call, the date of the unmarked thing that is found, and when that is read.
#[track_caller]
pub fn assert_cases(cases: &[(&Sent, Option<i64>, u64, Came)]) {
    for &(sent, created, read, expected) in cases {
        let came = sent.finding(sent.result(created), read);
        assert_eq!(came, expected, "{sent:?}, created at {created:?} and read at {read}");
    }
}
