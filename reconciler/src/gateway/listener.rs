//! TLS and HTTP on loopback. Clients send no token to a server without TLS.

use std::convert::Infallible;
use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::Port;

/// A client opens another connection for each request beyond this, and each costs a handshake.
const MAX_STREAMS: u32 = 2000;
const BACKLOG: u32 = 4096;
/// A failure to accept, as for want of file descriptors, would otherwise be retried in a busy loop.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A throw-away key and its certificate. The key never leaves memory.
pub(super) struct Identity {
    /// In PEM form.
    pub certificate: String,
    acceptor: TlsAcceptor,
}

impl Identity {
    /// Each gateway has its own token, so one key serves them all.
    pub fn of_this_process() -> Result<&'static Self, String> {
        static IDENTITY: LazyLock<Result<Identity, String>> =
            LazyLock::new(|| Identity::new().map_err(|error| error.to_string()));
        IDENTITY.as_ref().map_err(Clone::clone)
    }

    fn new() -> Result<Self, Box<dyn Error + Send + Sync>> {
        let made = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])?;
        let provider = crypto::aws_lc_rs::default_provider();
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self { certificate: made.cert.pem(), acceptor: Arc::new(config).into() })
    }
}

/// Serves the contexts of one cluster until their gateway closes, and returns where it listens.
pub(super) fn listen(ports: Arc<[Port]>, identity: &Identity) -> std::io::Result<SocketAddr> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(BACKLOG)?;
    let address = listener.local_addr()?;
    let acceptor = identity.acceptor.clone();
    ports.clone()[0].spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    ports[0].spawn(serve_connection(ports.clone(), acceptor.clone(), stream))
                }
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    });
    Ok(address)
}

/// A connection that fails concerns only its client, which sees that for itself.
async fn serve_connection(ports: Arc<[Port]>, acceptor: TlsAcceptor, stream: TcpStream) {
    _ = stream.set_nodelay(true);
    let Ok(stream) = acceptor.accept(stream).await else { return };
    let multiplexed = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let service = service_fn(|request: hyper::Request<_>| {
        let ports = ports.clone();
        async move {
            let port = ports.iter().find(|port| port.has_token_in(request.headers()));
            Ok::<_, Infallible>(port.unwrap_or(&ports[0]).answer(request).await)
        }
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

impl Port {
    /// Starts a task that ends with the gateway at the latest.
    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.gateway.closed.clone().run_until_cancelled_owned(task));
    }
}
