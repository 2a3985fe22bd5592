//! A tracked command among other people's resources, and beside another run.

use std::collections::BTreeSet;

use quittance_lab::Sandbox;
use serde_json::Value;

use crate::aws_gateway::{boto3, with_boto3};
use crate::aws_tools::{PYTEST, running};
use crate::every_type::{assert_as_before, listing};
use crate::world::*;

fn with_each_type(script: &str) -> Sandbox {
    let sandbox = running(script, &[]);
    sandbox
        .set("EACH", &format!("{}/python each_type.py", quittance_lab::tool("catalog").display()));
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "request_timeout: 20s",
        &[&command("app", script, "")],
    );
    sandbox
}

#[test]
fn a_strangers_resource_of_each_checked_type_survives_our_create_change_delete_and_teardown() {
    let sandbox = with_each_type(
        "$EACH intrude shop theirs.json > tried.json; $EACH create shop2 > ours.json",
    );
    sandbox.shell("$EACH create shop > theirs.json").exits(0);
    let described = || sandbox.shell("$EACH describe theirs.json").exits(0).json();
    let (before, listed) = (described(), listing(&sandbox));
    next_second();
    sandbox.quittance("run --id r").exits(0);
    let tried: Value = serde_json::from_str(&sandbox.read("tried.json")).unwrap();
    let checked = BTreeSet::from_iter(quittance_catalog::checked_rows().map(|it| it.kind.as_str()));
    assert_eq!(BTreeSet::from_iter(tried.as_object().unwrap().keys().map(String::as_str)), checked);
    let let_through = tried.as_object().unwrap().iter().flat_map(|(kind, verbs)| {
        let verbs = verbs.as_object().unwrap().iter();
        verbs.filter(|it| it.1 == "ok").map(move |(verb, _)| format!("{verb} {kind}"))
    });
    // These make a further version, which is the run's.
    let harmless = ["create AWS::ECS::TaskDefinition", "create AWS::Lambda::LayerVersion"];
    assert_eq!(Vec::from_iter(let_through), harmless);
    assert_eq!(described(), before);
    assert_as_before(&sandbox, &listed);
}

#[test]
fn a_command_may_change_and_delete_its_own_resource_of_each_checked_type() {
    let sandbox = with_each_type(
        "$EACH create shop > ours.json; $EACH change ours.json; $EACH delete ours.json",
    );
    let before = listing(&sandbox);
    sandbox.quittance("run --id r").exits(0);
    assert_as_before(&sandbox, &before);
}

#[test]
fn two_runs_at_once_each_remove_only_their_own() {
    let sandbox = running(PYTEST, &["boto3"]);
    let before = listing(&sandbox);
    let runs = ["a", "b"]
        .map(|id| sandbox.spawn_shell(&format!("NAME=shop{id} quittance run --id {id} --keep")));
    runs.into_iter().for_each(|it| _ = it.wait().exits(0));
    let both = listing(&sandbox);
    sandbox.quittance("teardown a").exits(0);
    for (kind, ids) in listing(&sandbox) {
        assert_eq!(
            (ids.len() - before[&kind].len()) * 2,
            both[&kind].len() - before[&kind].len(),
            "{kind}"
        );
        assert!(ids.iter().all(|it| !it.contains("shopa")), "{ids:?}");
    }
    let status = status(&sandbox, "b");
    let refused = boto3(
        "refused(lambda: c('sqs').create_queue(QueueName=os.environ['QUEUE']), 'is marked for the run')",
    );
    let queue = status["resources"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["kind"] == "AWS::SQS::Queue" && it["state"] == "owned");
    sandbox.set("QUEUE", queue.unwrap()["name"].as_str().unwrap());
    write_run_file(&sandbox, "third.yaml", "", &[&command("app", &refused, "")]);
    sandbox.quittance("run third.yaml").exits(0);
    sandbox.quittance("teardown b").exits(0);
    assert_as_before(&sandbox, &before);
}

#[test]
fn shared_lets_a_command_create_and_change_but_not_delete() {
    let script = boto3(
        "c('iam').put_role_policy(RoleName='ci-1', PolicyName='p', PolicyDocument='{\"Statement\": [{\"Effect\": \"Deny\", \"Action\": \"*\", \"Resource\": \"*\"}]}')
c('sns').create_topic(Name='alerts')
refused(lambda: c('iam').delete_role(RoleName='ci-1'), 'is not deleted')
refused(lambda: c('iam').update_role(RoleName='admin', Description='d'), 'list `AWS::IAM::Role/admin` under `shared`')
refused(lambda: c('iam').create_role(RoleName='admin', AssumeRolePolicyDocument='{}'), 'EntityAlreadyExists')",
    );
    let shared = "shared: [AWS::IAM::Role/ci-*, AWS::SNS::Topic/alerts]";
    let sandbox =
        sandbox(&[&command("app", &script, "").replace("}, }", &format!(", {shared}}}}}"))]);
    for name in ["ci-1", "admin"] {
        sandbox.aws.query(
            "iam",
            "CreateRole",
            &[("RoleName", name), ("AssumeRolePolicyDocument", "{}")],
        );
    }
    let status = sandbox.quittance("run --json").exits(0).json();
    assert!(
        fate(&status, "ci-1").1.contains("changed it")
            && fate(&status, ":alerts").1.contains("created it")
    );
    assert_eq!(sandbox.proxy.changes(), ["PutRolePolicy", "CreateTopic"]);
    assert!(!sandbox.proxy.applied().iter().any(|it| it.mentions("quittance")));
}

#[test]
fn data_goes_to_a_strangers_store_which_the_verdict_names_once() {
    let script = boto3(
        "c('s3').create_bucket(Bucket='own-ACCOUNT')
for key in 'abc':
    for bucket in ('own', 'state'):
        c('s3').put_object(Bucket=bucket + '-ACCOUNT', Key=key, Body='hush-hush')
c('s3').delete_object(Bucket='state-ACCOUNT', Key='c')
refused(lambda: c('s3').put_bucket_versioning(Bucket='state-ACCOUNT', VersioningConfiguration={'Status': 'Enabled'}), 'shared')",
    );
    let sandbox = sandbox(&[&command("app", &script, "")]);
    sandbox.aws.rest("s3", "PUT", &sandbox.fill("/state-ACCOUNT"), "");
    let status = sandbox.quittance("run --json").exits(0).json();
    let line =
        "the data that commands wrote or deleted in others' stores: AWS::S3::Bucket/state-ACCOUNT";
    assert_eq!(status["not_seen"], serde_json::json!([sandbox.fill(line)]));
    assert_left(&sandbox, &["bucket/state-ACCOUNT"]);
    assert_eq!(sandbox.aws.rest("s3", "GET", &sandbox.fill("/state-ACCOUNT/b"), ""), "hush-hush");
}

#[test]
fn cloud_control_is_no_way_around_whose_a_resource_is() {
    let code = "delete = lambda name: c('cloudcontrol').delete_resource(TypeName='AWS::Events::EventBus', Identifier=name)
refused(lambda: delete('theirs'), \"is not this run's\")
c('events').create_event_bus(Name='ours')
delete('ours')";
    let sandbox = crate::aws_gateway::with_boto3("", code);
    sandbox.aws.json("events", "CreateEventBus", &serde_json::json!({"Name": "theirs"}));
    let before = listing(&sandbox);
    sandbox.quittance("run").exits(0);
    assert_as_before(&sandbox, &before);
}

#[test]
fn a_shared_secret_goes_by_its_name_and_a_creation_of_what_was_there_counts_as_a_change() {
    let code = "c('secretsmanager').put_secret_value(SecretId='shop/api', SecretString='new')
c('sns').create_topic(Name='alerts')";
    let script = serde_json::json!(crate::aws_gateway::boto3(code));
    let shared = "shared: [AWS::SecretsManager::Secret/shop/api, AWS::SNS::Topic/alerts]";
    let sandbox = sandbox(&[&format!("\n  - {{id: app, command: {{run: {script}, {shared}}}}}")]);
    sandbox.aws.json(
        "secretsmanager",
        "CreateSecret",
        &serde_json::json!({"Name": "shop/api", "SecretString": "old"}),
    );
    sandbox.aws.query("sns", "CreateTopic", &[("Name", "alerts")]);
    sandbox.quittance("run").exits(0).says("2 excepted").never_says("this run created it");
}

#[test]
fn a_deletion_that_cannot_be_checked_is_refused_unless_the_command_may_have_made_its_target() {
    let snapshot = "def snapshot(name):
    c('rds').create_db_instance(DBInstanceIdentifier=name, Engine='postgres', DBInstanceClass='db.t3.micro')
    c('rds').create_db_snapshot(DBInstanceIdentifier=name, DBSnapshotIdentifier=name)
    c('ses').verify_email_identity(EmailAddress=name + '@example.com')
deletions = lambda name: [
    lambda: c('rds').delete_db_snapshot(DBSnapshotIdentifier=name),
    lambda: c('ses').delete_identity(Identity=name + '@example.com'),
]
";
    let code = "for it in deletions('theirs'): refused(it, 'nothing shows that')
snapshot('ours')
for it in deletions('ours'): it()";
    let sandbox = with_boto3("", &format!("{snapshot}{code}"));
    sandbox.shell(&boto3(&format!("{snapshot}snapshot('theirs')"))).exits(0);
    sandbox.quittance("run").exits(3).says("passed, unproven");
    let snapshots = sandbox.aws.query("rds", "DescribeDBSnapshots", &[]);
    assert_eq!(quittance_lab::elements(&snapshots, "DBSnapshotIdentifier"), ["theirs"]);
}

#[test]
fn an_unknown_call_gives_no_leave_to_take_over_a_resource_of_another_type() {
    let put = "c('logs').put_delivery_source(name='theirs', logType='APPLICATION_LOGS', resourceArn='arn:aws:bedrock:us-east-1:ACCOUNT:knowledge-base/a')";
    let code = format!(
        "c('logs').put_resource_policy(policyName='ours', policyDocument='{{}}')\ntime.sleep(1)\nrefused(lambda: {put}, \"is not this run's\")"
    );
    let sandbox = with_boto3("", &code);
    sandbox.shell(&boto3(put)).exits(0);
    sandbox.quittance("run").exits(3).says("passed, unproven");
    let left = sandbox.aws.json("logs", "DescribeDeliverySources", &serde_json::json!({}));
    assert_eq!(left["deliverySources"][0]["name"], "theirs");
}

#[test]
fn a_function_drains_no_strangers_queue_and_takes_no_log_group_that_it_is_pointed_at() {
    let code = "import io, zipfile
with zipfile.ZipFile(code := io.BytesIO(), 'w') as it: it.writestr('index.py', 'def handle(*_): print(1)')
role = c('iam').create_role(RoleName='f', AssumeRolePolicyDocument='{}')['Role']['Arn']
c('lambda').create_function(FunctionName='f', Role=role, Runtime='python3.12', Handler='index.handle', Code={'ZipFile': code.getvalue()})
source = 'arn:aws:sqs:us-east-1:ACCOUNT:theirs'
refused(lambda: c('lambda').create_event_source_mapping(FunctionName='f', EventSourceArn=source), 'AWS::SQS::Queue/theirs')
refused(lambda: c('pipes').create_pipe(Name='p', RoleArn=role, Source=source, Target=source), 'AWS::SQS::Queue/theirs')
stranger = boto3.Session('ACCOUNT', 'x', region_name='us-east-1').client('logs', endpoint_url=os.environ['EMULATOR'])
stranger.create_log_group(logGroupName='theirs')
for group in 'theirs', 'caused':
    c('lambda').update_function_configuration(FunctionName='f', LoggingConfig={'LogGroup': group})
    c('lambda').invoke(FunctionName='f')
assert c('logs').describe_log_groups(logGroupNamePrefix='caused')['logGroups']";
    let sandbox = with_boto3("", code);
    sandbox.aws.json("sqs", "CreateQueue", &serde_json::json!({"QueueName": "theirs"}));
    sandbox.set("EMULATOR", &sandbox.aws.url);
    sandbox.quittance("run").exits(3).says("LogGroup caused").never_says("LogGroup theirs");
    assert_eq!(sandbox.proxy.count("DeleteLogGroup"), 0);
}
