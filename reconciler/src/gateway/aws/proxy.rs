//! The proxy: it ends TLS for AWS's APIs, and tunnels all else untouched.
//!
//! `AWS_ENDPOINT_URL` would not do in its place, since host prefixes, global services and a
//! provider's own endpoints all go round that.

use std::sync::Arc;

use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::authority::Authority;
use super::{Body, Gateway, hints, hosts, streamed, upstream, whole};
use crate::gateway::listener::{self, BoxError};
use crate::locks::locked;

impl Gateway {
    pub(super) async fn serve_as_a_proxy(self: Arc<Self>, stream: TcpStream) {
        let answer = move |request| {
            let opening = self.clone().open_way(request);
            async {
                opening.await.unwrap_or_else(|error| {
                    let mut refusal = Response::new(whole(format!("Quittance: {error}\n")));
                    *refusal.status_mut() = StatusCode::BAD_GATEWAY;
                    refusal
                })
            }
        };
        listener::serve_http(stream, false, answer).await
    }

    async fn open_way(
        self: Arc<Self>,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, BoxError> {
        let host = request.uri().host().ok_or("this is a proxy, and the request names no host")?;
        let host = host.trim_end_matches('.').to_lowercase();
        let port = request.uri().port_u16();
        if request.method() != Method::CONNECT {
            // Java cannot be given a proxy for AWS alone.
            return match hosts::is_an_api(&host) {
                true => Ok(self.answer(host, request).await),
                false => Ok(self.upstream.send(request.map(streamed)).await?.map(streamed)),
            };
        }
        let tunnel = hyper::upgrade::on(&mut request);
        if port == Some(443) && hosts::is_an_api(&host) || self.fronts(&host) {
            self.line.spawn(self.clone().end_tls(host, tunnel));
            return Ok(Response::new(whole("")));
        }
        if hosts::is_an_eks_cluster(&host)
            || self.servers.contains(&format!("{host}:{}", port.unwrap_or(443)))
        {
            let why = format!(
                "the command reached the cluster at {host} with a kubeconfig of its own, so what it did there was not tracked"
            );
            self.report_bypass("tunnel", why, Vec::new()).await?;
        }
        let theirs = upstream::dial(format!("https://{}", request.uri()).parse()?).await?;
        self.line.spawn(async {
            if let Ok(ours) = tunnel.await {
                _ = tokio::io::copy_bidirectional(
                    &mut TokioIo::new(ours),
                    &mut TokioIo::new(theirs),
                )
                .await;
            }
        });
        Ok(Response::new(whole("")))
    }

    async fn end_tls(self: Arc<Self>, host: String, tunnel: OnUpgrade) {
        let acceptor = Authority::of_this_process().ok().and_then(|it| it.acceptor_for(&host).ok());
        let Some((acceptor, stream)) = acceptor.zip(tunnel.await.ok()) else { return };
        let cluster = locked(&self.clusters).get(&host).cloned();
        let answer = |request| {
            let (gateway, host, cluster) = (self.clone(), host.clone(), cluster.clone());
            async move {
                match cluster {
                    Some(cluster) => gateway.answer_for_cluster(&cluster, request).await,
                    None => gateway.answer(host, request).await,
                }
            }
        };
        let handshake = listener::serve_tls(&acceptor, TokioIo::new(stream), answer).await;
        // A client that merely hangs up gives another kind of error.
        if handshake.is_err_and(|it| it.kind() == std::io::ErrorKind::InvalidData) {
            *locked(&self.trouble) = Some(hints::distrust_of(&host));
        }
    }
}
