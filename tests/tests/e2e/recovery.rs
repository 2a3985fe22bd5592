//! A way on from a lost place, a damaged journal and a damaged register, in a folder and a table.

use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_lab::Sandbox;
use quittance_lab::proxy::{Api, Fault};
use quittance_ledger::{Chain, Entry, Event, Reader, Record, Registration, Series, Time};
use serde_json::{Value, json};

use crate::table::shared;
use crate::world::*;

const LATER: &str = "\n  - {id: later, kubernetes: {manifests: [later.yaml]}}";
const CONFINED: &str = "request_timeout: 2s\nclusters: {main: {namespaces: [NS]}}";

fn in_each_home(make: impl Fn() -> Sandbox + Sync, check: impl Fn(Sandbox) + Sync) {
    each_at_once([false, true], |table| check(if table { shared(make()) } else { make() }));
}

/// Flips a bit where `pick` says, in the journal of `run` or else in the register.
fn damage(sandbox: &Sandbox, run: Option<&str>, pick: impl Fn(&[u8]) -> u64) {
    if !sandbox.environment().contains_key("QUITTANCE_TABLE") {
        let name = run.map_or("register".into(), |run| format!("runs/{run}"));
        let path = format!(".quittance/{name}.journal");
        let mut bytes = std::fs::read(sandbox.path(&path)).unwrap();
        let at = pick(&bytes) as usize;
        bytes[at] ^= 1;
        return sandbox.write_bytes(&path, bytes);
    }
    let aws = sandbox.aws.in_region("eu-west-1");
    let partition = json!({":p": {"S": run.map_or("register".into(), |run| format!("run#{run}"))}});
    let query = json!({"TableName": "ledger", "KeyConditionExpression": "pk = :p", "ExpressionAttributeValues": partition});
    let items = aws.json("dynamodb", "Query", &query)["Items"].take();
    let items: Vec<_> =
        items.as_array().unwrap().iter().filter(|it| it["bytes"].is_object()).collect();
    let bytes =
        |item: &Value| BASE64_STANDARD.decode(item["bytes"]["B"].as_str().unwrap()).unwrap();
    let offset = |item: &Value| item["sk"]["N"].as_str().unwrap().parse::<u64>().unwrap();
    let at = pick(&items.iter().flat_map(|item| bytes(item)).collect::<Vec<_>>());
    let mut item = (*items.iter().rfind(|item| offset(item) <= at).unwrap()).clone();
    let mut flipped = bytes(&item);
    flipped[(at - offset(&item)) as usize] ^= 1;
    item["bytes"]["B"] = BASE64_STANDARD.encode(flipped).into();
    aws.json("dynamodb", "PutItem", &json!({"TableName": "ledger", "Item": item}));
    // Another machine has no copy of its own to fall back on.
    sandbox.shell("rm -rf .quittance").exits(0);
}

fn records(bytes: &[u8]) -> impl Iterator<Item = Record> {
    Reader::new(bytes, Series::Run).unwrap().map(Result::unwrap)
}

/// The middle of the first event that `matches`.
fn within(matches: impl Fn(&Event) -> bool) -> impl Fn(&[u8]) -> u64 {
    move |bytes| records(bytes).find(|it| matches(&it.entry.event)).unwrap().offset + 12
}

fn with_later() -> Sandbox {
    let sandbox = sandbox_with(&format!("{CONFINED}\nexpires_after: 1ms"), &[STACK, CONFIG, LATER]);
    sandbox.write("later.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: later}}");
    sandbox
}

#[test]
fn a_run_whose_namespace_is_deleted_closes_once_its_cluster_is_waived() {
    in_each_home(with_later, |sandbox| {
        sandbox.quittance("run --id r --keep").exits(0);
        sandbox.shell("kubectl delete namespace NS").exits(0);
        sandbox.quittance("teardown r").exits(3).says("waive r --place main");
        sandbox.quittance("waive r --place mian --reason gone").exits(2).says("`main`");
        sandbox.shell("quittance keygen manager").exits(0);
        sandbox
            .quittance("waive r --place main --reason 'it was deleted' --key manager.pem")
            .exits(0);
        let status = sandbox.quittance("teardown r --json").exits(0).json();
        assert_eq!(fate(&status, "/settings").0, "waived");
        assert_eq!(status["not_seen"], json!(["cluster main, which was waived"]));
        sandbox.quittance("report r").exits(0).says("it was deleted").says("signed by");
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn an_unreachable_place_holds_back_only_what_it_depends_on_and_takes_one_waiver() {
    let cases = [
        (Api::Kubernetes, "main", &["configmaps/settings"][..]),
        (Api::Aws, "us-east-1", &["stack/data-r", "queue/data-r"]),
    ];
    each_at_once(cases, |(api, place, left)| {
        let independent = CONFIG.replace("    kub", "    needs: []\n    kub");
        let sandbox = sandbox_with(CONFINED, &[STACK, &independent]);
        sandbox.quittance("run --id r --keep").exits(0);
        sandbox.proxy.on(move |call| call.api == api, 0..i32::MAX, Fault::DropRequest);
        sandbox.quittance("teardown r").exits(3);
        assert_left(&sandbox, left);
        sandbox.quittance(&format!("waive r --place {place} --reason decommissioned")).exits(0);
        sandbox.proxy.heal();
        sandbox
            .quittance("teardown r")
            .exits(0)
            .says("closed, passed, clean")
            .says("which was waived");
        assert_left(&sandbox, left);
        sandbox.quittance("verify").exits(0);
    });
}

#[test]
fn salvage_takes_down_what_the_sound_part_binds_and_reports_the_rest() {
    in_each_home(with_later, |sandbox| {
        let other = command("test", "true", "");
        write_run_file(&sandbox, "other.yaml", "expires_after: 1ms", &[&other]);
        sandbox
            .shell("quittance run --id r --keep && quittance run other.yaml --id other --keep")
            .exits(0);
        sandbox.quittance("salvage r").exits(2).says("is not damaged");
        let claim =
            |it: &Event| matches!(it, Event::Claimed { address, .. } if address.kind == "Secret");
        damage(&sandbox, Some("r"), within(claim));

        sandbox.quittance("teardown r").exits(4).says("quittance salvage r");
        sandbox.quittance("replay r --until 20").says("AWS::CloudFormation::Stack data-r");
        sandbox.quittance("list").exits(4).says("other ");
        sandbox.quittance("reap --yes").exits(4).says("run other: closed");
        let status = sandbox.quittance("salvage r --json").exits(3).json();
        assert_eq!(fate(&status, "/later").0, "residue");
        assert_left(&sandbox, &["secrets/later"]);

        sandbox.shell("kubectl delete secret later").exits(0);
        sandbox
            .quittance("salvage r")
            .exits(0)
            .says("clean")
            .says("not seen: what the lost events");
        sandbox.quittance("reap --yes").exits(0);
        sandbox.quittance("verify").exits(4).says("hash does not follow").says("has taken it over");
    });
}

#[test]
fn with_not_even_the_opening_sound_salvage_needs_the_run_file_and_deletes_nothing() {
    in_each_home(with_later, |sandbox| {
        sandbox.quittance("run --id r --keep").exits(0);
        let before = sandbox.contents();
        damage(&sandbox, Some("r"), within(|it| matches!(it, Event::Opened(_))));
        sandbox.quittance("salvage r").exits(4).says("--file");
        let status = sandbox.quittance("salvage r --file quittance.yaml --json").exits(3).json();
        assert_eq!(["data-r", "/settings", "/later"].map(|it| fate(&status, it).0), ["residue"; 3]);
        assert_eq!(sandbox.contents(), before);
    });
}

const RETAINED: &str = "Resources:\n  Data: {Type: AWS::S3::Bucket, DeletionPolicy: Retain, Properties: {BucketName: NS}}";

#[test]
fn salvage_heeds_the_keep_and_the_ssm_paths_of_an_update_whose_events_are_lost() {
    let steps = "
  - {id: data, stack: {name: data, template: stack.yaml, purge: true}}
  - {id: upgrade, stack: {name: data, template: large.yaml, template_bucket: NS-templates, keep: [Data], ssm_paths: [/app]}}";
    type Pick = fn(&Event) -> bool;
    let cases: [(Pick, _); 2] = [
        (|it| matches!(it, Event::Prepared { change_set, .. } if !change_set.creates), 0),
        (|it| matches!(it, Event::StepFinished { .. }), 3),
    ];
    each_at_once(cases, |(pick, code)| {
        let sandbox = sandbox_with("request_timeout: 2s", &[steps]);
        sandbox.aws.rest("s3", "PUT", &sandbox.fill("/NS-templates"), "");
        sandbox.write("stack.yaml", RETAINED);
        let padding = "#".repeat(60_000);
        sandbox
            .write("large.yaml", &format!("{RETAINED}\n  Q: {{Type: AWS::SQS::Queue}}\n{padding}"));
        sandbox.quittance("run --id r --keep").exits(0);
        damage(&sandbox, Some("r"), within(pick));
        let ran = sandbox.quittance("salvage r").exits(code).says("kept by `keep`");
        assert_eq!(ran.stdout.contains("parameters below /app"), code == 3, "{ran}");
        assert!(sandbox.contents().contains(&sandbox.fill("bucket/NS")));
    });
}

#[test]
fn salvage_from_a_run_file_takes_its_variables_masks_its_secrets_and_names_what_is_retained() {
    let settings = "vars: {region: us-east-1, name: ''}\naws: {regions: ['${{ vars.region }}']}";
    let step = "\n  - {id: data, stack: {name: '${{ vars.name }}', template: stack.yaml, parameters: {P: '${{ secrets.WORD }}'}}}";
    let sandbox = sandbox_with(settings, &[step]);
    sandbox.write("stack.yaml", &format!("Parameters: {{P: {{Type: String}}}}\n{RETAINED}"));
    sandbox.set("WORD", "canary");
    let vars = "--var region=eu-west-1 --var name=canary-data";
    sandbox.quittance(&format!("run --id r --keep {vars}")).exits(0);
    sandbox.write(".quittance/runs/r.journal", "");
    let salvage = sandbox.quittance(&format!("salvage r --file quittance.yaml {vars}")).exits(3);
    salvage.says("aborted, residue").says("not seen: any other region").never_says("canary");
    sandbox.aws.in_region("eu-west-1").delete_stack("canary-data");
    sandbox.quittance("salvage r").exits(3).says("retains it");
    sandbox.shell("grep -r canary .quittance").exits(1);
}

#[test]
fn a_damaged_register_stops_no_teardown_and_can_be_started_again() {
    let make = || sandbox_with("expires_after: 1ms", &[CONFIG]);
    in_each_home(make, |sandbox| {
        sandbox.shell("quittance run --id closed && quittance run --id held --keep").exits(0);
        sandbox.quittance("salvage --register").exits(2).says("is not damaged");
        damage(&sandbox, None, |bytes| {
            let mut entries = Reader::<_, Registration>::new(bytes, Series::Register).unwrap();
            entries.nth(2).unwrap().unwrap().offset + 12
        });
        sandbox.quittance("list").exits(4).says("quittance salvage --register").says("closed");
        sandbox.quittance("reap --yes -v").says("absent: ConfigMap");
        assert_left(&sandbox, &[]);

        sandbox.quittance("salvage --register").exits(0).says("runs in the new one: 2");
        sandbox.quittance("run --id next").exits(0);
        sandbox.quittance("verify").exits(0).says("verified: 3 runs").says("rebuilt the register");
        assert_clean(&sandbox, "held");
    });
}

#[test]
fn a_journal_of_a_newer_version_is_not_called_damaged_and_is_left_alone() {
    // The first is an event that does not exist yet, and the second adopts the rules of version 99.
    for body in [[200_u8, 0], [31, 99]] {
        let sandbox = sandbox(&[CONFIG]);
        sandbox.quittance("run --id r --keep").exits(0);
        let mut bytes = std::fs::read(sandbox.path(".quittance/runs/r.journal")).unwrap();
        let mut chain = Chain::resume(records(&bytes).last().unwrap().head, bytes.len() as u64);
        bytes.extend(chain.extend(&Entry { at: Time::now(), event: body }, true).unwrap());
        sandbox.write_bytes(".quittance/runs/r.journal", &bytes);
        for command in ["verify", "status r", "teardown r", "salvage r"] {
            sandbox
                .quittance(command)
                .exits(4)
                .says("newer version; upgrade")
                .never_says("salvage");
        }
        assert_eq!(std::fs::read(sandbox.path(".quittance/runs/r.journal")).unwrap(), bytes);
        assert_left(&sandbox, &["configmaps/settings"]);
    }
}
