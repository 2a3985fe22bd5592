//! What a resource is known by, and which of those a text from a console may hold.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use quittance_ledger::{Address, Place, fact};
use regex::Regex;

use crate::{Resource, State};

pub const NAMESPACE: &str = "Namespace";
const SHORT_KINDS: [(&str, &str); 11] = [
    ("cm", "configmap"),
    ("crd", "customresourcedefinition"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("ing", "ingress"),
    ("ns", "namespace"),
    ("po", "pod"),
    ("pvc", "persistentvolumeclaim"),
    ("sa", "serviceaccount"),
    ("sts", "statefulset"),
    ("svc", "service"),
];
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
    parts.chain(helm_release_of(&resource.address)).filter(|it| !it.is_empty())
}

pub fn namespace_of(address: &Address) -> Option<Address> {
    Some(Address::new(NAMESPACE, &address.place, address.namespace()?))
}

/// Returns the name of the release, if the Secret or ConfigMap at `address` is a record of one.
pub fn helm_release_of(address: &Address) -> Option<&str> {
    Some(address.local_name().strip_prefix("sh.helm.release.v1.")?.rsplit_once(".v")?.0)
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

/// A name in a text that someone has copied, and what the text says besides.
pub(crate) struct Clue {
    pub name: String,
    /// In lower case. Empty if the name is the whole text.
    around: Vec<String>,
    /// The sort of resource, if an ARN states it.
    sort: Option<String>,
}

impl Clue {
    /// Lists the names that `copied` may hold, longest first.
    pub fn all_in(copied: &str) -> Vec<Self> {
        let text = copied.trim().trim_matches(['"', '\'']);
        let text =
            text.split_once('=').filter(|it| it.0.starts_with("quittance")).map_or(text, |it| it.1);
        let mut clues = vec![Self::new(text, "")];
        clues.extend(match text.split_once("://") {
            _ if text.starts_with("arn:") => Self::in_arn(text).unwrap_or_default(),
            Some((scheme, rest)) => Self::in_url(scheme, rest),
            None if is_a_locator(text) => Self::in_url("https", text),
            None => Vec::from_iter(text.split_once('/').map(|(kind, name)| Self::new(name, kind))),
        });
        // A run only records its pods once they are to go, but they are named after their workload.
        static POD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                "^(?:pods?/)?(.+?)(?:-[b-df-hj-np-tv-xz24-9]{6,10})?-[b-df-hj-np-tv-xz24-9]{5}$",
            )
            .expect("it is constant")
        });
        clues.extend(POD.captures(text).map(|pod| Self::new(&pod[1], "deployment daemonset job")));
        clues.sort_by_key(|it| std::cmp::Reverse(it.name.len()));
        clues
    }

    fn new(name: &str, around: &str) -> Self {
        let words = around.split(|it: char| !it.is_alphanumeric() && it != '-');
        let around = words.filter(|it| !it.is_empty()).map(str::to_lowercase).collect();
        Self { name: name.into(), around, sort: None }
    }

    fn in_arn(arn: &str) -> Option<Vec<Self>> {
        let arn = arn.trim_end_matches(":*");
        let [_, _, service, region, account, resource] = Vec::from_iter(arn.splitn(6, ':'))[..]
        else {
            return None;
        };
        let (sort, names) = match resource.split_once([':', '/']) {
            None => (None, vec![resource]),
            Some((bucket, _)) if service == "s3" => (None, vec![bucket]),
            Some((_, id)) if service == "ec2" => (None, vec![id]),
            Some((sort, path)) if service == "iam" => {
                (Some(sort), Vec::from_iter(path.rsplit('/').next()))
            }
            // A parameter's name may start with the slash.
            Some((sort, name)) => (Some(sort), vec![name, &resource[sort.len()..]]),
        };
        let (around, sort) = (
            format!("{service} {region} {account}"),
            sort.map(|it| it.replace('-', "").to_lowercase()),
        );
        let named =
            names.into_iter().map(|name| Self { sort: sort.clone(), ..Self::new(name, &around) });
        Some(named.chain([Self::new(arn, ""), Self::new(&format!("{arn}:*"), "")]).collect())
    }

    fn in_url(scheme: &str, rest: &str) -> Vec<Self> {
        let host = rest.split('/').next().unwrap_or_default();
        let bucket = host.rsplit_once(".s3.").map(|it| it.0).filter(|_| !host.contains("console."));
        if let Some(bucket) = bucket.or(Some(host).filter(|_| scheme == "s3")) {
            return vec![Self::new(bucket, "s3")];
        }
        let whole = decoded(rest);
        let parts = rest.split(['/', '?', '&', '=', '#', ';', ':']).chain(host.split('.').next());
        let arns = whole.split(['?', '&', '=', '#', ';']).filter(|it| it.starts_with("arn:"));
        let mut clues = Vec::from_iter(arns.filter_map(Self::in_arn).flatten());
        for part in parts.map(decoded).filter(|it| !it.is_empty()) {
            let last = part.rsplit('/').next().filter(|_| part.contains("://"));
            for name in [&*part].into_iter().chain(last) {
                let (before, after) = whole.rsplit_once(name).unwrap_or((&whole, ""));
                // Only a queue's URL has an account just before a name, and its host can be any.
                let account = before.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                let service = if is_an_account(account) { "sqs" } else { scheme };
                clues.push(Self::new(name, &format!("{service} {before} {after}")));
            }
        }
        clues
    }

    /// Says whether this is the resource, and not a namesake of another type, region or account.
    pub fn fits(&self, state: &State, resource: &Resource) -> bool {
        let kind = resource.address.kind.to_lowercase();
        aliases(resource).any(|it| it == self.name)
            && match &resource.address.place {
                _ if self.around.is_empty() => true,
                Place::Region(region) => {
                    let account = state.opening.scope.aws.as_ref().map_or("", |it| &it.account);
                    self.fits_in_aws(&kind, region, account)
                }
                _ => self.fits_in_a_cluster(&kind, resource.address.namespace()),
            }
    }

    fn fits_in_aws(&self, kind: &str, region: &str, account: &str) -> bool {
        static REGION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^[a-z]{2}(-[a-z]+)+-\d$").expect("it is constant"));
        let [_, service, own_sort] = Vec::from_iter(kind.split("::"))[..] else { return false };
        let service = service.trim_end_matches("v2");
        let has = |holds: &dyn Fn(&str) -> bool| self.around.iter().any(|word| holds(word));
        let agrees =
            |is_one: &dyn Fn(&str) -> bool, ours: &str| has(&|it| it == ours) || !has(is_one);
        let is_its_sort = |sort: &str| own_sort.starts_with(sort) || own_sort.ends_with(sort);
        let is_global = ["iam", "s3", "route53", "cloudfront"].contains(&service);
        has(&|it| it.trim_end_matches("v2") == service || SERVICE_WORDS.contains(&(service, it)))
            && (is_global || agrees(&|it| REGION.is_match(it), region))
            && agrees(&is_an_account, account)
            && match &self.sort {
                Some(sort) => is_its_sort(sort),
                // Roles, users and groups often share a name.
                None => service != "iam" || has(&|it| is_plural_of(it, own_sort)),
            }
    }

    /// As in `deployment.apps/api`, `svc/api`, or a path of the API.
    fn fits_in_a_cluster(&self, kind: &str, namespace: Option<&str>) -> bool {
        let kind = kind.split('.').next().unwrap_or_default();
        let is_its_kind =
            |it: &String| it == kind || is_plural_of(it, kind) || SHORT_KINDS.contains(&(it, kind));
        let stated = self.around.iter().skip_while(|it| *it != "namespaces").nth(1);
        self.around.iter().any(is_its_kind)
            && stated.zip(namespace).is_none_or(|(one, other)| one == other)
    }
}

fn is_plural_of(word: &str, noun: &str) -> bool {
    word.strip_prefix(noun.trim_end_matches('y'))
        .is_some_and(|end| ["s", "es", "ies", "ys"].contains(&end))
}

fn is_an_account(word: &str) -> bool {
    word.len() == 12 && word.bytes().all(|it| it.is_ascii_digit())
}

/// CloudWatch's console encodes twice, and writes the first `%` as `$`.
fn decoded(text: &str) -> String {
    let once = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    once(&once(&text.replace('$', "%")))
}
