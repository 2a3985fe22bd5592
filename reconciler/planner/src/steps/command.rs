//! A `command` step: run a program once, prove its processes gone, and bind what it marked.

use std::sync::Arc;

use quittance_ledger::{Answer, Evidence, Operation, Outcome, fact};
use quittance_replay::{Resource, Step};

use super::approval::{Details, SCRIPT_DETAIL, detail, each};
use super::{StepRules, attempts};
use crate::context::{Freshness, Halt, Planner, Progress, at_rest, attempt, requests};
use crate::deletion_guard::contents;
use crate::ownership::claims::{self, start_command};
use crate::ownership::open_claims;
use crate::pruning::left_by_dropped_commands;
use crate::teardown::removal;
use crate::world::calls::PURGES_BY_DEFAULT;
use crate::world::processes::{
    self, CLEANUP, CUT_SHORT, CutShort, OUTPUT, PRODUCED, SCRIPT, USES_AWS, WRITTEN, has_ended,
};
use crate::world::{CommandWork, Marks, Request};
use crate::{command_requests, scans};

const AWS_TOOLS: &str = "aws cdk eksctl pulumi sam serverless terraform terragrunt tofu";

impl StepRules for Arc<CommandWork> {
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
        let claim = open_claims::claim(p, step)?;
        let ran = run(p, step, self, requests::marks(p, claim))?;
        if CUT_SHORT.of(ran).is_none() {
            p.note(claim, [open_claims::HOLDER_ENDED.set()])?;
        }
        let (ended, is_tracked) = (ran.settled.unwrap_or_default(), self.track || self.tracks_aws);
        if is_tracked {
            command_requests::conclude(p, step, ended)?;
        }
        // This cannot wait for the next command, which may replace the marks or take them off.
        // Teardown sweeps again, so a failure here need not stop the steps.
        at_rest(scans::sweep(p, Freshness::after(ended)))?;
        // A request to stop what it left running takes the place of the one that ran it.
        let run = ran.request.as_ref().filter(|it| it.operation == Operation::Run);
        let started = run.map_or(ran.bound, |it| it.sent);
        // A later writer cannot tell how long after the end it has come.
        if !self.track && started > p.state.attached {
            at_rest(contents::note_work_of(p, claim, Some(started.at), ended))?;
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
        let tracked = vec![detail("tracked", self.track || self.tracks_aws)];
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
}

/// Runs the command once per attempt and proves its processes gone. Their facts say how it ended.
pub(super) fn run<'a>(
    p: &mut Planner<'a>,
    step: &'a Step,
    command: &Arc<CommandWork>,
    marks: Marks,
) -> Progress<&'a Resource> {
    let started =
        processes::of(p.state, step).find(|it| it.attempt == step.attempt && it.request.is_some());
    if started.is_none_or(|processes| p.busy.contains(&processes.id)) {
        p.plan.waits.insert(step.spec.id.clone(), "its command to end".into());
    }
    let Some(processes) = started else {
        let is_revisable = p.state.environment.is_some() && !command.written.is_empty();
        let mut facts = Evidence::from_iter(is_revisable.then(|| WRITTEN.is(&command.written)));
        facts.extend(command.cleanup.as_ref().map(|cleanup| CLEANUP.is(&cleanup.written)));
        facts.extend(names_an_aws_tool(command).then(|| USES_AWS.set()));
        facts.extend(command.is_tracked_by_default.then(|| fact::TRACKED_BY_DEFAULT.set()));
        facts.extend(command.purges_by_default.then(|| PURGES_BY_DEFAULT.set()));
        facts.extend(processes::tracking_facts(command));
        facts.extend(command.scripts.iter().map(|(path, digest)| SCRIPT.is(path, digest)));
        let processes = claims::claim(p, step, &processes::address(p.state, step), &facts)?;
        let log_name = format!("{}-{}-{}", p.state.opening.run, step.spec.id, step.attempt);
        let watched = left_by_dropped_commands(p.state, step);
        let command = Arc::new(CommandWork {
            watched,
            handed_out: open_claims::nonces(p.state, step),
            ..CommandWork::clone(command)
        });
        return start_command(p, processes, Request::Run { command, marks, log_name });
    };
    p.idle(processes)?;
    let end_is_known = has_ended(processes);
    match processes.request.as_ref().and_then(|request| request.answer.as_ref()) {
        Some(Answer::Refused(cause)) if !end_is_known => Err(Halt::Failed(cause.clone())),
        _ if !end_is_known || CUT_SHORT.of(processes) == Some(CutShort::Signal) => {
            attempt::finish(p, step, Outcome::Aborted, "it was interrupted", Evidence::new())
        }
        _ => {
            let deadline = processes.touched.at.max(p.state.attached.at) + p.patience_of(step);
            removal::remove(p, processes, deadline).map(|()| processes)
        }
    }
}

/// It only matters if the command has a cleanup.
fn names_an_aws_tool(command: &CommandWork) -> bool {
    let arguments = command.cleanup.iter().flat_map(|it| it.argv.iter().chain(&command.argv));
    let mut words = arguments
        .flat_map(|argument| argument.split(|it: char| it.is_whitespace() || "/;&|(".contains(it)));
    words.any(|word| AWS_TOOLS.split(' ').any(|tool| tool == word))
}
