//! Checks a journal's times against each other, and against those that its servers gave.

use std::time::Duration;

use quittance_ledger::{Event, Place, Record, Time};

use crate::State;

/// The most by which honest clocks differ. AWS refuses a request from one that is further off.
const TOLERANCE: Duration = Duration::from_secs(15 * 60);

pub fn is_well_before(time: Time, other: Time) -> bool {
    time + TOLERANCE < other
}

pub fn are_close(one: Time, other: Time) -> bool {
    !is_well_before(one, other) && !is_well_before(other, one)
}

#[derive(Clone)]
pub struct Misdating {
    pub text: String,
    /// When the other evidence says that the run was under way.
    pub really: Time,
}

/// The first misdating of each sort.
#[derive(Default)]
pub struct Times {
    /// A writer never dates an event before the one that it follows, whatever its clock says.
    pub disorder: Option<Misdating>,
    pub against_servers: Option<Misdating>,
}

impl Times {
    pub fn follow(&mut self, record: &Record, before: &State) {
        let (seq, at, previous) = (record.head.seq, record.entry.at, before.last_event);
        if at < previous && seq > 1 && self.disorder.is_none() {
            let text = format!("event {seq} is dated {at}, and the one before it {previous}");
            self.disorder = Some(Misdating { text, really: previous });
        }
        if self.against_servers.is_none() {
            self.against_servers = contrary_time(&record.entry.event, at, before).map(|really| {
                let text =
                    format!("event {seq} is dated {at}, and a server's time in it is {really}");
                Misdating { text, really }
            });
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Misdating> {
        self.disorder.iter().chain(&self.against_servers)
    }
}

/// Returns a server's time in `event` that does not fit the event's own time.
fn contrary_time(event: &Event, at: Time, before: &State) -> Option<Time> {
    match event {
        Event::Claimed { open_since, .. } => {
            let servers = open_since.iter().filter(|(place, _)| *place != Place::Ledger);
            servers.map(|(_, time)| *time).find(|time| !are_close(*time, at))
        }
        Event::Bound { resource, created, .. } => {
            let claimed = before.resources.get(resource.0 as usize)?.recorded.at;
            created.filter(|it| is_well_before(at, *it) || is_well_before(*it, claimed))
        }
        // What is found may be of any age.
        Event::Found { created, .. } => created.filter(|it| is_well_before(at, *it)),
        _ => None,
    }
}
