//! Pairs a log's records with the journals' requests, as the records stream past.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use quittance_ledger::{Answer, Time, kind};

use super::claims::{Claims, Command, Request};
use super::{LogSummary, Logged, Reconciliation, Source, principal};
use crate::audit::controls::Control;
use crate::audit::workpaper::Finding;
use crate::period::Period;
use crate::trust::times::are_close;

/// How far the runner's clock and the server's may differ, where no id settles a match.
const SLACK: Duration = Duration::from_secs(5);
/// Beyond this many, changes that no journal has are only counted.
const MAX_LISTED: usize = 10_000;

pub struct Matcher<'a> {
    source: Source,
    period: Period,
    /// Sorted by start, each with the latest end of any so far.
    commands: Vec<(&'a Claims, &'a Command, Time)>,
    requests: Vec<(&'a Claims, &'a Request)>,
    by_id: HashMap<&'a str, usize>,
    by_name: HashMap<&'a str, Vec<usize>>,
    tables: BTreeSet<&'a str>,
    runners: BTreeSet<String>,
    /// Identities that made a journal's request, and that no journal names.
    pub learnt: BTreeSet<String>,
    /// The log's time for each request.
    matched: Vec<Option<Time>>,
    /// Changes already dealt with, since overlapping exports repeat records.
    seen: HashSet<(String, Time)>,
    /// The log's first and last time, by server.
    spans: BTreeMap<Option<String>, (Time, Time)>,
    records: u64,
    unexplained: usize,
    findings: Vec<(Finding, bool)>,
}

fn is_within(time: Time, from: Time, until: Time) -> bool {
    from <= time + SLACK && time <= until + SLACK
}

fn in_order(claims: &[Claims]) -> Vec<(&Claims, &Command, Time)> {
    let commands = claims.iter().flat_map(|run| run.commands.iter().map(move |it| (run, it)));
    let (mut commands, mut end) = (Vec::from_iter(commands), Time(i64::MIN));
    commands.sort_by_key(|(_, command)| command.from);
    Vec::from_iter(commands.into_iter().map(|(run, command)| {
        end = end.max(command.until);
        (run, command, end)
    }))
}

impl<'a> Matcher<'a> {
    pub fn new(
        source: Source,
        claims: &'a [Claims],
        period: Period,
        mut runners: BTreeSet<String>,
    ) -> Self {
        let requests = claims.iter().flat_map(|run| run.requests.iter().map(move |it| (run, it)));
        let requests = Vec::from_iter(requests.filter(|(_, it)| it.source == source));
        let (mut by_id, mut by_name) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (position, (_, request)) in requests.iter().enumerate() {
            by_id.extend(request.sent.id.as_deref().map(|id| (id, position)));
            // A tool's creation may have named nothing.
            let call = request.sent.call().filter(|_| request.address.kind == kind::CALL);
            for name in
                request.identity.as_deref().into_iter().chain([&*request.address.name]).chain(call)
            {
                by_name.entry(name).or_default().push(position);
            }
        }
        let identities = claims.iter().flat_map(|run| &run.identities);
        runners.extend(identities.filter(|(of, _)| *of == source).map(|(_, it)| it.clone()));
        Self {
            source,
            period,
            commands: in_order(claims),
            matched: vec![None; requests.len()],
            requests,
            by_id,
            by_name,
            tables: claims.iter().filter_map(|run| run.table.as_deref()).collect(),
            runners,
            learnt: BTreeSet::new(),
            seen: HashSet::new(),
            spans: BTreeMap::new(),
            records: 0,
            unexplained: 0,
            findings: Vec::new(),
        }
    }

    fn control(&self) -> Control {
        match self.source {
            Source::Kubernetes => Control::KubeAudit,
            Source::CloudTrail => Control::Cloudtrail,
        }
    }

    pub(super) fn see(&mut self, record: &dyn Logged, time: Time) {
        self.records += 1;
        let span = self.spans.entry(record.server()).or_insert((time, time));
        *span = (span.0.min(time), span.1.max(time));
        if !record.is_final() || self.match_by_id(record, time) || !record.is_change() {
            return;
        }
        let identities = record.identities();
        let Some(who) = identities.into_iter().find(|it| self.runners.contains(principal(it)))
        else {
            return;
        };
        if self.tables.iter().any(|table| record.writes_to(table))
            || self.seen.contains(&(record.id().into(), time))
        {
            return;
        }
        let (names, commands) = (record.names(), self.commands_at(time, principal(who)));
        let is_found = |(run, _): &(&Claims, _)| {
            names
                .iter()
                .filter_map(|name| run.found.get(name))
                .flatten()
                .any(|kind| record.is_about(kind))
        };
        let is_explained =
            self.match_by_name(record, time, &names) || commands.iter().any(is_found);
        let is_listed = !is_explained && self.period.contains(time);
        self.unexplained += usize::from(is_listed);
        if is_explained || is_listed && self.unexplained <= MAX_LISTED {
            self.seen.insert((record.id().into(), time));
        }
        if is_listed && self.unexplained <= MAX_LISTED {
            // The slack only serves to explain a change, and never to lay one at a run's door.
            let suspect =
                commands.iter().find(|(_, it)| time.no_earlier_than(it.from) && time <= it.until);
            let during = suspect.map(|(_, it)| format!(", while step {} ran", it.step));
            let (what, id, during) = (record.describe(), record.id(), during.unwrap_or_default());
            let detail = format!(
                "no journal has this change by {who} at {time}{during}: {what} (request {id})"
            );
            self.report(suspect.map(|(run, _)| *run), Some(id), detail, false);
        }
    }

    fn match_by_id(&mut self, record: &dyn Logged, time: Time) -> bool {
        let Some(position) = self.by_id.get(record.id()).copied() else { return false };
        let (run, request) = self.requests[position];
        let was_refused =
            matches!(request.sent.answer, Some((Answer::Refused(_) | Answer::Deferred(_), _)));
        if !record.could_be(request) || was_refused && record.is_change() {
            return false;
        }
        if let Some(first) = self.matched[position] {
            return first == time;
        }
        self.matched[position] = Some(time);
        let new =
            record.identities().into_iter().map(principal).filter(|it| !self.runners.contains(*it));
        self.learnt.extend(new.map(String::from));
        if !are_close(time, request.sent.at) {
            let detail = format!(
                "{} is dated {}, and the log has it at {time}",
                describe(request),
                request.sent.at
            );
            self.report(Some(run), request.sent.id.as_deref(), detail, !self.period.contains(time));
        }
        true
    }

    /// An intent whose reply was lost has no id, and explains one change of its name and time.
    fn match_by_name(&mut self, record: &dyn Logged, time: Time, names: &[String]) -> bool {
        let names = names.iter().map(String::as_str).chain([record.call()]);
        let named = names.filter_map(|name| self.by_name.get(name)).flatten();
        let timely = Vec::from_iter(named.copied().filter(|position| {
            let Request { sent, address, .. } = self.requests[*position].1;
            let is_alike =
                sent.call().map_or(record.is_about(&address.kind), |it| it == record.call());
            is_within(time, sent.at, sent.end()) && is_alike
        }));
        let lost_its_reply = |position: &&usize| {
            let request = self.requests[**position].1;
            request.sent.has_no_reply()
                && self.matched[**position].is_none()
                && record.could_be(request)
        };
        match timely.iter().find(lost_its_reply) {
            Some(position) => self.matched[*position].replace(time).is_none(),
            None => timely.iter().any(|position| record.goes_with(self.requests[*position].1)),
        }
    }

    fn commands_at(&self, time: Time, who: &str) -> Vec<(&'a Claims, &'a Command)> {
        let started = self.commands.partition_point(|(_, it, _)| it.from <= time + SLACK);
        let recent =
            self.commands[..started].iter().rev().take_while(|(.., end)| time <= *end + SLACK);
        let running = recent.filter(|(run, command, _)| {
            is_within(time, command.from, command.until)
                && run.identities.iter().any(|(_, identity)| identity == who)
        });
        running.map(|(run, command, _)| (*run, *command)).collect()
    }

    fn report(
        &mut self,
        run: Option<&Claims>,
        request: Option<&str>,
        detail: String,
        is_own: bool,
    ) {
        let (run, request) = (run.map(|it| it.run.clone()), request.map(String::from));
        self.findings.push((
            Finding { control: self.control(), run, request, detail, accepted: None },
            is_own,
        ));
    }

    fn covers(&self, request: &Request, clusters: &HashSet<&str>) -> bool {
        let span = match self.source {
            Source::CloudTrail => self.spans.get(&Some(request.server.clone())),
            // The log does not name its cluster, so it is taken to be of those that it has requests
            // of. If it has none at all, nothing is excused.
            Source::Kubernetes => self
                .spans
                .get(&None)
                .filter(|_| clusters.is_empty() || clusters.contains(&*request.server)),
        };
        let answered = request.sent.answer.as_ref().map_or(request.sent.at, |(_, at)| *at);
        span.is_some_and(|(from, until)| *from <= request.sent.at && answered <= *until)
    }

    pub fn finish(mut self, files: usize) -> Reconciliation {
        let pairs = Vec::from_iter(
            self.requests.iter().copied().zip(self.matched.iter().map(Option::is_some)),
        );
        let clusters = HashSet::from_iter(
            pairs.iter().filter(|(_, found)| *found).map(|((_, it), _)| it.server.as_str()),
        );
        let (mut coverage, mut missing) = (BTreeMap::<_, bool>::new(), 0);
        for ((run, request), found) in pairs.iter().filter(|((_, it), _)| it.is_expected) {
            let is_covered = *found || self.covers(request, &clusters);
            *coverage.entry(run.run.clone()).or_insert(true) &= is_covered;
            if is_covered && !found {
                missing += 1;
                let detail =
                    format!("the log lacks {}, sent at {}", describe(request), request.sent.at);
                self.report(Some(run), request.sent.id.as_deref(), detail, true);
            }
        }
        if let Some(more @ 1..) = self.unexplained.checked_sub(MAX_LISTED) {
            self.report(
                None,
                None,
                format!("no journal has {more} more changes, which are not listed"),
                false,
            );
        }
        let summary = LogSummary {
            control: self.control(),
            files,
            records: self.records,
            from: self.spans.values().map(|span| span.0).min(),
            until: self.spans.values().map(|span| span.1).max(),
            matched: self.matched.iter().flatten().count(),
            identities: self.runners.into_iter().collect(),
            unexplained: self.unexplained,
            missing,
        };
        Reconciliation {
            summary,
            coverage: coverage.into_iter().collect(),
            findings: self.findings,
        }
    }
}

fn describe(request: &Request) -> String {
    let id = request.sent.id.as_deref().unwrap_or_default();
    format!("the request {id} to {} {}", request.sent.operation, request.address)
}
