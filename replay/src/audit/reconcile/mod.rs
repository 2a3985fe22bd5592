//! Reconciles the journals with a cloud's own log, in both directions.

mod claims;
mod cloudtrail;
mod files;
mod kubernetes;
mod matching;

use std::fmt;
use std::path::{Path, PathBuf};

use quittance_ledger::Time;
use serde::Serialize;

use self::claims::Request;
pub use self::claims::{Claims, Gathering};
use self::matching::Matcher;
use super::controls::Control;
use super::workpaper::Finding;
use crate::Error;
use crate::period::Period;
use crate::text::{counted, or_empty};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Kubernetes,
    CloudTrail,
}

trait Logged {
    fn id(&self) -> &str;

    fn time(&self) -> &str;

    /// Names the server as a [`Request`] does, if the log says which it is.
    fn server(&self) -> Option<String>;

    fn identities(&self) -> Vec<&str>;

    fn is_final(&self) -> bool;

    fn is_change(&self) -> bool;

    /// What the request may have been about.
    fn names(&self) -> Vec<String>;

    /// The name of the call, in a log of AWS's.
    fn call(&self) -> &str {
        ""
    }

    fn is_about(&self, kind: &str) -> bool;

    /// Whether it can be the record of `request`, supposing that its id or name fits.
    fn could_be(&self, request: &Request) -> bool;

    /// Whether Quittance makes such a call on the way to `request`, under no id of its own.
    fn goes_with(&self, request: &Request) -> bool;

    fn writes_to(&self, _table: &str) -> bool {
        false
    }

    fn describe(&self) -> String;
}

pub struct Reconciliation {
    pub summary: LogSummary,
    /// Each run that made requests, and whether the log covers them all.
    pub coverage: Vec<(String, bool)>,
    /// The flag is true for one about a journal's own claim, and false for a change in the log.
    pub findings: Vec<(Finding, bool)>,
}

#[derive(Serialize)]
pub struct LogSummary {
    pub control: Control,
    files: usize,
    records: u64,
    from: Option<Time>,
    until: Option<Time>,
    /// Whose changes were looked at.
    identities: Vec<String>,
    matched: usize,
    /// Changes by `identities` that no journal has.
    unexplained: usize,
    /// Requests that the log should have, and lacks.
    missing: usize,
}

impl LogSummary {
    /// A log shows nothing of the time beyond its ends, however much of the period that is.
    pub fn limit(&self) -> String {
        let (from, until) = (or_empty(self.from), or_empty(self.until));
        format!(
            "that a change was made before {from} or after {until}, where the log for `{}` ends",
            self.control
        )
    }
}

impl fmt::Display for LogSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { control, records, matched, unexplained, missing, .. } = self;
        let (files, from, until) =
            (counted(self.files, "file"), or_empty(self.from), or_empty(self.until));
        write!(
            f,
            "{control} read {records} records in {files}, from {from} to {until}: {matched} matched, {unexplained} in no journal, {missing} not in the log"
        )
    }
}

/// Drops the session from the ARN of an assumed role, since each job has its own.
fn principal(identity: &str) -> &str {
    let role = identity.rsplit_once('/').map(|(role, _)| role);
    role.filter(|role| role.contains(":assumed-role/")).unwrap_or(identity)
}

/// Reads the file as each sort of log, and asks all that matching asks of a record by itself. The
/// fuzzer calls this.
pub fn read_log(path: &Path) -> [Result<(), Error>; 2] {
    let ask = |record: &dyn Logged| {
        _ = (record.time().parse::<Time>(), record.identities().into_iter().map(principal).count());
        _ = (
            record.is_change(),
            record.is_about("Pod"),
            record.writes_to("table"),
            record.describe(),
        );
    };
    [kubernetes::read(path, ask), cloudtrail::read(path, ask)]
}

/// Only the log's changes within `period` need explaining.
pub fn reconcile(
    source: Source,
    paths: &[PathBuf],
    claims: &[Claims],
    period: Period,
) -> Result<Reconciliation, Error> {
    let files = files::list(paths)?;
    let read = |mut matcher: Matcher<'_>| -> Result<_, Error> {
        for path in &files {
            let mut untimed = None;
            let take = |record: &dyn Logged| match record.time().parse() {
                Ok(time) => matcher.see(record, time),
                Err(_) => untimed = Some(record.time().to_owned()),
            };
            match source {
                Source::Kubernetes => kubernetes::read(path, take)?,
                Source::CloudTrail => cloudtrail::read(path, take)?,
            }
            untimed.map_or(Ok(()), |text| {
                Err(Error::input(path, format!("`{text}` is not a time")))
            })?;
        }
        Ok((std::mem::take(&mut matcher.learnt), matcher.finish(files.len())))
    };
    let (learnt, mut found) = read(Matcher::new(source, claims, period, Default::default()))?;
    // A role that a run assumed, as for the CDK, only shows as the maker of a journal's request.
    if !learnt.is_empty() {
        found = read(Matcher::new(source, claims, period, learnt))?.1;
    }
    match found.summary.records {
        0 => Err(Error::input(&paths[0], "the log has no records")),
        _ => Ok(found),
    }
}
