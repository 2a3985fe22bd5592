//! From a physical id or an ARN to a resource's name, and from its name to the parts that calls take.

use std::collections::BTreeMap;

use crate::{Row, pattern};

/// The parts of an address, by name.
pub type Parts = BTreeMap<String, String>;

const ARN: &str = "Arn";

#[derive(Clone, Copy)]
pub struct Arn<'a> {
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        match text.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, service, region, account, resource] => {
                Some(Self { service, region, account, resource })
            }
            _ => None,
        }
    }
}

/// Splits `service:resource`. With a second colon between them the ARN has no account, and with a
/// third no region either.
fn split_arn_pattern(pattern: &str) -> (&str, usize, &str) {
    let (service, rest) = pattern.split_once(':').unwrap_or_default();
    let resource = rest.trim_start_matches(':');
    (service, rest.len() - resource.len(), resource)
}

impl Row {
    fn parts_of_arn(&self, text: &str) -> Option<Parts> {
        let arn = Arn::parse(text)?;
        let mut parts = self.arn.iter().find_map(|pattern| {
            let (service, _, resource) = split_arn_pattern(pattern);
            (service == arn.service).then(|| pattern::parse(resource, arn.resource))?
        })?;
        parts.insert(self.arn_part.as_deref().unwrap_or(ARN).into(), text.into());
        Some(parts)
    }

    pub fn has_arns_like(&self, arn: &str) -> bool {
        self.parts_of_arn(arn).is_some()
    }

    pub fn name_in_arn(&self, arn: &str) -> Option<String> {
        self.name_from(self.parts_of_arn(arn)?, Some(&Parts::new()))
    }

    /// The name of what a listing or another resource calls `id`, which may be an ARN.
    pub fn name_of(&self, id: &str) -> Option<String> {
        self.name_of_member(id, Some(&Parts::new()))
    }

    /// The name of the member with this physical id, unless a part of its address is unknown.
    ///
    /// `declared` has the properties that its template sets, with an empty value where that is not
    /// plain. Without them, nothing shows that a part which has a default was left at that.
    pub fn name_of_member(&self, id: &str, declared: Option<&Parts>) -> Option<String> {
        let by_arn = self.parts_of_arn(id).and_then(|parts| self.name_from(parts, declared));
        let is_arn = Arn::parse(id).is_some();
        let patterns = match &self.physical[..] {
            _ if is_arn && self.is_checked => &[],
            [] if self.part_names().any(|it| it == ARN) => &[],
            [] => &self.name[..],
            patterns => patterns,
        };
        let mut by_id = patterns.iter().filter_map(|it| pattern::parse(it, id));
        by_arn.or_else(|| by_id.find_map(|parts| self.name_from(parts, declared)))
    }

    fn name_from(&self, mut parts: Parts, declared: Option<&Parts>) -> Option<String> {
        for name in self.part_names() {
            if !parts.contains_key(name) {
                let value = declared?.get(name).or(self.defaults.get(name));
                parts.insert(name.into(), value.filter(|it| !it.is_empty())?.clone());
            }
        }
        let mut names = self.name.iter().filter_map(|it| pattern::render(it, &parts));
        names.find(|name| {
            let read_back = self.parts(name).unwrap_or_default();
            self.part_names().all(|part| read_back.get(part) == parts.get(part))
        })
    }

    /// What makes up a whole address.
    pub fn part_names(&self) -> impl Iterator<Item = &str> {
        self.name.last().into_iter().flat_map(|it| pattern::names(it))
    }

    pub fn parts(&self, name: &str) -> Option<Parts> {
        let mut parts = self.defaults.clone();
        parts.extend(self.parts_of_arn(name).filter(|_| self.is_checked).unwrap_or_default());
        parts.extend(self.name.iter().find_map(|it| pattern::parse(it, name))?);
        Some(parts)
    }

    /// The ARN that follows from an address, if one does.
    pub fn arn_of(&self, parts: &Parts, [partition, region, account]: [&str; 3]) -> Option<String> {
        if let Some(arn) = parts.get(ARN).filter(|it| Arn::parse(it).is_some()) {
            return Some(arn.clone());
        }
        let (service, omitted, resource) = split_arn_pattern(self.arn.last()?);
        let account = if omitted > 0 { "" } else { account };
        let region = if omitted > 1 || self.global { "" } else { region };
        let resource = pattern::render(resource, parts)?;
        Some(format!("arn:{partition}:{service}:{region}:{account}:{resource}"))
    }
}
