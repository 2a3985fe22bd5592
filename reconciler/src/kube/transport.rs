//! HTTP to the API server: a bound on each call, retries for reads only, and faults from statuses.
//!
//! kube's own client is not used, since it takes any 404 for absence. A 404 only proves that if
//! the server's reply names the object.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, USER_AGENT};
use kube::Client;
use kube::client::Body;
use kube::core::params::GetParams;
use kube::core::{Request, Resource};
use quittance_ledger::Time;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::text;
use crate::aws::ServerClock;
use crate::cloud::{Class, Fault, Symptom};

const CONCURRENT_READS: usize = 32;
const READ_RETRIES: usize = 7;
/// A server that throttles is alive, so it is given longer.
const THROTTLED_RETRIES: usize = 15;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
pub(crate) const JSON: &str = "application/json";

pub(crate) struct Transport {
    client: Client,
    pub timeout: Duration,
    reads: Semaphore,
    rejected: AtomicBool,
}

/// A request, most often one that kube-core has built.
pub(crate) struct Call {
    request: http::Request<Vec<u8>>,
    /// Only a 404 that gives this name shows that the object is absent.
    name: Option<String>,
}

pub(crate) struct Reply {
    /// A JSON string if the reply was not JSON.
    pub body: Value,
    pub audit_id: Option<String>,
    pub warnings: Vec<String>,
    date: Option<Time>,
}

impl Call {
    pub fn new<E>(built: Result<http::Request<Vec<u8>>, E>) -> Result<Self, Fault>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let unbuildable =
            |error| Fault::caused_by(Class::Invalid, "the request cannot be built", error);
        let call = Self { request: built.map_err(unbuildable)?, name: None };
        Ok(call.with_header(USER_AGENT, "quittance").accepting(JSON))
    }

    /// Wraps a tool's request. The reply is asked for as JSON, which every client takes.
    pub fn for_tool(request: http::Request<Vec<u8>>) -> Self {
        Self { request, name: None }.accepting("application/json, */*")
    }

    /// Makes a GET of a path that is no resource's.
    pub fn get(path: &str) -> Result<Self, Fault> {
        Self::new(http::Request::get(path).body(Vec::new()))
    }

    /// Makes a GET of an object of a built-in kind that has no namespace. That needs no discovery.
    pub fn get_built_in<K: Resource<DynamicType = ()>>(name: &str) -> Result<Self, Fault> {
        let requests = Request::new(K::url_path(&(), None));
        Ok(Self::new(requests.get(name, &GetParams::default()))?.about(name))
    }

    pub fn about(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn accepting(self, media_types: &'static str) -> Self {
        self.with_header(ACCEPT, media_types)
    }

    pub fn with_content_type(self, media_type: &'static str) -> Self {
        self.with_header(CONTENT_TYPE, media_type)
    }

    fn with_header(mut self, name: HeaderName, value: &'static str) -> Self {
        self.request.headers_mut().insert(name, HeaderValue::from_static(value));
        self
    }

    pub fn uri(&self) -> &http::Uri {
        self.request.uri()
    }

    pub fn headers(&self) -> &http::HeaderMap {
        self.request.headers()
    }

    fn expects_json(&self) -> bool {
        self.request.headers()[ACCEPT].as_bytes().starts_with(JSON.as_bytes())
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

    /// Says whether the server has answered 401, after which the credentials must be fetched again.
    pub fn was_rejected(&self) -> bool {
        self.rejected.load(Ordering::Relaxed)
    }

    /// Returns `None` only if the server itself says that there is no such object.
    pub async fn find(&self, call: &Call) -> Result<Option<Value>, Fault> {
        match self.read(call).await {
            Err(fault) if fault.shows(Symptom::NoSuchObject) => Ok(None),
            reply => reply.map(|reply| Some(reply.body)),
        }
    }

    pub async fn date(&self) -> Result<Time, Fault> {
        self.read(&Call::get("/api")?).await?.date.ok_or_else(|| Fault::incomplete("date"))
    }

    pub async fn read(&self, call: &Call) -> Result<Reply, Fault> {
        let _turn = self.reads.acquire().await;
        let mut retries = 0..READ_RETRIES;
        let is_transient = |fault: &Fault| match fault.class {
            _ if fault.symptom.is_some() => false,
            Class::Throttled => true,
            Class::Unavailable => retries.next().is_some(),
            _ => false,
        };
        let honour_retry_after = |fault: &Fault, pause: Option<Duration>| {
            pause.map(|it| it.max(fault.retry_after.unwrap_or_default()))
        };
        (|| self.send(call))
            .retry(self.backoff().with_max_times(THROTTLED_RETRIES))
            .when(is_transient)
            .adjust(honour_retry_after)
            .await
    }

    /// Repeats `read` for a while if a path that discovery lists is not served. That is normal for
    /// a moment, whenever anyone in the cluster adds or removes a definition.
    pub async fn until_discovery_agrees<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        read: impl FnMut() -> F,
    ) -> Result<T, Fault> {
        read.retry(self.backoff()).when(|fault| fault.shows(Symptom::NoSuchPath)).await
    }

    fn backoff(&self) -> ExponentialBuilder {
        let shortest = self.timeout.min(Duration::from_secs(30)) / 200;
        ExponentialBuilder::new()
            .with_min_delay(shortest)
            .with_max_delay(shortest * 16)
            .with_max_times(READ_RETRIES)
            .with_jitter()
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
        let what = "the cluster did not answer within `request_timeout`";
        let late = |_| Fault::new(Class::Unavailable, what, "").with_symptom(Symptom::TimedOut);
        tokio::time::timeout(self.timeout, work).await.map_err(late)?
    }

    async fn request(&self, call: &Call) -> Result<http::Response<Body>, Fault> {
        let response = self.forward(call.request.clone().map(Body::from)).await?;
        self.rejected.fetch_or(response.status() == 401, Ordering::Relaxed);
        Ok(response)
    }

    /// Sends a request as it is, with no time limit, and returns whatever comes back.
    pub async fn forward(
        &self,
        request: http::Request<Body>,
    ) -> Result<http::Response<Body>, Fault> {
        self.client.send(request).await.map_err(no_reply)
    }

    /// Sends once, without retries, and reads the whole reply.
    pub async fn send(&self, call: &Call) -> Result<Reply, Fault> {
        Reply::read(&self.exchange(call).await?, call)
    }

    /// Like [`send`](Self::send), but leaves the reply as the server sent it.
    pub async fn exchange(&self, call: &Call) -> Result<http::Response<Bytes>, Fault> {
        let exchange = async {
            let (head, body) = self.request(call).await?.into_parts();
            Ok(http::Response::from_parts(head, body.collect_bytes().await.map_err(no_reply)?))
        };
        self.in_time(exchange).await
    }
}

impl Reply {
    /// Reads a success, and turns any other response into a fault.
    pub fn read(response: &http::Response<Bytes>, call: &Call) -> Result<Self, Fault> {
        let (headers, bytes) = (response.headers(), response.body());
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let parsed = serde_json::from_slice(bytes).ok().filter(|_| call.expects_json());
        let body = parsed.unwrap_or_else(|| Value::from(String::from_utf8_lossy(bytes)));
        let audit_id = header("audit-id").map(String::from);
        let retry_after = header("retry-after").and_then(|seconds| seconds.parse().ok());
        let retry_after =
            retry_after.map(|seconds| Duration::from_secs(seconds).min(MAX_RETRY_AFTER));
        match response.status().as_u16() {
            200..300 if body.is_object() || !call.expects_json() => {
                let warnings = headers.get_all("warning").iter().map(warning).collect();
                Ok(Self {
                    body,
                    audit_id,
                    warnings,
                    date: header("date").and_then(ServerClock::parse),
                })
            }
            status => {
                let mut fault = fault(status, &body, call);
                (fault.request_id, fault.retry_after) = (audit_id.map(Box::from), retry_after);
                Err(fault)
            }
        }
    }
}

fn no_reply(error: kube::Error) -> Fault {
    Fault::caused_by(Class::Unavailable, "no reply from the cluster", error)
}

/// Extracts the text of a `Warning` header, which is `299 - "TEXT"` with inner quotes escaped.
fn warning(header: &http::HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.find('"').map_or("", |start| &header[start..]);
    serde_json::from_str(quoted).unwrap_or_else(|_| header.to_string())
}

/// Says whether a 404 is about the object of `call`.
/// A gateway can answer with a status of its own, about something else.
fn names_the_object(status: &Value, call: &Call) -> bool {
    let name = text(&status["details"]["name"]);
    status["kind"] == "Status"
        && status["reason"] == "NotFound"
        && !name.is_empty()
        && (call.request.method() == "POST" || call.name.as_deref() == Some(name))
}

fn fault(status: u16, body: &Value, call: &Call) -> Fault {
    let message = body["message"].as_str().or(body.as_str()).unwrap_or_default();
    let reason = body["reason"].as_str().map_or_else(|| format!("HTTP {status}"), String::from);
    let marked = |class, code, symptom| Fault::new(class, code, message).with_symptom(symptom);
    let class = match status {
        404 if names_the_object(body, call) => {
            return marked(Class::Invalid, "NotFound", Symptom::NoSuchObject);
        }
        404 => return marked(Class::Conflict, "HTTP 404", Symptom::NoSuchPath),
        410 => return marked(Class::Unavailable, "HTTP 410", Symptom::ListExpired),
        401 => Class::Expired,
        // Controllers set these up a moment after a namespace or a quota is made.
        403 if message.contains("error looking up service account")
            || message.contains("status unknown for quota") =>
        {
            Class::Conflict
        }
        403 => Class::Denied,
        // Admission comes before storage, so nothing was written.
        500 if message.contains("failed calling webhook") => Class::Conflict,
        // An apply gets this for a field that its kind does not have.
        500 if message.contains("failed to create typed patch object") => Class::Invalid,
        409 => Class::Conflict,
        422 => {
            return Fault::new(Class::Invalid, reason, message)
                .with_symptom(Symptom::Unprocessable);
        }
        429 => Class::Throttled,
        400..500 if status != 408 => Class::Invalid,
        _ => Class::Unavailable,
    };
    Fault::new(class, reason, message)
}
