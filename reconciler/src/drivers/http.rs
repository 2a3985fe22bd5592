//! The HTTP requests that a run file describes: a check's, and those to a queue's API.

use quittance_ledger::{Operation, evidence};
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::Drivers;
use crate::aws::signing::Unsigned;
use crate::cloud::{Class, Fault, HttpCall, Marks, Receipt};

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_QUOTED_CHARS: usize = 200;
/// The headers in which a queue's API gets the marks, whatever the body is.
const MARK_HEADERS: [&str; 2] = ["quittance-run", "quittance-claim"];

impl Drivers {
    /// Sends the request once, and returns the status and the body of the reply.
    pub(super) async fn exchange(&self, call: &HttpCall) -> Result<(u16, String), Fault> {
        let url = reqwest::Url::parse(&call.url).map_err(|error| {
            Fault::invalid(format!("the URL is not valid: {error}")).with_source(error)
        })?;
        let (method, mut headers) = (&call.method, call.headers.clone());
        let body = match &call.body {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            json => {
                if !headers.keys().any(|name| *CONTENT_TYPE.as_str() == name.to_lowercase()) {
                    headers.insert(CONTENT_TYPE.to_string(), "application/json".into());
                }
                json.to_string()
            }
        };
        if let Some((service, region)) = &call.sigv4 {
            let unsigned = Unsigned { method, url: url.as_str(), headers: &headers, body: &body };
            let signature = self.aws()?.region(region).await?.sign_headers(service, unsigned).await;
            headers.extend(signature?);
        }
        // A redirect would hand the headers to another host, and answer for another endpoint.
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client =
            client.retry(reqwest::retry::never()).timeout(self.opening.policy.request_timeout);
        let method = method.parse().map_err(|_| Fault::invalid("the method is not valid"))?;
        let request = client.build().map_err(fault)?.request(method, url);
        let request = if body.is_empty() { request } else { request.body(body) };
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut response = request.send().await.map_err(fault)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(fault)? {
            bytes.extend(chunk);
            if bytes.len() > MAX_BODY_BYTES {
                return Err(Fault::new(Class::Unavailable, "a body of more than 16 MiB", ""));
            }
        }
        Ok((response.status().as_u16(), encoding_rs::UTF_8.decode(&bytes).0.into()))
    }

    /// Returns the start of a reply's body, for a message.
    pub(super) fn quote(&self, body: &str) -> String {
        self.secrets.mask(body).chars().take(MAX_QUOTED_CHARS).collect()
    }

    /// Submits or cancels a queue record through its API.
    pub(super) async fn call_queue(
        &self,
        call: &HttpCall,
        operation: Operation,
        marks: &Marks,
    ) -> Result<Receipt, Fault> {
        let mut call = call.clone();
        call.headers.extend(evidence(marks.pairs(MARK_HEADERS)));
        for (name, mark) in
            marks.pairs(Marks::ATTRIBUTES).into_iter().filter(|_| call.body_takes_marks)
        {
            call.body[name] = mark.into();
        }
        let (status, body) = self.exchange(&call).await?;
        let class = match status {
            200..=299 => {
                return Ok(Receipt {
                    evidence: evidence([("http_status", status.to_string())]),
                    made: None,
                });
            }
            401 | 403 => Class::Denied,
            429 => Class::Throttled,
            // A worker has the record, or the API does not know it yet. The table says which.
            404 | 409 if operation == Operation::Cancel => Class::Conflict,
            // Statuses that can follow a request that was carried out.
            302 | 303 | 408 => Class::Unavailable,
            300..=499 => Class::Invalid,
            _ => Class::Unavailable,
        };
        Err(Fault::new(class, format!("HTTP {status}"), self.quote(&body)))
    }
}

/// Only a request that never left is sure to have had no effect.
fn fault(error: reqwest::Error) -> Fault {
    let class = match error {
        _ if error.is_builder() => Class::Invalid,
        _ if error.is_connect() => Class::Conflict,
        _ => Class::Unavailable,
    };
    Fault::caused_by(class, "", error.without_url())
}
