//! Builds a state event by event, and turns what a test says is there into observations.

use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::stored::StepSpec;
use quittance_ledger::*;
use quittance_planner::context::Kinds;
use quittance_planner::kinds::ebs_volume::ReadPrice;
use quittance_planner::ownership::snapshots::ListSnapshots;
use quittance_planner::preview::{Action, DryRun, Next};
use quittance_planner::world::aws::ListLinks;
use quittance_planner::world::*;
use quittance_planner::world::{Attempt, KubernetesWork, ObjectWork, Work};
use quittance_planner::{Append, Goal, Observations, Situation, plan};
use quittance_replay::{Stamp, State};

pub const RUN: &str = "this-run";
pub const FUNCTION: &str = "AWS::Lambda::Function";
pub const SETTLE: u64 = 30;
pub const STEP: StepId = StepId(0);
const START: Time = Time(1_800_000_000_000);

type Answerer = Box<dyn Fn(&mut Observations, Stamp)>;

pub struct Story {
    pub state: State,
    pub kinds: Kinds,
    pub goal: Goal,
    pub now: Time,
    /// Claims and ends are this step's.
    pub step: StepId,
    /// A tracked command waits for a decision on this.
    pub tool_request: Option<Arc<ToolRequest>>,
    /// What is there now.
    world: Vec<Sighting>,
    relations: Vec<(ResourceId, Relation, Address)>,
    /// Answers that override what follows from the rest.
    answers: Vec<Answerer>,
}

pub fn region() -> Place {
    Place::Region("eu-west-1".into())
}

pub fn cluster() -> Place {
    Place::Cluster("main".into())
}

pub fn address(kind: &str, name: &str) -> Address {
    let place = match kind {
        kind::PROCESSES => Place::Host("here".into()),
        kind::CHILD_RUN | kind::OPEN_CLAIM => Place::Ledger,
        _ if kind.contains("::") => region(),
        _ => cluster(),
    };
    Address::new(kind, &place, name)
}

/// Makes the sighting of an unmarked resource that dates from the start of the run.
pub fn thing(kind: &str, name: &str) -> Sighting {
    Sighting::new(address(kind, name), format!("id of {name}"), Some(START))
}

pub fn created_after(seconds: i64, sighting: Sighting) -> Sighting {
    Sighting { created: Some(Time(START.0 + seconds * 1000)), ..sighting }
}

pub fn marked(run: &str, nonce: &str, sighting: Sighting) -> Sighting {
    Sighting { marks: Marks::new(run, nonce), ..sighting }
}

pub fn in_phase(phase: Phase, sighting: Sighting) -> Sighting {
    Sighting { phase, note: Cause::new(format!("{phase:?}"), ""), ..sighting }
}

impl Story {
    /// Opens a run of one step, and starts that.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with_step(change: impl FnOnce(&mut StepSpec)) -> Self {
        Self::with(|opening| change(&mut opening.steps[0]))
    }

    pub fn with(change: impl FnOnce(&mut Opening)) -> Self {
        let mut story = Self::before_the_step(change);
        story.append(Event::StepStarted { step: STEP });
        story
    }

    pub fn before_the_step(change: impl FnOnce(&mut Opening)) -> Self {
        let (access, minute) = (ClusterAccess::InCluster, Duration::from_secs(60));
        let pin = Some(ClusterPin { access: access.clone(), namespace_uids: Evidence::new() });
        let main = Cluster { access, namespaces: vec![], kinds: vec![], after: vec![], pin };
        let aws = Some(AwsScope { regions: vec![region().to_string()], ..AwsScope::default() });
        let cluster = Some("main".into());
        let mut opening = Opening {
            run: "r".into(),
            uid: RUN.into(),
            policy: Policy {
                settle: Duration::from_secs(SETTLE),
                request_timeout: Duration::from_secs(10),
                teardown_timeout: minute * 10,
                keep: true,
                ..Policy::default()
            },
            scope: Scope { aws, clusters: [("main".into(), main)].into() },
            steps: vec![StepSpec {
                id: "s".into(),
                timeout: minute * 5,
                cluster,
                ..StepSpec::default()
            }],
            ..Opening::default()
        };
        change(&mut opening);
        let (state, world, relations, answers) = Default::default();
        let mut story = Self {
            state,
            kinds: quittance_planner::kinds::built_in(),
            goal: Goal::Run,
            now: START,
            step: STEP,
            tool_request: None,
            world,
            relations,
            answers,
        };
        story.append(Event::Opened(opening.into()));
        story.attach(Goal::Run);
        story.append(Event::RulesAdopted(Rules::CURRENT));

        story
    }

    #[track_caller]
    pub fn append(&mut self, event: Event) {
        let head = Head { seq: self.state.head.seq + 1, ..Head::default() };
        self.state.apply(head, Entry { at: self.now, event }).unwrap();
    }

    /// A new writer takes the run.
    pub fn attach(&mut self, goal: Goal) {
        let purpose = if goal == Goal::Prove { Purpose::Prove } else { Purpose::Run };
        let actor = Actor { purpose, host: "here".into(), key: None, details: Evidence::new() };
        self.append(Event::Attached(actor.into()));
        self.goal = goal;
    }

    pub fn wait(&mut self, seconds: u64) -> &mut Self {
        self.now = self.now + Duration::from_secs(seconds);
        self
    }

    pub fn last(&self) -> ResourceId {
        self.state.resources.last().unwrap().id
    }

    /// Claims the address. The claim's nonce is `n` and the resource's number.
    pub fn claim(&mut self, address: Address, open: bool) -> ResourceId {
        let nonce = format!("n{}", self.state.resources.len());
        let open_since = [region(), cluster(), Place::Ledger].map(|place| (place, self.now));
        let open_since = if open { open_since.into() } else { Vec::new() };
        self.append(Event::Claimed {
            step: self.step,
            address,
            nonce,
            open_since,
            facts: Evidence::new(),
        });
        self.last()
    }

    pub fn sent(
        &mut self,
        resource: ResourceId,
        operation: Operation,
        answer: Answer,
    ) -> &mut Self {
        let deadline = self.now + self.state.opening.policy.request_timeout;
        let prepared = self.state.resource(resource).preparations.last();
        let evidence = evidence(prepared.map(|it| ("change_set", &it.change_set.arn)));
        self.append(Event::Intended { resource, operation, deadline, evidence });
        self.append(Event::Answered { resource, operation, answer, evidence: Evidence::new() });
        self
    }

    /// Claims, creates and binds `sighting`.
    pub fn own(&mut self, sighting: Sighting) -> ResourceId {
        let resource = self.claim(sighting.address.clone(), false);
        self.create(resource, sighting)
    }

    pub fn create(&mut self, resource: ResourceId, sighting: Sighting) -> ResourceId {
        self.sent(resource, Operation::Create, Answer::Accepted);
        let Sighting { identity, created, facts, .. } = sighting.clone();
        self.append(Event::Bound { resource, identity, created, facts });
        self.put(sighting);
        resource
    }

    pub fn found(&mut self, origin: Origin, sighting: Sighting) -> ResourceId {
        let Sighting { address, identity, created, facts, .. } = sighting.clone();
        self.append(Event::Found { origin, address, identity, created, facts });
        self.put(sighting);
        self.last()
    }

    pub fn start(&mut self, step: u32) -> &mut Self {
        self.step = StepId(step);
        self.append(Event::StepStarted { step: self.step });
        self
    }

    /// The gateway passes on a tool's request for the resource, and it is accepted.
    pub fn relayed(&mut self, resource: ResourceId, operation: Operation) -> &mut Self {
        let (deadline, by_tool) = (self.now, evidence([fact::BY_TOOL.set()]));
        self.append(Event::Intended { resource, operation, deadline, evidence: by_tool });
        let (answer, evidence) = (Answer::Accepted, Evidence::new());
        self.append(Event::Answered { resource, operation, answer, evidence });
        self
    }

    /// The step prepares a change set on the stack, which is `id of N` for the Nth.
    pub fn prepare(&mut self, stack: ResourceId, changes: &[(&str, &str)]) -> &mut Self {
        let change = |(action, logical_id): &(&str, &str)| {
            let (resource_type, replacement) = Default::default();
            Change {
                action: action.to_string(),
                logical_id: logical_id.to_string(),
                resource_type,
                replacement,
            }
        };
        let resource = self.state.resource(stack);
        let change_set = Box::new(ChangeSet {
            step: self.step,
            arn: format!("id of {}", resource.preparations.len() + 1),
            stack_arn: resource.identity.clone().unwrap(),
            creates: false,
            template_digest: String::new(),
            changes: changes.iter().map(change).collect(),
        });
        self.append(Event::Prepared { resource: stack, change_set });
        self
    }

    pub fn finish(&mut self, outcome: Outcome) -> &mut Self {
        let (reason, outputs) = Default::default();
        self.append(Event::StepFinished { step: self.step, outcome, reason, outputs });
        self
    }

    /// Passes the step, and starts the teardown.
    pub fn tear_down(&mut self) -> &mut Self {
        self.finish(Outcome::Passed).append(Event::TeardownStarted { only: None });
        self
    }

    /// Puts `sighting` in the world, in place of whatever has its address.
    pub fn put(&mut self, sighting: Sighting) -> &mut Self {
        self.world.retain(|it| it.address != sighting.address);
        self.world.push(sighting);
        self
    }

    pub fn take(&mut self, name: &str) -> &mut Self {
        self.world.retain(|it| it.address.name != name);
        self
    }

    /// The run's deletion of the resource is accepted, and it goes.
    pub fn deleted(&mut self, resource: ResourceId) -> &mut Self {
        let name = self.state.resource(resource).address.name.clone();
        self.sent(resource, Operation::Delete, Answer::Accepted).take(&name)
    }

    pub fn relate(&mut self, to: ResourceId, relation: Relation, sighting: Sighting) -> &mut Self {
        self.relations.push((to, relation, sighting.address.clone()));
        self.put(sighting)
    }

    pub fn answer<Q: Query<Answer: Clone>>(
        &mut self,
        subject: Q::Subject,
        result: Result<Q::Answer, Fault>,
    ) -> &mut Self {
        self.answers
            .push(Box::new(move |all, at| file::<Q>(all, subject.clone(), result.clone(), at)));
        self
    }

    pub fn work(&mut self, work: Work) -> &mut Self {
        self.answer::<Attempt>(self.step, Ok(Arc::new(work)))
    }

    fn observations(&self, seq: u64) -> Observations {
        let (mut all, at) = (Observations::default(), Stamp { seq, at: self.now });
        let at_address =
            |address: &Address| self.world.iter().find(|it| it.address == *address).cloned();
        for resource in &self.state.resources {
            file::<ReadPresence>(
                &mut all,
                resource.id,
                Ok(Presence::read(at_address(&resource.address))),
                at,
            );
            let related = self.relations.iter().filter(|(to, ..)| *to == resource.id);
            let relatives =
                related.flat_map(|(_, relation, address)| relation.of(at_address(address)));
            file::<ListLinks>(&mut all, resource.id, Ok(Vec::new()), at);
            file::<ListSnapshots>(&mut all, resource.id, Ok(Vec::new()), at);
            file::<ReadPrice>(&mut all, resource.id, Ok(Ok("1.00 USD".into())), at);
            file::<ListRelatives>(&mut all, resource.id, Ok(relatives.collect()), at);
        }
        for place in [region(), cluster(), Place::Ledger] {
            let ours =
                self.world.iter().filter(|it| it.address.place == place && it.marks.run == RUN);
            let inventory =
                Inventory { sightings: ours.cloned().collect(), ..Inventory::default() };
            let contact = Contact { time: self.now, undated: Evidence::new() };
            file::<Survey>(&mut all, place.clone(), Ok(inventory), at);
            file::<Search>(&mut all, place.clone(), Ok(Inventory::default()), at);
            file::<ReadClock>(&mut all, place.clone(), Ok(self.now), at);
            file::<MakeContact>(&mut all, place, Ok(contact), at);
        }
        if let Some(request) = &self.tool_request {
            let presence = Presence::read(at_address(&request.address));
            file::<ReadAddress>(&mut all, request.address.clone(), Ok(presence), at);
            all.tool_requests.push((at, request.clone()));
        }
        file::<Diagnose>(&mut all, STEP, Ok(Cause::default()), at);
        self.answers.iter().for_each(|answer| answer(&mut all, at));
        all
    }

    pub fn ask<T>(&self, planner: impl FnOnce(Situation) -> T) -> T {
        let asking = self.tool_request.iter().flat_map(|it| self.state.at(&it.processes));
        let (observations, busy) =
            (&self.observations(self.state.head.seq), &asking.map(|it| it.id).collect());
        let Self { state, kinds, goal, now, .. } = self;
        planner(Situation { state, observations, kinds, busy, goal: *goal, now: *now })
    }

    /// What `teardown --dry-run` says.
    pub fn fates(&self) -> Vec<Action> {
        let actor = self.state.actor.clone().unwrap();
        let mut dry_run =
            DryRun::of_teardown(self.state.clone(), actor, None, Vec::new(), self.now).unwrap();
        for _ in 0..100 {
            match dry_run.advance(self.now).unwrap() {
                Next::Ask { seq, .. } => dry_run.observations = self.observations(seq),
                Next::Done(forecast) => {
                    return forecast.steps.into_values().flatten().map(|it| it.0).collect();
                }
            }
        }
        panic!("the dry run never ends");
    }

    /// Plans until nothing more is appended, and asserts how each line of the result starts. There
    /// is a line for each event, then for each order and refusal, and then for each wait.
    #[track_caller]
    pub fn expect(&mut self, expected: &[&str]) -> &mut Self {
        let mut lines = Vec::new();
        let last = loop {
            let plan = self.ask(plan);
            if plan.appends.is_empty() {
                break plan;
            }
            for append in plan.appends {
                let nonce = format!("n{}", self.state.resources.len());
                let event = match append {
                    Append::Event(event) => event,
                    Append::Claim { step, address, open_since, facts } => {
                        Event::Claimed { step, address, nonce, open_since, facts }
                    }
                };
                lines.extend(self.describe(&event));
                self.append(event);
            }
            assert!(self.state.head.seq < 500, "the planner goes round in circles: {lines:#?}");
        };
        lines.extend(
            last.orders
                .iter()
                .map(|it| format!("{} {}", it.request.operation(), it.target.address.name)),
        );
        lines.extend(last.refusals.iter().map(|(_, why)| format!("refuses {why:?}")));
        lines.extend(last.waits.values().map(|what| format!("waits for {what}")));
        let verdict =
            last.stop.filter(|stop| stop.with_verdict).map(|_| self.state.computed_verdict());
        lines.extend(verdict.map(|verdict| verdict.to_string()));
        let agree = lines.len() == expected.len()
            && lines.iter().zip(expected).all(|(line, start)| line.starts_with(start));
        assert!(agree, "expected {expected:#?}, and the planner said {lines:#?}");
        self
    }

    fn describe(&self, event: &Event) -> Option<String> {
        let name = |id: &ResourceId| &self.state.resource(*id).address.name;
        Some(match event {
            Event::Claimed { address, .. } => format!("claimed {}", address.name),
            Event::Found { origin: Origin::Derived { tie, .. }, address, .. } => {
                format!("{tie} {}", address.name)
            }
            Event::Found { origin: Origin::Marked { .. }, address, .. } => {
                format!("marked {}", address.name)
            }
            Event::Found { address, .. } => format!("sighted {}", address.name),
            Event::Bound { resource, .. } => format!("bound {}", name(resource)),
            Event::Noted { facts, .. } => format!("noted {facts:?}").replace(['"', '{', '}'], ""),
            Event::Proposed(_) => "proposed".into(),
            Event::Prepared { resource, .. } => format!("prepared {}", name(resource)),
            Event::Applied { resource, .. } => format!("applied {}", name(resource)),
            Event::Absent { resource, proof, .. } => {
                format!("absent {} by {proof:?}", name(resource))
            }
            Event::Reappeared { resource } => format!("reappeared {}", name(resource)),
            Event::Released { resource, reason } => {
                format!("released {}: {reason}", name(resource))
            }
            Event::Excepted { resource, reason } => {
                format!("excepted {}: {reason}", name(resource))
            }
            Event::Unresolved { resource, remains, reason } => {
                format!(
                    "{} {}: {reason}",
                    if *remains { "left" } else { "unaccounted" },
                    name(resource)
                )
            }
            Event::StepStarted { .. } => "started".into(),
            Event::StepFinished { outcome, reason, outputs, .. } => {
                format!("{outcome} {reason}{outputs:?}").replace('"', "")
            }
            Event::TeardownStarted { .. } => "teardown".into(),
            Event::Scanned(scan) => format!("unfinished scan: {}", scan.failure.as_ref()?),
            other => format!("{other:?}"),
        })
    }
}

pub fn owned_by(owners: &[&str], sighting: Sighting) -> Sighting {
    Sighting { owners: owners.iter().map(|name| format!("id of {name}")).collect(), ..sighting }
}

/// Makes the sighting of another thing that has the same name.
pub fn namesake(sighting: Sighting) -> Sighting {
    Sighting { identity: "another".into(), ..sighting }
}

/// Makes the work of a step that applies these objects.
pub fn applying(objects: &[(&str, &str)]) -> Work {
    let object = |(kind, name): &(&str, &str)| {
        let (body, source, turn) = Default::default();
        ObjectWork { address: address(kind, name), body, source, turn }
    };
    Work::Kubernetes(KubernetesWork { objects: objects.iter().map(object).collect(), wait: false })
}

/// Gives the opening these steps in place of its own, each with the positions of those it needs.
pub fn steps(opening: &mut Opening, steps: &[(StepKind, &[u32])]) {
    let like = opening.steps[0].clone();
    let spec = |(index, (kind, needs)): (usize, &(StepKind, &[u32]))| {
        let needs = needs.iter().copied().map(StepId).collect();
        StepSpec { id: format!("s{index}"), kind: *kind, needs, ..like.clone() }
    };
    opening.steps = steps.iter().enumerate().map(spec).collect();
}

pub fn file<Q: Query>(
    all: &mut Observations,
    subject: Q::Subject,
    result: Result<Q::Answer, Fault>,
    at: Stamp,
) {
    all.begin::<Q>(subject.clone(), at);
    all.end::<Q>(subject, result, at.at);
}
