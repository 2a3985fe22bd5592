//! HTTP to the API server: a bound on each call, retries for reads only, and faults from statuses.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use kube::Client;
use kube::client::Body;
use quittance_ledger::Time;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::discovery::escape;
use super::text;
use crate::cloud::{Class, Fault};
use crate::drivers::aws::{ServerClock, causes};

const CONCURRENT_READS: usize = 32;
const READ_RETRIES: usize = 7;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// The code of a 404 that does not name the object, and so does not show that it is absent.
pub(super) const NO_SUCH_PATH: &str = "HTTP 404";
pub(super) const NOT_FOUND: &str = "NotFound";
pub(super) const STALE_TOKEN: &str = "HTTP 410";
const TIMED_OUT: &str = "the cluster did not answer within `request_timeout`";

pub(super) struct Transport {
    client: Client,
    timeout: Duration,
    reads: Semaphore,
    rejected: AtomicBool,
}

pub(super) struct Call {
    pub method: &'static str,
    pub path: String,
    pub body: Vec<u8>,
    pub content_type: &'static str,
    pub accept: &'static str,
}

pub(super) struct Reply {
    /// A string if the reply is not JSON.
    pub body: Value,
    pub audit_id: Option<String>,
    pub warnings: Vec<String>,
    date: Option<Time>,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self {
            method: "GET",
            path,
            body: Vec::new(),
            content_type: "application/json",
            accept: "application/json",
        }
    }

    pub fn write(method: &'static str, path: String, body: &Value) -> Self {
        Self { method, body: body.to_string().into_bytes(), ..Self::get(path) }
    }
}

impl Transport {
    pub fn new(client: Client, timeout: Duration) -> Self {
        Self {
            client,
            timeout,
            reads: Semaphore::new(CONCURRENT_READS),
            rejected: AtomicBool::new(false),
        }
    }

    /// After a 401 the credentials must be fetched again.
    pub fn was_rejected(&self) -> bool {
        self.rejected.load(Ordering::Relaxed)
    }

    /// `None` only if the server itself says that there is no such object.
    pub async fn get(&self, path: String) -> Result<Option<Value>, Fault> {
        match self.read(&Call::get(path)).await {
            Err(fault) if fault.cause.code == NOT_FOUND => Ok(None),
            reply => reply.map(|reply| Some(reply.body)),
        }
    }

    pub async fn date(&self) -> Result<Time, Fault> {
        self.read(&Call::get("/api".into())).await?.date.ok_or_else(|| Fault::incomplete("date"))
    }

    pub async fn read(&self, call: &Call) -> Result<Reply, Fault> {
        let _turn = self.reads.acquire().await;
        let shortest = self.timeout.min(Duration::from_secs(30)) / 200;
        let backoff = ExponentialBuilder::new()
            .with_min_delay(shortest)
            .with_max_delay(shortest * 16)
            .with_jitter();
        let passing = |fault: &Fault| {
            matches!(fault.class, Class::Throttled | Class::Unavailable)
                && ![TIMED_OUT, NO_SUCH_PATH, STALE_TOKEN].contains(&&*fault.cause.code)
        };
        let obey = |fault: &Fault, pause: Option<Duration>| {
            pause.map(|it| it.max(fault.retry_after.unwrap_or_default()))
        };
        let retries = (|| self.send(call)).retry(backoff.with_max_times(READ_RETRIES));
        retries.when(passing).adjust(obey).await
    }

    /// Sends once, and returns the body of a success while it is still arriving.
    pub async fn open(&self, call: &Call) -> Result<Body, Fault> {
        let (head, body) = self.in_time(self.request(call)).await?.into_parts();
        match head.status.as_u16() {
            200 => Ok(body),
            status => Err(fault(status, &Value::Null, call)),
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let late = |_| Fault::new(Class::Unavailable, TIMED_OUT, "");
        tokio::time::timeout(self.timeout, work).await.map_err(late)?
    }

    async fn request(&self, call: &Call) -> Result<http::Response<Body>, Fault> {
        let request = http::Request::builder().method(call.method).uri(&call.path);
        let request = request
            .header("accept", call.accept)
            .header("content-type", call.content_type)
            .header("user-agent", "quittance");
        let request = request
            .body(call.body.clone().into())
            .map_err(|error| Fault::new(Class::Invalid, "the request cannot be built", error))?;
        let response = self.client.send(request).await.map_err(no_reply)?;
        self.rejected.fetch_or(response.status() == 401, Ordering::Relaxed);
        Ok(response)
    }

    /// Sends once.
    pub async fn send(&self, call: &Call) -> Result<Reply, Fault> {
        let exchange = async {
            let (head, body) = self.request(call).await?.into_parts();
            Ok((head, body.collect_bytes().await.map_err(no_reply)?))
        };
        let (head, bytes) = self.in_time(exchange).await?;
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let parsed = serde_json::from_slice(&bytes).ok().filter(|_| call.accept.contains("json"));
        let body = parsed.unwrap_or_else(|| Value::from(String::from_utf8_lossy(&bytes)));
        let audit_id = header("audit-id").map(String::from);
        let retry_after = header("retry-after").and_then(|seconds| seconds.parse().ok());
        let retry_after =
            retry_after.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER));
        match head.status.as_u16() {
            200..300 if body.is_object() || !call.accept.contains("json") => {
                let warnings = head.headers.get_all("warning").iter().map(warning).collect();
                Ok(Reply {
                    body,
                    audit_id,
                    warnings,
                    date: header("date").and_then(ServerClock::parse),
                })
            }
            status => {
                Err(Fault { request_id: audit_id, retry_after, ..fault(status, &body, call) })
            }
        }
    }
}

fn no_reply(error: kube::Error) -> Fault {
    Fault::new(Class::Unavailable, "no reply from the cluster", causes(&error))
}

/// The header is `299 - "TEXT"`, with backslashes before the quotes within.
fn warning(header: &http::HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.find('"').map_or("", |start| &header[start..]);
    serde_json::from_str(quoted).unwrap_or_else(|_| header.to_string())
}

/// A gateway can answer with a status of its own, about some other thing than the one asked for.
fn names_the_object(status: &Value, call: &Call) -> bool {
    let name = escape(text(&status["details"]["name"]));
    let asked = call.path.split('?').next().and_then(|path| path.rsplit('/').next());
    status["kind"] == "Status"
        && !name.is_empty()
        && (call.method == "POST" || asked == Some(&name))
}

fn fault(status: u16, body: &Value, call: &Call) -> Fault {
    let message = body["message"].as_str().or(body.as_str()).unwrap_or_default();
    let reason = body["reason"].as_str().map_or_else(|| format!("HTTP {status}"), String::from);
    let (class, code) = match status {
        401 => (Class::Expired, reason),
        // Controllers set these up a moment after a namespace or a quota is made.
        403 if message.contains("error looking up service account")
            || message.contains("status unknown for quota") =>
        {
            (Class::Conflict, reason)
        }
        403 => (Class::Denied, reason),
        // Admission comes before storage, so nothing was written.
        500 if message.contains("failed calling webhook") => (Class::Conflict, reason),
        404 if reason == NOT_FOUND && names_the_object(body, call) => (Class::Invalid, reason),
        404 => (Class::Conflict, NO_SUCH_PATH.into()),
        409 => (Class::Conflict, reason),
        410 => (Class::Unavailable, STALE_TOKEN.into()),
        429 => (Class::Throttled, reason),
        400..500 if status != 408 => (Class::Invalid, reason),
        _ => (Class::Unavailable, reason),
    };
    Fault::new(class, code, message)
}
