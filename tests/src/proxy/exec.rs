//! Stands in for `cat` in a pod, which `kubectl exec` reaches over a WebSocket.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hyper::Response;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use sha1::{Digest, Sha1};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Call;

/// Source: RFC 6455, section 1.3.
const HANDSHAKE_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// Source: the protocol `v5.channel.k8s.io`, in which each message starts with one of these.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const RESULT: u8 = 3;
const CLOSE: u8 = 255;
const BINARY_FRAME: u8 = 0x82;

pub(super) fn accept(call: &Call, upgrade: OnUpgrade) -> Option<Response<Bytes>> {
    tokio::spawn(cat(upgrade));
    let key = Sha1::digest(format!("{}{HANDSHAKE_SUFFIX}", call.header("sec-websocket-key")));
    let reply = Response::builder()
        .status(101)
        .header("connection", "Upgrade")
        .header("upgrade", "websocket")
        .header("sec-websocket-accept", BASE64_STANDARD.encode(key))
        .header("sec-websocket-protocol", "v5.channel.k8s.io");
    reply.body(Bytes::new()).ok()
}

/// Only takes messages of under 126 bytes, whose length fits into the frame's second byte.
async fn cat(upgrade: OnUpgrade) -> anyhow::Result<()> {
    let mut stream = TokioIo::new(upgrade.await?);
    let frame =
        |channel, data: &[u8]| [&[BINARY_FRAME, data.len() as u8 + 1, channel], data].concat();
    loop {
        let mut head = [0; 6];
        stream.read_exact(&mut head).await?;
        let mut message = vec![0; usize::from(head[1] & 0x7f)];
        stream.read_exact(&mut message).await?;
        message.iter_mut().zip(head[2..].iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
        match (head[0], &message[..]) {
            (BINARY_FRAME, [STDIN, data @ ..]) => stream.write_all(&frame(STDOUT, data)).await?,
            (BINARY_FRAME, [CLOSE, STDIN]) => break,
            _ => {}
        }
    }
    stream.write_all(&frame(RESULT, br#"{"status":"Success"}"#)).await?;
    // A close frame with the code 1000.
    Ok(stream.write_all(&[0x88, 2, 3, 232]).await?)
}
