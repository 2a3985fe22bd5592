//! What a resource is known by, and which of those a text from a console may hold.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use quittance_ledger::{Place, fact};
use regex::Regex;

use crate::{Resource, State};

/// Bounds the pieces of a text, which grow with the square of its parts.
const MAX_PARTS: usize = 40;
/// Services that a console or an ARN calls by another word than a type's name does.
const SERVICE_WORDS: [(&str, &str); 9] = [
    ("certificatemanager", "acm"),
    ("cognito", "cognito-idp"),
    ("ec2", "vpcconsole"),
    ("efs", "elasticfilesystem"),
    ("elasticloadbalancing", "ec2"),
    ("kinesisfirehose", "firehose"),
    ("logs", "cloudwatch"),
    ("ssm", "systems-manager"),
    ("stepfunctions", "states"),
];

/// Yields the resource's names and ids, the parts of a compound one, and the value of its claim's mark.
pub(crate) fn aliases(resource: &Resource) -> impl Iterator<Item = &str> {
    let ids =
        [fact::PHYSICAL_ID, fact::RESOLVED, fact::MARK].into_iter().flat_map(|it| it.of(resource));
    let whole = resource.names().chain(ids).chain(resource.claim.as_ref().map(|it| &*it.nonce));
    let parts = whole.flat_map(|name| {
        let compound = name.split('|').filter(move |it| *it != name);
        [name].into_iter().chain(compound).chain(short_name(name))
    });
    parts.filter(|it| !it.is_empty())
}

/// Returns what a console shows for an ARN or a URL. A secret's ARN ends in random characters.
fn short_name(name: &str) -> Option<&str> {
    match name.split_once(":secret:") {
        _ if !is_a_locator(name) => None,
        Some((_, secret)) => secret.rsplit_once('-').map(|it| it.0),
        None => name.rsplit([':', '/']).next(),
    }
}

fn is_a_locator(text: &str) -> bool {
    text.starts_with("arn:") || text.contains("://") || text.contains(".amazonaws.com")
}

/// A text that someone has copied.
pub(crate) struct Clue {
    text: String,
}

impl Clue {
    pub fn new(copied: &str) -> Self {
        let text = copied.trim().trim_matches(['"', '\'']);
        let text = match text.split_once('=') {
            Some((key, value)) if key.starts_with("quittance") => value.into(),
            // CloudWatch's console encodes twice, and writes the second `%` as `$`.
            _ if text.contains("://") => decoded(&decoded(&text.replace('$', "%"))),
            _ => text.into(),
        };
        Self { text }
    }

    /// Lists the names that the text may hold, longest first.
    pub fn candidates(&self) -> Vec<&str> {
        let text = self.text.as_str();
        if !is_a_locator(text) {
            return [text].into_iter().chain(text.split_once('/').map(|it| it.1)).collect();
        }
        let cuts = text.match_indices([':', '/', '?', '&', '=', '#', ';', '.']).map(|it| it.0);
        let cuts = Vec::from_iter(cuts.take(MAX_PARTS));
        let starts = cuts.iter().flat_map(|cut| [*cut, cut + 1]).chain([0]);
        let pieces = starts.flat_map(|start| {
            let ends = cuts.iter().copied().chain([text.len()]).filter(move |end| *end > start);
            ends.map(move |end| &text[start..end])
        });
        let mut pieces = Vec::from_iter(pieces);
        pieces.sort_unstable_by_key(|it| (std::cmp::Reverse(it.len()), *it));
        pieces.dedup();
        pieces
    }

    /// Says whether the rest of the text agrees that its `candidate` is this resource, and not a
    /// namesake of another type, region or account.
    pub fn fits(&self, candidate: &str, state: &State, resource: &Resource) -> bool {
        if candidate == self.text {
            return true;
        }
        let rest = self.text.replacen(candidate, " ", 1).to_lowercase();
        let words = Vec::from_iter(rest.split(|it: char| !it.is_alphanumeric() && it != '-'));
        let kind = resource.address.kind.to_lowercase();
        match &resource.address.place {
            Place::Region(region) => {
                static REGION: LazyLock<Regex> = LazyLock::new(|| {
                    Regex::new(r"^[a-z]{2}(-[a-z]+)+-\d$").expect("it is constant")
                });
                let is_an_account = |it: &str| it.len() == 12 && it.parse::<u64>().is_ok();
                let agrees = |is_one: &dyn Fn(&str) -> bool, ours: &str| {
                    words.contains(&ours) || !words.iter().any(|it| is_one(it))
                };
                let account = state.opening.scope.aws.as_ref().map_or("", |it| &it.account);
                let service = kind.split("::").nth(1).unwrap_or_default().trim_end_matches("v2");
                let is_global = ["iam", "s3", "route53", "cloudfront"].contains(&service);
                let is_its_queue_url =
                    service == "sqs" && self.text.ends_with(&format!("/{account}/{candidate}"));
                let is_its_service = |word: &&str| {
                    word.trim_end_matches("v2") == service
                        || SERVICE_WORDS.contains(&(service, word))
                };
                (is_a_locator(candidate) || is_its_queue_url || words.iter().any(is_its_service))
                    && (is_global || agrees(&|it| REGION.is_match(it), region))
                    && agrees(&is_an_account, account)
            }
            // As in `deployment.apps/api`, or a path of the API.
            _ => {
                let kind = kind.split('.').next().unwrap_or_default().trim_end_matches('y');
                let namespace = words.iter().skip_while(|it| **it != "namespaces").nth(1);
                words.iter().any(|word| word.starts_with(kind))
                    && namespace
                        .zip(resource.address.namespace())
                        .is_none_or(|(one, other)| *one == other)
            }
        }
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
