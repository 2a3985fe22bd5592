//! Progress on standard error: a live status line on a terminal, plain lines anywhere else.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use quittance_ledger::{Answer, Event};
use quittance_replay::{State, narrate, printable};

use crate::Observer;

/// A wait is only worth a line of a log once it has lasted this long.
const FIRST_REMINDER: Duration = Duration::from_secs(3);
const REMINDER: Duration = Duration::from_secs(30);
/// Beyond this many resources, only what goes wrong with one gets a line.
const MAX_NARRATED: u32 = 200;

pub struct Progress {
    spinner: Option<ProgressBar>,
    began: Instant,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    run: Option<String>,
    /// What each step was last said to wait for, and when.
    waits: BTreeMap<String, (String, Instant)>,
}

impl Progress {
    pub fn new() -> Self {
        let plain = ["CI", "RUST_LOG"].iter().any(|name| std::env::var_os(name).is_some());
        let spinner = (std::io::stderr().is_terminal() && !plain).then(|| {
            let style = ProgressStyle::with_template("{spinner:.cyan} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr()).with_style(style)
        });
        Self {
            spinner: spinner.filter(|it| !it.is_hidden()),
            began: Instant::now(),
            seen: Mutex::default(),
        }
    }

    /// A closed pipe must not stop a teardown, so a line that cannot be written is dropped.
    pub fn line(&self, text: &str) {
        let write = || _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
        match self.spinner.as_ref().filter(|spinner| !spinner.is_finished()) {
            Some(spinner) => spinner.suspend(write),
            None => write(),
        }
    }

    pub fn clear(&self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }

    /// The run that was last written to.
    pub fn run(&self) -> Option<String> {
        self.seen().run.clone()
    }

    fn timed(&self, text: &str) {
        let seconds = self.began.elapsed().as_secs();
        self.line(&format!("[{:02}:{:02}] {}", seconds / 60, seconds % 60, printable(text)));
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Progress {
    fn event(&self, event: &Event, state: &State) {
        tracing::debug!(run = state.opening.run, "{}", printable(&narrate(event, state)));
        let shown = match event {
            Event::Attached(_) => {
                self.seen().run = Some(state.opening.run.clone());
                state.first_actor.is_some()
            }
            Event::Bound { resource, .. } | Event::Absent { resource, .. } => {
                resource.0 < MAX_NARRATED
                    && !state.resource(*resource).is(quittance_ledger::kind::PROCESSES)
            }
            Event::Answered { answer, .. } => *answer != Answer::Accepted,
            Event::Found { origin, .. } => {
                !matches!(origin, quittance_ledger::Origin::Derived { .. })
            }
            Event::Scanned(scan) => scan.failure.is_some(),
            Event::Claimed { .. }
            | Event::Intended { .. }
            | Event::Noted { .. }
            | Event::InputsPinned { .. } => false,
            Event::Released { .. }
            | Event::Baselined { .. }
            | Event::Stopped { .. }
            | Event::Signed(_) => false,
            _ => true,
        };
        if shown {
            self.timed(&narrate(event, state));
        }
    }

    fn waiting(&self, waits: &BTreeMap<String, String>) {
        let describe = |(step, what): (&String, &String)| format!("{step} is waiting for {what}");
        if let Some(spinner) = &self.spinner {
            let text = waits.iter().map(describe).collect::<Vec<_>>().join(" | ");
            if !text.is_empty() || spinner.message().is_empty() {
                spinner.set_message(if text.is_empty() {
                    "working".into()
                } else {
                    printable(&text).into_owned()
                });
                spinner.enable_steady_tick(Duration::from_millis(120));
            }
            return;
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

    fn output(&self, step: &str, line: &str) {
        self.line(&format!("{step} | {}", printable(line)));
    }
}
