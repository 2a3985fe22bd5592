//! Paces the calls to each service of each region, beneath the SDK's clients.
//!
//! AWS does not say what its limits are, and a whole account shares them. So calls leave freely
//! until one is throttled, and from then on at a rate that creeps up and backs off.
//!
//! Down here it covers every page and every retry. A call's time limit only starts once the call
//! may be sent.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_runtime::client::defaults::default_http_client_plugin_v2;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient,
    SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::{
    RuntimeComponents, RuntimeComponentsBuilder,
};
use aws_smithy_runtime_api::client::runtime_plugin::RuntimePlugin;
use aws_smithy_types::body::SdkBody;
use aws_types::sdk_config::StalledStreamProtectionConfig;
use http_body_util::BodyExt;
use quittance_ledger::{Address, Place};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::fault::is_throttling;
use crate::locks::locked;

const CALLS_AT_ONCE: usize = 8;
const QUERIES_AT_ONCE: usize = 16;
const SLOWEST_PER_SECOND: f64 = 2.0;
const BACK_OFF: f64 = 0.7;
const NO_REPLY: &str = "`request_timeout` has passed";
const MOST_TIMEOUTS_IN_A_ROW: usize = 2;

tokio::task_local! {
    static IS_CHANGE: ();
}

/// Limits the concurrent queries about each type in each region. A call is signed before it
/// waits for its turn, and AWS refuses a signature that is five minutes old.
#[derive(Default)]
pub(super) struct Queue(Mutex<HashMap<(Place, String), Arc<Semaphore>>>);

impl Queue {
    pub async fn admit<T>(&self, about: &Address, query: impl Future<Output = T>) -> T {
        let key = (about.place.clone(), about.kind.clone());
        let new = || Arc::new(Semaphore::new(QUERIES_AT_ONCE));
        let permits = locked(&self.0).entry(key).or_insert_with(new).clone();
        let _permit = permits.acquire().await;
        query.await
    }
}

/// Lets the calls of `change` pass the reads that are waiting, since its intent has a deadline.
pub(super) async fn as_change<T>(change: impl Future<Output = T>) -> T {
    IS_CHANGE.scope((), change).await
}

/// Adds pacing to `config`. The time limit moves beneath it, so waiting for a turn does not count.
pub(super) fn paced(config: SdkConfig, timeout: Duration) -> SdkConfig {
    let nothing = RuntimeComponentsBuilder::new("pacing");
    let inner = default_http_client_plugin_v2(BehaviorVersion::latest())
        .and_then(|plugin| plugin.runtime_components(&nothing).http_client())
        .expect("`aws-config` is built with its HTTPS client");
    let mut timeouts = TimeoutConfig::builder();
    timeouts.set_connect_timeout(config.timeout_config().and_then(TimeoutConfig::connect_timeout));
    let client = Paced { inner, services: Arc::default(), timeout };
    (config.into_builder().timeout_config(timeouts.build()).http_client(client))
        // The SDK would take a call that waits five seconds for a stalled upload.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
        .build()
}

#[derive(Clone, Debug)]
struct Paced<T> {
    inner: T,
    /// By region and service name.
    services: Arc<Mutex<HashMap<String, Arc<Service>>>>,
    timeout: Duration,
}

impl HttpClient for Paced<SharedHttpClient> {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        components: &RuntimeComponents,
    ) -> SharedHttpConnector {
        let inner = self.inner.http_connector(settings, components);
        SharedHttpConnector::new(Paced {
            inner,
            services: self.services.clone(),
            timeout: self.timeout,
        })
    }
}

impl HttpConnector for Paced<SharedHttpConnector> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send_paced(request))
    }
}

impl Paced<SharedHttpConnector> {
    async fn send_paced(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let signature = request.headers().get("authorization").unwrap_or_default();
        let name = Vec::from_iter(signature.split('/').skip(2).take(2)).join("/");
        let service = locked(&self.services).entry(name).or_default().clone();
        let is_change = IS_CHANGE.try_with(|()| ()).is_ok();
        let _permit = if is_change { &service.changes } else { &service.reads }.acquire().await;
        // Hundreds may be waiting behind a service that hangs, and need not each find that out.
        if !is_change && locked(&service.pace).has_hung_within(self.timeout / 2) {
            return Err(ConnectorError::other(NO_REPLY.into(), None));
        }
        let sent = service.await_turn().await;
        let Ok(response) = tokio::time::timeout(self.timeout, self.exchange(request)).await else {
            let timeouts = &mut locked(&service.pace).timeouts;
            timeouts.push(Instant::now());
            // The SDK repeats a timeout, which is only worth it while the service answers others.
            return Err(match timeouts.len() < MOST_TIMEOUTS_IN_A_ROW {
                true => ConnectorError::timeout(NO_REPLY.into()),
                false => ConnectorError::other(NO_REPLY.into(), None),
            });
        };
        response.inspect(|it| locked(&service.pace).learn(sent, is_throttling(it)))
    }

    /// Reads the whole reply, since only its body says whether it was throttled.
    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let mut response = self.inner.call(request).await?;
        let body = response.take_body().collect().await.map_err(ConnectorError::io)?;
        *response.body_mut() = SdkBody::from(body.to_bytes());
        Ok(response)
    }
}

#[derive(Debug)]
struct Service {
    reads: Semaphore,
    changes: Semaphore,
    /// The lock is fair, so calls leave in the order in which they came.
    last_sent: tokio::sync::Mutex<Instant>,
    pace: Mutex<Pace>,
}

impl Default for Service {
    fn default() -> Self {
        let [reads, changes] = [CALLS_AT_ONCE; 2].map(Semaphore::new);
        Self { reads, changes, last_sent: Instant::now().into(), pace: Mutex::default() }
    }
}

impl Service {
    async fn await_turn(&self) -> Instant {
        let mut last_sent = self.last_sent.lock().await;
        let per_second = locked(&self.pace).per_second;
        if let Some(per_second) = per_second {
            tokio::time::sleep_until(*last_sent + Duration::from_secs_f64(1.0 / per_second)).await;
        }
        *last_sent = Instant::now();
        *last_sent
    }
}

#[derive(Debug, Default)]
struct Pace {
    /// `None` until the service has throttled a call.
    per_second: Option<f64>,
    /// When the service accepted each call of the last second.
    taken: VecDeque<Instant>,
    slowed: Option<Instant>,
    /// When each call timed out since the service last replied.
    timeouts: Vec<Instant>,
}

impl Pace {
    fn learn(&mut self, sent: Instant, throttled: bool) {
        let now = Instant::now();
        self.timeouts.clear();
        self.taken.retain(|taken| now - *taken < Duration::from_secs(1));
        if !throttled {
            self.taken.push_back(now);
            // Each second of success adds half a call a second, and a fiftieth of the rate.
            self.per_second = self.per_second.map(|rate| rate + 0.5 / rate + 0.02);
        } else if self.slowed < Some(sent) {
            // The calls that were already under way say nothing about the new rate.
            let too_fast = self.per_second.unwrap_or(self.taken.len() as f64);
            self.per_second = Some((too_fast * BACK_OFF).max(SLOWEST_PER_SECOND));
            self.slowed = Some(now);
        }
    }

    fn has_hung_within(&self, span: Duration) -> bool {
        self.timeouts.len() >= CALLS_AT_ONCE
            && self.timeouts.last().is_some_and(|it| it.elapsed() < span)
    }
}
