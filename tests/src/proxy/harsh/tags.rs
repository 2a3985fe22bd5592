//! The tags in a creation, which the emulator drops for a few types.
//!
//! Source: the page of each call.

use serde_json::json;

use super::{Call, Reply, rewritten, text};
use crate::{Aws, elements};

/// Each creation of EC2's, with the element that has the new id.
const OF_EC2: [(&str, &str); 4] = [
    ("CreateCustomerGateway", "customerGatewayId"),
    ("CreateManagedPrefixList", "prefixListId"),
    ("CreateNetworkInterface", "networkInterfaceId"),
    ("CreateVpnConnection", "vpnConnectionId"),
];

pub fn keep(aws: &Aws, call: &Call, reply: Reply) -> Reply {
    if let Some((_, id)) = OF_EC2.iter().find(|it| it.0 == call.action) {
        return rewritten(reply, |xml| {
            let id = elements(&xml, id).remove(0);
            let part = |nth, part| call.field(&format!("TagSpecification.1.Tag.{nth}.{part}"));
            for (key, value) in (1..).map_while(|nth| part(nth, "Key").zip(part(nth, "Value"))) {
                let fields = [("ResourceId.1", &*id), ("Tag.1.Key", &key), ("Tag.1.Value", &value)];
                aws.query("ec2", "CreateTags", &fields);
            }
            xml
        });
    }
    let made = call.json();
    let (action, fields) = match (call.service(), &*call.action) {
        _ if !reply.status().is_success() || !made["Tags"].is_object() => return reply,
        ("glue", "CreateJob") => {
            let arn = aws.arn("glue", &format!("job/{}", text(&made["Name"])));
            ("TagResource", json!({"ResourceArn": arn, "TagsToAdd": made["Tags"]}))
        }
        ("kinesis", "CreateStream") => {
            ("AddTagsToStream", json!({"StreamName": made["StreamName"], "Tags": made["Tags"]}))
        }
        _ => return reply,
    };
    aws.json(call.service(), action, &fields);
    reply
}

/// Returns the `tagSet` of one of EC2's resources.
pub fn set_of(aws: &Aws, id: &str) -> String {
    let tags = aws.query(
        "ec2",
        "DescribeTags",
        &[("Filter.1.Name", "resource-id"), ("Filter.1.Value.1", id)],
    );
    let tags = elements(&tags, "key").into_iter().zip(elements(&tags, "value"));
    let items = tags.map(|(key, it)| format!("<item><key>{key}</key><value>{it}</value></item>"));
    format!("<tagSet>{}</tagSet>", String::from_iter(items))
}
