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

/// What one attempt of a step is to do.
#[derive(Debug)]
pub enum Work {
    Stack(Arc<StackWork>),
    Cdk(CdkWork),
    Kubernetes(KubernetesWork),
    Queue(QueueWork),
    Command(Arc<CommandWork>),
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

/// A resource that one conditional request creates.
#[derive(Debug)]
pub struct Creation {
    pub address: Address,
    pub body: Arc<Value>,
    /// Recorded with its claim.
    pub facts: Evidence,
}

/// Asks for an attempt's work, which follows from the run file and these fields.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub step: StepId,
    /// The step's id in the run file.
    pub id: String,
    /// Counted from 1.
    pub number: u32,
    /// The rules that it started under.
    pub rules: Rules,
    /// Those of the steps that have passed.
    pub outputs: Outputs,
    /// The run's marks, with the nonce of the attempt's open claim if it has one.
    pub marks: Marks,
    /// The run is an environment, so a later revision must be able to tell what has changed.
    pub revisable: bool,
    /// The inputs that the run has pinned so far, each with its digest.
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

fn outputs_of(state: &State, has_passed: fn(&Step) -> bool) -> Outputs {
    let passed = state.current_steps().filter(|step| has_passed(step));
    passed.map(|step| (step.spec.id.clone(), step.outputs.clone())).collect()
}

#[derive(Debug)]
pub struct StackWork {
    pub address: Address,
    pub output_prefix: String,
    /// The positions, in the same step, of the stacks that must be deployed first.
    pub after: Vec<usize>,
    pub template: Template,
    /// The SHA-256 of the template's file.
    pub template_digest: String,
    pub parameters: Evidence,
    /// The names of the parameters that the template marks `NoEcho`.
    pub no_echo: Vec<String>,
    /// Besides the marks.
    pub tags: Evidence,
    pub capabilities: Vec<String>,
    /// The ARN of the role that CloudFormation acts under.
    pub execution_role: Option<String>,
    /// The topics that get the stack's events.
    pub notification_arns: Vec<String>,
    /// Someone must approve the change set, and so must see the changes of nested stacks too.
    pub reviewed: bool,
    /// The stack policy, as JSON.
    pub policy: Option<String>,
    pub declared: Declared,
    /// Recorded with the stack's claim.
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

/// How a template reaches CloudFormation.
#[derive(Debug)]
pub enum Template {
    /// Sent with the request.
    Inline(String),
    /// Published with the step's assets, at this `bucket/key`.
    Published(String),
    /// Uploaded first, as a claimed resource.
    Staged(Creation),
}

impl Template {
    /// Returns the address of the object that it is uploaded to, if the run uploads it.
    pub fn staged(&self) -> Option<&Address> {
        if let Self::Staged(object) = self { Some(&object.address) } else { None }
    }
}

#[derive(Debug, Default)]
pub struct CdkWork {
    /// Each stack comes after those that it depends on.
    pub stacks: Vec<Arc<StackWork>>,
    /// Uploads the assets, if there are any.
    pub publish: Option<Arc<CommandWork>>,
    /// Where the assets end up, in the bootstrap stack's bucket and repository.
    pub assets: Vec<Address>,
    /// Inputs that are only known now.
    pub pins: Evidence,
}

#[derive(Debug)]
pub struct KubernetesWork {
    /// In the order of their waves.
    pub objects: Vec<ObjectWork>,
    /// The step only passes once its workloads are ready.
    pub wait: bool,
}

#[derive(Debug)]
pub struct ObjectWork {
    pub address: Address,
    pub body: Arc<Value>,
    /// The manifest's file and line.
    pub source: String,
    pub turn: Turn,
}

/// When an object is sent within its step.
#[derive(Debug, Default)]
pub struct Turn {
    /// The objects of one wave are sent together, once all earlier waves exist.
    pub wave: usize,
    /// It tests the others, so they must be ready.
    pub is_test: bool,
    /// The step's Deployments behind a webhook that names the object's group.
    pub servers: Vec<String>,
    /// Those behind a webhook for any group. They are only waited for after a refusal.
    pub possible_servers: Vec<String>,
}

#[derive(Debug)]
pub struct QueueWork {
    pub record: Creation,
    /// The step only passes once the record has succeeded.
    pub wait: bool,
    /// The worker puts the record's marks on its Jobs, so the claim is an open one.
    pub worker_copies_marks: bool,
    /// Submits the record, in place of a write to the table.
    pub submit: Option<Arc<HttpCall>>,
    /// Cancels it, in place of a write to the table.
    pub cancel: Option<Arc<HttpCall>>,
}

#[derive(Clone, Debug, Default)]
pub struct CommandWork {
    /// The step id under which its output is shown.
    pub step: String,
    pub argv: Vec<String>,
    /// The digest of `run` and `env` before their references were filled in, or empty.
    pub written: String,
    /// The digest of each script that it names, by path.
    pub scripts: Evidence,
    pub folder: PathBuf,
    /// Added to its environment.
    pub env: Evidence,
    /// The cluster that its kubeconfig leads to.
    pub cluster: Option<String>,
    /// Paths that it must write.
    pub produces: Vec<String>,
    pub timeout: Duration,
    /// Its Kubernetes requests go through the gateway.
    pub track: bool,
    /// Its AWS requests do.
    pub tracks_aws: bool,
    /// The run file lists no regions, so a write makes its region part of the scope.
    pub may_join_regions: bool,
    /// The run file has no use for AWS, so the command keeps the region that it would have had.
    pub keeps_its_region: bool,
    /// The run file has no `track` for it.
    pub is_tracked_by_default: bool,
    /// Its step has `purge`, which the run file does not state.
    pub purges_by_default: bool,
    /// It is tracked in Kubernetes, but its text names a kubeconfig of its own.
    pub names_a_kubeconfig: bool,
    /// The run file declares no clusters, so a write makes its cluster part of the scope.
    pub may_join: bool,
    /// The nonces that its step was given. It sees marks with these, since it wrote them itself.
    pub handed_out: Vec<String>,
    /// The salt of a one-line run's command. Only such a command has the terminal.
    pub salt: Option<String>,
    /// A signal that starts a teardown is not passed on to it, since it is part of one.
    pub is_cleanup: bool,
    /// Objects whose reads the gateway notes, each with the key to note it under.
    pub watched: BTreeMap<Address, String>,
    /// Runs when its step is taken down.
    pub cleanup: Option<Arc<CommandWork>>,
}

#[derive(Debug)]
pub struct CheckWork {
    pub source: Source,
    /// CEL expressions that must all hold of the source.
    pub assertions: Vec<String>,
    /// What else they can use: `vars`, `steps`, `run` and `aws`.
    pub variables: BTreeMap<&'static str, Value>,
}

#[derive(Debug)]
pub enum Source {
    /// A GET.
    Http {
        url: String,
        headers: Evidence,
        /// The AWS service and region to sign for.
        sigv4: Option<(String, String)>,
        /// The body is parsed as JSON.
        json: bool,
    },
    Objects {
        place: Place,
        /// As a person would write it.
        kind: String,
        /// `None` is the default namespace.
        namespace: Option<String>,
        name: Option<String>,
        /// All must match.
        labels: Evidence,
    },
}
