//! The XML of the REST-XML protocol, and of the Query protocol's replies.

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_xml::encode::{ElWriter, ScopeWriter, XmlWriter};
use quittance_catalog::model::{Location, Shape, Sort};
use roxmltree::{Document, Node};
use serde_json::{Map, Value};

use super::reply::from_text;
use super::request::{in_body, scalar};

pub fn write(shape: &Shape, value: &Value) -> String {
    let mut document = String::new();
    write_element(XmlWriter::new(&mut document).start_el(shape.wire_name()), shape, value);
    document
}

fn write_element(element: ElWriter, shape: &Shape, value: &Value) {
    let mut scope = match &shape.namespace {
        Some(namespace) => element.write_ns(namespace, None).finish(),
        None => element.finish(),
    };
    match shape.sort {
        Sort::Structure => {
            in_body(shape, value).into_iter().for_each(|(member, value)| match member.flattened {
                true => write_entries(&mut scope, member.wire_name(), member, value),
                false => write_element(scope.start_el(member.wire_name()), member, value),
            })
        }
        Sort::List => write_entries(
            &mut scope,
            shape.entry().wire.as_deref().unwrap_or("member"),
            shape,
            value,
        ),
        _ => scope.data(&scalar(value)),
    }
}

fn write_entries(scope: &mut ScopeWriter, name: &str, list: &Shape, entries: &Value) {
    for entry in entries.as_array().into_iter().flatten() {
        write_element(scope.start_el(name), list.entry(), entry);
    }
}

fn children<'a>(node: Node<'a, 'a>, name: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |it| it.is_element() && it.tag_name().name() == name)
}

/// Any other document than the reply to `action` is refused, or a gateway's page would pass for an
/// empty list, and so for absence.
pub fn read_query(
    action: &str,
    wrapper: Option<&str>,
    shape: &Shape,
    body: &[u8],
) -> Result<Value, BoxError> {
    let document = Document::parse(str::from_utf8(body)?)?;
    let root = Some(document.root_element());
    let root = root.filter(|it| it.tag_name().name() == format!("{action}Response"));
    let output = match wrapper.filter(|_| !shape.members.is_empty()) {
        Some(wrapper) => root.and_then(|root| children(root, wrapper).next()),
        None => root,
    };
    structure(shape, output.ok_or("it is not the reply to the call")?)
}

/// The models do not say what the root is called, but it is after the call or what that returns.
pub fn read_rest(action: &str, shape: &Shape, body: &[u8]) -> Result<Value, BoxError> {
    let document = Document::parse(str::from_utf8(body)?)?;
    let root = document.root_element().tag_name().name();
    let is_the_reply = root == shape.wire_name()
        || action.ends_with(root)
        || ["Result", "Response"].iter().any(|it| root.ends_with(it));
    match is_the_reply {
        true => structure(shape, document.root_element()),
        false => Err("it is not the reply to the call".into()),
    }
}

pub fn read_error(body: &[u8]) -> Option<Value> {
    let document = Document::parse(str::from_utf8(body).ok()?).ok()?;
    let error = document.descendants().find(|it| it.tag_name().name() == "Error")?;
    let fields = error.children().filter(Node::is_element);
    Some(fields.map(|it| (it.tag_name().name(), it.text().unwrap_or_default())).collect())
}

fn structure(shape: &Shape, node: Node) -> Result<Value, BoxError> {
    let mut object = Map::new();
    for member in shape.members.iter().filter(|it| it.location == Location::Body) {
        let name = member.entry().wire.as_deref().filter(|_| member.flattened);
        let mut elements = children(node, name.unwrap_or(member.wire_name()));
        let value = match member.flattened {
            true => Some(collection(member, elements)?),
            false => elements.next().map(|it| element(member, it)).transpose()?,
        };
        object.extend(value.map(|it| (member.name.clone(), it)));
    }
    Ok(object.into())
}

fn element(shape: &Shape, node: Node) -> Result<Value, BoxError> {
    match shape.sort {
        Sort::Structure => structure(shape, node),
        Sort::List | Sort::Map => collection(shape, node.children().filter(Node::is_element)),
        _ => from_text(shape, node.text().unwrap_or_default()),
    }
}

fn collection<'a>(
    shape: &Shape,
    entries: impl Iterator<Item = Node<'a, 'a>>,
) -> Result<Value, BoxError> {
    let [key, value] = &shape.members[..] else {
        return entries.map(|it| element(shape.entry(), it)).collect();
    };
    let pair = |entry: Node<'a, 'a>| {
        let child =
            |shape: &Shape, usual| children(entry, shape.wire.as_deref().unwrap_or(usual)).next();
        let (name, content) =
            child(key, "key").zip(child(value, "value")).ok_or("an entry is not whole")?;
        Ok((name.text().unwrap_or_default().to_owned(), element(value, content)?))
    };
    Ok(Value::Object(entries.map(pair).collect::<Result<_, BoxError>>()?))
}
