//! A status as text, with the verdict at its end.

use std::io::{self, Write};

use quittance_ledger::RunState;

use super::{ResourceStatus, Status};
use crate::Standing;
use crate::narrate::kind_in_words;
use crate::state::is_bookkeeping;
use crate::text::{json, or_empty, printable, table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Only the resources that need attention have a row.
    Brief,
    /// So do all that the run owns.
    Full,
    /// Adds the scans, the hash and the run's own bookkeeping.
    Verbose,
    Json,
}

impl Status {
    pub fn write(&self, out: &mut dyn Write, style: Style) -> io::Result<()> {
        if style == Style::Json {
            return json(out, self);
        }
        write_lines(out, "", &self.failures)?;
        write_lines(out, "", self.cleanups.iter().map(ToString::to_string))?;
        write_rows(out, &self.resources, style)?;
        write_lines(out, "to discard: ", self.resources.iter().flat_map(|it| &it.discard))?;
        if style != Style::Brief {
            self.history.write_revisions(out)?;
        }
        self.history.write_interventions(out)?;
        self.awaiting_approval.iter().try_for_each(|pending| pending.write(out))?;
        if style == Style::Verbose {
            write_lines(out, "", &self.scope)?;
            writeln!(out, "head: {} {}", self.head.seq, self.head.hash)?;
        } else {
            write_lines(out, "", &self.unfinished_scans)?;
        }
        self.tally.write(out)?;
        write_lines(out, "checked: ", Some(self.searched.join(", ")).filter(|it| !it.is_empty()))?;
        write_lines(out, "not seen: ", &self.not_seen)?;
        let words = [or_empty(Some(self.state)), or_empty(self.outcome), or_empty(self.verdict)];
        let words = Vec::from_iter(words.into_iter().filter(|word| !word.is_empty()));
        writeln!(out, "run {}: {} ({})", self.run, words.join(", "), counts(&self.resources))?;
        if let (RunState::Held, Some(expires)) = (self.state, self.expires) {
            writeln!(out, "due for `quittance reap` at {expires}")?;
        }
        write_lines(out, "hint: ", &self.hints)?;
        write_lines(out, "next: ", &self.next)
    }
}

fn write_lines(
    out: &mut dyn Write,
    label: &str,
    lines: impl IntoIterator<Item = impl AsRef<str>>,
) -> io::Result<()> {
    lines.into_iter().try_for_each(|line| writeln!(out, "{label}{}", printable(line.as_ref())))
}

/// Lists what is not plainly gone, and counts the rest.
pub(crate) fn write_resources(out: &mut dyn Write, resources: &[ResourceStatus]) -> io::Result<()> {
    write_rows(out, resources, Style::Verbose)?;
    writeln!(out, "resources: {}", counts(resources))
}

fn has_a_row(resource: &ResourceStatus, style: Style) -> bool {
    let is_routine = resource.reason.is_none();
    match resource.state {
        Standing::Absent => !is_routine,
        Standing::Released => resource.identity.is_some(),
        // Each revision of a command adds one, and a long life would bury all else under them.
        Standing::Claimed if is_routine && is_bookkeeping(&resource.kind) => {
            style == Style::Verbose && resource.revision.is_none()
        }
        _ if style == Style::Verbose => true,
        Standing::Owned if is_routine && !resource.spared => {
            style == Style::Full && !is_bookkeeping(&resource.kind)
        }
        _ => !resource.is_repeated,
    }
}

fn write_rows(out: &mut dyn Write, resources: &[ResourceStatus], style: Style) -> io::Result<()> {
    let mut rows = vec![["STEP", "KIND", "NAME", "STATE", "REASON"].map(String::from)];
    rows.extend(resources.iter().filter(|it| has_a_row(it, style)).map(|resource| {
        let price =
            resource.monthly_price.as_ref().map(|price| format!("price per month: {price}"));
        let reason = Vec::from_iter(resource.reason.clone().into_iter().chain(price)).join("; ");
        let state = if resource.spared { "spared".into() } else { resource.state.to_string() };
        let kind = kind_in_words(&resource.kind).into();
        [resource.step.clone(), kind, resource.name.clone(), state, reason]
    }));
    if rows.len() > 1 { table(out, &rows) } else { Ok(()) }
}

fn counts(resources: &[ResourceStatus]) -> String {
    let exceptions =
        resources.iter().filter(|it| it.state.is_exception() && !it.is_repeated).count();
    let real = resources.iter().filter(|it| !is_bookkeeping(&it.kind));
    let [owned, absent] = [Standing::Owned, Standing::Absent]
        .map(|state| real.clone().filter(|it| it.state == state).count());
    let spared = match resources.iter().filter(|it| it.spared).count() {
        0 => String::new(),
        spared => format!(" ({spared} spared until the run ends)"),
    };
    format!("{owned} owned{spared}, {absent} proven absent, {exceptions} excepted")
}
