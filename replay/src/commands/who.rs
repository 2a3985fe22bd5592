//! `who` shows which run and step held something, and from when to when.

use std::collections::BTreeSet;
use std::io::Write;

use quittance_ledger::{Origin, Time, fact, kind, salvage_id};
use serde::Serialize;

use super::fail_on;
use crate::archive::visit_file;
use crate::index::Names;
use crate::names::Clue;
use crate::narrate::kind_in_words;
use crate::owner::Owner;
use crate::text::{json, or_empty, printable, table};
use crate::{Archive, Error, Resource, ResourceStatus, Standing, State, replay};

#[derive(Serialize)]
struct Holding {
    run: String,
    release: String,
    #[serde(flatten)]
    owner: Owner,
    #[serde(flatten)]
    resource: ResourceStatus,
    from: Time,
    /// `None` while the resource is still there.
    until: Option<Time>,
    /// The attempt of its step that brought it about or took it over.
    attempt: u32,
    /// In an environment, the last revision that had it.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_revision: Option<u32>,
    /// The run's expiry, while the run holds it.
    expires: Option<Time>,
}

const HEADINGS: [&str; 11] = [
    "RUN",
    "STEP",
    "KIND",
    "NAME",
    "STATE",
    "FROM",
    "UNTIL",
    "IDENTITY",
    "ATTEMPT",
    "REVISIONS",
    "EXPIRES",
];

impl Holding {
    fn ownership(&self) -> String {
        let Self { run, release, owner: Owner { actor, link }, .. } = self;
        let job = or_empty(link.as_ref().map(|link| format!(" in {link}")));
        format!("run {run} is a release of {release}, deployed by {actor}{job}")
    }

    fn row(self) -> [String; 11] {
        let Self { run, resource, from, until, attempt, last_revision, expires, .. } = self;
        let revisions =
            resource.revision.zip(last_revision).map(|(first, last)| match first == last {
                true => first.to_string(),
                false => format!("{first}-{last}"),
            });
        let (state, from, until) = (resource.state.to_string(), from.to_string(), or_empty(until));
        let (attempt, expires) = (or_empty(Some(attempt).filter(|it| *it > 0)), or_empty(expires));
        [
            run,
            resource.step,
            kind_in_words(&resource.kind).into(),
            resource.name,
            state,
            from,
            until,
            or_empty(resource.identity),
            attempt,
            or_empty(revisions),
            expires,
        ]
    }
}

pub fn run(archive: &Archive, text: &str, as_json: bool, out: &mut dyn Write) -> Result<(), Error> {
    let clues = Clue::all_in(text);
    let (states, unreadable) = runs_that_may_hold(archive, &clues)?;
    let holdings_by = |clue: &Clue| {
        let each = states.iter().flat_map(|state| holdings_in(state, clue));
        Some(Vec::from_iter(each)).filter(|it| !it.is_empty())
    };
    let (seen, mut holdings): (Vec<_>, Vec<_>) =
        clues.iter().find_map(holdings_by).into_iter().flatten().partition(|it| it.0);
    // A scan only says whose mark it saw, which is news if that run has no record of the resource.
    for (_, sighting) in seen {
        if !holdings.iter().any(|(_, it)| it.run == sighting.run) {
            let state = fold(archive, &sighting.run).ok();
            let (release, owner) =
                state.map(|it| (it.opening.name.clone(), Owner::of(&it))).unzip();
            let (release, owner) = (release.unwrap_or_default(), owner.unwrap_or_default());
            holdings.push((true, Holding { release, owner, expires: None, ..sighting }));
        }
    }
    let mut holdings = Vec::from_iter(holdings.into_iter().map(|(_, holding)| holding));
    holdings.sort_by(|left, right| (left.from, &left.run).cmp(&(right.from, &right.run)));
    if as_json {
        json(out, &holdings)?;
    } else if holdings.is_empty() {
        writeln!(out, "no run in this ledger held {}", printable(text))?;
    } else {
        let owners = BTreeSet::from_iter(holdings.iter().map(Holding::ownership));
        let rows = std::iter::once(HEADINGS.map(String::from));
        table(out, &Vec::from_iter(rows.chain(holdings.into_iter().map(Holding::row))))?;
        owners.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
    }
    fail_on(unreadable)
}

fn runs_that_may_hold(
    archive: &Archive,
    clues: &[Clue],
) -> Result<(Vec<State>, Vec<Error>), Error> {
    let (mut states, mut unreadable) = (Vec::new(), Vec::new());
    let root = archive.folder.root();
    if root.is_file() {
        return Ok((vec![visit_file(root, |_, _| {})?.state], unreadable));
    } else if !root.is_dir() {
        return Err(Error::input(root, "there is no ledger here; `--ledger` picks the folder"));
    }
    let wanted = Names::new(clues.iter().map(|it| &*it.name));
    for (run, held) in archive.extracts::<Names>()? {
        match held.and_then(|held| held.overlap(&wanted).then(|| fold(archive, &run)).transpose()) {
            Ok(state) => states.extend(state),
            Err(_) if archive.folder.journal_path(&salvage_id(&run)).exists() => {}
            Err(error) => unreadable.push(error),
        }
    }
    Ok((states, unreadable))
}

/// Folds a journal without the register, since reading that would take longer than the whole query.
/// Checking one against the other is left to `verify`.
fn fold(archive: &Archive, run: &str) -> Result<State, Error> {
    let path = archive.folder.journal_path(run);
    let file = std::fs::File::open(&path).map_err(|error| Error::broken(&path, error))?;
    Ok(replay(&path, file, None, |_, _| {})?.state)
}

/// Each comes with whether a scan saw it, in which case it is under the run whose mark it had.
fn holdings_in(state: &State, clue: &Clue) -> Vec<(bool, Holding)> {
    let mut named = Vec::from_iter(state.resources.iter().filter(|it| clue.fits(state, it)));
    if clue.name == state.opening.uid {
        named.extend(state.resources.iter().filter(|it| it.was_owned() || it.is(kind::OPEN_CLAIM)));
    }
    // The mark of a call or of a step stands for what carries it.
    let ids = BTreeSet::from_iter(named.iter().map(|it| it.id));
    named.extend(state.resources.iter().filter(|it| match it.origin {
        Some(Origin::Marked { claim: maker } | Origin::Created { call: maker }) => {
            ids.contains(&maker) && !ids.contains(&it.id)
        }
        _ => false,
    }));
    if named.iter().any(|it| !it.is_bookkeeping()) {
        named.retain(|it| !it.is_bookkeeping());
    }
    let holding = |resource: &Resource| {
        let run = if state.is_a_scan() { fact::RUN_ID.of(resource)? } else { &state.opening.run };
        let gone = matches!(resource.standing, Standing::Absent | Standing::Released);
        let end = resource.settled.filter(|_| gone);
        let last_revision = end.map_or(state.revision(), |end| state.revision_at(end));
        let holding = Holding {
            run: run.into(),
            release: state.opening.name.clone(),
            owner: Owner::of(state),
            resource: ResourceStatus::of(state, resource),
            from: resource.recorded.at,
            until: end.map(|stamp| stamp.at),
            attempt: resource.attempt,
            last_revision: state.environment.as_ref().map(|_| last_revision),
            expires: state.opening.policy.expires.filter(|_| !resource.standing.is_settled()),
        };
        Some((state.is_a_scan(), holding))
    };
    named.into_iter().filter_map(holding).collect()
}
