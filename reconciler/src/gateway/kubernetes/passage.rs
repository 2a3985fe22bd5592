//! Admits a request, and passes it through if it changes nothing.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TE, TRANSFER_ENCODING,
};
use http::{Method, Request, Response, StatusCode, Uri, Version};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use kube::client::Body;
use quittance_ledger::digest;

use super::hiding::{self, Streamed};
use super::route::{Route, flag};
use super::status::Status;
use super::{Port, TOKEN_PREFIX};
use crate::cloud::Class;
use crate::gateway::listener::splice;
use crate::kube::Cluster;
use crate::kube::transport::Call;

/// The API server takes 3 MiB, and a Service behind its proxy may take more.
const MAX_BODY_BYTES: usize = 64 << 20;

pub(super) type Answered = Result<Response<Body>, Status>;

impl Port {
    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response<Streamed> {
        let is_discovery = ["/api", "/apis"].contains(&request.uri().path());
        let refusal =
            |status: Status| if is_discovery { status.into_text() } else { status.into() };
        self.serve(request)
            .await
            .unwrap_or_else(|status| refusal(status).map(BodyExt::boxed_unsync))
    }

    async fn serve(&self, request: Request<Incoming>) -> Result<Response<Streamed>, Status> {
        let mut request = self.admit(request).await?;
        let route = Route::parse(request.uri().path());
        let has_objects = route.as_ref().is_some_and(Route::has_objects);
        let is_a_watch = flag(request.uri(), "watch") == Some(true)
            || route.as_ref().is_some_and(|it| it.plural == "watch");
        if has_objects {
            hiding::ask_for_json(request.headers_mut());
        }
        let mut response = self.dispatch(route, request).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            for hop in [CONNECTION, TRANSFER_ENCODING] {
                response.headers_mut().remove(hop);
            }
        }
        match has_objects && response.status().is_success() {
            true => hiding::reply(response, is_a_watch, self.gateway.clone()).await,
            false => Ok(response.map(BodyExt::boxed_unsync)),
        }
    }

    pub(super) fn has_token_in(&self, headers: &http::HeaderMap) -> bool {
        // Digests are compared, so that the time taken says nothing about the token.
        let offered = headers.get(AUTHORIZATION).map(|it| digest(it.as_bytes()));
        offered == Some(digest(format!("Bearer {}", self.token)))
    }

    /// Returns the request for the cluster. It has an `Authorization` only if that is the tool's own.
    async fn admit(&self, request: Request<Incoming>) -> Result<Request<Bytes>, Status> {
        let (mut head, body) = request.into_parts();
        match head.headers.get(AUTHORIZATION).map(|it| it.as_bytes()) {
            _ if self.has_token_in(&head.headers) => _ = head.headers.remove(AUTHORIZATION),
            // It stands for the user's own AWS login, as the context's credentials do.
            Some(token)
                if self.gateway.aws.as_ref().is_some_and(|it| it.is_own_eks_token(token)) =>
            {
                _ = head.headers.remove(AUTHORIZATION)
            }
            Some(token) if !token.starts_with(format!("Bearer {TOKEN_PREFIX}").as_bytes()) => {}
            _ => {
                let why = "the gateway needs a token of the cluster's own, or that of a user whom a context pairs with the cluster";
                return Err(Status::new(StatusCode::UNAUTHORIZED, why));
            }
        }
        self.gateway.usage.note_request();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let body = body.map_err(|why| Status::new(StatusCode::PAYLOAD_TOO_LARGE, why))?.to_bytes();
        for hop in [HOST, CONTENT_LENGTH, TRANSFER_ENCODING, TE, EXPECT] {
            head.headers.remove(hop);
        }
        head.uri = head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        head.version = Version::HTTP_11;
        Ok(Request::from_parts(head, body))
    }

    async fn dispatch(&self, route: Option<Route>, request: Request<Bytes>) -> Answered {
        match route {
            Some(route) if route.is_passive() => self.pass(request).await,
            _ if [Method::GET, Method::HEAD, Method::OPTIONS].contains(request.method()) => {
                let (_turn, usage) = (self.reads.acquire().await, &self.gateway.usage);
                if let Some(route) = route.filter(|_| usage.is_watching())
                    && let Ok(cluster) = self.place(route.namespace.as_deref(), false).await
                {
                    usage
                        .note_read(&cluster, &route, request.uri().query().unwrap_or_default())
                        .await?;
                }
                self.pass(request).await
            }
            Some(route) => self.write(route, request).await,
            None => Err(Status::forbidden(format!(
                "{} {} names no object, so it cannot be tracked",
                request.method(),
                request.uri().path()
            ))),
        }
    }

    pub(super) fn upstream(&self) -> Result<&Arc<Cluster>, Status> {
        self.upstream.as_ref().map_err(Status::forbidden)
    }

    /// Returns the run's cluster that has what this port leads to in `namespace`.
    pub(super) async fn place(
        &self,
        namespace: Option<&str>,
        may_join: bool,
    ) -> Result<Arc<Cluster>, Status> {
        let upstream = self.upstream()?;
        if !upstream.is_bare_context && upstream.confine(namespace).is_ok() {
            return Ok(upstream.clone());
        }
        let (mut places, key) = (self.places.lock().await, namespace.map(String::from));
        if let Some(known) = places.get(&key) {
            return Ok(known.clone());
        }
        let cluster =
            self.gateway.clusters.place_of(upstream, namespace, may_join, self.is_current).await?;
        places.extend(cluster.confine(namespace).is_ok().then(|| (key, cluster.clone())));
        Ok(cluster)
    }

    /// Sends the request on as it is. The reply streams back, in both directions after an upgrade.
    pub(super) async fn pass(&self, mut request: Request<Bytes>) -> Answered {
        let (ours, upstream) = (request.extensions_mut().remove::<OnUpgrade>(), self.upstream()?);
        let send = async || {
            let connection = upstream.connect().await?;
            let transport = connection.transport_for(request.headers()).await?;
            Ok::<_, Status>((transport.forward(request.clone().map(Body::from)).await?, connection))
        };
        let (mut response, connection) = send().await?;
        // A 401 may be for the tool's own token, or come from a Service behind the server's proxy.
        if response.status() == StatusCode::UNAUTHORIZED
            && !request.headers().contains_key(AUTHORIZATION)
        {
            let probe = connection.transport.send(&Call::get("/api")?).await;
            if probe.is_err_and(|fault| fault.class == Class::Expired) {
                response = send().await?.0;
            }
        }
        if let Some(ours) = ours.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
            self.gateway.line.spawn(splice(ours, hyper::upgrade::on(&mut response)));
        }
        Ok(response)
    }

    /// Returns the server's refusal of the tool's own token, if it has one. Any local process can
    /// reach the port, and only a user of the cluster may get something on record.
    pub(super) async fn token_rejection(
        &self,
        request: &Request<Bytes>,
    ) -> Result<Option<Response<Body>>, Status> {
        let Some(token) = request.headers().get(AUTHORIZATION) else { return Ok(None) };
        let probe = Request::get("/api").header(AUTHORIZATION, token).body(Bytes::new());
        let response = self.pass(probe.map_err(Status::bad_request)?).await?;
        Ok(Some(response).filter(|it| !it.status().is_success()))
    }
}
