//! The runs of `list`, as Prometheus gauges.

use std::collections::BTreeMap;
use std::io::Write;

use quittance_ledger::RunState::{Closed, Unresolved};
use quittance_ledger::{Register, Time, Verdict};

use super::list::{Row, STATES, is_due};
use crate::{Archive, Error, Standing};

pub(super) fn write(
    archive: &Archive,
    register: Option<&Register>,
    rows: &[Row],
    unreadable: usize,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let runs = Vec::from_iter(rows.iter().map(|row| &row.run));
    let now = Time::now();
    writeln!(out, "# HELP quittance_runs Runs by state.\n# TYPE quittance_runs gauge")?;
    for state in STATES {
        let count = runs.iter().filter(|run| run.state == state).count();
        writeln!(out, "quittance_runs{{state=\"{state}\"}} {count}")?;
    }
    let count = |holds: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| holds(row)).count();
    let has_limits = |row: &Row| {
        row.run.verdict.is_some() && row.not_seen.as_ref().is_none_or(|it| !it.is_empty())
    };
    let totals = [
        ("due", "Runs that reap would take.", count(&|row| is_due(&row.run, now))),
        (
            "unproven",
            "Runs that may have left more than is counted.",
            count(&|row| row.run.verdict == Some(Verdict::Unproven)),
        ),
        ("partly_seen", "Runs whose verdict may not have seen everything.", count(&has_limits)),
        (
            "with_exceptions",
            "Runs that leave something on purpose or by a waiver.",
            count(&|row| row.run.exceptions > 0),
        ),
        ("unreadable", "Damaged records, of which nothing is counted.", unreadable),
    ];
    for (name, help, count) in totals {
        writeln!(out, "# HELP quittance_runs_{name} {help}\n# TYPE quittance_runs_{name} gauge")?;
        writeln!(out, "quittance_runs_{name} {count}")?;
    }
    let mut by_kind = BTreeMap::<String, [u64; 3]>::new();
    for run in runs.iter().filter(|run| run.state != Closed) {
        let state = archive.visit_registered(&run.run, register, |_, _| {})?.state;
        let overdue = is_due(run, now) || run.state == Unresolved;
        for resource in state.resources.iter().filter(|resource| !resource.standing.is_settled()) {
            let unwanted = overdue || resource.step.is_none() || state.is_to_go(resource);
            let owned = resource.standing == Standing::Owned;
            let counts = by_kind.entry(resource.address.kind.clone()).or_default();
            for (count, applies) in counts.iter_mut().zip([!unwanted, owned, overdue]) {
                *count += u64::from(applies);
            }
        }
    }
    let gauges = [
        ("wanted", "Resources that a run still has use for."),
        ("owned", "Resources that are bound and not proven absent."),
        ("overdue", "Resources of runs that are due or unresolved."),
    ];
    for (column, (name, help)) in gauges.into_iter().enumerate() {
        writeln!(
            out,
            "# HELP quittance_resources_{name} {help}\n# TYPE quittance_resources_{name} gauge"
        )?;
        for (kind, counts) in &by_kind {
            let kind = crate::printable(kind).replace('\\', "\\\\").replace('"', "\\\"");
            writeln!(out, "quittance_resources_{name}{{kind=\"{kind}\"}} {}", counts[column])?;
        }
    }
    Ok(())
}
