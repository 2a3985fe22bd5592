//! A port for each cluster. Clients send no token to a server without TLS.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};

use tokio_rustls::TlsAcceptor;

use super::Port;
use crate::gateway::listener::{self, BoxError};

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

    fn new() -> Result<Self, BoxError> {
        let made = rcgen::generate_simple_self_signed([Ipv4Addr::LOCALHOST.to_string()])?;
        let acceptor = listener::acceptor(
            ["h2", "http/1.1"],
            made.cert.der().clone(),
            made.signing_key.into(),
        )?;
        Ok(Self { certificate: made.cert.pem(), acceptor })
    }
}

/// Serves the contexts of one cluster until their gateway closes, and returns where it listens.
pub(super) fn listen(
    ports: Arc<[Port]>,
    identity: &'static Identity,
) -> std::io::Result<SocketAddr> {
    listener::listen(&ports[0].gateway.line.clone(), move |stream| {
        let ports = ports.clone();
        let answer = move |request: hyper::Request<_>| {
            let ports = ports.clone();
            async move {
                let port = ports.iter().find(|port| port.has_token_in(request.headers()));
                port.unwrap_or(&ports[0]).answer(request).await
            }
        };
        async move { _ = listener::serve_tls(&identity.acceptor, stream, answer).await }
    })
}
