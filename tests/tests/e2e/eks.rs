//! An EKS cluster that the run makes: how it is reached, and what it leaves.

use quittance_lab::proxy::{Api, Fault};
use quittance_lab::{Sandbox, elements};
use serde_json::json;

use crate::world::*;

const CLUSTER: &str = "
Resources:
  Cluster: {Type: AWS::EKS::Cluster, Properties: {Name: eks, RoleArn: role, ResourcesVpcConfig: {SubnetIds: []}}}
Outputs:
  Name: {Value: !Ref Cluster}";

fn volume(sandbox: &Sandbox) -> String {
    let tags = [
        ("kubernetes.io/cluster/eks", "owned"),
        ("kubernetes.io/created-for/pvc/name", "data-db-0"),
    ];
    let fields = [
        ("AvailabilityZone", "us-east-1a"),
        ("Size", "8"),
        ("TagSpecification.1.ResourceType", "volume"),
        ("TagSpecification.1.Tag.1.Key", tags[0].0),
        ("TagSpecification.1.Tag.1.Value", tags[0].1),
        ("TagSpecification.1.Tag.2.Key", tags[1].0),
        ("TagSpecification.1.Tag.2.Value", tags[1].1),
    ];
    elements(&sandbox.aws.query("ec2", "CreateVolume", &fields), "volumeId").remove(0)
}

/// Makes `DescribeCluster` lead to the lab's cluster, and name `group` as the cluster's own.
fn as_eks(sandbox: &Sandbox, group: &str) {
    let (url, group) = (sandbox.proxy.cluster_url.clone(), group.to_owned());
    let rewrite = Fault::rewrite(move |reply| {
        let mut reply: serde_json::Value = serde_json::from_str(&reply).unwrap();
        if let Some(cluster) = reply.get_mut("cluster") {
            (cluster["endpoint"], cluster["certificateAuthority"]) = (json!(url), json!({}));
            cluster["resourcesVpcConfig"]["clusterSecurityGroupId"] = json!(group);
        }
        reply.to_string()
    });
    sandbox.proxy.on(|call| call.action == "GET eks", 0..i32::MAX, rewrite);
}

#[test]
fn a_clusters_volumes_logs_and_security_group_go_after_it_if_they_are_its_own_and_unattached() {
    let sandbox = with_stack("", "", CLUSTER);
    let older = volume(&sandbox);
    let group = elements(
        &sandbox.aws.query(
            "ec2",
            "CreateSecurityGroup",
            &[("GroupName", "eks-cluster-sg"), ("GroupDescription", "g")],
        ),
        "groupId",
    )
    .remove(0);
    as_eks(&sandbox, &group);
    next_second();
    sandbox.quittance("run --id r --keep").exits(0);
    let (_, attached) = (volume(&sandbox), volume(&sandbox));
    let instance = elements(
        &sandbox.aws.query(
            "ec2",
            "RunInstances",
            &[("ImageId", "ami-1"), ("MinCount", "1"), ("MaxCount", "1")],
        ),
        "instanceId",
    )
    .remove(0);
    sandbox.aws.query(
        "ec2",
        "AttachVolume",
        &[("VolumeId", &attached), ("InstanceId", &instance), ("Device", "/dev/sdf")],
    );
    ["/aws/eks/eks/cluster", "/aws/containerinsights/eks/host"]
        .iter()
        .for_each(|name| log_group(&sandbox.aws, name));
    sandbox
        .quittance("teardown r")
        .exits(3)
        .says(&format!("it is attached to {instance} (8 GiB, claim data-db-0)"));
    assert_order(&sandbox, "DeleteStack", "DeleteVolume");
    assert_eq!(
        [sandbox.proxy.count("DeleteVolume"), sandbox.proxy.count("DeleteSecurityGroup")],
        [1, 1]
    );
    let volumes = sandbox.aws.query("ec2", "DescribeVolumes", &[]);
    assert!(volumes.contains(&older) && volumes.contains(&attached));
    assert_left(&sandbox, &[]);
}

#[test]
fn keep_volumes_makes_them_exceptions() {
    let sandbox = held("keep_volumes: true", CLUSTER);
    let id = volume(&sandbox);

    assert_eq!(
        fate(&sandbox.quittance("teardown r --json").exits(0).json(), &id),
        ("excepted".into(), "kept by `keep_volumes` (8 GiB, claim data-db-0)".into())
    );
}

#[test]
fn a_volume_that_survives_has_its_price_in_the_status_and_the_reports() {
    let sandbox = held("keep_volumes: true", CLUSTER);
    volume(&sandbox);
    sandbox.proxy.harsh().withhold("pricing:GetProducts");
    let unknown = "price per month: unknown (GetProducts: AccessDeniedException)";
    sandbox.quittance("teardown r").exits(0).says(unknown);

    let sandbox = held("keep_volumes: true", CLUSTER);
    let id = volume(&sandbox);
    let status = sandbox.quittance("teardown r --json").exits(0).json();
    let resources = status["resources"].as_array().unwrap();
    assert_eq!(resources.iter().find(|it| it["name"] == id).unwrap()["monthly_price"], "0.80 USD");
    for command in ["status r", "report r --format md", "report r --format html"] {
        let shown = sandbox.quittance(command).exits(0).stdout.replace('\\', "");
        assert!(shown.contains("price per month: 0.80 USD"), "{shown}");
    }
}

/// The emulator would need a handler for the custom resource, so its type is only shown as one.
#[test]
fn a_cluster_from_the_cdks_custom_resource_leaves_no_volume_or_log_group() {
    let sandbox = with_stack("", "", CLUSTER);
    show_type_as(&sandbox, "AWS::EKS::Cluster", "Custom::AWSCDK-EKS-Cluster");
    sandbox.quittance("run --id r --keep").exits(0);
    let id = volume(&sandbox);
    log_group(&sandbox.aws, "/aws/eks/eks/cluster");
    sandbox.quittance("teardown r").exits(0).never_says("not seen");
    assert!(!sandbox.aws.query("ec2", "DescribeVolumes", &[]).contains(&id));
    assert_clean(&sandbox, "r");
}

#[test]
fn a_dry_run_does_not_say_delete_for_a_kept_volume() {
    let sandbox = held("keep_volumes: true", CLUSTER);
    let id = volume(&sandbox);
    sandbox.aws.delete_stack("data-r");
    let preview = sandbox.quittance("teardown r --dry-run --json").exits(0).json();
    assert_eq!(crate::updates::dry_run_action(&preview, &id), "keep");
}

#[test]
fn a_cluster_that_the_run_made_is_reached_with_its_own_tokens_and_takes_its_objects_along() {
    let clusters = "request_timeout: 2s\nclusters: {main: {eks: '${{ steps.data.outputs.Name }}', kinds: [ConfigMap]}}\naws: {kinds: [AWS::SQS::Queue]}";
    let config = CONFIG.replace("]}", "], namespace: NS}");
    let token = untracked(
        "token",
        "grep -q eks-token \"$KUBECONFIG\" && quittance eks-token eks --region us-east-1 | grep -q k8s-aws-v1",
    );
    let sandbox = sandbox_with(clusters, &[STACK, &config, &token]);
    sandbox.write("stack.yaml", CLUSTER);
    as_eks(&sandbox, "");
    sandbox.proxy.once("POST configmaps", Fault::Error(401, "Unauthorized", String::new()));
    sandbox.quittance("run --id r --keep").exits(0).says("pinned cluster main");
    let calls = sandbox.proxy.applied();
    assert!(
        calls
            .iter()
            .filter(|it| it.api == Api::Kubernetes)
            .all(|it| it.header("authorization").starts_with("Bearer k8s-aws-v1."))
    );
    sandbox.aws.delete_stack("data-r");
    sandbox.quittance("teardown r -v").exits(0).says("settings (gone with its container)");
}
