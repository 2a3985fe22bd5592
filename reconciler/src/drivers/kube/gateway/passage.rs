//! Admits a request, and passes it straight through if it changes nothing.

use bytes::Bytes;
use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TE, TRANSFER_ENCODING,
};
use http::{Method, Request, Response, StatusCode, Uri, Version};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use quittance_ledger::digest;

use super::Port;
use super::route::Route;
use super::status::Status;

/// The API server takes 3 MiB, and a Service behind its proxy may take more.
const MAX_BODY_BYTES: usize = 64 << 20;

pub(super) type Answered = Result<Response<Body>, Status>;

impl Port {
    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        self.admit(request).await.unwrap_or_else(Response::from)
    }

    async fn admit(&self, request: Request<Incoming>) -> Answered {
        let (mut head, body) = request.into_parts();
        // Digests are compared, so that the time taken says nothing about the token.
        let offered = head.headers.remove(AUTHORIZATION).map(|it| digest(it.as_bytes()));
        if offered != Some(digest(format!("Bearer {}", self.token))) {
            let why = "the gateway only takes the token in the command's own kubeconfig";
            return Err(Status::new(StatusCode::UNAUTHORIZED, why));
        }
        self.usage.note_request();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        let body = body.map_err(|why| Status::new(StatusCode::PAYLOAD_TOO_LARGE, why))?.to_bytes();
        for hop in [HOST, CONTENT_LENGTH, TRANSFER_ENCODING, TE, EXPECT] {
            head.headers.remove(hop);
        }
        head.uri = head.uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        head.version = Version::HTTP_11;
        let (route, request) = (Route::parse(head.uri.path()), Request::from_parts(head, body));
        match route {
            Some(route) if route.is_passive() => self.pass(request).await,
            _ if [Method::GET, Method::HEAD, Method::OPTIONS].contains(request.method()) => {
                let _turn = self.reads.acquire().await;
                if let Some(route) = &route {
                    self.usage
                        .note_read(&self.cluster, route, request.uri().query().unwrap_or_default())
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

    /// Sends the request on as it is. The reply streams back, in both directions after an upgrade.
    pub(super) async fn pass(&self, mut request: Request<Bytes>) -> Answered {
        let ours = request.extensions_mut().remove::<OnUpgrade>();
        let connection = self.cluster.connect().await?;
        let mut response = connection.transport.forward(request.map(Body::from)).await?;
        if let Some(ours) = ours.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
            self.spawn(splice(ours, hyper::upgrade::on(&mut response)));
            return Ok(response);
        }
        for_the_tool(response)
    }
}

/// Fits the cluster's reply to the tool's own connection.
pub(super) fn for_the_tool(mut response: Response<Body>) -> Answered {
    // The run's credentials are fetched again for the next request, and clients repeat after a 429.
    if response.status() == StatusCode::UNAUTHORIZED {
        let why = "the cluster has rejected the run's credentials, which are being renewed";
        return Err(Status::new(StatusCode::TOO_MANY_REQUESTS, why));
    }
    for hop in [CONNECTION, TRANSFER_ENCODING] {
        response.headers_mut().remove(hop);
    }
    Ok(response)
}

/// Either side shows the other that it has gone by closing, so an error needs no report.
async fn splice(ours: OnUpgrade, theirs: OnUpgrade) {
    if let Ok((ours, theirs)) = tokio::try_join!(ours, theirs) {
        _ = tokio::io::copy_bidirectional(&mut TokioIo::new(ours), &mut TokioIo::new(theirs)).await;
    }
}
