//! The way out: straight to a server, or through the user's own proxy.

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use http::header::{CONNECTION, EXPECT, TE, TRANSFER_ENCODING, UPGRADE};
use http::{Request, Response, Uri, Version};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::{Client, Error};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::Body;
use crate::gateway::listener::BoxError;
use crate::kube::kubeconfig::proxy_for;

/// Some services close a connection after five idle seconds, and a write on one would be lost.
const IDLE: Duration = Duration::from_secs(4);
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
type Pool = Client<HttpsConnector<BoxCloneSyncService<Uri, Stream, BoxError>>, Body>;

/// The system's roots, and those that the user trusts for AWS. They take a while to load.
static ROOTS: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
    let own =
        std::env::var_os("AWS_CA_BUNDLE").and_then(|it| CertificateDer::pem_file_iter(it).ok());
    let own = own.into_iter().flatten().flatten();
    rustls_native_certs::load_native_certs().certs.into_iter().chain(own).collect()
});

#[derive(Default)]
pub struct Upstream {
    plain: OnceLock<Pool>,
    secure: OnceLock<Pool>,
}

fn over<C>(connector: C, roots: &[CertificateDer<'static>]) -> HttpsConnector<C> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().cloned());
    let config = ClientConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
    let config =
        config.with_safe_default_protocol_versions().expect("the provider has those versions");
    let config = config.with_root_certificates(store).with_no_client_auth();
    HttpsConnectorBuilder::new()
        .with_tls_config(config)
        .https_or_http()
        .enable_http1()
        .wrap_connector(connector)
}

fn pool(roots: &[CertificateDer<'static>]) -> Pool {
    let connector = over(BoxCloneSyncService::new(tower::service_fn(dial)), roots);
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE)
        .build(connector)
}

/// Opens a stream of bytes to the server.
pub async fn dial(server: Uri) -> Result<Stream, BoxError> {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    direct.set_nodelay(true);
    direct.set_connect_timeout(Some(TIME_TO_CONNECT));
    let Some(proxy) = proxy_for(&server)? else { return Ok(direct.oneshot(server).await?.into()) };
    let proxy = Matcher::builder().all(proxy.to_string()).build().intercept(&server);
    let proxy = proxy.ok_or("the user's proxy has a scheme that is not supported")?;
    // A tunnel would otherwise go to port 443 whatever the scheme.
    let server = match (server.port(), server.scheme_str(), server.host()) {
        (None, Some("http"), Some(host)) => format!("http://{host}:80").parse()?,
        _ => server,
    };
    if proxy.uri().scheme_str().is_some_and(|it| it.starts_with("socks")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), direct);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Ok(socks.oneshot(server).await?.into());
    }
    let roots = if proxy.uri().scheme_str() == Some("https") { &ROOTS[..] } else { &[] };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), over(direct, roots));
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    Ok(tunnel.oneshot(server).await?)
}

/// Takes out the headers that belong to one connection.
pub fn remove_hops(headers: &mut http::HeaderMap) {
    let is_an_upgrade = headers.contains_key(UPGRADE);
    [TRANSFER_ENCODING, TE, EXPECT]
        .into_iter()
        .chain((!is_an_upgrade).then_some(CONNECTION))
        .for_each(|it| _ = headers.remove(it));
    ["proxy-connection", "proxy-authorization", "keep-alive"]
        .into_iter()
        .for_each(|it| _ = headers.remove(it));
}

impl Upstream {
    /// Trusts these roots alone.
    pub fn trusting(bundle: &[u8]) -> Self {
        let roots = Vec::from_iter(CertificateDer::pem_slice_iter(bundle).flatten());
        Self { plain: OnceLock::new(), secure: pool(&roots).into() }
    }

    /// Sends the request once, to the server in its URI.
    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, Error> {
        *request.version_mut() = Version::HTTP_11;
        remove_hops(request.headers_mut());
        let pool = match request.uri().scheme_str() {
            Some("http") => self.plain.get_or_init(|| pool(&[])),
            _ => self.secure.get_or_init(|| pool(&ROOTS)),
        };
        let mut response = pool.request(request).await?;
        remove_hops(response.headers_mut());
        *response.version_mut() = Version::HTTP_11;
        Ok(response)
    }
}
