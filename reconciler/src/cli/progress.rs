//! Progress on standard error: a live status line on a terminal, plain lines anywhere else.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use quittance_ledger::{Answer, Event, Operation, Origin, Outcome, Place, ResourceId};
use quittance_planner::context::stays_up;
use quittance_replay::{Resource, State, narrate, narrate_briefly, printable};

use super::screen::Screen;
use super::waits::{Waits, describe};
use crate::Observer;
use crate::cloud::fact;
use crate::locks::locked;

/// How long standard error may go unread before the command ends without showing the rest.
const READER_PATIENCE: Duration = Duration::from_secs(3);

const TICK: Duration = Duration::from_millis(100);
/// Beyond this many resources, only what goes wrong with one gets a line.
const MAX_NARRATED: usize = 200;

pub struct Progress {
    pub screen: Arc<Screen>,
    is_verbose: bool,
    /// Several runs are worked on at once, so each line says which it is about.
    names_runs: bool,
    began: Instant,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The command that finishes what this process is doing.
    finishing_command: Option<String>,
    waits: Waits,
    /// Server warnings that have been shown, and are not repeated.
    warnings: HashSet<String>,
    narrated: HashSet<ResourceId>,
}

impl Progress {
    pub fn start(is_verbose: bool, names_runs: bool) -> Arc<Self> {
        let (screen, began, seen) = (Screen::new().into(), Instant::now(), Mutex::default());
        let progress = Arc::new(Self { screen, is_verbose, names_runs, began, seen });
        let ticking = progress.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(TICK);
                ticking.show_waits();
            }
        });
        progress
    }

    fn show_waits(&self) {
        let waits = &mut self.seen().waits;
        if self.screen.is_live && !waits.is_empty() {
            self.screen.status(printable(&waits.live_line()).into());
        } else if !self.screen.is_lent() {
            waits.take_due_lines().iter().for_each(|line| self.timed(line));
        }
    }

    fn about(&self, state: &State, text: String) -> String {
        if self.names_runs && !text.is_empty() {
            format!("{}: {text}", state.opening.run)
        } else {
            text
        }
    }

    pub fn line(&self, text: &str) {
        self.screen.line(text);
    }

    /// Ends the status line and waits for pending progress, so that it precedes the next output.
    pub fn clear(&self) {
        self.seen().waits = Waits::default();
        self.screen.finish(READER_PATIENCE);
    }

    /// Returns the command that finishes the run to which this process last attached.
    pub fn finishing_command(&self) -> Option<String> {
        self.seen().finishing_command.clone()
    }

    fn timed(&self, text: &str) {
        let seconds = self.began.elapsed().as_secs();
        self.line(&format!("[{:02}:{:02}] {}", seconds / 60, seconds % 60, printable(text)));
    }

    fn is_narrated(&self, resource: ResourceId) -> bool {
        let narrated = &mut self.seen().narrated;
        narrated.contains(&resource) || narrated.len() < MAX_NARRATED && narrated.insert(resource)
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        locked(&self.seen)
    }
}

fn is_a_tools_call(resource: &Resource) -> bool {
    matches!(resource.address.place, Place::Region(_))
        && resource.request.as_ref().is_some_and(|it| it.by_tool)
}

/// Says whether the counts and the summary tell enough of `event`. A one-line run's command reports
/// its own work.
fn is_detail(event: &Event, state: &State) -> bool {
    let is_routine_in_one_line = match event {
        Event::Absent { .. } | Event::RegionJoined { .. } | Event::ClusterJoined { .. } => {
            return true;
        }
        Event::Found { origin, .. } => !matches!(origin, Origin::Sighted { .. }),
        Event::Answered { resource, .. } => {
            state.resource(*resource).request.as_ref().is_some_and(|it| it.by_tool)
        }
        Event::StepFinished { outcome, .. } => *outcome != Outcome::Aborted,
        Event::Bound { .. }
        | Event::Excepted { .. }
        | Event::StepStarted { .. }
        | Event::TeardownStarted { .. }
        | Event::EnvironmentOpened { .. }
        | Event::PruningStarted { .. } => true,
        _ => false,
    };
    is_routine_in_one_line && state.opening.is_one_line()
}

impl Observer for Progress {
    fn event(&self, event: &Event, state: &State) {
        tracing::debug!(run = state.opening.run, "{}", printable(&narrate(event, state)));
        if matches!(
            event,
            Event::Attached(_)
                | Event::StepStarted { .. }
                | Event::StepFinished { .. }
                | Event::TeardownStarted { .. }
        ) {
            let command =
                if stays_up(state) && !state.is_torn_down() { "resume" } else { "teardown" };
            self.seen().finishing_command = Some(format!("{command} {}", state.opening.run));
        }
        if matches!(event, Event::StepFinished { .. } | Event::Stopped { .. }) {
            self.seen().waits.end(&state.opening.run);
        }
        let shown = match event {
            _ if !self.is_verbose && is_detail(event, state) => false,
            Event::Opened(opening) if opening.is_one_line() => {
                return self.timed(&format!("quittance is tracking this as run {}", opening.run));
            }
            Event::Attached(_) => state.first_actor.is_some(),
            Event::Dropped { resource } | Event::Reassigned { resource, .. } => {
                self.is_narrated(*resource)
            }
            Event::Bound { resource, .. } | Event::Absent { resource, .. } => {
                !state.resource(*resource).is(quittance_ledger::kind::PROCESSES)
                    && self.is_narrated(*resource)
            }
            Event::Answered {
                resource,
                operation: Operation::Update,
                answer: Answer::Accepted,
                evidence,
            } if state.revision() > 1 && !evidence.contains_key(fact::WARNING.0) => {
                self.is_narrated(*resource)
            }
            // The tool shows AWS's refusals itself, and often expects them.
            Event::Answered {
                resource, answer: Answer::Refused(_) | Answer::Deferred(_), ..
            } if is_a_tools_call(state.resource(*resource)) => false,
            Event::Answered { answer, evidence, .. } => {
                let is_news = |warning: &String| self.seen().warnings.insert(warning.clone());
                *answer != Answer::Accepted || evidence.get(fact::WARNING.0).is_some_and(is_news)
            }
            Event::Found { origin, .. } => !matches!(origin, Origin::Derived { .. }),
            Event::Pruned { .. } => {
                state.steps.iter().any(|it| it.dropped && !it.pruned)
                    || state.resources.iter().any(|it| it.dropped && !it.pruned)
            }
            Event::Scanned(scan) => scan.failure.is_some(),
            Event::Claimed { .. }
            | Event::Intended { .. }
            | Event::Noted { .. }
            | Event::InputsPinned { .. } => false,
            Event::Released { .. }
            | Event::Baselined { .. }
            | Event::Stopped { .. }
            | Event::RulesAdopted(_)
            | Event::Sealed { .. }
            | Event::Signed(_) => false,
            other => !quittance_ledger::stored::is_setting(other),
        };
        if shown {
            let words = if self.is_verbose { narrate } else { narrate_briefly };
            self.timed(&self.about(state, words(event, state)));
        }
    }

    fn waiting(&self, waits: &BTreeMap<String, String>, state: &State) {
        self.seen().waits.set(&state.opening.run, self.about(state, describe(waits, state)));
    }

    fn terminal_is_lent(&self, is_lent: bool) {
        self.seen().waits = Waits::default();
        if is_lent { self.screen.lend(READER_PATIENCE) } else { self.screen.take_back() }
    }

    fn note(&self, text: &str) {
        text.lines().for_each(|line| self.timed(&format!("note: {line}")));
    }

    fn output(&self, step: &str, line: &str) {
        self.line(&format!("{step} | {}", printable(line)));
    }
}
