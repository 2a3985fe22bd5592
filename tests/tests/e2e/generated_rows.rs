//! Generated rows: what a right one reaches, and that a wrong one neither deletes nor proves.

use std::sync::OnceLock;

use quittance_lab::proxy::Fault;
use quittance_lab::{Ran, Sandbox, elements};
use serde_json::{Value, json};

use crate::world::*;

const RULE: &str = "
Resources:
  Rule: {Type: AWS::Events::Rule, DeletionPolicy: Retain, Properties: {Name: orders, EventBusName: shop, EventPattern: {source: [a]}}}";
const APPLICATION: &str = "
Resources:
  Space: {Type: AWS::ServiceDiscovery::HttpNamespace, DeletionPolicy: Retain, Properties: {Name: shop}}";

/// The run's rule is `shop/orders`. Strangers have `default/orders` and `shop/orders2`.
fn with_row(change: impl FnOnce(&mut Value)) -> Sandbox {
    let sandbox = with_stack("request_timeout: 2s", "purge: true", RULE);
    show_type_as(&sandbox, "AWS::Events::Rule", "AWS::Events::OtherRule");
    // At its worst for a wrong row, every rule shows the stack's marks.
    let (aws, known) = (sandbox.aws.clone(), OnceLock::new());
    let marks = Fault::rewrite(move |_| {
        // The proxy's own threads may not block.
        let describe = || aws.query("cloudformation", "DescribeStacks", &[]);
        let stack =
            known.get_or_init(|| std::thread::scope(|it| it.spawn(describe).join().unwrap()));
        let [keys, values] = ["Key", "Value"].map(|it| elements(stack, it));
        let tags = Vec::from_iter(keys.iter().zip(&values).map(|(key, it)| (&**key, &**it)));
        json!({"Tags": tag_list(&tags)}).to_string()
    });
    sandbox.proxy.always("ListTagsForResource", marks);
    sandbox.aws.json("events", "CreateEventBus", &json!({"Name": "shop"}));
    for (bus, name) in [("default", "orders"), ("shop", "orders2")] {
        let rule =
            json!({"EventBusName": bus, "Name": name, "EventPattern": "{\"source\": [\"b\"]}"});
        sandbox.aws.json("events", "PutRule", &rule);
    }
    let call =
        |name: &str, input: Value| json!({"service": "events", "call": name, "input": input});
    let address = json!({"Name": "{Name}", "EventBusName": "{EventBusName}"});
    let mut row = json!({
        "type": "AWS::Events::OtherRule",
        "name": ["{EventBusName}|{Name}"],
        "physical": ["{Name}"],
        "read": call("DescribeRule", address.clone()),
        "with": {"Tagged": call("ListTagsForResource", json!({"ResourceARN": "$Arn"}))},
        "absent": ["ResourceNotFoundException"],
        "tags": "Tagged.Tags",
        "delete": call("DeleteRule", address),
    });
    change(&mut row);
    sandbox.write("row.json", &row.to_string());
    sandbox
}

fn quittance(sandbox: &Sandbox, arguments: &str) -> Ran {
    sandbox.shell(&format!("'{}' {arguments}", BINARIES.0.join("examples/with_row").display()))
}

fn rules(sandbox: &Sandbox) -> Vec<String> {
    let on = |bus: &'static str| {
        let listed = sandbox.aws.json("events", "ListRules", &json!({"EventBusName": bus}));
        let rules = listed["Rules"].as_array().unwrap().clone();
        rules.into_iter().map(move |it| format!("{bus}/{}", it["Name"].as_str().unwrap()))
    };
    let mut rules = Vec::from_iter(on("default").chain(on("shop")));
    rules.sort();
    rules
}

#[test]
fn a_right_row_deletes_its_own_resource_and_proves_it() {
    let sandbox = with_row(|_| {});
    quittance(&sandbox, "run --id r").exits(0).never_says("not seen");
    assert_eq!(rules(&sandbox), ["default/orders", "shop/orders2"]);
}

#[test]
fn a_row_that_drops_a_part_or_misspells_the_id_neither_deletes_nor_proves() {
    let mistakes: [fn(&mut Value); 5] = [
        |row| {
            row["name"] = json!(["{Name}"]);
            ["read", "delete"].iter().for_each(|it| row[it]["input"] = json!({"Name": "{Name}"}));
        },
        |row| row["delete"]["input"] = json!({"Name": "{Name}"}),
        |row| row["read"]["input"]["Name"] = "/rule/{Name}".into(),
        |row| row["delete"]["input"]["Name"] = "{Name}2".into(),
        |row| row["physical"] = json!(["{Name}s"]),
    ];
    each_at_once(mistakes, |mistake| {
        let sandbox = with_row(mistake);
        quittance(&sandbox, "run --id r").exits(3).says("residue");
        assert_eq!(rules(&sandbox), ["default/orders", "shop/orders", "shop/orders2"]);
        // What the row may have mistaken for the run's rule now goes.
        sandbox.aws.json("events", "DeleteRule", &json!({"Name": "orders"}));
        quittance(&sandbox, "teardown r").exits(3).says("residue");
        assert_eq!(sandbox.proxy.count("DeleteRule"), 0);
    });
}

#[test]
fn a_wrong_absence_code_does_not_pass_for_absence() {
    each_at_once(["ValidationException", "AccessDeniedException", "ThrottlingException"], |code| {
        let sandbox = with_row(|row| row["absent"] = json!([code]));
        quittance(&sandbox, "run --id r --keep").exits(0);
        sandbox.proxy.always("DescribeRule", Fault::Error(400, code, "not found".into()));
        quittance(&sandbox, "teardown r").exits(3).says("unproven");
        assert_eq!(rules(&sandbox), ["default/orders", "shop/orders", "shop/orders2"]);
    });
}

#[test]
fn a_row_that_lacks_the_true_absence_code_proves_nothing() {
    let sandbox = with_row(|row| row["absent"] = json!(["RuleNotFound"]));
    quittance(&sandbox, "run --id r --keep").exits(0);
    sandbox.aws.json("events", "DeleteRule", &json!({"Name": "orders", "EventBusName": "shop"}));
    quittance(&sandbox, "teardown r").exits(3).says("unproven");
}

fn namespaces(sandbox: &Sandbox) -> Vec<Value> {
    let listed = sandbox.aws.json("servicediscovery", "ListNamespaces", &json!({}));
    listed["Namespaces"].as_array().unwrap().clone()
}

#[test]
fn the_catalogs_own_row_purges_a_retained_member_beside_a_stranger() {
    let sandbox = with_stack("", "purge: true", APPLICATION);
    sandbox.aws.json("servicediscovery", "CreateHttpNamespace", &json!({"Name": "shop2"}));
    let before = namespaces(&sandbox);
    sandbox.quittance("run --id r").exits(0).never_says("not seen");
    assert_eq!((namespaces(&sandbox), sandbox.proxy.count("DeleteNamespace")), (before, 1));
}

#[test]
fn a_marked_resource_of_a_generated_type_is_deleted_only_if_it_is_newer_than_the_claim() {
    let sandbox = sandbox_with("aws: {regions: [us-east-1]}", &[PUPPET]);
    sandbox.aws.json("servicediscovery", "CreateHttpNamespace", &json!({"Name": "older"}));
    next_second();
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        aws.json("servicediscovery", "CreateHttpNamespace", &json!({"Name": "newer"}));
        let entries = Vec::from_iter(namespaces(&sandbox).iter().map(|it| {
            let entry = json!({"ResourceARN": it["Arn"], "Tags": tag_list(tags)});
            aws.json("servicediscovery", "TagResource", &entry);
            entry
        }));
        let index = json!({"ResourceTagMappingList": entries}).to_string();
        sandbox.proxy.always("GetResources", Fault::Reply(200, index));
    });
    let status = running.wait().exits(3).says("no claim explains it");
    assert_eq!(
        Vec::from_iter(namespaces(&sandbox).iter().map(|it| it["Name"].clone())),
        ["older"],
        "{status}"
    );
    // The index still lists the one that is gone.
    status.never_says("only the tagging index");
}
