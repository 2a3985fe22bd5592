//! A run for the model: some steps in some graph, and for an environment each revision of them.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use quittance_ledger::{
    Address, AwsScope, Cluster, ClusterAccess, ClusterPin, Event, Opening, Policy, Revision, Scope,
    StepDefinition, StepId, StepKind, kind,
};
use quittance_planner::kinds::job;
use quittance_planner::world::object::{MANIFEST_DIGEST, NAMESPACE};
use quittance_planner::world::{
    CommandWork, Creation, KubernetesWork, ObjectWork, QueueWork, StackWork, Template, Turn, Work,
    volumes,
};
use quittance_replay::State;
use serde_json::json;

use crate::commands::tracked_objects;
use crate::world::stacks::BUCKET;
use crate::world::{REQUEST_TIMEOUT, SETTLE, Wishes, cluster, region};
use quittance_ledger::fact;
use quittance_planner::world::{Declared, DeclaredMember};

pub const UID: &str = "00000000000000000000000000000000";
pub const SECRET: &str = "TOKEN";
pub const SHARED_KIND: &str = "PriorityClass.scheduling.k8s.io";
/// Most names have this in them, and a secret may happen to be the same word.
const WORD: &str = "wombat";
const STEP_TIMEOUT: Duration = Duration::from_secs(300);

pub fn shared_object() -> Address {
    Address::new(SHARED_KIND, &cluster(), "common")
}

pub fn strangers_object() -> Address {
    Address::new("ConfigMap", &cluster(), "ns/theirs")
}

#[derive(Clone)]
pub struct Step {
    /// Its `needs` are positions in the same files.
    pub spec: StepDefinition,
    pub work: Arc<Work>,
}

pub type Files = Vec<Step>;

impl Step {
    /// Lists what its files say is to exist, apart from shared objects.
    pub fn declares(&self) -> Vec<Address> {
        let claims = self.work.claims().into_iter().map(|(address, _)| address.clone());
        claims.filter(|it| it.kind != SHARED_KIND).collect()
    }

    /// Lists what strangers compete with it for.
    pub fn names(&self) -> Vec<Address> {
        match &*self.work {
            Work::Command(command) if command.track => tracked_objects(command).into(),
            Work::Queue(_) => Vec::new(),
            _ => {
                let is_open_to_all = |it: &Address| {
                    it.kind != NAMESPACE && it.namespace().is_none_or(|it| it == "ns")
                };
                self.declares().into_iter().filter(is_open_to_all).collect()
            }
        }
    }
}

pub struct Scenario {
    pub wishes: Wishes,
    pub secret: Option<&'static str>,
    pub is_environment: bool,
    /// Its first step is a command, and all its commands are tracked in AWS.
    pub calls_aws: bool,
    policy: Policy,
    /// The step `sN`, which a revision may rename to `tN`, is of the Nth of these kinds.
    kinds: Vec<StepKind>,
}

impl Scenario {
    pub fn new(rng: &mut Rng) -> Self {
        use StepKind::{Command, Kubernetes, Queue, Stack};
        let is_environment = rng.u8(..3) == 0;
        let wishes = Wishes {
            purge: rng.bool(),
            keep: rng.u8(..4) == 0,
            keep_record: !is_environment && rng.u8(..4) == 0,
            worker_copies_marks: rng.bool(),
        };
        let mut scenario = Self::of_one_step(Stack);
        scenario.policy.keep = is_environment || rng.u8(..5) == 0;
        scenario.policy.keep_on_failure = !is_environment && rng.u8(..5) == 0;
        scenario.policy.suspend_on_signal = rng.bool();
        let choices = [Stack, Stack, Kubernetes, Kubernetes, Command, Command, Queue];
        let mut kinds = Vec::from_iter((0..rng.u8(1..4)).filter_map(|_| rng.choice(choices)));
        let calls_aws = rng.u8(..4) == 0;
        if calls_aws {
            kinds[0] = Command;
        }
        let secret = [WORD, BUCKET].get(rng.usize(..8)).copied();
        Self { wishes, secret, is_environment, calls_aws, kinds, ..scenario }
    }

    pub fn of_one_step(kind: StepKind) -> Self {
        let policy = Policy {
            settle: SETTLE,
            request_timeout: REQUEST_TIMEOUT,
            teardown_timeout: STEP_TIMEOUT,
            ..Policy::default()
        };
        let wishes = Wishes::default();
        Self {
            wishes,
            secret: None,
            is_environment: false,
            calls_aws: false,
            policy,
            kinds: vec![kind],
        }
    }

    /// Draws the run file and all that it refers to.
    pub fn files(&self, rng: &mut Rng) -> Files {
        let (mut files, wishes) = (Files::new(), self.wishes);
        let dropped = rng.usize(..=self.kinds.len());
        let may_drop = self.is_environment && self.kinds.len() > 1;
        let has_the_roaming_claim = rng.usize(..=self.kinds.len());
        for (index, kind) in self.kinds.iter().enumerate().filter(|it| !may_drop || it.0 != dropped)
        {
            let mut is_renamed = || self.is_environment && rng.u8(..5) == 0;
            let id = format!("{}{index}", if is_renamed() { 't' } else { 's' });
            let name = format!("{WORD}{index}{}", if is_renamed() { 'b' } else { 'a' });
            let mut needs = Vec::new();
            let mut may_share = None;
            for (position, earlier) in (0..).zip(&files).filter(|_| rng.bool()) {
                needs.push(StepId(position));
                may_share = may_share.or(Some(earlier).filter(|it| it.spec.kind == *kind));
            }
            // Two steps may only name the same thing if one needs the other, and then updates it.
            let updated = may_share.and_then(|earlier| earlier.declares().into_iter().next());
            let work = match kind {
                StepKind::Stack => self.stack(rng, &name, updated),
                StepKind::Kubernetes => {
                    self.objects(rng, &name, updated, index == has_the_roaming_claim)
                }
                StepKind::Queue => self.queue(rng, &name),
                _ => command(&name, self.calls_aws || rng.bool(), self.calls_aws),
            };
            let once = !self.is_environment && rng.u8(..3) == 0;
            let spec = StepDefinition {
                id,
                kind: *kind,
                needs,
                cluster: Some("main".into()).filter(|_| *kind != StepKind::Stack),
                timeout: STEP_TIMEOUT,
                retries: u32::from(!once && *kind == StepKind::Command && rng.bool()),
                once,
                open_claim: *kind == StepKind::Command,
                purge: wishes.purge,
                keep: Vec::from_iter(wishes.keep.then(|| BUCKET.into())),
                keep_record: wishes.keep_record,
                track: work.program().is_some_and(|it| it.track),
                shared: vec!["PriorityClass".into()],
                ..StepDefinition::default()
            };
            files.push(Step { spec, work: Arc::new(work) });
        }
        files
    }

    fn stack(&self, rng: &mut Rng, name: &str, updated: Option<Address>) -> Work {
        let bucket = ["", "Uploads", "Uploads!"][rng.usize(..3)];
        // `keep` only spares what the stack leaves.
        let bucket = if self.wishes.keep && !bucket.is_empty() { "Uploads!" } else { bucket };
        let [function, hook] = [("Function", 2), ("Hook", 5)]
            .map(|(id, odds)| if rng.u8(..odds) == 0 { id } else { "" });
        let (output_prefix, after, parameters, tags, capabilities, facts) = Default::default();
        let members = ["Queue", bucket, function, hook].into_iter().filter(|id| !id.is_empty());
        let members = members.map(|id| {
            let deletion_policy =
                if id.ends_with('!') { fact::Policy::Retain } else { fact::Policy::Delete };
            (
                id.trim_end_matches('!').into(),
                DeclaredMember { kind: String::new(), deletion_policy },
            )
        });
        let template = ["Queue", bucket, function, hook].join(" ");
        Work::Stack(Arc::new(StackWork {
            address: updated.unwrap_or_else(|| Address::new(kind::STACK, &region(), name)),
            output_prefix,
            after,
            template_digest: quittance_ledger::digest(&template),
            template: Template::Inline(template),
            parameters,
            tags,
            capabilities,
            execution_role: None,
            notification_arns: Vec::new(),
            no_echo: Vec::new(),
            reviewed: false,
            policy: None,
            declared: Declared { is_read: true, members: members.collect(), ..Declared::default() },
            facts,
        }))
    }

    fn objects(&self, rng: &mut Rng, name: &str, updated: Option<Address>, roams: bool) -> Work {
        let own = |kind| Address::new(kind, &cluster(), format!("ns/{name}"));
        let mut addresses = vec![updated.unwrap_or_else(|| own("ConfigMap"))];
        let claim = |name: String| Address::new(volumes::VOLUME_CLAIM, &cluster(), name);
        addresses.extend(Some(shared_object()).filter(|_| rng.bool()));
        addresses.extend(roams.then(|| claim("ns/roaming".into())));
        if rng.u8(..3) == 0 {
            addresses.extend([
                Address::new(NAMESPACE, &cluster(), name),
                claim(format!("{name}/files")),
            ]);
        }
        addresses.extend(
            [own(job::KIND), own(volumes::STATEFUL_SET)].into_iter().filter(|_| rng.bool()),
        );
        let objects = addresses.into_iter().map(|address| {
            let digest = self.is_environment.then(|| rng.u8(..2).to_string());
            let body = Arc::new(json!({"metadata": {"annotations": {MANIFEST_DIGEST: digest}}}));
            let is_workload = [job::KIND, volumes::STATEFUL_SET].contains(&&*address.kind);
            let is_late = is_workload || address.namespace() == Some(name);
            let turn = Turn { wave: usize::from(is_late), ..Turn::default() };
            ObjectWork { address, body, source: String::new(), turn }
        });
        Work::Kubernetes(KubernetesWork { objects: objects.collect(), wait: true })
    }

    fn queue(&self, rng: &mut Rng, name: &str) -> Work {
        let (body, facts) = Default::default();
        Work::Queue(QueueWork {
            record: Creation {
                address: Address::new(kind::QUEUE_RECORD, &region(), name),
                body,
                facts,
            },
            wait: rng.bool(),
            worker_copies_marks: self.wishes.worker_copies_marks,
            submit: None,
            cancel: None,
        })
    }

    pub fn ends_by_itself(&self) -> bool {
        !self.policy.keep
    }

    pub fn opening(&self, files: &Files) -> Opening {
        let access = ClusterAccess::InCluster;
        let pin = Some(ClusterPin { access: access.clone(), namespace_uids: Default::default() });
        let (namespaces, kinds, after) = Default::default();
        Opening {
            run: "simulated".into(),
            uid: UID.into(),
            secrets: Vec::from_iter(self.secret.map(|_| SECRET.into())),
            policy: self.policy.clone(),
            scope: Scope {
                aws: Some(AwsScope { regions: vec!["region".into()], ..AwsScope::default() }),
                clusters: [("main".into(), Cluster { access, namespaces, kinds, after, pin })]
                    .into(),
            },
            steps: files.iter().map(|step| step.spec.stored_spec()).collect(),
            ..Opening::default()
        }
    }

    /// What follows the opening in the first commit.
    pub fn settings(&self, files: &Files) -> Vec<Event> {
        let steps = Vec::from_iter(files.iter().map(|step| step.spec.clone()));
        let environment =
            self.is_environment.then(|| Event::EnvironmentOpened { name: "it".into() });
        environment
            .into_iter()
            .chain(quittance_ledger::stored::settings(&steps, &Default::default(), None))
            .collect()
    }

    pub fn revision(&self, files: &Files, state: &State) -> Event {
        let mut unused = (state.steps.len() as u32..).map(StepId);
        let number =
            |it: &Step| state.step_named(&it.spec.id).map(|it| it.id).or_else(|| unused.next());
        let numbers = Vec::from_iter(files.iter().filter_map(number));
        let steps = files.iter().zip(&numbers).map(|(step, number)| {
            let needs = step.spec.needs.iter().map(|it| numbers[it.0 as usize]).collect();
            (*number, StepDefinition { needs, ..step.spec.clone() })
        });
        Event::Revised(Revision::new(self.opening(files), steps).into())
    }
}

fn command(name: &str, track: bool, tracks_aws: bool) -> Work {
    let argv = vec!["tool".into(), format!("ns/{name}")];
    Work::Command(Arc::new(CommandWork {
        argv,
        written: name.into(),
        track,
        tracks_aws,
        timeout: STEP_TIMEOUT,
        ..Default::default()
    }))
}
