//! The journals against the lab's real Kubernetes audit log, and against CloudTrail's files.

use std::io::Write;

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use quittance_ledger::{Event, Operation, Time};
use serde_json::{Value, json};

use crate::forger::*;
use crate::tool::*;
use crate::world::*;

const KUBE: &str = "--kube-audit audit.log";
const TRAIL: &str = "--cloudtrail trail";

fn runner(steps: &[&str]) -> Sandbox {
    let sandbox = signed(sandbox_with(SOME_KINDS, steps));
    log_in_as_runner(&sandbox);
    sandbox
}

fn details(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let paper = audit(sandbox, &format!("{flags} --json")).json();
    paper["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["detail"].as_str().unwrap().into())
        .collect()
}

#[test]
fn honest_runs_of_every_sort_match_the_audit_log() {
    let helm = tracked(
        "helm",
        "helm upgrade --install app ./chart -n NS-app --create-namespace",
        "cleanup: helm uninstall app -n NS-app",
    );
    let update = "\n  - {id: update, kubernetes: {manifests: [update.yaml]}}";
    let sandbox =
        runner(&[CONFIG, JOB, update, &helm, &command("marked", &make_marked("made"), "")]);
    write_chart(&sandbox, &config_map("from-helm").to_string());
    sandbox.write("update.yaml", &sandbox.read("config.yaml").replace("a: b", "a: c"));
    sandbox.proxy.once("POST configmaps", Fault::KillAfter);
    sandbox.quittance("run --id killed").was_killed();
    sandbox.proxy.once("DELETE jobs", Fault::DropReply);
    sandbox.quittance("resume killed").exits(0);
    write_run_file(&sandbox, "quittance.yaml", SOME_KINDS, &[CONFIG, JOB]);
    sandbox.quittance("up env").exits(0);
    sandbox.write("job.yaml", &job("work", "succeed").replace("busybox", "alpine"));
    sandbox.shell("cp update.yaml config.yaml && quittance up env --dry-run && quittance up env && quittance down env").exits(0);
    sandbox.shell("kubectl create configmap dry --dry-run=server; kubectl auth can-i get pods; kubectl delete configmap none").exits(1);
    fetch_audit_log(&sandbox);
    assert_eq!(details(&sandbox, KUBE), [""; 0]);
    let paper = audit(&sandbox, &format!("{KUBE} --json")).exits(0).json();
    assert!(paper["logs"][0]["matched"].as_u64() > Some(15), "{paper:#}");
    assert!(
        paper["runs"].as_array().unwrap().iter().all(|it| it["controls"]["kube_audit"] == "pass")
    );

    // Rotated, packed, overlapping and cut off in the middle of a line, it says the same.
    let rotate = "mkdir logs && split -n l/3 audit.log logs/ && gzip logs/aa && sed 's/^/2026-12-01T00:00:00.000Z /' logs/ab > logs/export && head -c 50 audit.log >> logs/ac";
    sandbox.shell(rotate).exits(0);
    assert_eq!(findings(&sandbox, "--kube-audit logs"), [""; 0]);
    sandbox.shell("echo oops >> logs/ab").exits(0);
    audit(&sandbox, "--kube-audit logs").exits(2).says("logs/ab: line ");
}

#[test]
fn with_the_runners_credentials_nobody_can_change_a_cluster_unseen() {
    let sandbox = runner(&[CONFIG, &untracked("script", "kubectl create configmap unmarked")]);
    sandbox.quittance("run --id r --keep").exits(0);
    let borrowed =
        records(&sandbox, ".quittance/runs/r.journal").into_iter().find_map(|it| {
            match it.entry.event {
                Event::Answered { mut evidence, .. } => evidence.remove("request_id"),
                _ => None,
            }
        });
    // A client may choose the id under which it is logged.
    let patch = reqwest::blocking::Client::new()
        .patch(sandbox.fill(&format!("{}{CONFIG_MAPS}/settings", sandbox.proxy.cluster_url)));
    let patch = patch.header("audit-id", borrowed.unwrap());
    patch
        .header("content-type", "application/merge-patch+json")
        .body(r#"{"data": {"a": "evil"}}"#)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
    sandbox
        .shell(
            "quittance teardown r && quittance run --id hidden; kubectl delete configmap unmarked",
        )
        .exits(0);
    forge(&sandbox, "hidden", &["ci"], Vec::clear);
    fetch_audit_log(&sandbox);
    let expected = [
        "while step script ran: create configmaps NS/unmarked",
        "patch configmaps NS/settings",
        "create configmaps NS/settings",
        "delete configmaps NS/settings",
        "delete configmaps NS/unmarked",
    ];
    let found = details(&sandbox, KUBE);
    assert!(
        found.len() == expected.len()
            && found.iter().zip(expected).all(|(it, text)| it.contains(&sandbox.fill(text))),
        "{found:#?}"
    );
    assert_eq!(details(&sandbox, &format!("r {KUBE}")).len(), 2);
}

#[test]
fn a_commands_own_object_does_not_explain_a_namesake_of_another_kind() {
    let sandbox = runner(&[&untracked(
        "script",
        &format!("{}; kubectl delete secret web", make_marked("web")),
    )]);
    let secret = json!({"metadata": {"name": "web"}});
    sandbox.cluster.create(&sandbox.fill("/api/v1/namespaces/NS/secrets"), &secret);
    sandbox.quittance("run --id r").exits(0);
    fetch_audit_log(&sandbox);
    audit(&sandbox, &format!("r {KUBE}")).exits(7).says("delete secrets").says("1 open finding");
}

#[test]
fn with_the_runs_key_nobody_can_make_up_a_request_or_move_it_to_another_day() {
    let sandbox = runner(&[CONFIG]);
    sandbox.shell("quittance run --id invented && quittance run --id moved").exits(0);
    forge(&sandbox, "moved", &["ci"], backdate(200, true));
    fetch_audit_log(&sandbox);
    forge(&sandbox, "invented", &["ci"], |entries| {
        let deletion = entries.iter_mut().rev().find_map(|it| match &mut it.event {
            Event::Answered { evidence, .. } => evidence.get_mut("request_id"),
            _ => None,
        });
        *deletion.unwrap() = "made-up".into();
    });
    audit(&sandbox, KUBE)
        .exits(7)
        .says("run invented: the log lacks the request made-up to delete")
        .says("and the log has it at");
    audit(&sandbox, &format!("{KUBE} --since {}", day(7))).exits(7).says("run moved: the request");
}

fn record(sandbox: &Sandbox, time: Time, name: &str, id: &str, parameters: Value) -> Value {
    json!({
        "eventVersion": "1.10",
        "userIdentity": {"type": "AssumedRole", "arn": sandbox.fill("arn:aws:iam::ACCOUNT:assumed-role/ci/job-2"), "accountId": sandbox.aws.account},
        "eventTime": format!("{}Z", &time.to_string()[..19]),
        "eventSource": "cloudformation.amazonaws.com",
        "eventName": name,
        "awsRegion": "us-east-1",
        "requestParameters": parameters,
        "responseElements": null,
        "requestID": id,
        "eventID": format!("event-{id}"),
        "readOnly": name.starts_with("Describe"),
        "eventType": "AwsApiCall",
        "recipientAccountId": sandbox.aws.account,
    })
}

fn deliver(sandbox: &Sandbox, records: &[Value]) {
    let files = [
        ("CloudTrail/us-east-1/2026/12/01/log", json!({"Records": records})),
        (
            "CloudTrail-Aggregated/us-east-1/2026/12/01/log",
            json!({"Records": [{"timeWindow": {}}]}),
        ),
        (
            "CloudTrail-Digest/us-east-1/2026/12/01/digest",
            json!({"digestStartTime": "2026-12-01T00:00:00Z", "logFiles": []}),
        ),
    ];
    for (path, content) in files {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        packed.write_all(content.to_string().as_bytes()).unwrap();
        sandbox.write_bytes(
            &sandbox.fill(&format!("trail/AWSLogs/ACCOUNT/{path}.json.gz")),
            packed.finish().unwrap(),
        );
    }
}

/// The emulator has no usable CloudTrail, so the files are written here, in AWS's format.
#[test]
fn with_the_runners_role_nobody_can_change_an_account_unseen() {
    let sandbox = signed(sandbox(&[STACK]));
    sandbox.proxy.always("GetCallerIdentity", Fault::replace(":root<", ":assumed-role/ci/job-1<"));
    sandbox.proxy.once("DeleteStack", Fault::DropReply);
    sandbox.quittance("run --id r").exits(0);
    let mut actions = sandbox.proxy.changes().into_iter();
    let answers = records(&sandbox, ".quittance/runs/r.journal").into_iter().filter_map(|it| {
        match it.entry.event {
            Event::Answered { mut evidence, .. } => {
                Some((it.entry.at, evidence.remove("request_id").unwrap_or("lost".into())))
            }
            _ => None,
        }
    });
    let stack = json!({"stackName": "data-r"});
    let mut trail = Vec::from_iter(
        answers.map(|(at, id)| record(&sandbox, at, &actions.next().unwrap(), &id, stack.clone())),
    );
    assert!(trail.iter().any(|it| it["requestID"] == "lost"));
    let (before, after) = (Time(Time::now().0 - 3_600_000), Time(Time::now().0 + 3_600_000));
    let by_hand = record(&sandbox, after, "UpdateStack", "by-hand", stack.clone());
    let with = |field: &str, value: Value| {
        let mut changed = by_hand.clone();
        changed[field] = value;
        changed
    };
    trail.extend([
        record(&sandbox, before, "DescribeStacks", "a-read", json!(null)),
        with("errorCode", json!("AccessDenied")),
        with("userIdentity", json!({"arn": "arn:aws:sts::1:assumed-role/someone-else/job-1"})),
        with("userIdentity", json!({"arn": by_hand["userIdentity"]["arn"], "invokedBy": "cloudformation.amazonaws.com"})),
    ]);
    deliver(&sandbox, &trail);
    assert_eq!(details(&sandbox, &format!("r {TRAIL}")), [""; 0]);

    deliver(&sandbox, &[&trail[1..], &[by_hand.clone(), by_hand.clone()]].concat());
    assert_eq!(findings(&sandbox, TRAIL), ["- cloudtrail", "r cloudtrail"]);
    audit(&sandbox, TRAIL)
        .says("cloudformation:UpdateStack in us-east-1 data-r")
        .says("to prepare AWS::CloudFormation::Stack data-r")
        .says("2 open findings");

    for invoker in ["signin.amazonaws.com", "aws-mcp.amazonaws.com", "new-agent.amazonaws.com"] {
        let through = json!({"arn": by_hand["userIdentity"]["arn"], "invokedBy": invoker});
        deliver(&sandbox, &[&trail[..], &[with("userIdentity", through)]].concat());
        assert_eq!(findings(&sandbox, TRAIL), ["- cloudtrail"]);
    }

    // A role that made one of the run's requests is the runners' too.
    let deploy_role = json!({"arn": "arn:aws:sts::1:assumed-role/cdk-deploy/session"});
    trail[0]["userIdentity"] = deploy_role.clone();
    deliver(&sandbox, &[&[with("userIdentity", deploy_role)], &trail[..]].concat());
    audit(&sandbox, TRAIL).exits(7).says("by arn:aws:sts::1:assumed-role/cdk-deploy/session");
    sandbox.write(
        "policy.yaml",
        &format!("{KEYS}accepted: [{{request: by-hand, control: cloudtrail, reason: INC-9}}]"),
    );
    audit(&sandbox, TRAIL).exits(0).says("INC-9");

    // A log of another time shows nothing, which is not good enough for a gate.
    deliver(&sandbox, &[record(&sandbox, before, "DescribeStacks", "a-read", json!(null))]);
    audit(&sandbox, TRAIL)
        .exits(0)
        .says("the logs do not cover")
        .says("where the log for `cloudtrail` ends");
    audit(&sandbox, &format!("r {TRAIL}")).exits(7).says("does not cover");
    sandbox.write("trail/lookup.json", r#"{"Events": []}"#);
    audit(&sandbox, TRAIL).exits(2).says("lookup.json: this is not a CloudTrail file");
}

#[test]
fn a_tracked_commands_calls_match_cloudtrail_with_or_without_their_replies() {
    let code = "c('ec2', region_name='eu-west-1').create_vpc(CidrBlock='10.0.0.0/16')
c('iam').create_role(RoleName='worker', AssumeRolePolicyDocument='{}')
c('iam').update_role(RoleName='worker', Description='d')";
    let sandbox = signed(crate::aws_gateway::with_boto3("request_timeout: 3s", code));
    sandbox.proxy.always("GetCallerIdentity", Fault::replace(":root<", ":assumed-role/ci/job-1<"));
    sandbox.proxy.once("CreateVpc", Fault::DropReply);
    sandbox.quittance("run --id r --keep").exits(0);
    let mut calls = sandbox.proxy.applied().into_iter().filter(|it| it.is_change());
    let journal = records(&sandbox, ".quittance/runs/r.journal");
    let trail = Vec::from_iter(journal.into_iter().filter_map(|it| match it.entry.event {
        Event::Answered { operation, mut evidence, .. } if operation != Operation::Run => {
            let (call, id) = (calls.next().unwrap(), evidence.remove("request_id"));
            let mut logged = record(
                &sandbox,
                it.entry.at,
                &call.action,
                &id.unwrap_or("lost".into()),
                json!({}),
            );
            (logged["eventSource"], logged["awsRegion"]) =
                (json!(format!("{}.amazonaws.com", call.service())), json!(call.region()));
            Some(logged)
        }
        _ => None,
    }));
    deliver(&sandbox, &trail);
    let paper = audit(&sandbox, &format!("{TRAIL} --json")).json();
    assert_eq!((&paper["logs"][0]["matched"], trail.len()), (&json!(4), 4), "{paper:#}");
    assert_eq!(details(&sandbox, TRAIL), [""; 0]);

    let mut beside = trail[1].clone();
    beside["requestID"] = "beside".into();
    deliver(&sandbox, &[&trail[..], &[beside]].concat());
    audit(&sandbox, TRAIL).exits(7).says("ec2:CreateVpc in eu-west-1 (request beside)");
}
