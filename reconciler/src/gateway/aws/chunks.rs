//! An upload whose chunks are each signed, as Java's are. A new signature is as long as the old.

use std::time::SystemTime;

use aws_sigv4::sign::v4::{SigningParams, sign_chunk, sign_trailer};
use aws_smithy_runtime_api::client::identity::Identity;
use aws_smithy_runtime_api::http::Headers;
use bytes::Bytes;
use futures::TryStreamExt;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::StreamReader;

use super::Body;
use crate::gateway::listener::BoxError;

/// How the hash of such a body starts.
pub const SIGNED: &str = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
const TRAILER_SIGNATURE: &str = "x-amz-trailer-signature";
const MAX_CHUNK_BYTES: usize = 16 << 20;
const MAX_LINE_BYTES: u64 = 4096;

pub struct Signer {
    pub identity: Identity,
    pub region: String,
    pub service: String,
    pub time: SystemTime,
    /// Each signature covers the one before it.
    pub previous: String,
}

pub fn sign_again(body: Body, signer: Signer) -> Body {
    let reader = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
    let frames = futures::stream::try_unfold((reader, signer), |(mut reader, mut signer)| async {
        let chunk = signer.next_chunk(&mut reader).await?;
        Ok::<_, BoxError>(chunk.map(|it| (Frame::data(Bytes::from(it)), (reader, signer))))
    });
    StreamBody::new(frames).boxed_unsync()
}

impl Signer {
    fn parameters(&self) -> Result<SigningParams<'_, ()>, BoxError> {
        let builder = SigningParams::builder().identity(&self.identity).region(&self.region);
        Ok(builder.name(&self.service).time(self.time).settings(()).build()?)
    }

    /// The last chunk is empty, and comes with the trailers.
    async fn next_chunk(
        &mut self,
        reader: &mut (impl AsyncBufRead + Unpin),
    ) -> Result<Option<Vec<u8>>, BoxError> {
        let mut line = String::new();
        if (&mut *reader).take(MAX_LINE_BYTES).read_line(&mut line).await? == 0 {
            return Ok(None);
        }
        let (digits, _) = line.split_once(";chunk-signature=").ok_or("a chunk has no signature")?;
        let size = Some(usize::from_str_radix(digits, 16)?).filter(|it| *it <= MAX_CHUNK_BYTES);
        let mut data = vec![0; size.ok_or("a chunk is too large")?];
        reader.read_exact(&mut data).await?;
        let data = Bytes::from(data);
        self.previous = sign_chunk(&data, &self.previous, &self.parameters()?)?.into_parts().1;
        let (head, mut end) =
            (format!("{digits};chunk-signature={}\r\n", self.previous), String::new());
        let rest = if data.is_empty() { MAX_LINE_BYTES } else { "\r\n".len() as u64 };
        reader.take(rest).read_to_string(&mut end).await?;
        Ok(Some([head.as_bytes(), &data, self.with_signed_trailers(end)?.as_bytes()].concat()))
    }

    fn with_signed_trailers(&self, text: String) -> Result<String, BoxError> {
        let (mut trailers, mut old) = (Headers::new(), None);
        for (name, value) in text.lines().filter_map(|it| it.split_once(':')) {
            match name == TRAILER_SIGNATURE {
                true => old = Some(value.trim()).filter(|it| !it.is_empty()),
                false => _ = trailers.try_insert(name.to_owned(), value.trim().to_owned())?,
            }
        }
        let Some(old) = old else { return Ok(text) };
        Ok(text.replace(
            old,
            sign_trailer(&trailers, &self.previous, &self.parameters()?)?.signature(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use aws_credential_types::Credentials;

    use super::*;
    use crate::gateway::aws::whole;

    /// The example in S3's reference for an upload in signed chunks.
    #[tokio::test]
    async fn each_chunk_gets_the_signature_that_s3_expects() {
        let upload = |signatures: [&str; 3]| {
            let chunks = [65536, 1024, 0].into_iter().zip(signatures);
            String::from_iter(chunks.map(|(size, it)| {
                format!("{size:x};chunk-signature={it}\r\n{}\r\n", "a".repeat(size))
            }))
        };
        let secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY";
        let signer = Signer {
            identity: Credentials::new("id", secret, None, None, "").into(),
            region: "us-east-1".into(),
            service: "s3".into(),
            time: humantime::parse_rfc3339("2013-05-24T00:00:00Z").unwrap(),
            previous: "4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9".into(),
        };
        let signed = sign_again(whole(upload([&"0".repeat(64); 3].map(String::as_str))), signer)
            .collect()
            .await;
        let expected = upload([
            "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
            "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
            "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9",
        ]);
        assert!(signed.unwrap().to_bytes() == expected);
    }
}
