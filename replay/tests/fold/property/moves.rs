//! Generates scripts whose moves are often plausible and often not.
//!
//! Purely random events would hardly ever get as far as a clean stop. So a script has the rough
//! shape of a run, and a move turns into events only when it is played, with the ids that exist then.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use quittance_ledger::stored::StepSpec;
use quittance_ledger::{
    Actor, Address, Answer, Event, Evidence, Opening, Operation, Origin, Outcome, Place, Purpose,
    Rules, RunState, Salvage, Statement, StepId, StepKind, Tie, Time, Verdict, kind,
};
use quittance_replay::State;

use super::tally::Tally;
use crate::events::*;
use crate::story::opening;

#[derive(Clone, Debug)]
pub struct Script {
    opening_seed: u64,
    pub moves: Vec<Move>,
}

/// What to try next, and the seed for every choice that this takes.
#[derive(Clone, Copy, Debug)]
pub struct Move(Action, u64);

#[derive(Clone, Copy, Debug)]
enum Action {
    Start,
    Finish,
    Make,
    Find,
    Change,
    Remove,
    Settle,
    Waive,
    TearDown,
    Sweep,
    Prove,
    Stop,
    /// Any one event, whether or not it suits the moment.
    Stray,
}

pub fn scripts() -> impl Strategy<Value = Script> {
    use Action::*;
    let phase = |actions: &'static [Action], most| {
        vec((select(actions), any::<u64>()).prop_map(|(action, seed)| Move(action, seed)), 0..most)
    };
    let deploy = &[Start, Start, Make, Make, Find, Find, Change, Finish, Remove, Stray, Stray];
    let remove = &[TearDown, Remove, Remove, Remove, Settle, Find, Waive, Prove, Stray, Stray];
    let prove = &[TearDown, Sweep, Sweep, Prove, Prove, Prove, Stop, Waive, Remove, Stray, Stray];
    (any::<u64>(), phase(deploy, 60), phase(remove, 25), phase(prove, 25)).prop_map(
        |(opening_seed, deploy, remove, prove)| Script {
            opening_seed,
            moves: [deploy, remove, prove].concat(),
        },
    )
}

impl Script {
    pub fn opening(&self) -> Opening {
        let dice = &mut Dice(self.opening_seed);
        let mut opening = opening((0..3).map(|index| any_step(index, dice)));
        opening.policy.engine_driven = dice.one_in(4);
        opening
    }
}

impl Move {
    /// The events to offer. The state only helps to aim them, and has no say in judging them.
    pub fn events(self, tally: &Tally, state: &State) -> Vec<Event> {
        let mut player = Player { dice: Dice(self.1), tally, state };
        let mut events = Vec::new();
        if !tally.may_send() && !player.dice.one_in(5) {
            events.push(attach(player.dice.pick([Purpose::Run, Purpose::Teardown])));
        }
        events.extend(player.play(self.0));
        events
    }
}

/// Draws a series of choices from one seed.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> u32 {
        // The constants of Knuth's generator for MMIX, whose high bits are the good ones.
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((self.0 >> 33) % bound as u64) as u32
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    fn pick<T, const N: usize>(&mut self, items: [T; N]) -> T {
        items.into_iter().nth(self.below(N) as usize).unwrap()
    }

    /// One of `count` ids, or now and then the first that does not exist.
    fn id(&mut self, count: usize) -> u32 {
        if count == 0 || self.one_in(12) { count as u32 } else { self.below(count) }
    }

    /// Leaves out a few of the events, so that a plausible series has holes.
    fn most_of(&mut self, events: impl IntoIterator<Item = Event>) -> Vec<Event> {
        events.into_iter().filter(|_| !self.one_in(8)).collect()
    }
}

fn any_step(index: u32, dice: &mut Dice) -> StepSpec {
    StepSpec {
        kind: dice.pick([StepKind::Stack, StepKind::Command, StepKind::External]),
        needs: (0..index).filter(|_| dice.one_in(4)).map(StepId).collect(),
        retries: dice.below(3),
        once: dice.one_in(5),
        open_claim: dice.one_in(3),
        purge: dice.one_in(2),
        approvers: Vec::from_iter(dice.one_in(2).then(|| key(1).public())),
        ..step(&format!("step-{index}"))
    }
}

struct Player<'a> {
    dice: Dice,
    tally: &'a Tally,
    state: &'a State,
}

impl Player<'_> {
    fn play(&mut self, action: Action) -> Vec<Event> {
        let (step, it) = (self.step(), self.resource());
        match action {
            Action::Start => vec![start(self.dice.id(self.state.steps.len()))],
            Action::Finish => vec![finish(step, self.outcome())],
            Action::Make => {
                let kind = self.dice.pick([BUCKET, BUCKET, kind::OPEN_CLAIM, kind::PROCESSES]);
                self.make(step, kind, Operation::Create)
            }
            Action::Find => vec![self.find()],
            Action::Change => self.change(step),
            Action::Remove => {
                let (delete, empty) = (Operation::Delete, Operation::Empty);
                let operation = self.dice.pick([delete, delete, empty, Operation::Cancel]);
                let reply = answer(it, operation, self.answer());
                self.dice.most_of([intend(it, operation), reply, absent(it)])
            }
            Action::Settle => vec![self.settle(it)],
            Action::Waive => {
                let place = self.place();
                let waiver = if self.dice.one_in(3) { waive_place(place) } else { waive(it, None) };
                self.dice.most_of([attach(Purpose::Waive), waiver, self.close()])
            }
            Action::TearDown => {
                let steps = 0..self.state.steps.len() as u32;
                let aborts = steps.map(|step| finish(step, Outcome::Aborted));
                self.dice.most_of(aborts.chain([tear_down()]))
            }
            Action::Sweep => self.tally.unsettled().into_iter().map(|it| self.settle(it)).collect(),
            Action::Prove => {
                let mut events = self.dice.most_of(self.tally.unscanned().into_iter().map(scan));
                // Something may happen between the scans and the stop, and make them out of date.
                events.extend(self.dice.one_in(2).then(|| self.stray()));
                events.extend([self.close(), self.stop()]);
                events
            }
            Action::Stop => vec![self.stop()],
            Action::Stray => vec![self.stray()],
        }
    }

    /// Mostly a step that is running, if one is.
    fn step(&mut self) -> u32 {
        let running: Vec<_> = self.state.steps.iter().filter(|it| it.is_running()).collect();
        let chosen = running.get(self.dice.id(running.len()) as usize);
        chosen.map_or_else(|| self.dice.id(self.state.steps.len()), |step| step.id.0)
    }

    fn resource(&mut self) -> u32 {
        self.dice.id(self.tally.things.len())
    }

    fn place(&mut self) -> Place {
        match self.dice.one_in(4) {
            true => {
                self.dice.pick([cluster(), cluster(), Place::Ledger, Place::Region("x".into())])
            }
            false => region(),
        }
    }

    fn created(&mut self) -> Option<Time> {
        self.dice.pick([Some(START), Some(START), Some(Time(i64::MAX)), Some(Time(i64::MIN)), None])
    }

    fn outcome(&mut self) -> Outcome {
        self.dice.pick([Outcome::Passed, Outcome::Failed, Outcome::Aborted])
    }

    fn answer(&mut self) -> Answer {
        let failure = self.dice.pick([Answer::Refused, Answer::Deferred, Answer::Lost]);
        self.dice.pick([Answer::Accepted, failure(String::new())])
    }

    fn operation(&mut self) -> Operation {
        use Operation::*;
        self.dice.pick([Create, Update, Prepare, Execute, Run, Cancel, Empty, Delete])
    }

    fn make(&mut self, step: u32, kind: &str, operation: Operation) -> Vec<Event> {
        let new = self.tally.things.len() as u32;
        let (claim, reply) = (claim_in(step, kind, &self.place()), self.answer());
        self.dice.most_of([claim, intend(new, operation), answer(new, operation, reply), bind(new)])
    }

    fn change(&mut self, step: u32) -> Vec<Event> {
        let stack = self.tally.things.len() as u32;
        let mut change_set = change_set(stack, step);
        change_set.arn = format!("change-set-{stack}");
        let mut events = self.make(step, kind::STACK, Operation::Prepare);
        events.push(prepare(stack, change_set.clone()));
        if self.dice.one_in(3) {
            let approval = approve(&change_set, &key(1));
            events.extend([attach(Purpose::Approve), approval, attach(Purpose::Run)]);
        }
        events.extend(self.dice.most_of([execute(stack, &change_set.arn), applied(stack, step)]));
        events
    }

    fn find(&mut self) -> Event {
        let (source, step) = (self.resource(), Some(StepId(self.step())));
        let tie = [Tie::Member, Tie::Dependant, Tie::Follower, Tie::Named, Tie::Inside];
        let tie = self.dice.pick(tie);
        let origin =
            self.dice.pick([marked(source), derived(source, tie), Origin::Sighted { step }]);
        let identity = format!("found-{}", self.dice.below(30));
        find_in(origin, &identity, &self.place(), self.created())
    }

    fn settle(&mut self, it: u32) -> Event {
        let settle = self.dice.pick([absent, absent, absent, absent, except, except, release]);
        settle(it)
    }

    /// The stop that every writer would like to record, whether or not it has earned it.
    fn close(&self) -> Event {
        stop(RunState::Closed, self.state.outcome(), Some(Verdict::Clean))
    }

    fn stop(&mut self) -> Event {
        use {RunState::*, Verdict::*};
        let state = self.dice.pick([Running, Interrupted, Waiting, Held, Unresolved, Closed]);
        let verdict = self.dice.pick([None, Some(Clean), Some(Unproven), Some(Residue)]);
        let outcome = if self.dice.one_in(8) { Some(self.outcome()) } else { self.state.outcome() };
        stop(state, outcome, verdict)
    }

    fn stray(&mut self) -> Event {
        use Purpose::*;
        let (step, it, place) = (self.step(), self.resource(), self.place());
        match self.dice.below(28) {
            0 => open(opening([])),
            1 | 2 => {
                let purpose = self.dice.pick([Run, Teardown, Prove, Prove, Approve, Waive]);
                let host = self.dice.pick(["runner", "another runner"]).into();
                Event::Attached(Actor { host, ..actor(purpose) }.into())
            }
            3 => Event::Salvaged(Salvage::new("rc-0", "", 0).into()),
            4 => Event::Signed(key(2).sign(&Statement::head(&self.state.head.hash))),
            5 => Event::RulesAdopted(Rules::CURRENT),
            6 => set_tail_aside(),
            7 => take_over(),
            8 | 9 => pin(CLUSTER),
            10 => {
                let address = Address::new(kind::STACK, &place, "shared");
                let protected = Event::Protected { address, fingerprint: Evidence::new() };
                let baselined = Event::Baselined { identities: vec!["old".into()] };
                self.dice.pick([protected, baselined, baseline_scan(place)])
            }
            11 => {
                let index = self.state.steps.len() as u32 + self.dice.below(3);
                add_step(any_step(index, &mut self.dice))
            }
            12 => self.dice.pick([start(step), check(step), pin_inputs(step), note(it)]),
            13 => claim_in(step, BUCKET, &place),
            14 | 15 => intend(it, self.operation()),
            16 => answer(it, self.operation(), self.answer()),
            17 | 18 => bind_to(it, &format!("bound-{}", self.dice.below(30)), self.created()),
            19 => self.find(),
            20 => self.dice.pick([prepare(it, change_set(it, step)), applied(it, step)]),
            21 => self.settle(it),
            22..=24 => reappear(it),
            25 => unresolved(it, self.dice.one_in(2)),
            26 if self.dice.one_in(3) => tear_down_only(step),
            _ => self.dice.pick([scan(place.clone()), failed_scan(place)]),
        }
    }
}
