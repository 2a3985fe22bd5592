//! Reading whose keys a request was signed with, and signing it again with real ones.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PercentEncodingMode, SignableBody, SignableRequest, SignatureLocation, SigningSettings,
    UriPathNormalizationMode, sign,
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

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut all = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    all.find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| value.into_owned())
}

impl Signature {
    pub fn of(host: &str, uri: &Uri, headers: &http::HeaderMap) -> Option<Self> {
        let parameter = |name| parameter(uri, name);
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
        let of_version_2 = |key, expires| Self {
            key,
            region: region.into(),
            service: "s3".into(),
            expires,
            is_of_version_2: true,
            ..Self::default()
        };
        if let Some(signed) = header(headers, "authorization").strip_prefix("AWS ") {
            return Some(of_version_2(signed.split_once(':')?.0.into(), None));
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
        let expires = SystemTime::UNIX_EPOCH + seconds("expires")?;
        Some(of_version_2(parameter("awsaccesskeyid")?, Some(expires)))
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

    fn settings(&self) -> SigningSettings {
        let mut settings = SigningSettings::default();
        if self.is_for_s3() {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        settings
    }

    /// Says whether the request is other than the one that its URL was presigned for, by version 4.
    /// S3 would refuse it, and can no longer tell once it has been signed again.
    pub fn is_for_another_request(&self, head: &Parts, secret: &str) -> bool {
        let is_checked = self.is_for_s3() && self.expires.is_some() && self.region_set.is_none();
        let expected = is_checked.then(|| self.presigned(head, secret)).flatten();
        expected.is_some_and(|it| Some(it) != parameter(&head.uri, "x-amz-signature"))
    }

    fn presigned(&self, head: &Parts, secret: &str) -> Option<String> {
        let parameter = |name| parameter(&head.uri, name);
        let (time, signed) = (time(&parameter("x-amz-date")?)?, parameter("x-amz-signedheaders")?);
        let mut settings = self.settings();
        settings.signature_location = SignatureLocation::QueryParams;
        (settings.expires_in, settings.excluded_headers) =
            (self.expires?.duration_since(time).ok(), None);
        let token = parameter("x-amz-security-token");
        let identity = Credentials::new(&self.key, secret, token, None, "lent").into();
        let builder = v4::SigningParams::builder().identity(&identity).region(&self.region);
        let parameters = builder.name(&self.service).time(time).settings(settings).build().ok()?;
        let headers = head.headers.iter().filter(|it| signed.split(';').any(|name| it.0 == name));
        let headers = headers
            .filter_map(|(name, it)| Some((name.as_str(), str::from_utf8(it.as_bytes()).ok()?)));
        let (host, path) = (header(&head.headers, "host"), head.uri.path());
        let url = format!("https://{host}{path}?{}", self.query_without_it(head.uri.query()?));
        let hash = parameter(CONTENT_HASH).unwrap_or("UNSIGNED-PAYLOAD".into());
        let request = SignableRequest::new(
            head.method.as_str(),
            url,
            headers,
            SignableBody::Precomputed(hash),
        );
        Some(sign(request.ok()?, &parameters.into()).ok()?.into_parts().1)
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
        let settings = self.settings();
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
