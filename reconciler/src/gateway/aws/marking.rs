//! Puts the marks and a client token into a creation.

use ciborium::Value;
use quittance_catalog::model::Protocol;
use quittance_catalog::requests::Tags;

use super::fields::{read_tree, read_xml, write_tree};
use crate::cloud::Marks;

/// Returns the body with the marks in it, unless they do not fit.
pub fn marked(
    protocol: Protocol,
    tags: &Tags,
    token: Option<&str>,
    body: &[u8],
    marks: &Marks,
) -> Option<Vec<u8>> {
    let (pairs, token) = (marks.pairs(Marks::TAGS), token.map(|name| (name, marks.claim.as_str())));
    match protocol {
        Protocol::Query | Protocol::Ec2 => in_form(tags, body, pairs, token),
        Protocol::RestXml => in_xml(tags.xml.as_ref()?, body, pairs),
        _ => {
            let tree =
                if body.is_empty() { Value::Map(Vec::new()) } else { read_tree(protocol, body)? };
            write_tree(protocol, &in_tree(tags, tree, pairs, token)?)
        }
    }
}

type Pairs<'a> = [(&'a str, &'a str); 2];

fn in_form(tags: &Tags, body: &[u8], pairs: Pairs, token: Option<(&str, &str)>) -> Option<Vec<u8>> {
    let mut form = Vec::from_iter(form_urlencoded::parse(body).into_owned());
    form.iter().find(|(name, _)| name == "Action")?;
    let next = |form: &[(String, String)], list: &str| {
        let index = |name: &str| name.strip_prefix(list)?.split('.').nth(1)?.parse::<u16>().ok();
        format!(
            "{list}.{}",
            form.iter().filter_map(|it| index(&it.0)).max().map_or(1, |it| u32::from(it) + 1)
        )
    };
    let mut lists = Vec::from_iter(tags.query.clone());
    // EC2 refuses tags for interfaces if a launch makes none.
    let has_an_interface = form.iter().any(|(name, _)| name.ends_with(".NetworkInterfaceId"));
    for sort in
        tags.resource_types.iter().filter(|it| !has_an_interface || *it != "network-interface")
    {
        let given =
            form.iter().filter(|(name, it)| name.starts_with("TagSpecification.") && it == sort);
        let given = given
            .filter_map(|(name, _)| name.strip_suffix(".ResourceType"))
            .next()
            .map(String::from);
        let specification = given.unwrap_or_else(|| {
            let new = next(&form, "TagSpecification");
            form.push((format!("{new}.ResourceType"), sort.clone()));
            new
        });
        lists.push(format!("{specification}.Tag"));
    }
    for list in Some(lists).filter(|it| !it.is_empty())? {
        // An empty list is written as its name alone.
        form.retain(|(name, it)| {
            !it.is_empty() || !list.starts_with(&format!("{name}.")) && *name != list
        });
        for (key, value) in pairs {
            let entry = next(&form, &list);
            form.push((format!("{entry}.{}", tags.key.as_deref().unwrap_or("Key")), key.into()));
            form.push((
                format!("{entry}.{}", tags.value.as_deref().unwrap_or("Value")),
                value.into(),
            ));
        }
    }
    let token = token.filter(|(name, _)| form.iter().all(|it| !it.0.eq_ignore_ascii_case(name)));
    let mut written = form_urlencoded::Serializer::new(String::new());
    Some(written.extend_pairs(&form).extend_pairs(token).finish().into())
}

fn in_tree(
    tags: &Tags,
    mut tree: Value,
    pairs: Pairs,
    token: Option<(&str, &str)>,
) -> Option<Value> {
    let (members, name) = (tree.as_map_mut()?, Value::from(tags.member.as_deref()?));
    let given = members.iter().position(|it| it.0 == name).map(|it| members.remove(it).1);
    let given = given.filter(|it| !it.is_null());
    let all = match tags.key.as_deref().zip(tags.value.as_deref()) {
        Some((key, value)) => {
            let ours = pairs
                .map(|it| Value::Map(vec![(key.into(), it.0.into()), (value.into(), it.1.into())]));
            Value::Array(
                [given.map_or(Ok(Vec::new()), Value::into_array).ok()?, ours.into()].concat(),
            )
        }
        None => {
            let ours = pairs.map(|(key, value)| (key.into(), value.into()));
            Value::Map([given.map_or(Ok(Vec::new()), Value::into_map).ok()?, ours.into()].concat())
        }
    };
    members.push((name, all));
    let token = token.filter(|(name, _)| members.iter().all(|it| it.0.as_text() != Some(name)));
    members.extend(token.map(|(name, value)| (name.into(), value.into())));
    Some(tree)
}

fn in_xml(root: &str, body: &[u8], pairs: Pairs) -> Option<Vec<u8>> {
    let ours = String::from_iter(
        pairs.map(|(key, it)| format!("<Tag><Key>{key}</Key><Value>{it}</Value></Tag>")),
    );
    if body.is_empty() {
        let namespace = "http://s3.amazonaws.com/doc/2006-03-01/";
        return Some(format!("<{root} xmlns=\"{namespace}\"><Tags>{ours}</Tags></{root}>").into());
    }
    let document = read_xml(body)?;
    let given = document.root_element().children().find(|it| it.tag_name().name() == "Tags");
    let (at, replaced, added) = match given.map(|it| (it.range(), it.first_element_child())) {
        Some((_, Some(first))) => (first.range().start, 0, ours),
        Some((empty, None)) => (empty.start, empty.len(), format!("<Tags>{ours}</Tags>")),
        None => (
            document.root_element().first_element_child()?.range().start,
            0,
            format!("<Tags>{ours}</Tags>"),
        ),
    };
    Some([&body[..at], added.as_bytes(), &body[at + replaced..]].concat())
}
