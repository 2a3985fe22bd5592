//! The span of time that a listing or an audit is about.

use clap::Args;
use quittance_ledger::{RunState, Summary, Time};
use serde::Serialize;

#[derive(Args, Clone, Copy, Debug, Default, Serialize)]
pub struct Period {
    /// A time such as 2026-12-01T14:05:00Z, or a day in UTC
    #[arg(long, value_name = "T", value_parser = parse_start)]
    pub since: Option<Time>,
    /// A time, or a day in UTC, which is included
    #[arg(long, value_name = "T", value_parser = parse_end)]
    pub until: Option<Time>,
}

pub fn parse_start(text: &str) -> Result<Time, &'static str> {
    parse_time(text, "00:00:00")
}

pub fn parse_end(text: &str) -> Result<Time, &'static str> {
    parse_time(text, "23:59:59.999")
}

fn parse_time(text: &str, time_of_day: &str) -> Result<Time, &'static str> {
    (text.parse().or_else(|_| format!("{text}T{time_of_day}Z").parse())).map_err(
        |_| "give a day such as 2026-12-01, or a time with its zone such as 2026-12-01T14:05:00Z",
    )
}

impl Period {
    pub fn is_backwards(&self) -> bool {
        self.since.zip(self.until).is_some_and(|(since, until)| since > until)
    }

    pub fn contains(&self, time: Time) -> bool {
        self.overlaps(time, Some(time))
    }

    /// Whether any time from `start` to `end` lies in the period. `None` is no end.
    pub fn overlaps(&self, start: Time, end: Option<Time>) -> bool {
        self.since.zip(end).is_none_or(|(since, end)| end >= since)
            && self.until.is_none_or(|until| start <= until)
    }

    /// Whether the run was open at some time in the period.
    pub fn has(&self, run: &Summary) -> bool {
        self.overlaps(run.opened, (run.state == RunState::Closed).then_some(run.last_event))
    }
}
