//! Watches on the run's objects. They say when to read again, and remember how a Job ended.
//!
//! Nothing else is taken from a watch, so polling is enough where one is denied or breaks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http_body_util::BodyExt;
use kube::core::Request;
use kube::core::params::{ListParams, WatchParams};
use quittance_ledger::{Address, Place};
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::connection::Connection;
use super::discovery::Api;
use super::transport::Call;
use super::{address, readiness, text};
use crate::cloud::{Cause, Class, Ending, Fault, Marks};

/// Each watch takes a connection.
const MAX_WATCHES: usize = 64;
/// The server ends a watch after this long, and the next one takes up where it stopped.
const WATCH_SECONDS: u32 = 300;
const RESTART_PAUSE: Duration = Duration::from_secs(1);
/// A watch gets this long to start, or to catch up with a read. A gateway may stall it for ever.
const LAG: Duration = Duration::from_secs(1);

/// A watch's kind and namespace, which is `None` for a cluster-wide kind.
type Key = (String, Option<String>);

pub(super) struct Watches {
    place: Place,
    selector: String,
    changes: mpsc::UnboundedSender<Address>,
    streams: Mutex<Streams>,
}

#[derive(Default)]
struct Streams {
    streams: HashMap<Key, Arc<Stream>>,
    /// The tasks end when the watches are dropped.
    tasks: JoinSet<()>,
}

struct Stream(watch::Sender<Seen>);

#[derive(Default)]
struct Seen {
    phase: StreamPhase,
    /// The resource version from which the next watch continues.
    version: String,
    /// How each Job or Pod ended, by its UID.
    endings: HashMap<String, Result<(), Cause>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum StreamPhase {
    #[default]
    New,
    Starting(Instant),
    Live,
    Broken(Instant),
    Denied,
}

impl Watches {
    pub fn new(place: &Place, run: &str, changes: mpsc::UnboundedSender<Address>) -> Self {
        let selector = format!("{}={run}", Marks::LABELS[0]);
        Self { place: place.clone(), selector, changes, streams: Mutex::default() }
    }

    /// Says whether changes to the run's objects of this kind are being reported now.
    pub fn is_live(&self, kind: &str, namespace: Option<&str>) -> bool {
        self.stream(kind, namespace).is_some_and(|it| it.0.borrow().phase == StreamPhase::Live)
    }

    /// Starts a watch, unless there is one, it was denied or has only just broken, or
    /// there are too many.
    pub fn start(&self, connection: &Arc<Connection>, api: &Api, namespace: Option<&str>) {
        let Streams { streams, tasks } = &mut *self.lock();
        let key = (api.kind.clone(), namespace.map(String::from));
        if streams.len() == MAX_WATCHES && !streams.contains_key(&key) {
            return;
        }
        let stream = streams.entry(key).or_insert_with(|| Arc::new(Stream(Default::default())));
        let phase = stream.0.borrow().phase;
        let may_restart =
            matches!(phase, StreamPhase::Broken(since) if since.elapsed() >= RESTART_PAUSE);
        if phase != StreamPhase::New && !may_restart {
            return;
        }
        stream.set(StreamPhase::Starting(Instant::now()));
        let follower = Follower {
            stream: stream.clone(),
            connection: connection.clone(),
            changes: self.changes.clone(),
            place: self.place.clone(),
            kind: api.kind.clone(),
            requests: api.requests(namespace),
            selector: self.selector.clone(),
        };
        while tasks.try_join_next().is_some() {}
        tasks.spawn(follower.follow());
    }

    /// Gives a watch that has just been started the time to begin, so that it misses nothing.
    pub async fn await_start(&self, kind: &str, namespace: Option<&str>) {
        let Some(stream) = self.stream(kind, namespace) else { return };
        let mut seen = stream.0.subscribe();
        let StreamPhase::Starting(since) = seen.borrow().phase else { return };
        let begun = seen.wait_for(|seen| !matches!(seen.phase, StreamPhase::Starting(_)));
        _ = tokio::time::timeout_at(since + LAG, begun).await.map(drop);
    }

    /// Returns how the object with this UID ended, if its watch saw that.
    pub async fn ending(&self, address: &Address, uid: &str) -> Ending {
        let stream = self.stream(&address.kind, address.namespace())?;
        let mut seen = stream.0.subscribe();
        let told =
            seen.wait_for(|it| it.endings.contains_key(uid) || it.phase != StreamPhase::Live);
        timeout(LAG, told).await.ok()?.ok()?.endings.get(uid).cloned()
    }

    fn stream(&self, kind: &str, namespace: Option<&str>) -> Option<Arc<Stream>> {
        self.lock().streams.get(&(kind.into(), namespace.map(String::from))).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, Streams> {
        self.streams.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stream {
    fn set(&self, phase: StreamPhase) {
        self.0.send_modify(|seen| seen.phase = phase);
    }
}

struct Follower {
    stream: Arc<Stream>,
    connection: Arc<Connection>,
    changes: mpsc::UnboundedSender<Address>,
    place: Place,
    kind: String,
    requests: Request,
    selector: String,
}

impl Follower {
    async fn follow(self) {
        let fault = loop {
            let soonest = sleep(RESTART_PAUSE);
            match self.read().await {
                Ok(()) => soonest.await,
                Err(fault) => break fault,
            }
        };
        // A later read restarts a broken watch, with the credentials that are valid by then.
        self.stream.set(match fault.class {
            Class::Denied | Class::Invalid => StreamPhase::Denied,
            _ => StreamPhase::Broken(Instant::now()),
        });
    }

    /// Reads one watch to its end. Each line is an event.
    async fn read(&self) -> Result<(), Fault> {
        let params = WatchParams::default().labels(&self.selector).timeout(WATCH_SECONDS);
        let call = Call::new(self.requests.watch(&params, &self.start_version().await?))?;
        let mut body = self.connection.transport.open(&call).await?;
        self.stream.set(StreamPhase::Live);
        let (broken, mut pending) = (|| Fault::incomplete("event"), Vec::new());
        let idle_limit = Duration::from_secs(u64::from(2 * WATCH_SECONDS));
        while let Some(frame) = timeout(idle_limit, body.frame()).await.map_err(|_| broken())? {
            pending.extend(frame.map_err(|_| broken())?.into_data().unwrap_or_default());
            let whole = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            for event in serde_json::Deserializer::from_slice(&pending[..whole]).into_iter() {
                self.handle_event(&event.map_err(|_| broken())?)?;
            }
            pending.drain(..whole);
        }
        Ok(())
    }

    /// A server with an older etcd refuses a watch that names no version, so a list supplies one.
    async fn start_version(&self) -> Result<String, Fault> {
        if self.stream.0.borrow().version.is_empty() {
            let params = ListParams::default().labels(&self.selector).limit(1);
            let list =
                self.connection.transport.send(&Call::new(self.requests.list(&params))?).await?;
            let version = text(&list.body["metadata"]["resourceVersion"]);
            self.stream.0.send_modify(|seen| seen.version = version.into());
        }
        Ok(self.stream.0.borrow().version.clone())
    }

    fn handle_event(&self, event: &Value) -> Result<(), Fault> {
        let (object, metadata) = (&event["object"], &event["object"]["metadata"]);
        // An error has no version, so the next watch starts from the present.
        self.stream.0.send_modify(|seen| {
            seen.version = text(&metadata["resourceVersion"]).into();
            let ending = readiness::ending(&self.kind, object);
            seen.endings.extend(ending.map(|ending| (text(&metadata["uid"]).into(), ending)));
        });
        match text(&event["type"]) {
            "ADDED" | "MODIFIED" | "DELETED" => {
                let (namespace, name) = (metadata["namespace"].as_str(), text(&metadata["name"]));
                _ = self.changes.send(address(&self.kind, &self.place, namespace, name));
                Ok(())
            }
            "BOOKMARK" => Ok(()),
            _ => Err(Fault::incomplete("event")),
        }
    }
}
