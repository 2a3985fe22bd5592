//! A large upload through the gateway, beside the same through a relay that only ends TLS.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use quittance_lab::Sandbox;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::aws_tracking::write_run_file;
use super::{peak_megabytes, race, target};

const BYTES: usize = 1 << 30;
const BUFFER_BYTES: usize = 64 << 10;
/// It writes how many bytes the server got, and the seconds that it took.
const UPLOAD: &str = r#"curl -sSf --http1.1 -T "$FILE" -w ' %{time_total}' --aws-sigv4 aws:amz:us-east-1:s3 \
  -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$AWS_ENDPOINT_URL/files/big" > took"#;

/// Stands for S3. The emulator would hold all of it in memory, and set the pace.
async fn discard(listener: TcpListener) {
    let count = async |request: Request<hyper::body::Incoming>| {
        let (mut body, mut bytes) = (request.into_body(), 0);
        while let Some(Ok(frame)) = body.frame().await {
            bytes += frame.data_ref().map_or(0, Bytes::len);
        }
        Ok::<_, Infallible>(Response::new(Full::new(Bytes::from(bytes.to_string()))))
    };
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service_fn(count)),
        );
    }
}

async fn relay(
    listener: TcpListener,
    acceptor: TlsAcceptor,
    to: std::net::SocketAddr,
) -> std::io::Result<()> {
    loop {
        let mut ours = acceptor.accept(listener.accept().await?.0).await?;
        let mut theirs = TcpStream::connect(to).await?;
        _ = tokio::io::copy_bidirectional_with_sizes(
            &mut ours,
            &mut theirs,
            BUFFER_BYTES,
            BUFFER_BYTES,
        )
        .await;
    }
}

pub fn measure(sandbox: &Sandbox) -> Result<()> {
    let (runtime, made) = (
        tokio::runtime::Runtime::new()?,
        rcgen::generate_simple_self_signed(["127.0.0.1".into()])?,
    );
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())?;
    let listen = || runtime.block_on(TcpListener::bind("127.0.0.1:0"));
    let (sink, front) = (listen()?, listen()?);
    let (sink_address, front_address) = (sink.local_addr()?, front.local_addr()?);
    runtime.spawn(discard(sink));
    runtime.spawn(relay(front, Arc::new(config).into(), sink_address));
    sandbox.write("relay.pem", &made.cert.pem());
    sandbox.write("upload.sh", UPLOAD);
    sandbox.shell(&format!("truncate -s {BYTES} big && echo > small")).exits(0);
    sandbox.set("AWS_ENDPOINT_URL", &format!("http://{sink_address}"));
    write_run_file(sandbox, "sh upload.sh");

    println!("Upload 1 GiB to S3");
    let upload = |line: &str| {
        sandbox.shell(&format!("FILE=big {line}")).exits(0);
        let took = sandbox.read("took");
        took.strip_prefix(&format!("{BYTES} "))
            .and_then(|it| it.parse().ok())
            .expect("all of it has arrived")
    };
    let relayed =
        format!("CURL_CA_BUNDLE=relay.pem AWS_ENDPOINT_URL=https://{front_address} sh upload.sh");
    let [tracked, plain] = race([
        ("tracked", &mut || upload("quittance run")),
        ("through a plain TLS relay", &mut || upload(&relayed)),
    ]);
    target("its rate against the relay's", plain / tracked, 0.7..);
    let [small, big] = ["small", "big"]
        .map(|it| peak_megabytes(sandbox.command("quittance").arg("run").env("FILE", it)));
    target("megabytes more than for an empty file", big? - small?, ..64.0);
    Ok(())
}
