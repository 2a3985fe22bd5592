//! What each kind of step is to do, with every reference in the run file filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::fact::{Policy, Text};
use quittance_ledger::{Address, Evidence, Place, Rules, StepId, digest};
use quittance_replay::{Outputs, State, Step};
use serde_json::{Value, json};

use super::{Cause, HttpCall, Marks, Query};
use quittance_ledger::kind;

/// Stands for an output that no step has given yet. It is valid in any name.
pub const UNKNOWN: &str = "not-known-yet";
/// The kind of the object that a large template is uploaded as.
pub const STAGED_TEMPLATE: &str = "AWS::S3::Object";
const SETTINGS: Text = Text("settings");

static NO_FACTS: Evidence = Evidence::new();

/// One attempt of a step is to do this, with every reference filled in.
#[derive(Debug)]
pub enum Work {
    /// It deploys one stack.
    Stack(Arc<StackWork>),
    /// It deploys the stacks of a CDK app.
    Cdk(CdkWork),
    /// It applies manifests.
    Kubernetes(KubernetesWork),
    /// It submits a record to a queue.
    Queue(QueueWork),
    /// It runs a program.
    Command(Arc<CommandWork>),
    /// It reads something back.
    Check(Arc<CheckWork>),
}

impl Work {
    /// The addresses that the step is known to claim, each with the facts that a read needs.
    pub fn claims(&self) -> Vec<(&Address, &Evidence)> {
        match self {
            Self::Kubernetes(work) => {
                work.objects.iter().map(|it| (&it.address, &NO_FACTS)).collect()
            }
            Self::Queue(work) => vec![(&work.record.address, &work.record.facts)],
            _ => self.stacks().iter().map(|stack| (&stack.address, &stack.facts)).collect(),
        }
    }

    pub fn stacks(&self) -> &[Arc<StackWork>] {
        match self {
            Self::Stack(work) => std::slice::from_ref(work),
            Self::Cdk(work) => &work.stacks,
            _ => &[],
        }
    }

    /// The local program that the step starts.
    pub fn program(&self) -> Option<&CommandWork> {
        match self {
            Self::Command(work) => Some(work),
            Self::Cdk(work) => work.publish.as_deref(),
            _ => None,
        }
    }
}

/// One conditional request creates this.
#[derive(Debug)]
pub struct Creation {
    /// It is created here.
    pub address: Address,
    /// The request carries this.
    pub body: Arc<Value>,
    /// These are recorded with its claim.
    pub facts: Evidence,
}

/// Asks for the work of this attempt, which follows from the run file and these.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// The attempt is one of this step.
    pub step: StepId,
    /// The run file knows the step by this id.
    pub id: String,
    /// It is the attempt of this number, counted from 1.
    pub number: u32,
    /// It started under these rules.
    pub rules: Rules,
    /// The steps that have passed gave these.
    pub outputs: Outputs,
    /// These are the run's marks, with the nonce of the attempt's open claim if it has one.
    pub marks: Marks,
    /// The run is an environment, so a later revision must be able to tell what has changed.
    pub revisable: bool,
    /// The run has pinned these inputs so far, each with its digest.
    pub pins: Vec<(String, String)>,
}

impl Attempt {
    /// Describes the step's latest attempt, as far as that can be done without its open claim.
    pub fn latest(state: &State, step: &Step) -> Self {
        let pins = state.steps.iter().flat_map(|it| &it.pinned_inputs).chain(&state.opening.inputs);
        Self {
            step: step.id,
            id: step.spec.id.clone(),
            number: step.attempt,
            revisable: state.environment.is_some(),
            rules: step.rules,
            outputs: outputs(state),
            marks: Marks::new(&state.opening.uid, ""),
            pins: pins.map(|(name, digest)| (name.clone(), digest.clone())).collect(),
        }
    }

    /// Describes the step's next attempt, supposing that the others give the outputs that they did.
    pub fn next(state: &State, step: &Step) -> Self {
        let (number, outputs) = (step.attempt + 1, outputs_of(state, Step::has_ever_passed));
        let marks = Marks::new(&state.opening.uid, UNKNOWN);
        Self { number, rules: Rules::CURRENT, outputs, marks, ..Self::latest(state, step) }
    }
}

impl Query for Attempt {
    type Subject = StepId;
    type Answer = Arc<Work>;

    fn messages(_: &mut Arc<Work>) -> Vec<&mut Cause> {
        Vec::new()
    }
}

/// A teardown may follow a revision that never reached a step, whose earlier outputs then stand.
pub(crate) fn outputs(state: &State) -> Outputs {
    outputs_of(state, if state.teardown.is_some() { Step::has_ever_passed } else { Step::passed })
}

fn outputs_of(state: &State, counts: fn(&Step) -> bool) -> Outputs {
    let passed = state.current_steps().filter(|step| counts(step));
    passed.map(|step| (step.spec.id.clone(), step.outputs.clone())).collect()
}

/// A stack is to be deployed like this.
#[derive(Debug)]
pub struct StackWork {
    /// The stack is here.
    pub address: Address,
    /// This goes before the names of its outputs.
    pub output_prefix: String,
    /// The stacks at these positions in the same step must be deployed first.
    pub after: Vec<usize>,
    /// Its template is passed in this way.
    pub template: Template,
    /// The template's file has this SHA-256.
    pub template_digest: String,
    /// The template gets these.
    pub parameters: Evidence,
    /// The template marks the parameters of these names `NoEcho`.
    pub no_echo: Vec<String>,
    /// The stack gets these, besides the marks.
    pub tags: Evidence,
    /// The template may use these.
    pub capabilities: Vec<String>,
    /// CloudFormation acts under the role with this ARN.
    pub execution_role: Option<String>,
    /// CloudFormation publishes the stack's events to the topics with these ARNs.
    pub notification_arns: Vec<String>,
    /// Someone must approve the change set, and so must see the changes of nested stacks too.
    pub reviewed: bool,
    /// The stack policy, as JSON.
    pub policy: Option<String>,
    /// What the template declares.
    pub declared: Declared,
    /// These are recorded with the stack's claim.
    pub facts: Evidence,
}

impl StackWork {
    /// Returns the fact by which a dry run can tell that a parameter was left out, or that another
    /// setting has changed. The parameters' values may be secrets, and are not part of it.
    pub fn settings(&self) -> (String, String) {
        let names = Vec::from_iter(self.parameters.keys());
        let settings = json!([names, self.tags, self.execution_role, self.notification_arns]);
        SETTINGS.is(digest(settings.to_string()))
    }
}

/// What can be read from a template without CloudFormation.
#[derive(Debug, Default)]
pub struct Declared {
    /// False until a command has produced the template.
    pub is_read: bool,
    /// By logical id.
    pub members: BTreeMap<String, DeclaredMember>,
    /// A macro, a loop or an include can add members of any logical id.
    pub has_macro: bool,
    /// The outputs that are exported.
    pub exports: Vec<String>,
}

#[derive(Debug)]
pub struct DeclaredMember {
    pub kind: String,
    pub deletion_policy: Policy,
}

impl Declared {
    /// Says whether the stack can have members that are not listed here.
    pub fn has_more(&self) -> bool {
        self.has_macro || self.members.values().any(|it| it.kind == kind::STACK)
    }

    pub(crate) fn certainly_lacks(&self, logical_id: &str) -> bool {
        self.is_read && !self.has_macro && !self.members.contains_key(logical_id)
    }
}

/// A template reaches CloudFormation in one of these ways.
#[derive(Debug)]
pub enum Template {
    /// It is sent with the request.
    Inline(String),
    /// It was published with the step's assets, at this `bucket/key`.
    Published(String),
    /// It is uploaded first, as a claimed resource.
    Staged(Creation),
}

impl Template {
    /// Returns the address of the object that it is uploaded to, if the run uploads it.
    pub fn staged(&self) -> Option<&Address> {
        if let Self::Staged(object) = self { Some(&object.address) } else { None }
    }
}

/// A `cdk` step is to do this.
#[derive(Debug, Default)]
pub struct CdkWork {
    /// Each stack comes after those that it depends on.
    pub stacks: Vec<Arc<StackWork>>,
    /// This command uploads the assets, if there are any.
    pub publish: Option<Arc<CommandWork>>,
    /// The assets end up here, in the bootstrap stack's bucket and repository.
    pub assets: Vec<Address>,
    /// These inputs are only known now.
    pub pins: Evidence,
}

/// A `kubernetes` step is to do this.
#[derive(Debug)]
pub struct KubernetesWork {
    /// The objects come in the order of their waves.
    pub objects: Vec<ObjectWork>,
    /// The step only passes once its workloads are ready.
    pub wait: bool,
}

/// A manifest asks for this object.
#[derive(Debug)]
pub struct ObjectWork {
    /// It is to be here.
    pub address: Address,
    /// It is to look like this.
    pub body: Arc<Value>,
    /// This file and line ask for it.
    pub source: String,
    /// It is sent at this point of its step.
    pub turn: Turn,
}

/// This says when an object is sent within its step.
#[derive(Debug, Default)]
pub struct Turn {
    /// The objects of one wave are sent together, once all earlier waves exist.
    pub wave: usize,
    /// It tests the others, so they must be ready.
    pub is_test: bool,
    /// These Deployments of the step are behind a webhook that names the object's group.
    pub servers: Vec<String>,
    /// These are behind a webhook for any group. They are only waited for after a refusal.
    pub possible_servers: Vec<String>,
}

/// A `queue` step is to do this.
#[derive(Debug)]
pub struct QueueWork {
    /// This is submitted.
    pub record: Creation,
    /// The step only passes once the record has succeeded.
    pub wait: bool,
    /// The worker puts the record's marks on its Jobs, so the claim is an open one.
    pub worker_copies_marks: bool,
    /// This submits the record, in place of a write to the table.
    pub submit: Option<Arc<HttpCall>>,
    /// This cancels it, in place of a write to the table.
    pub cancel: Option<Arc<HttpCall>>,
}

/// A program is to be run like this.
#[derive(Clone, Debug, Default)]
pub struct CommandWork {
    /// Its output is shown under the id of this step.
    pub step: String,
    /// These are the program and its arguments.
    pub argv: Vec<String>,
    /// The digest of `run` and `env` before their references were filled in, or empty.
    pub written: String,
    /// The digest of each script that it names, by path.
    pub scripts: Evidence,
    /// It runs in this folder.
    pub folder: PathBuf,
    /// These are added to its environment.
    pub env: Evidence,
    /// Its kubeconfig leads to this cluster.
    pub cluster: Option<String>,
    /// It must write these paths.
    pub produces: Vec<String>,
    /// It is stopped after this long.
    pub timeout: Duration,
    /// Its Kubernetes requests go through the gateway.
    pub track: bool,
    /// The run file has no `track` for it.
    pub is_tracked_by_default: bool,
    /// The run file declares no clusters, so a write makes its cluster part of the scope.
    pub may_join: bool,
    /// The nonces that its step was given. It sees marks with these, since it wrote them itself.
    pub handed_out: Vec<String>,
    /// A signal that starts a teardown is not passed on to it, since it is part of one.
    pub is_cleanup: bool,
    /// The gateway notes a read of any of these objects, under the word that it has here.
    pub watched: BTreeMap<Address, String>,
    /// This runs when its step is taken down.
    pub cleanup: Option<Arc<CommandWork>>,
}

/// A `check` step is to do this.
#[derive(Debug)]
pub struct CheckWork {
    /// This is read.
    pub source: Source,
    /// These CEL expressions must all hold of it.
    pub assertions: Vec<String>,
    /// They can also use these: `vars`, `steps`, `run` and `aws`.
    pub variables: BTreeMap<&'static str, Value>,
}

/// A check reads one of these.
#[derive(Debug)]
pub enum Source {
    /// It sends a GET.
    Http {
        /// The request goes here.
        url: String,
        /// It has these headers.
        headers: Evidence,
        /// It is signed for this AWS service and region.
        sigv4: Option<(String, String)>,
        /// The body is parsed as JSON.
        json: bool,
    },
    /// It reads Kubernetes objects.
    Objects {
        /// They are in this cluster.
        place: Place,
        /// They are of this kind, as a person would write it.
        kind: String,
        /// They are in this namespace, or else in the default one.
        namespace: Option<String>,
        /// Only the object of this name is read.
        name: Option<String>,
        /// They have all of these labels.
        labels: Evidence,
    },
}
