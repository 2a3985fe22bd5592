//! The runs of `list`, as Prometheus gauges.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quittance_ledger::RunState::Unresolved;
use quittance_ledger::{Register, Time, Verdict};

use super::row::Attention;
use super::{Row, STATES};
use crate::{Archive, Error, Standing, printable};

type Test<'a> = &'a dyn Fn(&Row) -> bool;

/// Account scans are left out, since what they see belongs to other runs.
pub(super) fn write(
    archive: &Archive,
    register: Option<&Register>,
    rows: &[Row],
    unreadable: usize,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let now = Time::now();
    let mut by_release = BTreeMap::<String, Vec<&Row>>::new();
    for row in rows.iter().filter(|row| !row.is_a_scan) {
        by_release.entry(label("release", &row.run.name)).or_default().push(row);
    }
    let count = |rows: &[&Row], holds: Test| rows.iter().filter(|row| holds(row)).count();
    let by_state = by_release.iter().flat_map(|(release, rows)| {
        STATES.map(|state| {
            (format!("{release},state=\"{state}\""), count(rows, &|row| row.run.state == state))
        })
    });
    gauge(out, "runs", "Runs by state.", by_state)?;
    let is_dead = |row: &Row| row.attention == Some(Attention::Dead);
    let totals: [(_, _, Test); 6] = [
        ("due", "Runs that reap would take.", &|row| row.is_due(now)),
        ("dead", "Runs whose process died before it could tear them down.", &is_dead),
        ("stuck", "Runs whose teardown or pruning has left something, or may have.", &|row| {
            row.attention == Some(Attention::Stuck)
        }),
        ("unproven", "Runs that may have left more than is counted.", &|row| {
            row.run.verdict == Some(Verdict::Unproven)
        }),
        ("partly_seen", "Runs whose verdict may not have seen everything.", &|row| {
            row.run.verdict.is_some() && row.not_seen.as_ref().is_none_or(|it| !it.is_empty())
        }),
        ("with_exceptions", "Runs that leave something on purpose or by a waiver.", &|row| {
            row.run.exceptions > 0
        }),
    ];
    for (name, help, holds) in totals {
        let counts = by_release.iter().map(|(release, rows)| (release.clone(), count(rows, holds)));
        gauge(out, &format!("runs_{name}"), help, counts)?;
    }
    let help = "Damaged records, of which nothing is counted.";
    gauge(out, "runs_unreadable", help, [(String::new(), unreadable)])?;

    let mut by_kind = BTreeMap::<String, [usize; 3]>::new();
    for row in rows.iter().filter(|row| row.is_open()) {
        let state = archive.visit_registered(&row.run.run, register, |_, _| {})?.state;
        let overdue = row.is_due(now) || is_dead(row) || row.run.state == Unresolved;
        let unsettled = state.resources.iter().filter(|it| !it.standing.is_settled());
        for resource in unsettled.filter(|it| !it.is_bookkeeping()) {
            let unwanted = overdue || resource.step.is_none() || state.is_to_go(resource);
            let owned = resource.standing == Standing::Owned;
            let labels = [label("kind", &resource.address.kind), label("release", &row.run.name)];
            let counts = by_kind.entry(labels.join(",")).or_default();
            for (count, applies) in counts.iter_mut().zip([!unwanted, owned, overdue]) {
                *count += usize::from(applies);
            }
        }
    }
    let gauges = [
        ("wanted", "Resources that a run still has use for."),
        ("owned", "Resources that a run made, and that are not proven absent."),
        ("overdue", "Resources of runs that are due, dead or unresolved."),
    ];
    for (column, (name, help)) in gauges.into_iter().enumerate() {
        let counts = by_kind.iter().map(|(labels, counts)| (labels.clone(), counts[column]));
        gauge(out, &format!("resources_{name}"), help, counts)?;
    }
    Ok(())
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", printable(value).replace('\\', "\\\\").replace('"', "\\\""))
}

fn gauge(
    out: &mut dyn Write,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, usize)>,
) -> io::Result<()> {
    writeln!(out, "# HELP quittance_{name} {help}\n# TYPE quittance_{name} gauge")?;
    samples.into_iter().try_for_each(|(labels, count)| match labels.is_empty() {
        true => writeln!(out, "quittance_{name} {count}"),
        false => writeln!(out, "quittance_{name}{{{labels}}} {count}"),
    })
}
