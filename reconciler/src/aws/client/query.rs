//! The form that a request of the Query protocol is. EC2's dialect only differs in its models.

use aws_smithy_query::{QueryValueWriter, QueryWriter};
use quittance_catalog::model::{Shape, Sort};
use serde_json::Value;

use super::request::{given, scalar};

pub fn write(action: &str, version: &str, shape: &Shape, input: &Value) -> String {
    let mut form = String::new();
    let mut writer = QueryWriter::new(&mut form, action, version);
    for (member, value) in given(shape, input) {
        write_value(writer.prefix(member.wire_name()), member, value);
    }
    writer.finish();
    form
}

fn write_value<'a>(mut writer: QueryValueWriter<'a>, shape: &'a Shape, value: &'a Value) {
    match (shape.sort, value) {
        (Sort::Structure, _) => given(shape, value).for_each(|(member, value)| {
            write_value(writer.prefix(member.wire_name()), member, value)
        }),
        (Sort::List, Value::Array(entries)) => {
            let mut list = writer.start_list(shape.flattened, shape.entry().wire.as_deref());
            entries.iter().for_each(|it| write_value(list.entry(), shape.entry(), it));
            list.finish();
        }
        _ => writer.string(&scalar(value)),
    }
}
