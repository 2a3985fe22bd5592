//! The manual's recipes for other tools, each with the real tool.

use quittance_lab::Sandbox;
use serde_json::Value;

use crate::every_type::{assert_as_before, listing};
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
        assert_eq!(status["not_seen"], serde_json::json!([]));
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

#[test]
fn two_environments_of_opentofu_in_one_folder_each_have_their_own_state() {
    let sandbox = recipe("opentofu");
    sandbox.add_opentofu();
    let before = listing(&sandbox);
    sandbox.quittance("up a").exits(0);
    let with_a = listing(&sandbox);
    assert_eq!(with_a["AWS::EC2::Subnet"].len(), before["AWS::EC2::Subnet"].len() + 2);
    sandbox.quittance("up b").exits(0).says("4 added");
    sandbox.quittance("down b").exits(0).says("4 proven absent").never_says("not seen");
    assert_as_before(&sandbox, &with_a);
    sandbox
        .shell("echo >> main.tf && sed -i 's/^steps:/expires_after: 2d\\n&/' quittance.yaml")
        .exits(0);
    sandbox.quittance("up a").exits(0).says("No changes");
    sandbox.shell("rm -r terraform.tfstate.d .terraform *.tf && quittance down a").exits(0);
    assert_as_before(&sandbox, &before);
}

#[test]
fn a_sam_template_with_a_nested_one_is_packaged_and_deployed() {
    let sandbox = recipe("packaged");
    sandbox.add_tools("awscli");
    sandbox.quittance("run --id r").exits(0).says("AWS::Lambda::Function").says("AWS::SQS::Queue");
    assert_clean(&sandbox, "r");
}
