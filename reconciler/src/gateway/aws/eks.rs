//! An EKS cluster that the command reaches by itself, as after `aws eks update-kubeconfig`.
//!
//! Its tokens are signed with throw-away keys, so the gateway must stand before the cluster and sign
//! them again. For that, the cluster's description gets our authority beside its own.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, HOST};
use http::{Method, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use quittance_ledger::{Address, Place};
use quittance_planner::world::calls::Sought;
use serde_json::{Value, json};

use super::authority::Authority;
use super::keys::Identity;
use super::passage::Admitted;
use super::signature::Signature;
use super::upstream::Upstream;
use super::{Body, Gateway, hosts, streamed, whole};
use crate::aws::signing::{EKS_TOKEN_START, eks_token};
use crate::gateway::listener::{BoxError, splice};
use crate::locks::locked;

/// Requests that change nothing, although they are posted.
const PASSIVE: [&str; 4] = ["reviews", "/exec", "/portforward", "/attach"];

/// An API server takes 3 MiB.
const MAX_OBJECT: usize = 8 << 20;

pub struct Cluster {
    address: Address,
    host: String,
    upstream: Upstream,
}

impl Gateway {
    pub fn fronts(&self, host: &str) -> bool {
        locked(&self.clusters).contains_key(&host.to_lowercase())
    }

    /// Says whether an `Authorization` has an EKS token for the user's own AWS login.
    pub fn is_own_eks_token(&self, authorization: &[u8]) -> bool {
        self.signer_of(authorization).is_some_and(|(identity, _)| identity.is_own())
    }

    fn signer_of(&self, authorization: &[u8]) -> Option<(Arc<Identity>, Signature)> {
        let token = str::from_utf8(authorization)
            .ok()?
            .strip_prefix("Bearer ")?
            .strip_prefix(EKS_TOKEN_START)?;
        let url =
            Uri::try_from(BASE64_URL_SAFE_NO_PAD.decode(token.trim_end_matches('=')).ok()?).ok()?;
        let signature = Signature::of(url.host()?, &url, &Default::default())?;
        Some((self.keys.get(&signature.key)?, signature))
    }

    /// Returns the cluster's description with our authority in it.
    pub(super) fn front_cluster(&self, request: &Admitted, body: &[u8]) -> Option<Vec<u8>> {
        let mut reply: Value = serde_json::from_slice(body).ok()?;
        let cluster = reply.get_mut("cluster")?;
        let host = cluster["endpoint"].as_str()?.parse::<Uri>().ok()?.host()?.to_lowercase();
        let roots =
            BASE64_STANDARD.decode(cluster["certificateAuthority"]["data"].as_str()?).ok()?;
        let authority = Authority::of_this_process().ok().filter(|_| hosts::is_of_aws(&host))?;
        cluster["certificateAuthority"]["data"] =
            BASE64_STANDARD.encode(authority.added_to(&roots)).into();
        let place = Place::Region(request.signature.region.clone());
        let address = Address::new("AWS::EKS::Cluster", &place, cluster["name"].as_str()?);
        let fronted = Cluster { address, host: host.clone(), upstream: Upstream::trusting(&roots) };
        locked(&self.clusters).insert(host, fronted.into());
        Some(reply.to_string().into())
    }

    pub(super) async fn answer_for_cluster(
        &self,
        cluster: &Cluster,
        request: Request<Incoming>,
    ) -> Response<Body> {
        self.pass_to(cluster, request).await.unwrap_or_else(|error| {
            let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 502, "message": format!("Quittance: {error}")});
            let head = Response::builder().status(StatusCode::BAD_GATEWAY).header("content-type", "application/json");
            head.body(whole(status.to_string())).expect("its head is fixed")
        })
    }

    async fn pass_to(
        &self,
        cluster: &Cluster,
        mut request: Request<Incoming>,
    ) -> Result<Response<Body>, BoxError> {
        let (name, ours) = (&cluster.address.name, hyper::upgrade::on(&mut request));
        let is_passive = [Method::GET, Method::HEAD, Method::OPTIONS].contains(request.method())
            || PASSIVE.iter().any(|it| request.uri().path().ends_with(it));
        let mut request = match is_passive {
            true => request.map(streamed),
            false => self.report_write(cluster, request).await?,
        };
        let signer =
            request.headers().get(AUTHORIZATION).and_then(|it| self.signer_of(it.as_bytes()));
        if let Some((identity, signature)) = signer {
            let token =
                eks_token(self.credentials_of(&identity).await?, &signature.region, name).await?;
            request.headers_mut().insert(AUTHORIZATION, format!("Bearer {token}").parse()?);
        }
        let rest = request.uri().path_and_query().map_or("/", |it| it.as_str());
        *request.uri_mut() = format!("https://{}{rest}", cluster.host).parse()?;
        request.headers_mut().remove(HOST);
        let mut response = cluster.upstream.send(request).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.line.spawn(splice(ours, hyper::upgrade::on(&mut response)));
        }
        Ok(response.map(streamed))
    }

    /// What is in a cluster of the run's goes with it, but a load balancer stays behind.
    async fn report_write(
        &self,
        cluster: &Cluster,
        request: Request<Incoming>,
    ) -> Result<Request<Body>, BoxError> {
        let (name, (head, body)) = (&cluster.address.name, request.into_parts());
        let body = Limited::new(body, MAX_OBJECT).collect().await?.to_bytes();
        let why = format!(
            "the command wrote to the EKS cluster {name} with a login of its own, so what it made there was not tracked; next time, log in before the run, or name the cluster under `clusters`"
        );
        self.report_bypass("login", why, vec![Sought::named(cluster.address.clone())]).await?;
        if head.method != Method::DELETE && asks_for_a_load_balancer(head.uri.path(), &body) {
            let why = format!(
                "the command asked the EKS cluster {name} for a load balancer, which outlives the cluster unless its Service, Ingress or Gateway is deleted first"
            );
            self.report_bypass("load-balancer", why, Vec::new()).await?;
        }
        Ok(Request::from_parts(head, whole(body)))
    }
}

/// The word is the same in JSON, YAML and Protocol Buffers.
fn asks_for_a_load_balancer(path: &str, body: &[u8]) -> bool {
    match path.split('/').skip_while(|it| *it != "namespaces").nth(2) {
        Some("services") => String::from_utf8_lossy(body).contains("LoadBalancer"),
        Some("ingresses") => true,
        Some("gateways") => path.starts_with("/apis/gateway.networking.k8s.io/"),
        _ => false,
    }
}

#[test]
fn only_some_objects_ask_for_a_load_balancer() {
    let services = "/api/v1/namespaces/shop/services";
    assert!(asks_for_a_load_balancer(services, br#"{"spec":{"type":"LoadBalancer"}}"#));
    assert!(!asks_for_a_load_balancer(services, br#"{"status":{"loadBalancer":{}}}"#));
    assert!(asks_for_a_load_balancer(
        "/apis/networking.k8s.io/v1/namespaces/shop/ingresses/web",
        b""
    ));
    assert!(!asks_for_a_load_balancer("/api/v1/namespaces/shop/configmaps", b"LoadBalancer"));
}
