//! What the emulator's EC2 leaves out: a volume goes with its instance, a key pair has tags and a
//! date and can be deleted by its id, and each tag names its resource's true type.
//!
//! Source: the pages of `TerminateInstances`, `DescribeKeyPairs`, `DeleteKeyPair` and `DescribeTags`.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Call, Reply, locked, rewritten, success};
use crate::{Aws, elements};

/// When each key pair that passed the proxy was made, by its id.
pub type KeyDates = HashMap<String, String>;

pub const CALLS: [&str; 5] =
    ["TerminateInstances", "CreateKeyPair", "DescribeKeyPairs", "DeleteKeyPair", "DescribeTags"];

pub fn answer(dates: &Mutex<KeyDates>, aws: &Aws, call: &Call) -> Option<Reply> {
    if let Some(id) = call.field("KeyPairId").filter(|_| call.action == "DeleteKeyPair") {
        let listed = aws.query("ec2", "DescribeKeyPairs", &[]);
        let mut pairs =
            elements(&listed, "keyPairId").into_iter().zip(elements(&listed, "keyName"));
        let name = pairs.find(|it| it.0 == id).unwrap_or_default().1;
        return Some(success(aws.query("ec2", "DeleteKeyPair", &[("KeyName", &name)])));
    }
    Some(rewritten(aws.forward(call)?, |xml| match &*call.action {
        "TerminateInstances" => {
            elements(&xml, "instanceId").iter().for_each(|it| delete_volumes_of(aws, it));
            xml
        }
        "CreateKeyPair" => {
            let now = quittance_ledger::Time::now().to_string();
            locked(dates).extend(elements(&xml, "keyPairId").pop().map(|id| (id, now)));
            xml
        }
        "DescribeKeyPairs" => elements(&xml, "keyPairId").iter().fold(xml.clone(), |xml, id| {
            let date = locked(dates).get(id).cloned().unwrap_or("2020-01-01T00:00:00Z".into());
            let (end, tags) = (format!("{id}</keyPairId>"), super::tags::set_of(aws, id));
            xml.replace(&end, &format!("{end}<createTime>{date}</createTime>{tags}"))
        }),
        "DescribeTags" => with_true_types(&xml),
        _ => xml,
    }))
}

fn delete_volumes_of(aws: &Aws, instance: &str) {
    let filters = [
        ("Filter.1.Name", "attachment.instance-id"),
        ("Filter.1.Value.1", instance),
        ("Filter.2.Name", "attachment.delete-on-termination"),
        ("Filter.2.Value.1", "true"),
    ];
    let mut volumes = elements(&aws.query("ec2", "DescribeVolumes", &filters), "volumeId");
    volumes.dedup();
    for (volume, action) in
        volumes.iter().flat_map(|it| [(it, "DetachVolume"), (it, "DeleteVolume")])
    {
        aws.query("ec2", action, &[("VolumeId", volume)]);
    }
}

pub fn with_true_types(tags: &str) -> String {
    let types = [
        ("fl-", "vpc-flow-log"),
        ("key-", "key-pair"),
        ("pcx-", "vpc-peering-connection"),
        ("pl-", "prefix-list"),
        ("vpn-", "vpn-connection"),
    ];
    let mended = |item: &str| {
        let sort = types.iter().find(|(start, _)| item.starts_with(start));
        match sort.zip(item.split_once("<resourceType>")) {
            Some(((_, sort), (before, rest))) => {
                format!(
                    "{before}<resourceType>{sort}<{}",
                    rest.split_once('<').unwrap_or_default().1
                )
            }
            None => item.into(),
        }
    };
    tags.split_inclusive("<resourceId>").map(mended).collect()
}
