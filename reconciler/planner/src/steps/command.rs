//! A `command` step: run a program once, prove its processes gone, and bind what it marked.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::fact::{self, Family, Flag, List, Parsed, Text};
use quittance_ledger::{Address, Answer, Evidence, Operation, Outcome};
use quittance_replay::{Resource, Standing, Step};

use super::approval::{Details, SCRIPT_DETAIL, detail, each};
use super::{StepRules, attempts};
use crate::context::{Freshness, Halt, Planner, Progress, at_rest, requests};
use crate::data::contents;
use crate::kinds::{open_claim, processes};
use crate::ownership::claims;
use crate::pruning::left_by_dropped_commands;
use crate::teardown::removal;
use crate::world::{Marks, Request, Sighting};
use crate::{scans, tracking};

/// By name, these are the outputs that the command wrote.
pub const OUTPUT: Family = Family("output.");
/// By path, these are the digests of what the command produced.
pub const PRODUCED: Family = Family("produced.");
/// The digest of the command as the run file has it, which shows that a step only has a new id.
pub(crate) const WRITTEN: Text = Text("command");
/// The same digest of its cleanup.
pub(crate) const CLEANUP: Text = Text("cleanup");
/// The command or its cleanup names a program whose work the gateway does not see.
pub(crate) const USES_AWS: Flag = Flag("uses_aws");
const AWS_TOOLS: &str = "aws cdk eksctl pulumi sam serverless terraform terragrunt tofu";
/// By path, the digests of the scripts that the command names.
pub const SCRIPT: Family = Family("script.");
/// The servers that the command added to its kubeconfig, and so could reach untracked.
pub const WENT_AROUND: List = List::words("went_around");
/// The command read these objects of dropped steps, or an object of each of these steps.
pub const READ_FROM: List = List::words("read_from");
/// This stopped the command before its own end.
pub const CUT_SHORT: Parsed<CutShort> = Parsed::new("cut_short");

/// A command can be stopped by one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutShort {
    /// Quittance was interrupted, and passed the signal on.
    Signal,
    /// Its time was up.
    Timeout,
}

impl fmt::Display for CutShort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Signal => "signal",
            Self::Timeout => "timeout",
        })
    }
}

impl FromStr for CutShort {
    type Err = ();

    fn from_str(word: &str) -> Result<Self, ()> {
        [Self::Signal, Self::Timeout].into_iter().find(|it| it.to_string() == word).ok_or(())
    }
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

impl StepRules for Arc<CommandWork> {
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
        let claim = open_claim::claim(p, step)?;
        let ran = run(p, step, self, claims::marks(p, claim))?;
        if CUT_SHORT.of(ran).is_none() {
            p.note(claim, [open_claim::HOLDER_ENDED.set()])?;
        }
        if self.track {
            tracking::conclude(p, step)?;
        }
        // This cannot wait for the next command, which may replace the marks or take them off.
        // Teardown sweeps again, so a failure here need not stop the steps.
        let ended = ran.settled.unwrap_or_default();
        at_rest(scans::sweep(p, Freshness::after(ended)))?;
        // A later writer cannot tell how long after the end it has come.
        if !self.track && ran.touched > p.state.attached {
            let started = ran
                .request
                .as_ref()
                .filter(|it| it.operation == Operation::Run)
                .map(|it| it.sent.at);
            at_rest(contents::note_work_of(p, claim, started, ended))?;
        }
        if let Some(failure) = fact::FAILURE.of(ran) {
            return Err(Halt::Failed(failure.into()));
        }
        attempts::pin_inputs(p, step, &PRODUCED.all(ran))?;
        Ok(OUTPUT.all(ran))
    }

    fn details(&self) -> Details {
        let words = |what: &'static str, argv: &[String]| match argv {
            [shell, flags, script] if shell == "sh" && flags == "-ec" => vec![detail(what, script)],
            _ => argv.iter().map(|word| detail(&format!("{what} word"), word)).collect(),
        };
        let cleanup = self.cleanup.as_ref().map(|it| words("cleanup", &it.argv));
        let tracked = vec![detail("tracked", self.track)];
        let scripts = each(SCRIPT_DETAIL, &self.scripts);
        [
            words("run", &self.argv),
            each("env", &self.env),
            cleanup.unwrap_or_default(),
            scripts,
            tracked,
        ]
        .concat()
    }

    fn program(&self) -> Option<&CommandWork> {
        Some(self)
    }
}

/// Runs the command once in this attempt, and proves its processes gone. Their facts say how it ended.
pub(super) fn run<'a>(
    p: &mut Planner<'a>,
    step: &'a Step,
    command: &Arc<CommandWork>,
    marks: Marks,
) -> Progress<&'a Resource> {
    let started =
        processes::of(p.state, step).find(|it| it.attempt == step.attempt && it.request.is_some());
    if started.is_none_or(|processes| p.busy.contains(&processes.id)) {
        p.plan.waits.insert(step.spec.id.clone(), format!("{} to end", command.argv[0]));
    }
    let Some(processes) = started else {
        let is_revisable = p.state.environment.is_some() && !command.written.is_empty();
        let mut facts = Evidence::from_iter(is_revisable.then(|| WRITTEN.is(&command.written)));
        facts.extend(command.cleanup.as_ref().map(|cleanup| CLEANUP.is(&cleanup.written)));
        facts.extend(names_an_aws_tool(command).then(|| USES_AWS.set()));
        facts.extend(command.is_tracked_by_default.then(|| fact::TRACKED_BY_DEFAULT.set()));
        facts.extend(command.scripts.iter().map(|(path, digest)| SCRIPT.is(path, digest)));
        let processes = claims::claim(p, step, &processes::address(p.state, step), &facts)?;
        let log_name = format!("{}-{}-{}", p.state.opening.run, step.spec.id, step.attempt);
        let watched = left_by_dropped_commands(p.state, step);
        let command = Arc::new(CommandWork {
            watched,
            handed_out: open_claim::nonces(p.state, step),
            ..CommandWork::clone(command)
        });
        return start(p, processes, Request::Run { command, marks, log_name });
    };
    p.idle(processes)?;
    let end_is_known = has_ended(processes);
    match processes.request.as_ref().and_then(|request| request.answer.as_ref()) {
        Some(Answer::Refused(cause)) if !end_is_known => Err(Halt::Failed(cause.clone())),
        _ if !end_is_known || CUT_SHORT.of(processes) == Some(CutShort::Signal) => {
            attempts::finish(p, step, Outcome::Aborted, "it was interrupted", Evidence::new())
        }
        _ => {
            let deadline = processes.touched.at.max(p.state.attached.at) + step.spec.timeout;
            removal::remove(p, processes, deadline).map(|()| processes)
        }
    }
}

/// It only matters if the command has a cleanup.
fn names_an_aws_tool(command: &CommandWork) -> bool {
    let arguments = command.cleanup.iter().flat_map(|it| it.argv.iter().chain(&command.argv));
    let mut words =
        arguments.flat_map(|it| it.split(|it: char| it.is_whitespace() || "/;&|(".contains(it)));
    words.any(|word| AWS_TOOLS.split(' ').any(|tool| tool == word))
}

pub(crate) fn has_ended(processes: &Resource) -> bool {
    fact::EXIT_CODE.of(processes).is_some()
}

/// The processes are known by their claim's nonce, so they are owned before the first one starts.
pub(crate) fn start<T>(p: &mut Planner, processes: &Resource, run: Request) -> Progress<T> {
    if processes.standing == Standing::Claimed {
        let nonce = claims::marks(p, processes).claim;
        return claims::bind(p, processes, &Sighting::new(processes.address.clone(), nonce, None));
    }
    requests::send(p, processes, run)
}
