//! A network that a command has tagged goes in order, with no cleanup command and no option.

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, elements};

use crate::every_type::{assert_as_before, directly, listing, program};
use crate::marked::tagged;
use crate::world::*;

fn with_a_network(options: &str) -> Sandbox {
    let step = command("make", &format!("{} network shop", program()), "");
    sandbox_with(
        "aws: {regions: [us-east-1]}",
        &[&step.replace("}, }", &format!(", {options}}}}}"))],
    )
}

fn id_of_group(sandbox: &Sandbox, name: &str) -> String {
    let filter = [("Filter.1.Name", "group-name"), ("Filter.1.Value.1", name)];
    elements(&sandbox.aws.query("ec2", "DescribeSecurityGroups", &filter), "groupId").remove(0)
}

#[test]
fn it_goes_in_an_order_that_ec2_accepts_and_each_link_has_its_own_intent() {
    let sandbox = with_a_network("");
    directly(&sandbox, "network shop2");
    let before = listing(&sandbox);
    sandbox.quittance("run --id r").exits(0).says("clean");
    assert_as_before(&sandbox, &before);
    assert_eq!(sandbox.proxy.harsh().out_of_order(), [""; 0]);
    let undone = [
        "DetachInternetGateway",
        "DisassociateRouteTable",
        "RevokeSecurityGroupIngress",
        "RevokeSecurityGroupEgress",
    ];
    let intents = sandbox.quittance("replay r --format jsonl").stdout;
    let intents =
        intents.lines().filter(|it| it.contains("\"intended\"") && it.contains("\"unlink\""));
    assert!(intents.count() >= undone.map(|it| sandbox.proxy.count(it)).iter().sum());
    for call in ["DetachInternetGateway", "RevokeSecurityGroupIngress", "RevokeSecurityGroupEgress"]
    {
        assert!(sandbox.proxy.count(call) > 0, "{call}");
    }
    sandbox.quittance("verify").exits(0);
}

#[test]
fn the_lab_refuses_the_same_deletions_out_of_order() {
    let sandbox = sandbox(&[]);
    sandbox.shell(&format!("{} network shop", program())).exits(0);
    let (found, aws) = (listing(&sandbox), through_the_proxy(&sandbox));
    let last = |kind: &str| found[&format!("AWS::EC2::{kind}")].clone();
    let calls = [
        ("DeleteSubnet", "SubnetId", last("Subnet")),
        ("DeleteRouteTable", "RouteTableId", last("RouteTable")),
        ("DeleteInternetGateway", "InternetGatewayId", last("InternetGateway")),
        ("DeleteSecurityGroup", "GroupId", last("SecurityGroup")),
        ("ReleaseAddress", "AllocationId", last("EIP")),
    ];
    for (action, field, ids) in calls {
        // The account's default network has nothing in it.
        for id in ids.iter().filter(|id| listing_is_tagged(&sandbox, id)) {
            let refusal = aws.try_query("ec2", action, &[(field, id)]).unwrap_err();
            assert!(refusal.contains("DependencyViolation"), "{action}: {refusal}");
        }
    }
    assert_eq!(sandbox.proxy.harsh().out_of_order().len(), 8);
}

fn through_the_proxy(sandbox: &Sandbox) -> quittance_lab::Aws {
    quittance_lab::Aws { url: sandbox.proxy.aws_url.clone(), ..sandbox.aws.clone() }
}

fn listing_is_tagged(sandbox: &Sandbox, id: &str) -> bool {
    sandbox.aws.query("ec2", "DescribeTags", &[]).contains(id)
}

#[test]
fn a_teardown_that_is_killed_around_a_link_is_finished_by_the_next() {
    let faults = [Fault::KillBefore, Fault::KillAfter];
    each_at_once(
        faults.into_iter().zip(["DetachInternetGateway", "RevokeSecurityGroupIngress"]),
        |(kill, call)| {
            let sandbox = with_a_network("");
            let before = listing(&sandbox);
            sandbox.proxy.once(call, kill);
            sandbox.quittance("run --id r").was_killed();
            sandbox.quittance("resume r").exits(0);
            assert_as_before(&sandbox, &before);
        },
    );
}

#[test]
fn a_strangers_rule_that_names_our_group_is_only_revoked_with_purge() {
    each_at_once([("", 3), ("purge: true", 0)], |(options, code)| {
        let sandbox = with_a_network(options);
        sandbox.quittance("run --id r --keep").exits(0);
        let made = sandbox.aws.query(
            "ec2",
            "CreateSecurityGroup",
            &[("GroupName", "theirs"), ("GroupDescription", "d")],
        );
        let (theirs, ours) =
            (elements(&made, "groupId").remove(0), id_of_group(&sandbox, "shop-db"));
        let rule = [
            ("GroupId", &*theirs),
            ("IpPermissions.1.IpProtocol", "-1"),
            ("IpPermissions.1.Groups.1.GroupId", &ours),
        ];
        sandbox.aws.query("ec2", "AuthorizeSecurityGroupIngress", &rule);
        let ran = sandbox.quittance("teardown r").exits(code);
        let described =
            sandbox.aws.query("ec2", "DescribeSecurityGroups", &[("GroupId.1", &theirs)]);
        assert_eq!(described.contains(&ours), code != 0, "{ran}");
    });
}

#[test]
fn an_older_subnet_that_the_command_only_tagged_is_reported_and_left() {
    let sandbox = sandbox_with("aws: {regions: [us-east-1]}", &[PUPPET]);
    let subnet = elements(&sandbox.aws.query("ec2", "DescribeSubnets", &[]), "subnetId").remove(0);
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        tagged(aws, ("ec2", "CreateTags"), &[("ResourceId.1", &subnet)], "Tag", tags);
    });
    running.wait().exits(3).says("no claim explains it");
    assert!(sandbox.aws.query("ec2", "DescribeSubnets", &[]).contains(&subnet));
}

#[test]
fn an_undated_part_goes_with_the_runs_network_even_if_a_proof_saw_it_first() {
    let sandbox = sandbox_with("aws: {regions: [us-east-1]}", &[PUPPET]);
    let before = listing(&sandbox);
    let running = as_the_command(&sandbox, "run --id r --keep", |aws, tags| {
        let made = aws.query("ec2", "CreateVpc", &[("CidrBlock", "10.0.0.0/16")]);
        let vpc = elements(&made, "vpcId").remove(0);
        let made = aws.query("ec2", "CreateNetworkAcl", &[("VpcId", &vpc)]);
        for id in [&vpc, &elements(&made, "networkAclId")[0]] {
            tagged(aws, ("ec2", "CreateTags"), &[("ResourceId.1", id)], "Tag", tags);
        }
    });
    running.wait().exits(0);
    sandbox
        .quittance("prove r")
        .exits(3)
        .says("NetworkAcl")
        .never_says("is not the run's to delete");
    sandbox.quittance("teardown r").exits(0);
    assert_as_before(&sandbox, &before);
}
