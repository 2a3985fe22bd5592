//! Which operation a request is.

use std::io::Read;

use http::Method;
use http::request::Parts;
use percent_encoding::percent_decode_str;
use quittance_catalog::model::Protocol;
use quittance_catalog::requests::{Action, Api, Effect};

use super::fields::Fields;
use super::header;

/// These sign requests to the user's own API or database, which have no model.
const DATA_PLANES: [&str; 8] =
    ["execute-api", "es", "aoss", "appsync", "aps", "neptune-db", "vpc-lattice-svcs", "iotdata"];
/// How the names of reads start, for an operation that is newer than the catalog.
const READS: [&str; 3] = ["Get", "List", "Describe"];
/// The action is among a form's first fields.
const UNPACKED_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct Operation {
    /// Such as `sqs:CreateQueue`.
    pub name: String,
    pub protocol: Protocol,
    pub effect: Effect,
    pub known: Option<(&'static Api, &'static Action)>,
    /// Those in its path and its query.
    pub fields: Fields,
}

/// A request as far as its operation depends on it. For S3, `path` starts with the bucket.
pub struct Asked<'a> {
    pub service: &'a str,
    pub host: &'a str,
    pub path: &'a str,
    pub head: &'a Parts,
}

impl Asked<'_> {
    fn query(&self) -> &[u8] {
        self.head.uri.query().unwrap_or_default().as_bytes()
    }

    /// Whether only its body says what it is.
    pub fn speaks_query(&self) -> bool {
        let is_of_old = |api: &Api| !matches!(api.protocol, Protocol::RestJson | Protocol::RestXml);
        header(&self.head.headers, "x-amz-target").is_empty()
            && header(&self.head.headers, "smithy-protocol").is_empty()
            && quittance_catalog::apis(self.service).iter().any(is_of_old)
            && (self.path == "/" || self.service == "sqs")
    }

    pub fn operation(&self, body: &[u8]) -> Operation {
        let (headers, apis) = (&self.head.headers, quittance_catalog::apis(self.service));
        let in_path =
            self.path.strip_prefix("/service/").and_then(|it| it.split_once("/operation/"));
        let named = |protocol, name: &str, is_its: &dyn Fn(&Api) -> bool| {
            let having = || apis.iter().filter(|api| api.operations.contains_key(name));
            let api = having().find(|api| is_its(api)).or(having().next());
            self.named(
                protocol,
                name,
                api.map(|api| (api, &api.operations[name])),
                Fields::default(),
            )
        };
        if let Some((target, name)) = header(headers, "x-amz-target").rsplit_once('.') {
            return named(Protocol::Json, name, &|api| api.target == target);
        }
        if let Some((target, name)) = in_path.filter(|_| headers.contains_key("smithy-protocol")) {
            return named(Protocol::Cbor, name, &|api| api.target == target);
        }
        if !self.speaks_query() {
            return match self.service {
                // Its directory buckets take S3's data calls, and are another type.
                "s3express" => {
                    let operation = self.routed(quittance_catalog::apis("s3"));
                    match operation.is_a_write() {
                        true => Operation { effect: Effect::Unknown, known: None, ..operation },
                        false => operation,
                    }
                }
                _ => self.routed(apis),
            };
        }
        let mut unpacked = Vec::new();
        if header(headers, "content-encoding") == "gzip" {
            _ = flate2::read::GzDecoder::new(body).take(UNPACKED_BYTES).read_to_end(&mut unpacked);
        }
        let form = if unpacked.is_empty() { body } else { &unpacked };
        let field = |name: &str| {
            let mut all = form_urlencoded::parse(self.query()).chain(form_urlencoded::parse(form));
            all.find(|(it, _)| it == name).unwrap_or_default().1
        };
        let protocol = if self.service == "ec2" { Protocol::Ec2 } else { Protocol::Query };
        let mut operation =
            named(protocol, &field("Action"), &|api| api.version == field("Version"));
        operation.fields.add_form(self.query());
        operation
    }

    fn named(
        &self,
        protocol: Protocol,
        name: &str,
        known: Option<(&'static Api, &'static Action)>,
        fields: Fields,
    ) -> Operation {
        let prefix = known.map_or(self.service, |(api, _)| &api.prefix);
        let unlisted = if READS.iter().any(|it| name.starts_with(it)) {
            Effect::Read
        } else {
            Effect::Unknown
        };
        let effect = known.map_or(unlisted, |(_, action)| action.effect);
        // It is recorded, so it must not be just any text.
        let name = format!("{prefix}:{name}")
            .chars()
            .filter(|it| it.is_ascii_alphanumeric() || ":-".contains(*it))
            .take(100)
            .collect();
        Operation { name, protocol, effect, known, fields }
    }

    fn routed(&self, apis: &'static [Api]) -> Operation {
        let all = apis
            .iter()
            .flat_map(|api| api.operations.iter().map(move |(name, it)| (api, name, it)));
        let fitting =
            all.filter_map(|(api, name, action)| Some((self.fit(action)?, api, name, action)));
        // Of equals, the first service has the checked rows.
        if let Some(((_, labels), api, name, action)) =
            fitting.min_by_key(|((fit, _), ..)| std::cmp::Reverse(*fit))
        {
            let mut fields = Fields::default();
            labels.into_iter().for_each(|(name, it)| {
                fields.add(name, &percent_decode_str(it).decode_utf8_lossy())
            });
            fields.add_form(self.query());
            return self.named(api.protocol, name, Some((api, action)), fields);
        }
        let (method, protocol) =
            (&self.head.method, apis.first().map_or(Protocol::RestJson, |it| it.protocol));
        let is_the_users = DATA_PLANES.contains(&self.service) || self.host.ends_with(".on.aws");
        let effect = match [Method::GET, Method::HEAD, Method::OPTIONS].contains(method) {
            true => Effect::Read,
            false if is_the_users => Effect::Data,
            false => Effect::Unknown,
        };
        Operation { effect, ..self.named(protocol, method.as_str(), None, Fields::default()) }
    }

    /// Returns how closely the route fits, and the values of its labels, if it fits at all.
    fn fit<'a>(&'a self, action: &'a Action) -> Option<(usize, Vec<(&'a str, &'a str)>)> {
        let uri = action.route.strip_prefix(self.head.method.as_str())?.strip_prefix(" /")?;
        let (route, fixed) = uri.split_once('?').unwrap_or((uri, ""));
        let (mut rest, mut labels, mut literals) = (self.path.strip_prefix('/')?, Vec::new(), 0);
        let mut segments = route.split_terminator('/');
        while let Some(segment) = segments.next() {
            let label = segment.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
            let (value, after) = match label.is_some_and(|it| it.ends_with('+')) {
                true => {
                    let end = String::from_iter(segments.by_ref().map(|it| format!("/{it}")));
                    literals += end.matches('/').count();
                    (rest.strip_suffix(&end)?, "")
                }
                false => rest.split_once('/').unwrap_or((rest, "")),
            };
            match label {
                Some(label) if !value.is_empty() => {
                    labels.push((label.trim_end_matches('+'), value))
                }
                None if value == segment => literals += 1,
                _ => return None,
            }
            rest = after;
        }
        let has = |wanted: &str| {
            let (name, value) =
                wanted.split_once('=').map_or((wanted, None), |(name, it)| (name, Some(it)));
            form_urlencoded::parse(self.query())
                .any(|it| it.0 == name && value.is_none_or(|value| it.1 == value))
        };
        let is_given = |it: &String| {
            it.strip_prefix('?').map_or_else(|| self.head.headers.contains_key(it), has)
        };
        // S3 tells its operations by their parameters, and has new ones every year.
        let is_about_a_part = uri == "{Bucket}"
            && !self.head.method.is_safe()
            && form_urlencoded::parse(self.query())
                .any(|(name, _)| !name.to_lowercase().starts_with("x-"));
        let fits = rest.is_empty()
            && !is_about_a_part
            && fixed.split_terminator('&').all(has)
            && action.requires.iter().all(is_given);
        fits.then(|| {
            (literals + fixed.split_terminator('&').count() + action.requires.len(), labels)
        })
    }
}

impl Operation {
    pub fn action(&self) -> Option<&'static Action> {
        self.known.map(|(_, action)| action)
    }

    /// Whether it may create, change or delete a resource. Moving data does none of those.
    pub fn is_a_write(&self) -> bool {
        !matches!(self.effect, Effect::Read | Effect::Data)
    }

    /// Whether its reply describes resources, and is no data of the user's.
    pub fn has_a_plain_reply(&self) -> bool {
        self.effect != Effect::Data && self.action().is_some_and(|it| !it.route.contains("{Key+}"))
    }
}
