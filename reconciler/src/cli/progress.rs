//! Progress on standard error: a live status line on a terminal, plain lines anywhere else.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use quittance_ledger::{Answer, Event, Operation, Place, ResourceId};
use quittance_planner::context::stays_up;
use quittance_replay::{Resource, State, narrate, printable};

use super::screen::Screen;
use crate::Observer;
use crate::cloud::fact;

/// How long standard error may go unread before the command ends without showing the rest.
const READER_PATIENCE: Duration = Duration::from_secs(3);

/// A wait is only worth a line of a log once it has lasted this long.
const FIRST_REMINDER: Duration = Duration::from_secs(3);
const REMINDER: Duration = Duration::from_secs(30);
/// Beyond this many resources, only what goes wrong with one gets a line.
const MAX_NARRATED: usize = 200;

pub struct Progress {
    pub screen: Arc<Screen>,
    began: Instant,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The command that finishes what this process is doing.
    finishing_command: Option<String>,
    /// The wait that was last shown for each step, and when.
    waits: BTreeMap<String, (String, Instant)>,
    /// Server warnings that have been shown, and are not repeated.
    warnings: HashSet<String>,
    narrated: HashSet<ResourceId>,
}

impl Progress {
    pub fn new() -> Self {
        Self { screen: Screen::new().into(), began: Instant::now(), seen: Mutex::default() }
    }

    pub fn line(&self, text: &str) {
        self.screen.line(text);
    }

    /// Ends the status line and waits for pending progress, so that it precedes the next output.
    pub fn clear(&self) {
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
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_a_tools_call(resource: &Resource) -> bool {
    matches!(resource.address.place, Place::Region(_))
        && resource.request.as_ref().is_some_and(|it| it.by_tool)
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
        let shown = match event {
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
            Event::Found { origin, .. } => {
                !matches!(origin, quittance_ledger::Origin::Derived { .. })
            }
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
            self.timed(&narrate(event, state));
        }
    }

    fn waiting(&self, waits: &BTreeMap<String, String>) {
        let describe = |(step, what): (&String, &String)| format!("{step} is waiting for {what}");
        if self.screen.is_live {
            let text = waits.iter().map(describe).collect::<Vec<_>>().join(" | ");
            return self.screen.status(printable(&text).into_owned());
        }
        let mut seen = self.seen();
        for (step, what) in waits {
            let (said, when) =
                seen.waits.entry(step.clone()).or_insert_with(|| (String::new(), Instant::now()));
            if when.elapsed() >= if said == what { REMINDER } else { FIRST_REMINDER } {
                (*said, *when) = (what.clone(), Instant::now());
                self.timed(&describe((step, what)));
            }
        }
    }

    fn note(&self, text: &str) {
        self.timed(&format!("note: {text}"));
    }

    fn output(&self, step: &str, line: &str) {
        self.line(&format!("{step} | {}", printable(line)));
    }
}
