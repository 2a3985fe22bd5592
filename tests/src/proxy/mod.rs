//! Sits between the product and both APIs, records every call, and injects faults by rule.

mod call;
mod exec;
mod fault;
mod harsh;

use std::convert::Infallible;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Request, Response};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, spawn_blocking};

pub use call::{Api, Call};
pub use fault::Fault;
pub use harsh::{Harsh, Traffic};

use crate::http::accept;
use crate::{Aws, Lab};

type Body = UnsyncBoxBody<Bytes, Infallible>;
type Rule = Arc<dyn Fn(&Call) -> Option<Fault> + Send + Sync>;

pub struct Proxy {
    pub aws_url: String,
    pub cluster_url: String,
    shared: Arc<Shared>,
    listeners: [AbortHandle; 2],
}

struct Shared {
    rules: Mutex<Vec<Rule>>,
    /// Each call that reached a server, with the status that it got there.
    log: Mutex<Vec<(Call, u16)>>,
    client_pid: AtomicI32,
    upstream: reqwest::Client,
    harsh: Arc<Harsh>,
    cluster_url: String,
    token: Mutex<String>,
}

impl Proxy {
    pub fn start(lab: &Lab, aws: &Aws) -> Self {
        let _context = lab.runtime.enter();
        let upstream = reqwest::Client::builder()
            .no_proxy()
            .danger_accept_invalid_certs(true)
            .build()
            .expect("TLS is available");
        let (harsh, cluster_url, token) =
            (Harsh::new(aws.clone()).into(), lab.cluster.url.clone(), lab.cluster.token.clone());
        let shared = Arc::new(Shared {
            rules: Mutex::default(),
            log: Mutex::default(),
            client_pid: 0.into(),
            upstream,
            harsh,
            cluster_url,
            token: Mutex::new(token),
        });
        let [(aws_url, aws), (cluster_url, cluster)] = [Api::Aws, Api::Kubernetes].map(|api| {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a port is free");
            let url = format!("http://{}", listener.local_addr().expect("it is bound"));
            let listener = listener
                .set_nonblocking(true)
                .and_then(|()| TcpListener::from_std(listener))
                .expect("it can be polled");
            (
                url,
                tokio::spawn(accept(listener, shared.clone(), move |it, shared| {
                    handle(it, api, shared)
                }))
                .abort_handle(),
            )
        });
        Self { aws_url, cluster_url, shared, listeners: [aws, cluster] }
    }

    pub fn harsh(&self) -> &Harsh {
        &self.shared.harsh
    }

    /// Requests that bring no token of the cluster's own get this one, in place of the admin's.
    pub fn act_as(&self, token: &str) {
        *self.shared.token.lock().expect("no rule panicked") = token.into();
    }

    /// The first rule that returns a fault decides. A rule may block, and may act as a stranger.
    pub fn rule(&self, rule: impl Fn(&Call) -> Option<Fault> + Send + Sync + 'static) {
        self.shared.rules.lock().expect("no rule panicked").push(Arc::new(rule));
    }

    /// Applies `fault` to the matching calls whose positions among them, from 0, are in `which`.
    pub fn on(
        &self,
        matches: impl Fn(&Call) -> bool + Send + Sync + 'static,
        which: std::ops::Range<i32>,
        fault: Fault,
    ) {
        let seen = AtomicI32::new(0);
        self.rule(move |call| {
            (matches(call) && which.contains(&seen.fetch_add(1, Ordering::SeqCst)))
                .then(|| fault.clone())
        });
    }

    pub fn once(&self, action: &'static str, fault: Fault) {
        self.on(move |call| call.action == action, 0..1, fault);
    }

    pub fn always(&self, action: &'static str, fault: Fault) {
        self.on(move |call| call.action == action, 0..i32::MAX, fault);
    }

    pub fn heal(&self) {
        self.shared.rules.lock().expect("no rule panicked").clear();
    }

    /// Empties the log of calls.
    pub fn forget(&self) {
        self.shared.log.lock().expect("no rule panicked").clear();
    }

    /// The process that `Kill` and `Signal` faults go to.
    pub(crate) fn aim_at(&self, pid: u32) {
        self.shared.client_pid.store(pid as i32, Ordering::SeqCst);
    }

    /// The calls that a server has carried out, in order.
    pub fn applied(&self) -> Vec<Call> {
        let log = self.shared.log.lock().expect("no rule panicked");
        log.iter().filter(|(_, status)| *status < 300).map(|(call, _)| call.clone()).collect()
    }

    /// The actions of the applied calls that change something.
    pub fn changes(&self) -> Vec<String> {
        self.applied().into_iter().filter(Call::is_change).map(|call| call.action).collect()
    }

    pub fn count(&self, action: &str) -> usize {
        self.applied().iter().filter(|call| call.action == action).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listeners.iter().for_each(AbortHandle::abort);
    }
}

/// `None` closes the connection without a reply.
async fn handle(
    request: Request<Incoming>,
    api: Api,
    shared: Arc<Shared>,
) -> Option<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let upgrade = head.extensions.remove();
    let call = Call::new(api, head, body.collect().await.ok()?.to_bytes());
    let (rules, judged) = (shared.rules.lock().ok()?.clone(), call.clone());
    let fault = if rules.is_empty() {
        None
    } else {
        spawn_blocking(move || rules.iter().find_map(|rule| rule(&judged))).await.ok()?
    };
    let response = match fault {
        None if call.action.starts_with("WATCH") => return shared.stream(call).await,
        None => shared.forward(call).await?,
        Some(Fault::RetryAfter(seconds)) => {
            let mut refusal = call.error(429, "TooManyRequests", "try again later");
            refusal.headers_mut().insert("retry-after", seconds.into());
            refusal
        }
        Some(Fault::Reply(status, body)) => {
            Response::builder().status(status).body(body.into()).ok()?
        }
        Some(Fault::Error(status, code, message)) => call.error(status, code, &message),
        Some(Fault::Cat) => exec::accept(&call, upgrade?)?,
        Some(Fault::DropRequest) => return None,
        Some(Fault::DropReply) => return shared.forward(call).await.and(None),
        Some(Fault::Delay(pause)) => {
            tokio::time::sleep(pause).await;
            shared.forward(call).await?
        }
        Some(Fault::Rewrite(rewrite)) => shared
            .forward(call)
            .await?
            .map(|body| rewrite(String::from_utf8_lossy(&body).into()).into()),
        Some(Fault::KillBefore) => return shared.signal(Signal::SIGKILL).and(None),
        Some(Fault::KillAfter) => {
            return shared
                .forward(call)
                .await
                .and_then(|_| shared.signal(Signal::SIGKILL))
                .and(None);
        }
        Some(Fault::Signal(signal)) => {
            shared.signal(signal);
            shared.forward(call).await?
        }
    };
    Some(response.map(|body| Full::new(body).boxed_unsync()))
}

impl Shared {
    fn signal(&self, signal: Signal) -> Option<()> {
        let pid = Some(self.client_pid.load(Ordering::SeqCst)).filter(|pid| *pid > 0)?;
        kill(Pid::from_raw(pid), signal).ok()
    }

    async fn forward(&self, call: Call) -> Option<Response<Bytes>> {
        if call.api == Api::Aws {
            let (harsh, asked) = (self.harsh.clone(), call.clone());
            let reply = spawn_blocking(move || harsh.answer(&asked)).await.ok()??;
            self.log.lock().ok()?.push((call, reply.status().as_u16()));
            return Some(reply);
        }
        let (head, reply) = self.send(call).await?;
        head.body(reply.bytes().await.ok()?).ok()
    }

    /// Passes each part of the reply on as it comes.
    async fn stream(&self, call: Call) -> Option<Response<Body>> {
        let (head, reply) = self.send(call).await?;
        let parts = futures::stream::unfold(reply, |mut reply| async {
            Some((Ok(Frame::data(reply.chunk().await.ok()??)), reply))
        });
        head.body(StreamBody::new(parts).boxed_unsync()).ok()
    }

    async fn send(
        &self,
        call: Call,
    ) -> Option<(hyper::http::response::Builder, reqwest::Response)> {
        let mut headers = call.passed_on();
        // kubectl sends no token over plain HTTP, and the lab cannot check those of EKS or a plugin.
        if !call.header("authorization").starts_with("Bearer ey") {
            headers.insert(
                "authorization",
                format!("Bearer {}", self.token.lock().ok()?).parse().ok()?,
            );
        }
        let request = self
            .upstream
            .request(call.method.parse().ok()?, format!("{}{}", self.cluster_url, call.path));
        let reply = request.headers(headers).body(call.body.clone()).send().await.ok()?;
        self.log.lock().ok()?.push((call, reply.status().as_u16()));
        Some((head(reply.status(), reply.headers()), reply))
    }
}

/// Starts the reply that passes a server's on. Its body may yet be rewritten.
pub(crate) fn head(
    status: hyper::StatusCode,
    headers: &hyper::HeaderMap,
) -> hyper::http::response::Builder {
    let kept = headers.iter().filter(|(name, _)| {
        !["content-length", "transfer-encoding", "x-amz-crc32"].contains(&name.as_str())
    });
    kept.fold(Response::builder().status(status), |head, (name, value)| head.header(name, value))
}
