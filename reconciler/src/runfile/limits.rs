//! How large the inputs may be. Each limit is checked before the memory for it is taken.

use std::ops::{AddAssign, Sub};

use quittance_ledger::{Chain, Entry, Event, Head, MAX_BODY_BYTES, Opening, Time};
use quittance_planner::world::Work;

pub const MAX_FILE_BYTES: usize = 16 << 20;
pub const MAX_FILE_VALUES: usize = 500_000;
pub const MAX_DEPTH: usize = 100;
/// For all of a run's steps together, since they are in memory at once.
const MAX_RUN: Size = Size { values: 1_500_000, bytes: 128 << 20 };
/// Each byte of a Secret counts this many times, since the value is stored in every
/// form that it could be echoed in.
pub const SECRET_WEIGHT: usize = 64;
/// For the names and settings of one resource, which must fit into a single event.
const MAX_RECORDED_BYTES: usize = 64 << 10;
/// Reserved for the pins, which are added to the opening after it is checked.
const PIN_BYTES: usize = 4000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub values: usize,
    pub bytes: usize,
}

impl Size {
    pub fn of_text(bytes: usize) -> Self {
        Self { values: 0, bytes }
    }

    /// Adds `more` to the size of a run, unless that takes it over the limit.
    pub fn spend(&mut self, more: Self) -> Result<(), String> {
        *self += more;
        if self.values <= MAX_RUN.values && self.bytes <= MAX_RUN.bytes {
            return Ok(());
        }
        Err(format!(
            "with its references filled in, the run is over a limit ({} values, {} MiB of text, or {} MiB in Secrets); split it",
            MAX_RUN.values,
            MAX_RUN.bytes >> 20,
            (MAX_RUN.bytes / SECRET_WEIGHT) >> 20
        ))
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, more: Self) {
        (self.values, self.bytes) = (self.values + more.values, self.bytes + more.bytes);
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, less: Self) -> Self {
        Self { values: self.values - less.values, bytes: self.bytes - less.bytes }
    }
}

pub fn can_be_recorded(event: Event) -> bool {
    Chain::resume(Head::default(), 0).extend(&Entry { at: Time::now(), event }, true).is_ok()
}

/// Fails if a step's options, or a cluster's, would be too large to record.
pub fn check_settings(mut settings: impl Iterator<Item = Event>) -> Result<(), String> {
    let why = || format!("a `shared` or an `ignore` is over {} KB; use `*`", MAX_BODY_BYTES / 1000);
    if settings.all(can_be_recorded) { Ok(()) } else { Err(why()) }
}

/// Fails if the run's first event would be too large to record.
pub fn check_opening(opening: &Opening) -> Result<(), String> {
    let padded = Opening { uid: " ".repeat(PIN_BYTES), ..opening.clone() };
    if can_be_recorded(Event::Opened(padded.into())) {
        return Ok(());
    }
    let largest = opening.vars.iter().max_by_key(|(_, value)| value.len());
    let hint = match largest.filter(|(_, value)| value.len() > PIN_BYTES) {
        Some((name, value)) => {
            format!("the variable {name} has {} bytes, so pass it as a file", value.len())
        }
        None => "shorten them, or split the run".into(),
    };
    Err(format!(
        "the variables, paths and steps are recorded together, and are over the limit of {} KB; {hint}",
        MAX_BODY_BYTES / 1000
    ))
}

/// Fails if a claim of `work`, or its result, would be too large to record.
pub fn check_work(work: &Work) -> Result<(), String> {
    let claims = work.claims().into_iter().map(|(address, facts)| {
        address.kind.len() + address.name.len() + facts.values().map(String::len).sum::<usize>()
    });
    let program = work.program();
    let program = program.map(|it| it.produces.iter().chain(&it.argv[..1]).map(String::len).sum());
    let largest = claims.chain(program).max();
    match largest.filter(|bytes| *bytes > MAX_RECORDED_BYTES) {
        Some(bytes) => Err(format!(
            "a name of this step has {bytes} bytes with its keys and paths, over the limit of 64 KiB"
        )),
        None => Ok(()),
    }
}
