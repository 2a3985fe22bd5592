//! Admits a request to AWS, and passes it through if it needs no intent.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HOST, HeaderValue, USER_AGENT};
use http::request::Parts;
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body as _, Incoming};
use hyper::upgrade::OnUpgrade;
use quittance_catalog::model::Protocol;
use quittance_catalog::requests::Effect;
use quittance_ledger::digest;

use super::hosts::{self, STAND_IN};
use super::keys::Identity;
use super::recognition::{Asked, Operation};
use super::refusal::Failure;
use super::signature::{CONTENT_HASH, Signature};
use super::{Body, Gateway, header, hints, side_effects, streamed, upstream, whole};
use crate::aws::{PASS, custom_endpoint};
use crate::cloud::{Class, Fault};
use crate::gateway::listener::splice;
use crate::locks::locked;

/// A request that is held in memory. Lambda takes a function's code in one.
const MAX_BYTES: usize = 32 << 20;
const MAX_BYTES_FOR_LAMBDA: usize = 72 << 20;
/// By a label of their hosts, the services that issue keys to a request that has none.
const LOGINS: [(&str, &str); 3] =
    [("sts", "sts"), ("sso", "awsssoportal"), ("cognito-identity", "cognito-identity")];

/// A request whose operation is known.
pub(super) struct Admitted {
    pub head: Parts,
    pub host: String,
    /// For S3, it starts with the bucket.
    pub path: String,
    pub signature: Signature,
    /// `None` if it is not signed with the gateway's keys.
    pub identity: Option<Arc<Identity>>,
    pub operation: Operation,
}

pub(super) enum Content {
    Whole(Bytes),
    Streaming(Incoming),
}

impl Content {
    /// Refuses at once what says that it is too large.
    async fn held(self, service: &str) -> Result<Bytes, Failure> {
        let limit = if service == "lambda" { MAX_BYTES_FOR_LAMBDA } else { MAX_BYTES };
        let too_large = || {
            let why =
                format!("a request of more than {} MiB can only be a transfer to S3", limit >> 20);
            Failure::new(413, "RequestEntityTooLarge", why)
        };
        match self {
            Self::Whole(bytes) => Ok(bytes),
            Self::Streaming(body) if body.size_hint().lower() > limit as u64 => Err(too_large()),
            Self::Streaming(body) => {
                Ok(Limited::new(body, limit).collect().await.map_err(|_| too_large())?.to_bytes())
            }
        }
    }
}

/// Guesses the service of a request that is not signed, if it may be one that issues keys.
fn unsigned_service(host: &str, head: &Parts) -> &'static str {
    let by_host = LOGINS.iter().find(|(label, _)| {
        host.split('.').take(2).any(|it| it.trim_end_matches("-fips") == *label)
    });
    let is_a_form = header(&head.headers, "content-type").contains("form-urlencoded");
    match by_host {
        Some((_, service)) if hosts::bucket_in(host, "").is_none() => service,
        _ if host == STAND_IN && is_a_form => "sts",
        _ => "",
    }
}

impl Gateway {
    pub(super) async fn answer(
        self: Arc<Self>,
        host: String,
        request: Request<Incoming>,
    ) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        upstream::remove_hops(&mut head.headers);
        let mut signature = Signature::of(&host, &head.uri, &head.headers).unwrap_or_default();
        if signature.service.is_empty() {
            signature.service = unsigned_service(&host, &head).into();
        }
        let is_for_s3 = signature.is_for_s3() || signature.service.is_empty();
        let bucket = hosts::bucket_in(&host, head.uri.path()).filter(|_| is_for_s3);
        let path = bucket.map_or(head.uri.path().into(), |it| format!("/{it}{}", head.uri.path()));
        let asked = Asked { service: &signature.service, host: &host, path: &path, head: &head };
        let content = match asked.speaks_query() {
            true => Content::Streaming(body).held(&signature.service).await.map(Content::Whole),
            false => Ok(Content::Streaming(body)),
        };
        let operation =
            asked.operation(if let Ok(Content::Whole(form)) = &content { form } else { &[] });
        let (protocol, service) = (operation.protocol, signature.service.clone());
        let identity = self.keys.get(&signature.key);
        let admitted = Admitted { head, host, path, signature, identity, operation };
        let served = async { self.serve(admitted, content?).await }.await;
        served.unwrap_or_else(|failure| failure.into_response(protocol, &service))
    }

    async fn serve(
        self: &Arc<Self>,
        mut request: Admitted,
        mut content: Content,
    ) -> Result<Response<Body>, Failure> {
        let is_signed = !request.signature.key.is_empty();
        if request.identity.is_none() {
            if is_signed && request.operation.is_a_write() {
                let why = format!(
                    "the command signed {} with keys of its own, so what it did with those was not tracked",
                    request.operation.name
                );
                self.report_bypass("other-keys", why, Vec::new()).await?;
            }
            return self.pass(&request, content).await;
        }
        self.is_used.store(true, Ordering::Relaxed);
        if request.signature.expires.is_some_and(|it| it < SystemTime::now()) {
            return Err(Failure::denied("Request has expired"));
        }
        let secret = request.identity.as_ref().map_or("", |it| &it.lent_secret);
        if request.signature.is_for_another_request(&request.head, secret) {
            let why = "the URL was presigned for another method, key or set of headers";
            return Err(Failure::new(403, "SignatureDoesNotMatch", why));
        }
        if request.signature.is_of_version_2 {
            self.find_region_of_bucket(&mut request).await;
        }
        let headers = &request.head.headers;
        let is_a_childs = self.is_a_childs(&request);
        let is_a_write = request.operation.is_a_write() && !is_a_childs;
        // Any other service has the body's hash in its signature.
        let can_stream = request.signature.is_for_s3()
            || headers.contains_key(CONTENT_HASH)
                && request.operation.protocol == Protocol::RestJson;
        if is_a_write || !can_stream || request.operation.name == "s3:DeleteObjects" {
            let body = content.held(&request.signature.service).await?;
            let operation = &mut request.operation;
            if is_a_write || operation.effect == Effect::Data {
                operation.fields.add_request(operation.protocol, &body);
            }
            if is_a_write || !is_a_childs && side_effects::defines_data(operation) {
                return self.write(request, body).await;
            }
            content = Content::Whole(body);
        }
        match is_a_childs {
            true => self.pass(&request, content).await,
            false => self.move_data(request, content).await,
        }
    }

    /// A signature of version 2 names no region, and a new one needs the bucket's.
    async fn find_region_of_bucket(&self, request: &mut Admitted) -> Option<()> {
        let bucket = request.path.split('/').nth(1).filter(|it| !it.is_empty())?;
        let endpoint = self.own_endpoint(request).await;
        let url = match &endpoint {
            Some(endpoint) => format!("{endpoint}/{bucket}"),
            None if request.host == format!("{bucket}.s3.amazonaws.com") => {
                format!("https://{}/", request.host)
            }
            None => return None,
        };
        // S3 tells it even while it refuses the request.
        let (head, body) = Request::head(url).body(whole("")).ok()?.into_parts();
        let credentials = self.credentials_of(request.identity.as_ref()?).await.ok()?;
        let probe = request.signature.apply(head, body, digest(""), credentials).ok()?;
        let reply = self.upstream.send(probe).await.ok()?;
        let region = hosts::region_in(header(reply.headers(), "x-amz-bucket-region"))?;
        if endpoint.is_none() {
            request.host = format!("{bucket}.s3.{region}.amazonaws.com");
        }
        request.signature.region = region.into();
        Some(())
    }

    /// Says whether a run that the command has started sends the request, and so records it.
    pub(super) fn is_a_childs(&self, request: &Admitted) -> bool {
        ["user-agent", "x-amz-user-agent"]
            .iter()
            .any(|it| header(&request.head.headers, it).contains(&self.pass))
    }

    pub(super) async fn pass(
        &self,
        request: &Admitted,
        content: Content,
    ) -> Result<Response<Body>, Failure> {
        let mut response = self.send(request, content).await?;
        if let Some(ours) = request.head.extensions.get::<OnUpgrade>()
            && response.status() == http::StatusCode::SWITCHING_PROTOCOLS
        {
            self.line.spawn(splice(ours.clone(), hyper::upgrade::on(&mut response)));
        }
        let media_type = header(response.headers(), "content-type");
        let is_a_document = ["json", "xml", "cbor"].iter().any(|it| media_type.contains(it))
            && request.operation.has_a_plain_reply();
        let issues_keys = request.operation.action().is_some_and(|it| it.issues_keys);
        let is_refused =
            response.status().is_client_error() && request.head.method != http::Method::HEAD;
        match is_a_document && request.head.method != http::Method::HEAD
            || issues_keys
            || is_refused && request.identity.is_some()
        {
            true => Ok(self.for_the_tool(request, held(response).await?).await),
            false => Ok(response.map(streamed)),
        }
    }

    /// Sends the request once. The fault's class says whether it can have arrived.
    pub(super) async fn send(
        &self,
        request: &Admitted,
        content: Content,
    ) -> Result<Response<Incoming>, Fault> {
        let outgoing = self.prepare(request, content).await?;
        self.upstream.send(outgoing).await.map_err(|error| {
            let class = if error.is_connect() { Class::Conflict } else { Class::Unavailable };
            Fault::caused_by(class, "no reply from AWS", error)
        })
    }

    async fn prepare(&self, request: &Admitted, content: Content) -> Result<Request<Body>, Fault> {
        let unsendable =
            |error| Fault::caused_by(Class::Invalid, "the request cannot be passed on", error);
        let mut head = request.head.clone();
        head.uri = self.destination(request).await?;
        let authority = head.uri.authority().map_or("", |it| it.as_str());
        head.headers
            .insert(HOST, HeaderValue::from_str(authority).map_err(|it| unsendable(it.into()))?);
        if let Some(pass) = PASS.as_ref().filter(|_| request.identity.is_some()) {
            let agent = format!("{} app/{pass}", header(&head.headers, "user-agent"));
            head.headers.insert(
                USER_AGENT,
                HeaderValue::from_str(&agent).map_err(|it| unsendable(it.into()))?,
            );
        }
        if request.operation.has_a_plain_reply()
            && (request.identity.is_some() || request.signature.key.is_empty())
        {
            head.headers.remove(ACCEPT_ENCODING);
        }
        let stated =
            Some(header(&head.headers, CONTENT_HASH).to_owned()).filter(|it| !it.is_empty());
        let (body, hash) = match content {
            Content::Streaming(body) => {
                (streamed(body), stated.unwrap_or("UNSIGNED-PAYLOAD".into()))
            }
            Content::Whole(bytes) => {
                if !bytes.is_empty() {
                    head.headers.insert(CONTENT_LENGTH, bytes.len().into());
                }
                let hash =
                    stated.filter(|it| it.contains("PAYLOAD")).unwrap_or_else(|| digest(&bytes));
                (whole(bytes), hash)
            }
        };
        let Some(identity) = &request.identity else { return Ok(Request::from_parts(head, body)) };
        let credentials = self.credentials_of(identity).await?;
        request.signature.apply(head, body, hash, credentials).map_err(unsendable)
    }

    pub(super) async fn credentials_of(
        &self,
        identity: &Identity,
    ) -> Result<aws_credential_types::Credentials, Fault> {
        identity.credentials(self.accounts.config().await).await.map_err(|error| {
            let fault =
                Fault::caused_by(Class::Expired, "there are no AWS credentials; log in", error);
            *locked(&self.trouble) = Some(hints::ended_login("no credentials were found"));
            fault
        })
    }

    /// Returns the user's own endpoint for the service, unless the command knows it as it is.
    pub(super) async fn own_endpoint(&self, request: &Admitted) -> Option<String> {
        if request.identity.is_none() && !hosts::is_within(&request.host, STAND_IN) {
            return None;
        }
        let name = request.operation.known.map_or(&request.signature.service, |(api, _)| &api.name);
        let endpoint =
            custom_endpoint(self.accounts.config().await, quittance_catalog::service_id(name))?;
        let host = endpoint.parse::<Uri>().ok().and_then(|it| it.host().map(String::from));
        // A child run has its parent's stand-in for an endpoint.
        host.is_none_or(|it| it == STAND_IN || !hosts::is_an_api(&it))
            .then(|| endpoint.trim_end_matches('/').into())
    }

    async fn destination(&self, request: &Admitted) -> Result<Uri, Fault> {
        let Admitted { head, host, path, signature, .. } = request;
        let query = head.uri.query().map(|it| match request.identity {
            Some(_) => signature.query_without_it(it),
            None => it.into(),
        });
        let query =
            query.filter(|it| !it.is_empty()).map(|it| format!("?{it}")).unwrap_or_default();
        let url = match self.own_endpoint(request).await {
            Some(endpoint) => format!("{endpoint}{path}{query}"),
            None if hosts::is_within(host, STAND_IN) => {
                return Err(Fault::invalid(
                    "the command's profile has an endpoint that Quittance's own lacks; set AWS_PROFILE or AWS_ENDPOINT_URL for Quittance itself",
                ));
            }
            None => format!("https://{host}{}{query}", head.uri.path()),
        };
        url.parse()
            .map_err(|error| Fault::caused_by(Class::Invalid, "the endpoint is not a URL", error))
    }
}

pub(super) async fn held(response: Response<Incoming>) -> Result<Response<Bytes>, Fault> {
    let (head, body) = response.into_parts();
    let body = body
        .collect()
        .await
        .map_err(|error| Fault::caused_by(Class::Unavailable, "the reply broke off", error))?;
    Ok(Response::from_parts(head, body.to_bytes()))
}
