//! The manual's recipes for other tools, each with the real tool.

use quittance_lab::{Sandbox, tool};
use serde_json::Value;

use crate::world::*;

/// The waits are cut short, which changes nothing else.
fn recipe(name: &str) -> Sandbox {
    let sandbox = sandbox(&[]);
    sandbox.copy_example(name);
    sandbox.write("quittance.yaml", &format!("settle: 2s\n{}", sandbox.read("quittance.yaml")));
    sandbox
}

fn drop_the_cleanup(sandbox: &Sandbox) {
    let mut file: Value = serde_saphyr::from_str(&sandbox.read("quittance.yaml")).unwrap();
    file["steps"][0]["command"].as_object_mut().unwrap().remove("cleanup").unwrap();
    sandbox.write("quittance.yaml", &file.to_string());
}

fn assert_gone(sandbox: &Sandbox, path: &str) {
    assert_eq!(sandbox.cluster.get(&sandbox.fill(path)), None);
}

#[test]
fn helm_installs_upgrades_and_tests_a_release_with_and_without_a_cleanup() {
    for cleans_up in [true, false] {
        let sandbox = recipe("helm");
        sandbox.add_tools("helm");
        if !cleans_up {
            drop_the_cleanup(&sandbox);
        }
        let ran = sandbox.quittance("run --id NS").exits(0).never_says("without it");
        assert_eq!(ran.stderr.contains("/backup"), cleans_up, "{ran}");
        let status = status(&sandbox, &sandbox.name);
        let in_aws = "what steps install, upgrade, test made in AWS, since the run has no `aws`";
        assert_eq!(status["not_seen"], serde_json::json!([in_aws]));
        for name in ["/migrate", "/reachable", "/offer-1", "/offer-2", "shop.v2"] {
            assert_eq!(fate(&status, name).0, "absent");
        }
        assert_gone(&sandbox, "/api/v1/namespaces/shop-NS");
        assert_gone(&sandbox, "/apis/rbac.authorization.k8s.io/v1/clusterroles/shop-NS");
        sandbox.shell("kubectl get crd offers.shop.example.com").exits(0);
    }
}

#[test]
fn kubectl_applies_a_kustomization() {
    let sandbox = recipe("kustomize");
    sandbox.quittance("run --id NS").exits(0).says("5 proven absent").never_says("not seen");
    assert_gone(&sandbox, "/api/v1/namespaces/web-NS");
}

fn opentofu() -> Sandbox {
    let sandbox = recipe("opentofu");
    sandbox.add_tools("opentofu");
    let plugins = tool("opentofu").with_file_name("plugins");
    let mirror =
        format!("provider_installation {{\n  filesystem_mirror {{ path = {plugins:?} }}\n}}\n");
    sandbox.write_bytes("home/.tofurc", mirror);
    sandbox.set("CHECKPOINT_DISABLE", "1");
    // The provider's socket goes there, and a socket's path must be short.
    sandbox.set("TMPDIR", "/tmp");
    sandbox
}

/// The ids of the recipe's VPC and subnets, and the ARN of its policy, straight from the emulator.
fn network(sandbox: &Sandbox) -> Vec<String> {
    let aws = &sandbox.aws;
    let tagged = [("Filter.1.Name", "key"), ("Filter.1.Value.1", "quittance:run")];
    let tags = aws.query("ec2", "DescribeTags", &tagged);
    let living = ["DescribeVpcs", "DescribeSubnets"].map(|it| aws.query("ec2", it, &[])).concat();
    let mut ids = quittance_lab::elements(&tags, "resourceId");
    ids.retain(|id| living.contains(id));
    ids.sort();
    ids.dedup();
    let policies = aws.query("iam", "ListPolicies", &[("Scope", "Local")]);
    [ids, quittance_lab::elements(&policies, "Arn")].concat()
}

#[test]
fn opentofu_ends_clean_with_its_cleanup() {
    let sandbox = opentofu();
    sandbox.quittance("run --id r --keep").exits(0);
    assert_eq!(network(&sandbox).len(), 4);
    sandbox.proxy.harsh().let_the_index_catch_up();
    // A fresh checkout has no state.
    sandbox
        .shell("mv terraform.tfstate away; quittance teardown r")
        .exits(3)
        .says("cleanup-of-network");
    sandbox
        .shell("mv away terraform.tfstate; quittance teardown r")
        .exits(0)
        .says("the cleanup of step network passed");
    assert_eq!(network(&sandbox), [""; 0]);
    assert_clean(&sandbox, "r");
}

#[test]
fn without_its_cleanup_all_that_opentofu_has_made_is_still_deleted() {
    let sandbox = opentofu();
    drop_the_cleanup(&sandbox);
    sandbox.quittance("run --id r --keep").exits(0);
    assert_eq!(network(&sandbox).len(), 4);
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(network(&sandbox), [""; 0]);
}

#[test]
fn a_sam_template_with_a_nested_one_is_packaged_and_deployed() {
    let sandbox = recipe("packaged");
    sandbox.add_tools("awscli");
    sandbox.quittance("run --id r").exits(0).says("AWS::Lambda::Function").says("AWS::SQS::Queue");
    assert_clean(&sandbox, "r");
}
