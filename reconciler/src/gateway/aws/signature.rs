//! Reading whose keys a request was signed with, and signing it again with real ones.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use aws_sigv4::sign::{v4, v4a};
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{Request, Uri};

use super::{Body, chunks, header, hosts};
use crate::gateway::listener::BoxError;

pub const CONTENT_HASH: &str = "x-amz-content-sha256";
/// The parameters that make up a presigned URL's signature, in versions 4 and 2.
const PRESIGNING: [&str; 11] = [
    "x-amz-algorithm",
    "x-amz-credential",
    "x-amz-date",
    "x-amz-expires",
    "x-amz-signedheaders",
    "x-amz-signature",
    "x-amz-security-token",
    "x-amz-region-set",
    "awsaccesskeyid",
    "signature",
    "expires",
];

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub key: String,
    pub region: String,
    pub service: String,
    /// The regions of a SigV4a signature.
    region_set: Option<String>,
    /// A client corrects this if the machine's clock is wrong.
    time: Option<SystemTime>,
    /// Only a presigned URL has this.
    pub expires: Option<SystemTime>,
    pub is_of_version_2: bool,
}

/// Reads a time such as `20130524T000000Z`.
fn time(text: &str) -> Option<SystemTime> {
    let time = format!(
        "{}-{}-{}:{}:{}",
        text.get(..4)?,
        text.get(4..6)?,
        text.get(6..11)?,
        text.get(11..13)?,
        text.get(13..)?
    );
    humantime::parse_rfc3339(&time).ok()
}

impl Signature {
    pub fn of(host: &str, uri: &Uri, headers: &http::HeaderMap) -> Option<Self> {
        let parameter = |name: &str| {
            let mut all = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
            all.find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value.into_owned())
        };
        let seconds =
            |name| Some(Duration::from_secs(parameter(name)?.parse::<u32>().ok()?.into()));
        let region = hosts::region_in(host).unwrap_or("us-east-1");
        if let Some((_, rest)) = header(headers, "authorization").split_once("Credential=") {
            let signed = Self::in_scope(
                rest.split([',', ' ']).next()?,
                header(headers, "x-amz-region-set"),
                region,
            )?;
            return Some(Self { time: time(header(headers, "x-amz-date")), ..signed });
        }
        if let Some(scope) = parameter("x-amz-credential") {
            let signed =
                Self::in_scope(&scope, &parameter("x-amz-region-set").unwrap_or_default(), region)?;
            return Some(Self {
                expires: Some(time(&parameter("x-amz-date")?)? + seconds("x-amz-expires")?),
                ..signed
            });
        }
        // boto3 still presigns S3's URLs by version 2.
        let (key, expires) =
            (parameter("awsaccesskeyid")?, SystemTime::UNIX_EPOCH + seconds("expires")?);
        Some(Self {
            key,
            region: region.into(),
            service: "s3".into(),
            expires: Some(expires),
            is_of_version_2: true,
            ..Self::default()
        })
    }

    fn in_scope(scope: &str, region_set: &str, region_of_host: &str) -> Option<Self> {
        let (key, region, service, region_set) = match Vec::from_iter(scope.split('/'))[..] {
            [key, _, region, service, "aws4_request"] => (key, region, service, None),
            [key, _, service, "aws4_request"] => {
                (key, region_of_host, service, Some(region_set.into()))
            }
            _ => return None,
        };
        Some(Self {
            key: key.into(),
            region: region.into(),
            service: service.into(),
            region_set,
            ..Self::default()
        })
    }

    pub fn is_for_s3(&self) -> bool {
        ["s3", "s3express", "s3-object-lambda", "s3-outposts"].contains(&&*self.service)
    }

    /// Returns the query without a presigned URL's signature.
    pub fn query_without_it(&self, query: &str) -> String {
        let is_signature = |pair: &&str| {
            let name = pair.split('=').next().unwrap_or_default();
            self.expires.is_some() && PRESIGNING.iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        Vec::from_iter(query.split('&').filter(|it| !is_signature(it))).join("&")
    }

    /// `hash` is that of the body, or one of S3's words for a body that streams.
    pub fn apply(
        &self,
        mut head: Parts,
        body: Body,
        hash: String,
        credentials: Credentials,
    ) -> Result<Request<Body>, BoxError> {
        for name in
            [AUTHORIZATION.as_str(), "x-amz-date", "x-amz-security-token", "x-amz-region-set"]
        {
            head.headers.remove(name);
        }
        let mut settings = SigningSettings::default();
        if self.is_for_s3() {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        if self.is_for_s3() || head.headers.contains_key(CONTENT_HASH) {
            head.headers.insert(CONTENT_HASH, hash.parse()?);
        }
        let (identity, time) = (credentials.into(), self.time.unwrap_or_else(SystemTime::now));
        let parameters = match &self.region_set {
            Some(regions) => {
                let builder = v4a::SigningParams::builder().identity(&identity).region_set(regions);
                builder.name(&self.service).time(time).settings(settings).build()?.into()
            }
            None => {
                let builder = v4::SigningParams::builder().identity(&identity).region(&self.region);
                builder.name(&self.service).time(time).settings(settings).build()?.into()
            }
        };
        let headers = head
            .headers
            .iter()
            .filter_map(|(name, it)| Some((name.as_str(), str::from_utf8(it.as_bytes()).ok()?)));
        let has_signed_chunks = hash.starts_with(chunks::SIGNED);
        let signable = SignableRequest::new(
            head.method.as_str(),
            head.uri.to_string(),
            headers,
            SignableBody::Precomputed(hash),
        )?;
        let (instructions, seed) = sign(signable, &parameters)?.into_parts();
        let body = match has_signed_chunks {
            true => {
                let (region, service) = (self.region.clone(), self.service.clone());
                chunks::sign_again(
                    body,
                    chunks::Signer { identity, region, service, time, previous: seed },
                )
            }
            false => body,
        };
        let mut request = Request::from_parts(head, body);
        instructions.apply_to_request_http1x(&mut request);
        Ok(request)
    }
}
