//! TLS and HTTP on loopback.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig, crypto};

use super::Line;

/// A client opens another connection for each request beyond this, and each costs a handshake.
const MAX_STREAMS: u32 = 2000;
const BACKLOG: u32 = 4096;
/// A failure to accept, as for want of file descriptors, would otherwise be retried in a busy loop.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// `protocols` are the versions of HTTP that it speaks, the preferred one first.
pub(super) fn acceptor(
    protocols: [&str; 2],
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
) -> Result<TlsAcceptor, rustls::Error> {
    let provider = crypto::aws_lc_rs::default_provider();
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    config.alpn_protocols = protocols.map(Vec::from).into();
    Ok(Arc::new(config).into())
}

/// Serves each connection until the gateway closes, and returns where it listens.
pub(super) fn listen<F: Future<Output = ()> + Send + 'static>(
    line: &Line,
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> std::io::Result<SocketAddr> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(BACKLOG)?;
    let (address, for_connections) = (listener.local_addr()?, line.clone());
    line.spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    _ = stream.set_nodelay(true);
                    for_connections.spawn(serve(stream))
                }
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    });
    Ok(address)
}

/// Fails if the handshake does. Any later failure concerns only the client, which sees it itself.
pub(super) async fn serve_tls<F, B>(
    acceptor: &TlsAcceptor,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    answer: impl Fn(Request<Incoming>) -> F + Send,
) -> std::io::Result<()>
where
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    let stream = acceptor.accept(stream).await?;
    let multiplexed = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    serve_http(stream, multiplexed, answer).await;
    Ok(())
}

pub(super) async fn serve_http<F, B>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    multiplexed: bool,
    answer: impl Fn(Request<Incoming>) -> F + Send,
) where
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    let service = service_fn(move |request| {
        let answering = answer(request);
        async move { Ok::<_, Infallible>(answering.await) }
    });
    let stream = TokioIo::new(stream);
    _ = match multiplexed {
        true => {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            builder.max_concurrent_streams(MAX_STREAMS).serve_connection(stream, service).await
        }
        false => http1::Builder::new().serve_connection(stream, service).with_upgrades().await,
    };
}

/// Either side shows the other that it has gone by closing, so an error needs no report.
pub(super) async fn splice(ours: hyper::upgrade::OnUpgrade, theirs: hyper::upgrade::OnUpgrade) {
    if let Ok((ours, theirs)) = tokio::try_join!(ours, theirs) {
        _ = tokio::io::copy_bidirectional(&mut TokioIo::new(ours), &mut TokioIo::new(theirs)).await;
    }
}
