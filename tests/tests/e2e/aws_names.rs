//! Names of other people's resources that are easy to misread, and so to take for missing.

use crate::aws_gateway::{boto3, with_boto3};

/// Runs `theirs` directly, then `ours` tracked, and then `untouched` directly.
fn beside(theirs: &str, ours: &str, untouched: &str) -> quittance_lab::Ran {
    let sandbox = with_boto3("", ours);
    sandbox.shell(&boto3(theirs)).exits(0);
    crate::world::next_second();
    let ran = sandbox.quittance("run").exits(0);
    sandbox.shell(&boto3(untouched)).exits(0);
    ran
}

#[test]
fn a_key_pair_whose_name_looks_like_an_id() {
    beside(
        "c('ec2').create_key_pair(KeyName='key-production-server')",
        "refused(lambda: c('ec2').delete_key_pair(KeyName='key-production-server'), \"is not this run's\")
c('ec2').create_key_pair(KeyName='key-of-the-test-suite')",
        "assert [it['KeyName'] for it in c('ec2').describe_key_pairs()['KeyPairs']] == ['key-production-server']",
    );
}

#[test]
fn a_log_stream_with_a_bar_in_its_name() {
    beside(
        "c('logs').create_log_group(logGroupName='app')
c('logs').create_log_stream(logGroupName='app', logStreamName='web|1')",
        "refused(lambda: c('logs').delete_log_stream(logGroupName='app', logStreamName='web|1'), \"is not this run's\")",
        "assert c('logs').describe_log_streams(logGroupName='app')['logStreams']",
    );
}

#[test]
fn a_rule_on_a_partners_bus_or_on_that_of_another_account() {
    beside(
        "c('events').create_event_bus(Name='aws.partner/example.com/shop', EventSourceName='aws.partner/example.com/shop')
for bus in 'default', 'aws.partner/example.com/shop':
    c('events').put_rule(Name='orders', EventBusName=bus, EventPattern='{\"source\": [\"a\"]}')",
        "events, arn = c('events'), 'arn:aws:events:us-east-1:{}:event-bus/{}'.format
put = lambda bus: events.put_rule(Name='orders', EventBusName=bus, EventPattern='{\"source\": [\"b\"]}')
# The emulator finds the rule, and then not its tags.
refused(lambda: events.delete_rule(Name='orders', EventBusName='aws.partner/example.com/shop'), 'Quittance:')
refused(lambda: put(arn('ACCOUNT', 'default')), \"is not this run's\")
refused(lambda: put(arn('9' * 12, 'default')), '9' * 12)",
        "for bus in 'default', 'aws.partner/example.com/shop':
    assert '\"a\"' in c('events').describe_rule(Name='orders', EventBusName=bus)['EventPattern']",
    );
}

#[test]
fn an_identifier_that_cloud_control_gets_as_json() {
    beside(
        "c('events').create_event_bus(Name='theirs')",
        "refused(lambda: c('cloudcontrol').delete_resource(TypeName='AWS::Events::EventBus', Identifier='{\"Name\":\"theirs\"}'), 'nothing shows that')",
        "c('events').describe_event_bus(Name='theirs')",
    );
}

#[test]
fn a_deletion_that_names_its_target_by_a_field_that_the_catalog_lacks() {
    beside(
        "c('iam').create_user(UserName='admin'); c('iam').create_access_key(UserName='admin')",
        "key = c('iam').list_access_keys(UserName='admin')['AccessKeyMetadata'][0]['AccessKeyId']
stream = 'arn:aws:kinesis:us-east-1:ACCOUNT:stream/theirs'
for call in (
    lambda: c('iam').delete_access_key(AccessKeyId=key),
    lambda: c('resource-groups').delete_group(Group='theirs'),
    lambda: c('kinesis').deregister_stream_consumer(StreamARN=stream, ConsumerName='theirs'),
): refused(call, 'nothing shows that')",
        "assert c('iam').list_access_keys(UserName='admin')['AccessKeyMetadata']",
    );
}

#[test]
fn a_retained_message_and_a_queue_that_a_topic_feeds() {
    beside(
        "c('sqs').create_queue(QueueName='theirs')",
        "refused(lambda: c('iot-data').publish(topic='config', retain=True, payload=b''), 'AWS::IoT::RetainedMessage')
topic = c('sns').create_topic(Name='ours')['TopicArn']
c('sns').subscribe(TopicArn=topic, Protocol='sqs', Endpoint='arn:aws:sqs:us-east-1:ACCOUNT:theirs')",
        "assert not c('sns').list_subscriptions()['Subscriptions']",
    )
    .says("AWS::SQS::Queue/theirs");
}

#[test]
fn a_queue_whose_url_goes_on_after_its_name() {
    beside(
        "c('sqs').create_queue(QueueName='theirs')",
        "url = c('sqs').get_queue_url(QueueName='theirs')['QueueUrl']
for ending in '/', '//', '?a=b', '/#c':
    refused(lambda: c('sqs').delete_queue(QueueUrl=url + ending), \"is not this run's\")
    refused(lambda: c('sqs').delete_queue(QueueUrl=url.replace('ACCOUNT', '9' * 12) + ending), '9' * 12)",
        "c('sqs').get_queue_url(QueueName='theirs')",
    );
}

#[test]
fn the_verdict_names_someone_elses_code_that_a_command_started() {
    let create = |name: &str| {
        format!(
            "import io, zipfile
with zipfile.ZipFile(code := io.BytesIO(), 'w') as it: it.writestr('index.py', 'def handle(*_): pass')
role = 'arn:aws:iam::ACCOUNT:role/r'
c('lambda').create_function(FunctionName='{name}', Role=role, Runtime='python3.12', Handler='index.handle', Code={{'ZipFile': code.getvalue()}})
steps = dict(StartAt='a', States=dict(a=dict(Type='Succeed')))
c('stepfunctions').create_state_machine(name='{name}', roleArn=role, definition=__import__('json').dumps(steps))"
        )
    };
    let start = "for name in 'theirs', 'mine':
    c('lambda').invoke(FunctionName='arn:aws:lambda:us-east-1:ACCOUNT:function:' + name)
    c('stepfunctions').start_execution(stateMachineArn='arn:aws:states:us-east-1:ACCOUNT:stateMachine:' + name)";
    beside(
        &create("theirs"),
        &format!("{}\n{start}", create("mine")),
        "assert len(c('stepfunctions').list_state_machines()['stateMachines']) == 1",
    )
    .says("stores: AWS::Lambda::Function/theirs, AWS::StepFunctions::StateMachine/")
    .says(":stateMachine:theirs\n")
    .never_says("/mine");
}
