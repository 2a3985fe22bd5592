//! What the gateway makes of a command's calls to AWS.

use quittance_lab::proxy::{Call, Fault};
use quittance_lab::{Sandbox, elements, tool};
use serde_json::json;

use crate::every_type::{assert_as_before, listing};
use crate::world::*;

const PRELUDE: &str = "import boto3, botocore.exceptions, functools, os, subprocess, time
c = functools.cache(lambda service, **more: boto3.client(service, **{'region_name': 'us-east-1'} | more))
def refused(call, words):
    try:
        call()
    except botocore.exceptions.ClientError as error:
        assert words in str(error), error
    else:
        raise AssertionError('it was let through')
def table(name, **more):
    keys = {'KeySchema': [{'AttributeName': 'k', 'KeyType': 'HASH'}], 'AttributeDefinitions': [{'AttributeName': 'k', 'AttributeType': 'S'}]}
    c('dynamodb').create_table(TableName=name, BillingMode='PAY_PER_REQUEST', **keys, **more)
";

/// A shell script that runs Python, where `c(service)` is a client.
pub fn boto3(code: &str) -> String {
    format!("{}/python -B - <<'END'\n{PRELUDE}{code}\nEND", tool("boto3").display())
}

pub fn with_boto3(settings: &str, code: &str) -> Sandbox {
    sandbox_with(settings, &[&command("app", &boto3(code), "")])
}

fn vpcs(sandbox: &Sandbox) -> usize {
    elements(&sandbox.aws.query("ec2", "DescribeVpcs", &[]), "vpcId").len()
}

#[test]
fn a_command_that_touches_no_cloud_needs_no_credentials_and_costs_no_call() {
    let sandbox = sandbox(&[&command("app", "true", "")]);
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"]
        .iter()
        .for_each(|it| sandbox.unset(it));
    sandbox.quittance("run").exits(0).never_says("in AWS");
    assert_eq!(sandbox.proxy.harsh().traffic().calls(), 0);
}

#[test]
fn a_run_that_saw_everything_neither_waits_nor_scans_and_one_that_started_code_does() {
    let queue = "c('sqs').create_queue(QueueName='jobs')";
    for scope in ["", "aws: {}"] {
        let sandbox = with_boto3(&format!("settle: 10m\n{scope}"), queue);
        sandbox.quittance("run --id r").exits(0).never_says("not seen");
        assert_clean(&sandbox, "r");
        assert_eq!(["ListRoles", "GetResources"].map(|it| sandbox.proxy.count(it)), [0, 0]);
    }
    let launch = "c('ec2').run_instances(ImageId='ami-1', MinCount=2, MaxCount=2)";
    let sandbox = with_boto3("", launch);
    let before = listing(&sandbox);
    sandbox.quittance("run").exits(0);
    assert!(sandbox.proxy.count("GetResources") > 0);
    assert_as_before(&sandbox, &before);
}

#[test]
fn each_region_joins_at_its_first_write_unless_the_run_file_lists_them() {
    let code = "c('sqs', region_name='eu-west-1').create_queue(QueueName='far')
c('iam').create_role(RoleName='r', AssumeRolePolicyDocument='{}')
c('sqs', region_name='ap-south-1').list_queues()
c('sqs').create_queue(QueueName='near')";
    let sandbox = with_boto3("", code);
    sandbox
        .quittance("run --id r --keep -v")
        .exits(0)
        .says("eu-west-1 of the account")
        .never_says("ap-south-1");
    assert_eq!(sandbox.aws.in_region("eu-west-1").contents(), ["queue/far"]);
    sandbox.quittance("teardown r").exits(0).says("3 proven absent");
    assert_eq!(sandbox.aws.in_region("eu-west-1").contents(), [""; 0]);
    assert_clean(&sandbox, "r");

    let sandbox = with_boto3("aws: {regions: [us-east-1]}", code);
    sandbox.quittance("run").exits(1).says("eu-west-1 is not among the run's regions");
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
}

#[test]
fn a_creation_that_is_repeated_after_a_lost_reply_leaves_no_orphan() {
    let code = "c('ec2').create_vpc(CidrBlock='10.0.0.0/16')
c('ec2').create_volume(AvailabilityZone='us-east-1a', Size=1)
c('sns').create_topic(Name='news')
c('s3').create_bucket(Bucket='b-ACCOUNT')";
    let sandbox = with_boto3("request_timeout: 3s", code);
    let (before, listed) = (vpcs(&sandbox), listing(&sandbox));
    ["CreateVpc", "CreateVolume", "CreateTopic", "PUT s3"]
        .into_iter()
        .for_each(|it| sandbox.proxy.once(it, Fault::DropReply));
    sandbox.quittance("run --id r --keep").exits(0);
    assert_eq!(vpcs(&sandbox), before + 2);
    // AWS only takes a token for a repeat if all else is the same.
    let volumes = Vec::from_iter(
        sandbox.proxy.applied().into_iter().filter(|it| it.action == "CreateVolume"),
    );
    let sent = |call: &Call| {
        ["ClientToken", "TagSpecification.1.Tag.2.Value"].map(|it| call.field(it).unwrap())
    };
    assert_eq!(sent(&volumes[0]), sent(&volumes[1]));
    sandbox.quittance("teardown r").exits(0);
    assert_as_before(&sandbox, &listed);
}

#[test]
fn a_lost_reply_that_no_read_can_resolve_ends_unproven_and_can_be_waived() {
    let sandbox = with_boto3(
        "request_timeout: 2s",
        "c('lambda').publish_layer_version(LayerName='l', Content={'ZipFile': b'x'})",
    );
    sandbox.proxy.once("POST lambda", Fault::DropReply);
    let ran = sandbox.quittance("run --id r").exits(3).says("unproven").says("its reply was lost");
    let advice = ran.stdout.split('`').find(|it| it.starts_with("quittance waive")).unwrap();
    sandbox.shell(&format!("{advice} && quittance teardown r")).exits(0);
}

#[test]
fn what_a_stranger_makes_under_the_name_of_a_creation_that_never_arrived_stays() {
    for (code, action) in [
        ("c('sqs').create_queue(QueueName='q')", "CreateQueue"),
        ("c('s3').create_bucket(Bucket='b-ACCOUNT')", "PUT s3"),
    ] {
        let sandbox = with_boto3("request_timeout: 2s", code);
        sandbox.proxy.once(action, Fault::KillBefore);
        sandbox.quittance("run --id r").was_killed();
        sandbox.shell(&boto3(code)).exits(0);
        let before = sandbox.contents();
        sandbox
            .quittance("teardown r")
            .exits(3)
            .says("nothing shows that what has that name is its work");
        assert_eq!((sandbox.contents(), before.len()), (before, 1));
    }
}

#[test]
fn a_role_that_may_create_and_not_tag_still_works() {
    let code = "c('sns').create_topic(Name='news')\nc('ec2').create_vpc(CidrBlock='10.0.0.0/16')\ntable('orders')";
    let sandbox = with_boto3("", code);
    let before = listing(&sandbox);
    sandbox.proxy.on(
        |call| call.action.starts_with("Create") && call.mentions("quittance"),
        0..i32::MAX,
        Fault::deny(),
    );
    sandbox.quittance("run").exits(0).says("3 proven absent");
    assert_as_before(&sandbox, &before);
}

#[test]
fn a_resource_that_is_deleted_and_made_again_is_still_the_runs() {
    let code = "for _ in range(2):
    c('sns').delete_topic(TopicArn=c('sns').create_topic(Name='news')['TopicArn'])
    table('orders')
    c('dynamodb').delete_table(TableName='orders')
table('orders')
assert c('sns').create_topic(Name='news')['TopicArn'] == c('sns').create_topic(Name='news')['TopicArn']
refused(lambda: table('orders'), 'ResourceInUseException')
refused(lambda: c('dynamodb').delete_table(TableName='none'), 'ResourceNotFoundException')";
    each_at_once([true, false], |may_tag| {
        let sandbox = with_boto3("", code);
        let before = listing(&sandbox);
        sandbox.proxy.on(
            move |call| !may_tag && call.action.starts_with("Create") && call.mentions("quittance"),
            0..i32::MAX,
            Fault::deny(),
        );
        sandbox.quittance("run").exits(0);
        assert_as_before(&sandbox, &before);
    });
}

#[test]
fn a_type_with_a_generated_row_is_deleted_once_that_row_has_found_it() {
    let code = "c('iam').create_group(GroupName='g')
refused(lambda: c('iam').create_group(GroupName='theirs'), 'shared')
refused(lambda: c('iam').delete_group(GroupName='theirs'), 'is not deleted')";
    let sandbox = with_boto3("", code);
    sandbox.aws.query("iam", "CreateGroup", &[("GroupName", "theirs")]);
    sandbox.quittance("run").exits(0).says("1 proven absent");
    assert_eq!(elements(&sandbox.aws.query("iam", "ListGroups", &[]), "GroupName"), ["theirs"]);
}

#[test]
fn an_unknown_creation_and_other_keys_each_make_the_run_unproven_and_are_named() {
    let snapshot =
        "volume = c('ec2').create_volume(AvailabilityZone='us-east-1a', Size=1)['VolumeId']
c('ec2').create_snapshot(VolumeId=volume)";
    let other_keys = "c('sqs', aws_access_key_id='ACCOUNT', aws_secret_access_key='x').create_queue(QueueName='q')";
    let replica = "table('orders')\nc('dynamodb').update_table(TableName='orders', ReplicaUpdates=[{'Create': {'RegionName': 'eu-west-1'}}])";
    with_boto3("", replica).quittance("run").says("unproven").says("called dynamodb:UpdateTable");
    for (code, named) in [
        (snapshot, "called ec2:CreateSnapshot"),
        (other_keys, "signed sqs:CreateQueue with keys of its own"),
    ] {
        with_boto3("", code).quittance("run").exits(3).says("unproven").says(named);
    }
}

#[test]
fn protection_that_the_command_set_is_lifted_and_a_strangers_is_not() {
    let code = "table('ours', DeletionProtectionEnabled=True)\ntable('guarded')";
    let sandbox = with_boto3("", code);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox.aws.json(
        "dynamodb",
        "UpdateTable",
        &json!({"TableName": "guarded", "DeletionProtectionEnabled": true}),
    );
    sandbox.quittance("teardown r").exits(3).says("it has deletion protection");
    assert_left(&sandbox, &["table/guarded"]);
}

#[test]
fn a_functions_log_group_is_the_commands_to_change_and_goes_with_it() {
    let code = "import io, zipfile
with zipfile.ZipFile(code := io.BytesIO(), 'w') as archive:
    archive.writestr('index.py', 'def handle(event, context): print(1)')
for name in 'fg':
    c('lambda').create_function(FunctionName=name, Runtime='python3.12', Handler='index.handle', Role='arn:aws:iam::ACCOUNT:role/r', Code={'ZipFile': code.getvalue()})
    c('lambda').invoke(FunctionName=name)
c('logs').put_retention_policy(logGroupName='/aws/lambda/f', retentionInDays=1)";
    let sandbox = with_boto3("", code);
    sandbox.quittance("run --id r --keep").exits(0);
    assert_eq!(sandbox.aws.log_groups().len(), 2);
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn no_body_is_recorded_and_a_huge_request_is_refused_at_once() {
    let code = "value = 'hush' + '-hush'
c('secretsmanager').create_secret(Name='s', SecretString=value)
c('ssm').put_parameter(Name='p', Type='SecureString', Value=value)
refused(lambda: c('iam').put_role_policy(RoleName='none', PolicyName='p', PolicyDocument=value), 'NoSuchEntity')
import http.client, urllib.parse
proxy = urllib.parse.urlparse(os.environ['HTTPS_PROXY'])
connection = http.client.HTTPSConnection(proxy.hostname, proxy.port, timeout=60)
connection.set_tunnel('iam.amazonaws.com')
scope = os.environ['AWS_ACCESS_KEY_ID'] + '/20260101/us-east-1/iam/aws4_request'
connection.request('POST', '/', headers={'Content-Length': 1 << 40, 'Authorization': 'AWS4-HMAC-SHA256 Credential=' + scope})
assert connection.getresponse().status == 413";
    let sandbox = with_boto3("", code);
    sandbox.quittance("run").exits(0).says("2 proven absent");
    sandbox.shell("grep -r hush-hush .quittance").exits(1);
}

#[test]
fn a_child_run_keeps_its_own_record() {
    let sandbox = sandbox(&[&command("outer", "quittance run child.yaml --id child --keep", "")]);
    let inner = command("inner", &boto3("c('sqs').create_queue(QueueName='jobs')"), "");
    write_run_file(&sandbox, "child.yaml", "", &[STACK, &inner]);
    sandbox.quittance("run --id r --keep").exits(0);
    assert_left(&sandbox, &["stack/data-child", "queue/data-child", "queue/jobs"]);
    let kinds = |run| {
        Vec::from_iter(
            status(&sandbox, run)["resources"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["kind"].to_string()),
        )
    };
    assert!(
        kinds("r").iter().all(|it| !it.contains("AWS::"))
            && kinds("child").iter().any(|it| it.contains("Queue"))
    );
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_subscription_that_awaits_confirmation_goes_with_its_topic() {
    let code = "topic = c('sns').create_topic(Name='news')['TopicArn']
c('sns').subscribe(TopicArn=topic, Protocol='email', Endpoint='oncall@example.com')";
    let sandbox = with_boto3("", code);
    let before = listing(&sandbox);
    sandbox.quittance("run --id r").exits(0);
    sandbox.quittance("replay r --json").exits(0).never_says("oncall");
    assert_as_before(&sandbox, &before);
}

#[test]
fn a_log_group_that_a_function_names_only_goes_with_it_if_that_is_its_usual_one() {
    let code = "import io, zipfile
zipfile.ZipFile(code := io.BytesIO(), 'w').writestr('index.py', '')
for name in ('new', 'old', '/aws/lambda/usual'):
    c('lambda').create_function(FunctionName=name.split('/')[-1], Runtime='python3.12', Handler='index.handle', Role='arn:aws:iam::ACCOUNT:role/r', Code={'ZipFile': code.getvalue()}, LoggingConfig={'LogGroup': name})";
    let sandbox = with_boto3("", code);
    let create_group =
        |name| sandbox.aws.json("logs", "CreateLogGroup", &json!({"logGroupName": name}));
    create_group("old");
    std::thread::sleep(std::time::Duration::from_secs(2));
    sandbox.quittance("run --id r --keep").exits(0);
    create_group("new");
    create_group("/aws/lambda/usual");
    sandbox.quittance("teardown r").exits(3).says("as others may be");
    assert_eq!(sandbox.proxy.count("DeleteLogGroup"), 1);
    sandbox.aws.json("logs", "DeleteLogGroup", &json!({"logGroupName": "new"}));
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(sandbox.aws.log_groups(), ["old"]);
}
