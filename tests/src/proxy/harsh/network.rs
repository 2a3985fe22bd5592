//! EC2 refuses to delete the parts of a network out of order, and a NAT gateway takes time to go.
//!
//! Source: the pages of the calls that are refused, and `DependencyViolation` among EC2's errors.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use roxmltree::{Document, Node};

use super::{Call, Reply, locked, rewritten, success};
use crate::{Aws, elements};

const NAT_DELETION: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Network {
    /// The NAT gateways that are being deleted, and since when.
    going: HashMap<String, Instant>,
    /// The address of each NAT gateway, which the emulator does not show.
    addresses: HashMap<String, String>,
    pub refused: Vec<String>,
}

fn has(item: Node, element: &str, text: &str) -> bool {
    item.descendants().any(|it| it.has_tag_name(element) && it.text() == Some(text))
}

fn own(item: Node, element: &str, text: &str) -> bool {
    item.children().any(|it| it.has_tag_name(element) && it.text() == Some(text))
}

/// Whether any living resource that `Describe{what}` lists passes `test`.
fn any(aws: &Aws, what: &str, test: impl Fn(Node) -> bool) -> bool {
    let reply = aws.query("ec2", &format!("Describe{what}"), &[]);
    let document = Document::parse(&reply).expect("the emulator answers in XML");
    let mut items = document.root_element().children().flat_map(|set| set.children());
    items.any(|it| !own(it, "state", "deleted") && !has(it, "name", "terminated") && test(it))
}

fn is_in_the_way(network: &Mutex<Network>, aws: &Aws, call: &Call) -> bool {
    let field = |name| call.field(name).unwrap_or_default();
    let mentions = |what: &str, element: &str, id: &str| any(aws, what, |it| has(it, element, id));
    let occupants = ["Instances", "NatGateways", "NetworkInterfaces"];
    match &*call.action {
        "DeleteSubnet" => occupants.iter().any(|it| mentions(it, "subnetId", &field("SubnetId"))),
        "DeleteSecurityGroup" => {
            let id = field("GroupId");
            any(aws, "SecurityGroups", |it| !own(it, "groupId", &id) && has(it, "groupId", &id))
                || mentions("Instances", "groupId", &id)
        }
        "DeleteRouteTable" => any(aws, "RouteTables", |it| {
            own(it, "routeTableId", &field("RouteTableId"))
                && it.descendants().any(|it| it.has_tag_name("routeTableAssociationId"))
        }),
        "DeleteInternetGateway" => any(aws, "InternetGateways", |it| {
            own(it, "internetGatewayId", &field("InternetGatewayId"))
                && it.descendants().any(|it| it.has_tag_name("vpcId"))
        }),
        "DetachInternetGateway" => mentions("NatGateways", "vpcId", &field("VpcId")),
        "ReleaseAddress" => {
            let addresses = locked(network).addresses.clone();
            let mut holders = addresses.iter().filter(|(_, it)| **it == field("AllocationId"));
            holders.any(|(id, _)| mentions("NatGateways", "natGatewayId", id))
        }
        "DeleteVpc" => {
            let id = field("VpcId");
            ["Subnets", "InternetGateways"].iter().any(|it| mentions(it, "vpcId", &id))
                || any(aws, "RouteTables", |it| own(it, "vpcId", &id) && !has(it, "main", "true"))
                || any(aws, "SecurityGroups", |it| {
                    own(it, "vpcId", &id) && !own(it, "groupName", "default")
                })
        }
        _ => false,
    }
}

pub fn answer(network: &Mutex<Network>, aws: &Aws, call: &Call) -> Option<Reply> {
    let due =
        Vec::from_iter(locked(network).going.extract_if(|_, it| it.elapsed() >= NAT_DELETION));
    for (id, _) in due {
        aws.query("ec2", "DeleteNatGateway", &[("NatGatewayId", &id)]);
    }
    if is_in_the_way(network, aws, call) {
        locked(network).refused.push(call.action.clone());
        return Some(call.error(
            400,
            "DependencyViolation",
            "it has dependencies and cannot be deleted",
        ));
    }
    if call.action == "DeleteNatGateway" {
        locked(network).going.entry(call.field("NatGatewayId")?).or_insert_with(Instant::now);
        return Some(success("<DeleteNatGatewayResponse/>"));
    }
    let going = Vec::from_iter(locked(network).going.keys().cloned());
    let reply = aws.forward(call)?;
    Some(match &*call.action {
        "CreateNatGateway" => rewritten(reply, |xml| {
            let made = elements(&xml, "natGatewayId").pop();
            locked(network).addresses.extend(made.zip(call.field("AllocationId")));
            xml
        }),
        "DescribeNatGateways" => {
            let addresses = locked(network).addresses.clone();
            let shown = |it: &str| {
                let id = it.split('<').next().unwrap_or_default().to_owned();
                let address = addresses
                    .get(&id)
                    .map(|it| format!("<item><allocationId>{it}</allocationId></item>"));
                let set = format!(
                    "<natGatewayAddressSet>{}</natGatewayAddressSet>",
                    address.unwrap_or_default()
                );
                let state =
                    if going.contains(&id) { "<state>deleting<" } else { "<state>available<" };
                it.replacen("<state>available<", state, 1).replacen(
                    "<natGatewayAddressSet/>",
                    &set,
                    1,
                )
            };
            rewritten(reply, |xml| xml.split_inclusive("<natGatewayId>").map(shown).collect())
        }
        _ => reply,
    })
}
