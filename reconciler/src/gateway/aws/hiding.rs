//! Takes the marks out of a reply. Terraform would see them as drift, and a test as a wrong answer.

use std::sync::LazyLock;

use ciborium::Value;
use quittance_catalog::model::Protocol;
use regex::bytes::Regex;
use roxmltree::Node;

use super::fields::{read_tree, read_xml, write_tree};
use crate::cloud::Marks;

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("quittance:").expect("it is plain text"));

/// Returns the body without the marks, if it has any that the command was not given to write.
pub fn hidden(protocol: Protocol, body: &[u8], handed_out: &[String]) -> Option<Vec<u8>> {
    if !MENTION.is_match(body) {
        return None;
    }
    if matches!(protocol, Protocol::Query | Protocol::Ec2 | Protocol::RestXml) {
        return in_xml(body, handed_out);
    }
    let mut tree = read_tree(protocol, body)?;
    in_tree(&mut tree, handed_out).then(|| write_tree(protocol, &tree))?
}

/// Says of each of a list's tags whether it is hidden. An entry that is no tag is `None`.
fn to_hide(tags: &[Option<(&str, &str)>], handed_out: &[String]) -> Vec<bool> {
    let [run, claim] = Marks::TAGS;
    let is_its_own = |value: &str| handed_out.iter().any(|it| it == value);
    let has_its_own = tags.iter().flatten().any(|it| it.0 == claim && is_its_own(it.1));
    let is_hidden = |(key, value): (&str, &str)| {
        key == claim && !is_its_own(value) || key == run && !has_its_own
    };
    tags.iter().map(|it| it.is_some_and(is_hidden)).collect()
}

fn tag_among<'a>(
    members: impl Iterator<Item = (&'a str, &'a str)> + Clone,
) -> Option<(&'a str, &'a str)> {
    let member = |names: [&str; 2]| {
        members
            .clone()
            .find(|(name, _)| names.iter().any(|it| it.eq_ignore_ascii_case(name)))
            .map(|it| it.1)
    };
    Some((member(["key", "tagkey"])?, member(["value", "tagvalue"]).unwrap_or_default()))
}

fn texts((key, value): &(Value, Value)) -> Option<(&str, &str)> {
    key.as_text().zip(value.as_text())
}

/// Says whether it has changed anything.
fn in_tree(tree: &mut Value, handed_out: &[String]) -> bool {
    fn remove<T>(entries: &mut Vec<T>, hidden: Vec<bool>) -> bool {
        let mut each = hidden.iter();
        entries.retain(|_| each.next() != Some(&true));
        hidden.contains(&true)
    }
    let (is_changed, children) = match tree {
        Value::Map(members) => {
            let hidden = to_hide(&Vec::from_iter(members.iter().map(texts)), handed_out);
            (remove(members, hidden), Vec::from_iter(members.iter_mut().map(|it| &mut it.1)))
        }
        Value::Array(entries) => {
            let tags = entries.iter().map(|it| tag_among(it.as_map()?.iter().filter_map(texts)));
            let hidden = to_hide(&Vec::from_iter(tags), handed_out);
            (remove(entries, hidden), Vec::from_iter(entries))
        }
        _ => return false,
    };
    children.into_iter().map(|it| in_tree(it, handed_out)).fold(is_changed, std::ops::BitOr::bitor)
}

fn in_xml(body: &[u8], handed_out: &[String]) -> Option<Vec<u8>> {
    let (document, mut cuts) = (read_xml(body)?, Vec::new());
    for list in document.descendants().filter(|it| it.first_element_child().is_some()) {
        let entries = Vec::from_iter(list.children().filter(Node::is_element));
        let tags = entries.iter().map(|entry| {
            tag_among(entry.children().filter_map(|it| Some((it.tag_name().name(), it.text()?))))
        });
        let hidden = to_hide(&Vec::from_iter(tags), handed_out);
        cuts.extend(entries.iter().zip(hidden).filter(|it| it.1).map(|it| it.0.range()));
    }
    cuts.sort_by_key(|it| it.start);
    let (mut kept, mut from) = (Vec::new(), 0);
    for cut in &cuts {
        kept.extend(body.get(from..cut.start).unwrap_or_default());
        from = from.max(cut.end);
    }
    (!cuts.is_empty()).then(|| [&kept, &body[from..]].concat())
}
