//! A builder that folds a story as it is written, and the usual beginnings of one.

use std::time::Duration;

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{
    AwsScope, Chain, Cluster, ClusterAccess, Entry, Event, Header, Opening, Operation, Policy,
    Purpose, Scope, Series, Time, kind,
};
use quittance_replay::{Impossible, State};

use crate::events::*;

/// Events that the fold has accepted, with the state and the journal that they make.
#[derive(Clone)]
pub struct Story {
    pub state: State,
    pub journal: Vec<u8>,
    chain: Chain,
    now: Time,
}

impl Story {
    pub fn blank() -> Self {
        let chain = Chain::start(&Header { series: Series::Run, uid: UID.into() });
        Self { state: State::default(), journal: Vec::new(), chain, now: START }
    }

    /// A run that has opened, and whose first writer has attached.
    pub fn attached(opening: Opening) -> Self {
        Self::blank().then(open(opening)).then(attach(Purpose::Run))
    }

    /// A run in the first attempt of its only step.
    pub fn running() -> Self {
        Self::running_step(step("deploy"))
    }

    pub fn running_step(spec: StepSpec) -> Self {
        Self::attached(opening([spec])).then(start(0))
    }

    /// A running step that has claimed a bucket, which is resource 0.
    pub fn with_claim() -> Self {
        Self::running().then(claim(BUCKET))
    }

    /// A running step that owns a bucket, which is resource 0.
    pub fn with_bucket() -> Self {
        Self::running().then_own(BUCKET)
    }

    /// A running step that owns a stack, which is resource 0.
    pub fn with_stack() -> Self {
        Self::running().then_own(kind::STACK)
    }

    /// Claims, asks for and binds the next resource on behalf of step 0.
    #[track_caller]
    pub fn then_own(self, kind: &str) -> Self {
        let id = self.state.resources.len() as u32;
        let operation = if kind == kind::STACK { Operation::Prepare } else { Operation::Create };
        self.then(claim(kind)).then(intend(id, operation)).then(bind(id))
    }

    /// Adds an event that the fold must accept.
    #[track_caller]
    pub fn then(mut self, event: Event) -> Self {
        assert_eq!(self.offer(event.clone()), Ok(()), "{event:?}");
        self
    }

    /// Sets the time at which the next events are recorded.
    pub fn at(self, now: Time) -> Self {
        Self { now, ..self }
    }

    #[track_caller]
    pub fn accepts(&self, event: Event) {
        self.clone().then(event);
    }

    #[track_caller]
    pub fn rejects(&self, event: Event, why: &'static str) {
        assert_eq!(self.clone().offer(event.clone()), Err(Impossible(why)), "{event:?}");
    }

    /// Adds the event if the fold accepts it. The fold gets a copy, since an error spoils a state.
    pub fn offer(&mut self, event: Event) -> Result<(), Impossible> {
        let (mut state, mut chain) = (self.state.clone(), self.chain.clone());
        let entry = Entry { at: self.now, event };
        let frame = chain.extend(&entry, true).unwrap();
        state.apply(chain.head, entry)?;
        (self.state, self.chain) = (state, chain);
        self.journal.extend(frame);
        Ok(())
    }
}

/// A run with one region, and one cluster that is not pinned yet.
pub fn opening(steps: impl IntoIterator<Item = StepSpec>) -> Opening {
    let cluster = Cluster {
        access: ClusterAccess::InCluster,
        namespaces: Vec::new(),
        kinds: Vec::new(),
        after: Vec::new(),
        pin: None,
    };
    Opening {
        run: "rc-1".into(),
        uid: UID.into(),
        policy: Policy { settle: SETTLE, request_timeout: REQUEST_TIMEOUT, ..Policy::default() },
        scope: Scope {
            aws: Some(AwsScope { regions: vec![REGION.into()], ..AwsScope::default() }),
            clusters: [(CLUSTER.into(), cluster)].into(),
        },
        steps: steps.into_iter().collect(),
        ..Opening::default()
    }
}

/// The same run, with a workflow engine that may add steps.
pub fn engine_opening(steps: impl IntoIterator<Item = StepSpec>) -> Opening {
    let mut opening = opening(steps);
    opening.policy.engine_driven = true;
    opening
}

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}
