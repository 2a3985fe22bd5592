//! `audit` asks whether the runs of a period meet a policy, where `verify` only asks whether their
//! record is intact. Like that, it never consults the index.

mod approvals;
mod controls;
mod decisions;
mod output;
mod policy;
pub(crate) mod reconcile;
mod workpaper;

use std::collections::BTreeSet;
use std::path::PathBuf;

use quittance_ledger::{Time, digest};
use rayon::prelude::*;

use self::controls::{Control, Judgement, Tester};
use self::decisions::Decision;
pub(crate) use self::policy::Policy;
use self::policy::Role;
use self::reconcile::{Claims, Gathering, Source};
use self::workpaper::{CheckpointRow, RunRow, Sample, Standing, Workpaper};
use crate::period::Period;
use crate::text::counted;
use crate::trust::{Checkpoint, Inspection, Inspector, note_on_absent_logs};
use crate::{Archive, Error};

/// What the auditor asks for, and brings from outside the ledger.
pub(crate) struct Engagement<'a> {
    pub policy: &'a Policy,
    /// The only run to test, as a gate for its release.
    pub run: Option<&'a str>,
    pub period: Period,
    pub checkpoints: &'a [PathBuf],
    /// Size and seed.
    pub sample: Option<(usize, &'a str)>,
    pub kube_audit: &'a [PathBuf],
    pub cloudtrail: &'a [PathBuf],
}

impl Engagement<'_> {
    fn logs(&self) -> impl Iterator<Item = (Source, &[PathBuf])> {
        let logs = [(Source::Kubernetes, self.kube_audit), (Source::CloudTrail, self.cloudtrail)];
        logs.into_iter().filter(|(_, paths)| !paths.is_empty())
    }
}

struct Tested {
    row: RunRow,
    faults: Vec<(Control, Judgement)>,
    decisions: Vec<Decision>,
    notes: Vec<String>,
    absent_logs: usize,
}

pub(crate) fn audit<'a>(archive: &Archive, asked: &Engagement<'a>) -> Result<Workpaper<'a>, Error> {
    let checkpoints = asked.checkpoints.iter().map(|path| Checkpoint::open(path, &[]));
    let inspector =
        Inspector::new(archive, archive.register()?, checkpoints.collect::<Result<_, _>>()?);
    let tester = Tester {
        policy: asked.policy,
        inspector: &inspector,
        is_gate: asked.run.is_some(),
        now: Time::now(),
    };
    let head = inspector.register.as_ref().map(|register| register.chain.head);
    let mut paper = Workpaper::new(archive, asked, tester.now, head);
    let mut ids = match asked.run {
        Some(_) if asked.logs().next().is_none() => Vec::new(),
        Some(_) => archive.all_runs(inspector.register.as_ref())?,
        None => inspector.runs()?,
    };
    let missing = if asked.run.is_none() { inspector.missing_runs(&ids) } else { Vec::new() };
    paper.record(Control::Intact, None, [inspector.register_problems(), missing].concat());
    paper.notes.extend(inspector.register_notes());
    test_checkpoints(&inspector, asked.policy, &mut paper);

    ids.retain(|id| Some(id.as_str()) != asked.run);
    ids.extend(asked.run.map(String::from));
    let examined = ids.par_iter().map(|id| examine(&tester, asked, id));
    let (tested, claims): (Vec<_>, Vec<_>) =
        examined.collect::<Result<Vec<_>, _>>()?.into_iter().unzip();
    let mut tested = Vec::from_iter(tested.into_iter().flatten());
    tested.sort_by(|one, other| {
        (one.row.opened, &one.row.run).cmp(&(other.row.opened, &other.row.run))
    });
    paper.notes.extend(note_on_absent_logs(tested.iter().map(|it| it.absent_logs).sum()));
    for Tested { row, faults, decisions, notes, .. } in tested {
        paper.runs.push(row);
        let position = Some(paper.runs.len() - 1);
        for (control, judgement) in faults {
            match judgement {
                Judgement::Faults(faults) => paper.record(control, position, faults),
                Judgement::NotYet => paper.mark(control, position, Standing::NotJudged),
            }
        }
        paper.decisions.extend(decisions);
        paper.notes.extend(notes);
    }

    if paper.runs.is_empty() {
        let why = "no run was open in the period, so nothing was tested; check `--since`, `--until` and the ledger";
        paper.record(Control::Population, None, vec![why.into()]);
    }
    let claims = Vec::from_iter(claims.into_iter().flatten());
    for (source, paths) in asked.logs() {
        // A gate answers for its own run's time.
        let span = paper.runs.first().filter(|_| tester.is_gate);
        let period =
            span.map_or(asked.period, |it| Period { since: it.opened, until: it.last_event });
        paper.take_in(reconcile::reconcile(source, paths, &claims, period)?);
    }
    paper.sample = asked.sample.map(|(size, seed)| draw(&paper.runs, size, seed));
    paper.not_ruled_out = not_ruled_out(&inspector, asked, &paper);
    Ok(paper.finish())
}

/// Tests a run if it is of the population. Its claims are needed either way, to explain a log.
fn examine(
    tester: &Tester,
    asked: &Engagement,
    id: &str,
) -> Result<(Option<Tested>, Option<Claims>), Error> {
    let (inspector, is_gated) = (tester.inspector, asked.run == Some(id));
    let mut gathering = asked.logs().next().map(|_| Gathering::default());
    let is_file = is_gated && inspector.archive.names_a_file(id);
    let found = inspector
        .inspect(id, is_file, |record, _| gathering.iter_mut().for_each(|it| it.follow(record)));
    let found = match found {
        // Nothing says when a damaged run was, so it belongs to every period.
        Err(Error::Broken(damage) | Error::Newer(damage)) => {
            let (row, faults) =
                (RunRow::unreadable(id), vec![(Control::Intact, Judgement::Faults(vec![damage]))]);
            let tested =
                Tested { row, faults, decisions: Vec::new(), notes: Vec::new(), absent_logs: 0 };
            return Ok(((is_gated || asked.run.is_none()).then_some(tested), None));
        }
        found => found?,
    };
    let state = &found.run.state;
    let tested =
        (is_gated || asked.run.is_none() && is_in_population(&found, asked.period)).then(|| {
            let decisions = decisions::all(state, asked.policy);
            let has_requirements = !tester.requirements(state).is_empty();
            Tested {
                row: RunRow::of(state, inspector.archive, asked.policy, has_requirements),
                faults: tester.test(&found, &decisions),
                decisions,
                notes: found.notes(),
                absent_logs: found.absent_logs,
            }
        });
    Ok((tested, gathering.map(|it| it.into_claims(state))))
}

/// A run cannot leave the population by being given other dates.
fn is_in_population(found: &Inspection, period: Period) -> bool {
    let summary = found.run.state.summary();
    let is_altered = !found.contradictions.is_empty() || !found.alterations.is_empty();
    // A run that a checkpoint lacks took place at some time after that, and nothing says when.
    let could_be_in =
        found.against_checkpoints.iter().any(|(it, _)| period.overlaps(it.really, None));
    period.has(&summary)
        || is_altered
        || could_be_in
        || found.misdatings().any(|it| period.contains(it.really))
}

fn test_checkpoints(inspector: &Inspector, policy: &Policy, paper: &mut Workpaper) {
    let all = &inspector.checkpoints;
    let mut faults = Vec::from_iter(inspector.breaks_in_the_chain());
    for checkpoint in all {
        let (file, time, signer) =
            (checkpoint.path.display(), checkpoint.time(), &checkpoint.signer);
        let of_signer = policy.objection(signer, Role::Checkpoint, time);
        let of_timestamp =
            policy.timestamps.as_ref().and_then(|roots| match &checkpoint.timestamp {
                Some(timestamp) => (roots.objection(timestamp)).map(|why| {
                    format!(
                        "{file} has a timestamp by {}, which is not the policy's authority: {why}",
                        timestamp.authority
                    )
                }),
                None => Some(format!("{file} has no timestamp")),
            });
        faults.extend(of_signer.map(|why| format!("{file} is signed by {why}")));
        faults.extend(of_timestamp.into_iter().chain(checkpoint.misdating(all)));
        paper.checkpoints.push(CheckpointRow {
            file: file.to_string(),
            time,
            who: policy.name_of(signer).map(String::from),
            key: signer.clone(),
            authority: checkpoint.timestamp.as_ref().map(|it| it.authority.clone()),
            digest: checkpoint.digest.clone(),
            after: checkpoint.after().map(String::from),
        });
    }
    if !all.is_empty() {
        paper.record(Control::Checkpoints, None, faults);
    }
}

/// Takes the runs whose SHA-256 of `SEED RUN` is lowest, so that anyone can draw them again.
fn draw(runs: &[RunRow], size: usize, seed: &str) -> Sample {
    let readable = runs.iter().filter(|row| row.opened.is_some());
    let ranked =
        BTreeSet::from_iter(readable.map(|row| (digest(format!("{seed} {}", row.run)), &row.run)));
    Sample {
        seed: seed.into(),
        runs: ranked.into_iter().take(size).map(|(_, run)| run.clone()).collect(),
    }
}

fn not_ruled_out(inspector: &Inspector, asked: &Engagement, paper: &Workpaper) -> Vec<String> {
    let all = &inspector.checkpoints;
    let count =
        |holds: &dyn Fn(&RunRow) -> bool| paper.runs.iter().filter(|row| holds(row)).count();
    let ungated =
        count(&|row| row.controls.contains_key(&Control::Approval) && row.has_ungated_changes);
    let uncovered = count(&|row| row.controls.values().any(|it| *it == Standing::NotCovered));
    let caveats = [
        Some(match all.last() {
            Some(last) => format!("that the holder of a run's key rewrote or removed what came after the checkpoint of {}", last.time()),
            None => "that the holder of a run's key rewrote, removed or backdated a run; `--checkpoint FILE` checks that".into(),
        }),
        (!all.is_empty() && asked.policy.timestamps.is_none()).then(|| {
            "that a checkpoint was signed later than it says; `timestamps` in the policy checks that".into()
        }),
        all.iter().skip(1).any(|it| it.after().is_none()).then(|| {
            "that a checkpoint was held back, since some were made without `--after`".into()
        }),
        inspector.register.as_ref().filter(|it| !it.rebuilds.is_empty()).map(|_| {
            "that a run was removed, cut short or rewritten before the register was rebuilt".into()
        }),
        (ungated > 0).then(|| {
            format!("that a step with no `approvers` did what needed approval, in {}; `approval: [\"*\"]` checks that", counted(ungated, "run"))
        }),
        asked.kube_audit.is_empty().then(|| {
            "that a runner's identity changed a cluster outside any run; `--kube-audit PATH` checks that".into()
        }),
        asked.cloudtrail.is_empty().then(|| {
            "that a runner's identity changed an account outside any run; `--cloudtrail PATH` checks that".into()
        }),
        (uncovered > 0).then(|| {
            format!("that requests were made up in {}, whose time or place the logs do not cover", counted(uncovered, "run"))
        }),
    ];
    caveats.into_iter().flatten().chain(paper.logs.iter().map(|log| log.limit())).collect()
}
