//! A request or a reply in any of AWS's protocols, as a flat list of paths and values.

use ciborium::Value;
use quittance_catalog::model::Protocol;
use roxmltree::{Document, Node};

/// No name, id or key is as long. A session's token can be.
const MAX_VALUE_BYTES: usize = 8 << 10;
const MAX_PATH_BYTES: usize = 256;
/// What names a resource lies near the top, and the parser of XML has no limit of its own.
const MAX_DEPTH: usize = 64;

/// A path has the names on the wire, in lower case and without indices.
#[derive(Clone, Debug, Default)]
pub struct Fields(Vec<(String, String)>);

fn join(path: &str, name: &str) -> String {
    let is_an_index =
        name.bytes().all(|it| it.is_ascii_digit()) || ["member", "item"].contains(&name);
    match (path, name.to_lowercase()) {
        _ if is_an_index => path.into(),
        ("", name) => name,
        (_, name) => format!("{path}.{name}"),
    }
}

/// Reads a JSON or a CBOR body as one sort of tree.
pub fn read_tree(protocol: Protocol, body: &[u8]) -> Option<Value> {
    match protocol {
        Protocol::Cbor => ciborium::de::from_reader_with_recursion_limit(body, MAX_DEPTH).ok(),
        _ => serde_json::from_slice(body).ok(),
    }
}

pub fn write_tree(protocol: Protocol, tree: &Value) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    match protocol {
        Protocol::Cbor => ciborium::into_writer(tree, &mut bytes).ok()?,
        _ => serde_json::to_writer(&mut bytes, tree).ok()?,
    }
    Some(bytes)
}

pub fn read_xml(body: &[u8]) -> Option<Document<'_>> {
    let (text, mut depth) = (str::from_utf8(body).ok()?, 0_usize);
    for tag in text.split('<').skip(1).filter(|it| !it.starts_with(['?', '!'])) {
        let is_empty = tag.split_once('>').is_some_and(|(inside, _)| inside.ends_with('/'));
        depth = if tag.starts_with('/') {
            depth.saturating_sub(1)
        } else {
            depth + usize::from(!is_empty)
        };
        if depth > MAX_DEPTH {
            return None;
        }
    }
    Document::parse(text).ok()
}

impl Fields {
    pub fn add(&mut self, name: &str, value: &str) {
        self.push(name.split('.').fold(String::new(), |path, name| join(&path, name)), value);
    }

    fn push(&mut self, path: String, value: &str) {
        // The start of a statement says what it writes to.
        if value.len() <= MAX_VALUE_BYTES || path.ends_with("statement") {
            self.0.push((path, value[..value.floor_char_boundary(MAX_VALUE_BYTES)].into()));
        }
    }

    pub fn add_form(&mut self, form: &[u8]) {
        form_urlencoded::parse(form).for_each(|(name, value)| self.add(&name, &value));
    }

    pub fn add_request(&mut self, protocol: Protocol, body: &[u8]) {
        match protocol {
            Protocol::Query | Protocol::Ec2 => self.add_form(body),
            _ => self.add_document("", protocol, body),
        }
    }

    pub fn add_reply(&mut self, protocol: Protocol, body: &[u8]) {
        self.add_document("reply", protocol, body);
    }

    fn add_document(&mut self, path: &str, protocol: Protocol, body: &[u8]) {
        if matches!(protocol, Protocol::Json | Protocol::RestJson | Protocol::Cbor) {
            return read_tree(protocol, body).iter().for_each(|tree| self.add_tree(path, tree));
        }
        let Some(document) = read_xml(body) else { return };
        let root = document.root_element();
        let is_the_wrapper =
            |it: &Node| protocol == Protocol::Query && it.tag_name().name().ends_with("Result");
        self.add_element(path, root.children().find(is_the_wrapper).unwrap_or(root));
    }

    fn add_element(&mut self, path: &str, element: Node) {
        let mut children = element.children().filter(Node::is_element).peekable();
        if children.peek().is_none() {
            self.push(path.into(), element.text().unwrap_or_default());
        }
        children.for_each(|it| self.add_element(&join(path, it.tag_name().name()), it));
    }

    fn add_tree(&mut self, path: &str, tree: &Value) {
        match tree {
            Value::Text(text) => self.push(path.into(), text),
            Value::Bool(flag) => self.push(path.into(), &flag.to_string()),
            Value::Integer(number) => self.push(path.into(), &i128::from(*number).to_string()),
            Value::Array(entries) => entries.iter().for_each(|it| self.add_tree(path, it)),
            Value::Map(members) => {
                for (name, value) in
                    members.iter().filter_map(|(name, it)| Some((name.as_text()?, it)))
                {
                    if !path.is_empty() && !path.contains('.') {
                        self.push(format!("{path}.*"), name);
                    }
                    // Each path below it would be a copy of that name.
                    if path.len() + name.len() <= MAX_PATH_BYTES {
                        self.add_tree(&join(path, name), value);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(path, value)| (path.as_str(), value.as_str()))
    }

    /// Lists the values at `path` that are not empty.
    pub fn all<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(it, value)| *it == path && !value.is_empty()).map(|it| it.1)
    }
}
