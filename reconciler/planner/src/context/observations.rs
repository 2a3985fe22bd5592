//! The answers that a writer has had, and the queries that a plan adds. Neither is ever recorded.

use std::any::{Any, TypeId};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use quittance_ledger::{StepId, Time};
use quittance_replay::Stamp;

use crate::world::{Fault, Query, ToolRequest};

#[derive(Default)]
pub struct Observations {
    tables: ByType,
    /// Steps for which an earlier plan found nothing more owed, each with its last change.
    pub cleared: HashMap<StepId, Stamp>,
    /// Tracked commands' requests that await a decision, with their arrival, oldest first.
    pub tool_requests: Vec<(Stamp, Arc<ToolRequest>)>,
}

struct Table<Q: Query> {
    latest: HashMap<Q::Subject, Observation<Q>>,
    under_way: HashMap<Q::Subject, Stamp>,
    /// Subjects whose server has reported a change since they were last asked about.
    outdated: HashSet<Q::Subject>,
}

pub(crate) struct Observation<Q: Query> {
    /// When the query left. The answer reflects all that came before.
    pub asked: Stamp,
    pub answered: Time,
    pub result: Result<Q::Answer, Box<Failures>>,
}

/// Consecutive failures of one query.
pub(crate) struct Failures {
    pub latest: Fault,
    pub count: u32,
    pub since: Time,
}

impl Observations {
    pub fn begin<Q: Query>(&mut self, subject: Q::Subject, asked: Stamp) {
        let table = self.table_mut::<Q>();
        table.outdated.remove(&subject);
        table.under_way.insert(subject, asked);
    }

    pub fn end<Q: Query>(
        &mut self,
        subject: Q::Subject,
        result: Result<Q::Answer, Fault>,
        answered: Time,
    ) {
        let table = self.table_mut::<Q>();
        let asked = table.under_way.remove(&subject).unwrap_or_default();
        let result = result.map_err(|latest| {
            let earlier = table.latest.get(&subject).and_then(|it| it.result.as_ref().err());
            let (count, since) = earlier.map_or((0, asked.at), |it| (it.count, it.since));
            Box::new(Failures { latest, count: count + 1, since })
        });
        table.latest.insert(subject, Observation { asked, answered, result });
    }

    /// Notes that a server has reported a change, so that the next poll comes early.
    pub fn outdate<Q: Query>(&mut self, subject: Q::Subject) {
        self.table_mut::<Q>().outdated.insert(subject);
    }

    pub(crate) fn latest<Q: Query>(&self, subject: &Q::Subject) -> Option<&Observation<Q>> {
        self.tables.get::<Table<Q>>()?.latest.get(subject)
    }

    pub(crate) fn is_under_way<Q: Query>(&self, subject: &Q::Subject) -> bool {
        self.tables.get::<Table<Q>>().is_some_and(|it| it.under_way.contains_key(subject))
    }

    pub(crate) fn is_outdated<Q: Query>(&self, subject: &Q::Subject) -> bool {
        self.tables.get::<Table<Q>>().is_some_and(|it| it.outdated.contains(subject))
    }

    fn table_mut<Q: Query>(&mut self) -> &mut Table<Q> {
        self.tables.get_or(|| Table {
            latest: HashMap::default(),
            under_way: HashMap::default(),
            outdated: HashSet::default(),
        })
    }
}

/// The queries that a plan wants started.
#[derive(Default)]
pub struct Queries(ByType);

struct Wanted<Q: Query> {
    subjects: HashSet<Q::Subject>,
    queries: Vec<(Q::Subject, Q)>,
}

impl Queries {
    pub fn take<Q: Query>(&mut self) -> Vec<(Q::Subject, Q)> {
        self.0.take::<Wanted<Q>>().map(|wanted| wanted.queries).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.0.is_empty()
    }

    pub(crate) fn has<Q: Query>(&self, subject: &Q::Subject) -> bool {
        self.0.get::<Wanted<Q>>().is_some_and(|wanted| wanted.subjects.contains(subject))
    }

    pub(crate) fn add<Q: Query>(&mut self, subject: Q::Subject, query: Q) {
        let wanted = self.0.get_or(|| Wanted { subjects: HashSet::default(), queries: Vec::new() });
        wanted.subjects.insert(subject.clone());
        wanted.queries.push((subject, query));
    }
}

/// One value of each type, so that a kind can add a query without touching this file.
#[derive(Default)]
struct ByType(HashMap<TypeId, Box<dyn Any + Send + Sync>>);

impl ByType {
    fn get<T: Any>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }

    fn take<T: Any>(&mut self) -> Option<Box<T>> {
        self.0.remove(&TypeId::of::<T>())?.downcast().ok()
    }

    fn get_or<T: Any + Send + Sync>(&mut self, new: impl FnOnce() -> T) -> &mut T {
        let value = self.0.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(new()));
        value.downcast_mut().expect("each value is filed under its own type")
    }
}
