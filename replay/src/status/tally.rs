//! What a run made, and who removed it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use quittance_ledger::{Operation, fact};

use crate::narrate::kind_in_words;
use crate::text::printable;
use crate::{Resource, Standing, State, namespace_of};

const MOST_KINDS_NAMED: usize = 6;

type ByKind = BTreeMap<String, usize>;

#[derive(Clone, Debug, Default)]
pub(super) struct Tally {
    made: ByKind,
    removed_by_commands: ByKind,
    removed_by_us: ByKind,
    removed_otherwise: ByKind,
}

impl Tally {
    pub fn of(state: &State) -> Self {
        let mut tally = Self::default();
        for resource in state.resources.iter().filter(|it| it.was_owned() && !it.is_bookkeeping()) {
            let kind = kind_in_words(&resource.address.kind);
            let kind = kind.split('.').next().unwrap_or_default();
            *tally.made.entry(kind.into()).or_default() += 1;
            if resource.standing != Standing::Absent {
                continue;
            }
            let removed = match was_removed_by_a_tool(state, resource) {
                Some(true) => &mut tally.removed_by_commands,
                Some(false) => &mut tally.removed_by_us,
                None => &mut tally.removed_otherwise,
            };
            *removed.entry(kind.into()).or_default() += 1;
        }
        tally
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let lines = [
            ("made", &self.made),
            ("the command removed", &self.removed_by_commands),
            ("Quittance removed", &self.removed_by_us),
            ("something else removed", &self.removed_otherwise),
        ];
        let mut lines = lines.into_iter().filter(|(_, counts)| !counts.is_empty());
        lines
            .try_for_each(|(what, counts)| writeln!(out, "{what} {}", printable(&describe(counts))))
    }
}

/// Goes by the nearest deletion: its own, that of what it derives from, or its namespace's.
fn was_removed_by_a_tool(state: &State, resource: &Resource) -> Option<bool> {
    let namespace = namespace_of(&resource.address);
    let containers = namespace.iter().flat_map(|it| state.at(it));
    let is_retained = fact::DELETION_POLICY.of(resource).is_some_and(fact::Policy::retains);
    let takers =
        state.lineage(resource).chain(containers).take(if is_retained { 1 } else { usize::MAX });
    let mut requests = takers.flat_map(|it| &it.request);
    let deletion = requests.find(|it| {
        matches!(it.operation, Operation::Delete | Operation::Cancel)
            && it.may_have_arrived()
            && it.sent > resource.bound.min(resource.recorded)
            && resource.settled.is_some_and(|gone| it.sent < gone)
    });
    deletion.map(|it| it.by_tool)
}

/// Such as `3: 2 ConfigMap, 1 Namespace`.
fn describe(counts: &ByKind) -> String {
    let mut kinds = Vec::from_iter(counts);
    kinds.sort_by_key(|(_, count)| Reverse(**count));
    let (named, others) = kinds.split_at(if kinds.len() > MOST_KINDS_NAMED {
        MOST_KINDS_NAMED - 1
    } else {
        kinds.len()
    });
    let named = named.iter().map(|(kind, count)| format!("{count} {kind}"));
    let others = Some(others.iter().map(|it| it.1).sum::<usize>()).filter(|it| *it > 0);
    let parts = Vec::from_iter(named.chain(others.map(|count| format!("{count} more"))));
    format!("{}: {}", counts.values().sum::<usize>(), parts.join(", "))
}
