//! Members that change what lies outside their stack, as a queue's policy does.

use quittance_lab::{Ran, Sandbox};

use crate::aws_gateway::boto3;
use crate::world::*;

const TEMPLATE: &str = "
Parameters:
  Name: {Type: String, Default: theirs}
Resources:
  Own: {Type: AWS::SQS::Queue, Properties: {QueueName: own}}
  Policy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Own, TARGET]
      PolicyDocument: {Id: ours, Statement: []}
";
const BY_PARAMETER: &str =
    "!Sub 'https://sqs.${AWS::Region}.amazonaws.com/${AWS::AccountId}/${Name}'";
const THEIRS: &str =
    "c('sqs').create_queue(QueueName='theirs', Attributes={'Policy': '{\"Id\": \"theirs\"}'})";
const UNTOUCHED: &str = "url = c('sqs').get_queue_url(QueueName='theirs')['QueueUrl']
assert 'theirs' in c('sqs').get_queue_attributes(QueueUrl=url, AttributeNames=['Policy'])['Attributes']['Policy']";
const DEPLOY: &str = "cf, at, body = c('cloudformation'), {'StackName': 'app'}, open('stack.yaml').read()
def by_change_set(**more):
    cf.create_change_set(**at, ChangeSetName='one', ChangeSetType='CREATE', TemplateBody=body, **more)
    cf.get_waiter('change_set_create_complete').wait(**at, ChangeSetName='one', WaiterConfig={'Delay': 1})
    cf.execute_change_set(**at, ChangeSetName='one')
";

fn beside_their_queue(options: &str, target: &str) -> Sandbox {
    let sandbox = with_stack("", options, &TEMPLATE.replace("TARGET", target));
    sandbox.shell(&boto3(THEIRS)).exits(0);
    sandbox
}

fn with_a_command(sandbox: &Sandbox, code: &str, more: &str) -> Ran {
    let script = serde_json::json!(boto3(&format!("{DEPLOY}{code}")));
    let step = format!("\n  - {{id: app, command: {{run: {script}, {more}}}}}");
    write_run_file(sandbox, "quittance.yaml", "", &[&step]);
    sandbox.quittance("run")
}

#[test]
fn a_step_does_not_replace_a_strangers_policy_unless_that_is_shared() {
    let sandbox = beside_their_queue("", BY_PARAMETER);
    sandbox.quittance("run").exits(1).says("list `AWS::SQS::Queue/theirs` under `shared`");
    assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 0);
    sandbox.shell(&boto3(UNTOUCHED)).exits(0);

    let sandbox = beside_their_queue("shared: [AWS::SQS::Queue/theirs]", BY_PARAMETER);
    sandbox.quittance("run").exits(0).says("overwrote in shared resources: AWS::SQS::Queue/theirs");
}

#[test]
fn a_step_may_set_the_policy_of_its_own_queue_by_name_and_of_an_earlier_steps() {
    let sandbox = beside_their_queue("parameters: {Name: own}", BY_PARAMETER);
    sandbox.quittance("run").exits(0).never_says("shared resources");

    let first = "\n  - id: first\n    stack: {name: first, template: first.yaml}";
    let second = "\n  - id: second\n    stack: {name: second, template: stack.yaml, parameters: {Name: first}}";
    write_run_file(&sandbox, "quittance.yaml", "", &[first, second]);
    sandbox.write("first.yaml", QUEUE_TEMPLATE);
    sandbox.quittance("run").exits(0).never_says("shared resources");
}

#[test]
fn nor_does_a_commands_stack_replace_it_however_it_is_deployed() {
    let sandbox = beside_their_queue("", BY_PARAMETER);
    let refusals =
        "refused(lambda: cf.create_stack(**at, TemplateBody=body), 'list `AWS::SQS::Queue/theirs`')
refused(by_change_set, 'list `AWS::SQS::Queue/theirs`')
at['StackName'], name = 'other', lambda it: [{'ParameterKey': 'Name', 'ParameterValue': it}]
by_change_set(Parameters=name('own'))
cf.get_waiter('stack_create_complete').wait(**at, WaiterConfig={'Delay': 1})
refused(lambda: cf.update_stack(**at, TemplateBody=body, Parameters=name('theirs')), '`shared`')
refused(lambda: cf.update_stack(**at, UsePreviousTemplate=True, Parameters=name('theirs')), '`shared`')
cf.update_stack(**at, TemplateBody=body.replace('ours', 'new'), Parameters=[{'ParameterKey': 'Name', 'UsePreviousValue': True}])";
    with_a_command(&sandbox, refusals, "").exits(0);
    sandbox.shell(&boto3(UNTOUCHED)).exits(0);

    let shared = with_a_command(&sandbox, "by_change_set()", "shared: [AWS::SQS::Queue/theirs]");
    shared.exits(0).says("overwrote in shared resources: AWS::SQS::Queue/theirs");
}

#[test]
fn a_name_is_followed_through_an_export_or_ssm_and_refused_if_it_stays_unknown() {
    let sandbox = beside_their_queue("", "TARGET");
    let publish = "url = c('sqs').get_queue_url(QueueName='theirs')['QueueUrl']
c('ssm').put_parameter(Name='/queue', Type='String', Value=url)
outputs = {'Url': {'Value': url, 'Export': {'Name': 'queue'}}}
template = {'Resources': {'T': {'Type': 'AWS::SNS::Topic'}}, 'Outputs': outputs}
c('cloudformation').create_stack(StackName='theirs', TemplateBody=json.dumps(template))
c('cloudformation').get_waiter('stack_create_complete').wait(StackName='theirs', WaiterConfig={'Delay': 1})";
    sandbox.shell(&boto3(&format!("import json\n{publish}"))).exits(0);
    let code = "create = lambda body, target: lambda: cf.create_stack(**at, TemplateBody=body.replace('TARGET', target))
refused(create(body, '!ImportValue queue'), 'Queue/theirs')
stored = body.replace('String, Default: theirs', repr('AWS::SSM::Parameter::Value<String>') + ', Default: /queue')
refused(create(stored, '!Ref Name'), 'Queue/theirs')
refused(create(body, repr('{{resolve:ssm:/queue}}')), 'cannot be worked out')";
    with_a_command(&sandbox, code, "").exits(0);
    sandbox.shell(&boto3(UNTOUCHED)).exits(0);
}

#[test]
fn a_commands_stack_imports_nothing() {
    let sandbox = beside_their_queue("", "");
    let code = "body = 'Resources: {Q: {Type: AWS::SQS::Queue, DeletionPolicy: Delete, Properties: {QueueName: theirs}}}'
url = c('sqs').get_queue_url(QueueName='theirs')['QueueUrl']
imported = {'ResourceType': 'AWS::SQS::Queue', 'LogicalResourceId': 'Q', 'ResourceIdentifier': {'QueueUrl': url}}
cf.create_change_set(**at, ChangeSetName='one', ChangeSetType='IMPORT', TemplateBody=body, ResourcesToImport=[imported])
cf.get_waiter('change_set_create_complete').wait(**at, ChangeSetName='one', WaiterConfig={'Delay': 1})
refused(lambda: cf.execute_change_set(**at, ChangeSetName='one'), 'a run adopts nothing')";
    with_a_command(&sandbox, code, "").says("step app passed");
    sandbox.shell(&boto3(UNTOUCHED)).exits(0);
}
