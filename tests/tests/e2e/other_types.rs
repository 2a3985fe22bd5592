//! Members that no row can read, which Cloud Control proves and purges.

use quittance_lab::Sandbox;
use std::sync::atomic::{AtomicBool, Ordering};

use quittance_lab::proxy::{Call, Fault};
use serde_json::{Value, json};

use crate::world::{self, *};

const BUS: &str = "Resources:\n  Bus: {Type: AWS::Events::EventBus, Properties: {Name: bus}}";
const RETAINED_BUS: &str = "Resources:\n  Bus: {Type: AWS::Events::EventBus, DeletionPolicy: Retain, Properties: {Name: bus}}";

/// Identifiers that are a name, a generated id, an ARN, and two parts.
const MANY: &str = r#"
Resources:
  Bus: {POLICY Type: AWS::Events::EventBus, Properties: {Name: bus}}
  Rule: {POLICY Type: AWS::Events::Rule, Properties: {ScheduleExpression: rate(1 day)}}
  Stream: {POLICY Type: AWS::Kinesis::Stream, Properties: {Name: stream, ShardCount: 1}}
  Api: {POLICY Type: AWS::ApiGateway::RestApi, Properties: {Name: shop}}
  Deployment: {Type: AWS::ApiGateway::Deployment, Properties: {RestApiId: !Ref Api}}
  Stage: {POLICY Type: AWS::ApiGateway::Stage, Properties: {RestApiId: !Ref Api, StageName: prod, DeploymentId: !Ref Deployment}}
  Vpc: {POLICY Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subnet: {POLICY Type: AWS::EC2::Subnet, Properties: {VpcId: {Ref: Vpc}, CidrBlock: 10.0.0.0/24}}
  Gateway: {POLICY Type: AWS::EC2::InternetGateway}
  Policy: {POLICY Type: AWS::IAM::ManagedPolicy, Properties: {PolicyDocument: {Statement: [{Effect: Allow, Action: "s3:GetObject", Resource: "*"}]}}}
  Cluster: {POLICY Type: AWS::ECS::Cluster, Properties: {ClusterName: apps}}
  Task: {Type: AWS::ECS::TaskDefinition, Properties: {Family: web, ContainerDefinitions: [{Name: web, Image: web}]}}
  Service: {POLICY Type: AWS::ECS::Service, Properties: {Cluster: !Ref Cluster, ServiceName: web, TaskDefinition: !Ref Task, DesiredCount: 0}}
"#;

/// Refuses the rows' own calls, so that each type is as one that has no row.
pub fn deny_the_rows(sandbox: &Sandbox) {
    let services = ["events", "kinesis", "apigateway", "ecs"];
    let is_a_rows = move |call: &Call| {
        services.contains(&call.service()) && call.header("user-agent") == "quittance"
    };
    sandbox.proxy.on(is_a_rows, 0..i32::MAX, Fault::deny());
}

fn with_stack(settings: &str, options: &str, template: &str) -> Sandbox {
    let sandbox = world::with_stack(settings, options, template);
    deny_the_rows(&sandbox);
    sandbox
}

fn held(options: &str, template: &str) -> Sandbox {
    let sandbox = with_stack("", options, template);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox
}

fn heal(sandbox: &Sandbox) {
    sandbox.proxy.heal();
    deny_the_rows(sandbox);
}

fn has_bus(sandbox: &Sandbox) -> bool {
    sandbox.aws.try_json("events", "DescribeEventBus", &json!({"Name": "bus"})).is_ok()
}

fn delete_bus(sandbox: &Sandbox) {
    sandbox.aws.json("events", "DeleteEventBus", &json!({"Name": "bus"}));
}

fn not_found() -> Fault {
    Fault::Error(400, "ResourceNotFoundException", String::new())
}

fn on_trust(status: &Value) -> Vec<&str> {
    status["taken_on_trust"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn members_are_proven_absent_by_the_identifiers_that_resolved_and_the_rest_are_counted() {
    let sandbox = with_stack("", "", &MANY.replace("POLICY", ""));
    let status = sandbox.quittance("run --id r --json").exits(0).json();
    assert_eq!(on_trust(&status), ["AWS::ApiGateway::Deployment", "AWS::ECS::TaskDefinition"]);
    sandbox
        .quittance("status r")
        .says("not seen: 1 AWS::ApiGateway::Deployment, 1 AWS::ECS::TaskDefinition, whose");
    sandbox.quittance("prove r").exits(0);
    sandbox.quittance("replay r --format jsonl").exits(0).says("|apps").never_says("shop");
    assert_clean(&sandbox, "r");
}

#[test]
fn purge_deletes_retained_members_of_each_form_of_identifier() {
    let sandbox = with_stack("", "purge: true", &MANY.replace("POLICY", "DeletionPolicy: Retain,"));
    sandbox.quittance("run --id r").exits(0);
    let ask = |service, action| sandbox.aws.json(service, action, &json!({})).to_string();
    let listed = [
        ask("events", "ListEventBuses"),
        ask("events", "ListRules"),
        ask("kinesis", "ListStreams"),
        ask("ecs", "ListClusters"),
        sandbox.aws.rest("apigateway", "GET", "/restapis", ""),
        sandbox.aws.query("ec2", "DescribeSubnets", &[]),
        sandbox.aws.query("iam", "ListPolicies", &[("Scope", "Local")]),
    ];
    for (listed, name) in
        listed.iter().zip(["/bus", "data-r", "stream", "apps", "shop", "10.0.0.0", "data-r"])
    {
        assert!(!listed.contains(name), "{listed}");
    }
    assert_clean(&sandbox, "r");
}

#[test]
fn a_retained_member_is_residue_until_someone_deletes_it_by_hand() {
    let sandbox = with_stack("", "", RETAINED_BUS);
    sandbox
        .quittance("run --id r")
        .exits(3)
        .says("residue")
        .says("`purge: true` on the step deletes it");
    assert!(has_bus(&sandbox));
    delete_bus(&sandbox);
    sandbox.quittance("prove r -v").exits(0).says("bus (read directly)").never_says("not seen");
    assert_clean(&sandbox, "r");
}

#[test]
fn an_identifier_that_never_resolved_proves_nothing() {
    let sandbox = with_stack("", "purge: true", RETAINED_BUS);
    sandbox.proxy.always("GetResource", not_found());
    sandbox
        .quittance("run --id r")
        .exits(3)
        .says("its identifier did not resolve")
        .says("`waive` it");
    assert!(has_bus(&sandbox));
    assert_eq!(sandbox.proxy.count("DeleteResource"), 0);
    delete_bus(&sandbox);
    heal(&sandbox);
    assert_eq!(sandbox.quittance("teardown r --json").exits(3).json()["verdict"], "residue");
    sandbox.quittance("waive r bus --reason deleted").exits(0);
    sandbox.quittance("teardown r").exits(0);
}

#[test]
fn no_other_failure_passes_for_absence() {
    let codes = [
        "GeneralServiceException",
        "InvalidRequestException",
        "TypeNotFoundException",
        "AccessDeniedException",
    ];
    each_at_once(codes, |code| {
        let sandbox = held("purge: true", RETAINED_BUS);
        sandbox.proxy.always("GetResource", Fault::Error(400, code, "not found".into()));
        sandbox.quittance("teardown r").exits(3).says(&format!("GetResource: {code}"));
        heal(&sandbox);
        sandbox.quittance("teardown r").exits(0);
        assert!(!has_bus(&sandbox));
    });
}

#[test]
fn without_cloud_control_the_stacks_event_is_the_proof_and_the_verdict_counts_it() {
    for action in ["cloudformation:DescribeType", "events:DescribeEventBus"] {
        let sandbox = with_stack("", "", BUS);
        sandbox.proxy.harsh().withhold(action);
        let ran = sandbox
            .quittance("run --id r --json -v")
            .exits(0)
            .says("bus (CloudFormation's own event)");
        assert_eq!(ran.json()["taken_on_trust"], json!({"AWS::Events::EventBus": 1}));
    }
}

#[test]
fn a_retained_member_is_still_found_once_the_permission_is_there() {
    let sandbox = with_stack("", "purge: true", RETAINED_BUS);
    sandbox.proxy.always("GetResource", Fault::deny());
    sandbox
        .quittance("run --id r")
        .exits(3)
        .says("nor has Cloud Control (GetResource: AccessDenied)");
    heal(&sandbox);
    sandbox.quittance("teardown r").exits(0);
    assert!(!has_bus(&sandbox));
}

#[test]
fn a_namesake_of_a_retained_member_is_not_purged_even_if_it_comes_at_the_last_moment() {
    for at_the_last_moment in [false, true] {
        let sandbox = held("purge: true", RETAINED_BUS);
        let aws = sandbox.aws.clone();
        let reads = std::sync::atomic::AtomicU32::new(0);
        // One read is from before the stack goes and two from after. The fourth is the last.
        sandbox.proxy.rule(move |call| {
            let count = (call.action == "GetResource")
                .then(|| reads.fetch_add(1, std::sync::atomic::Ordering::SeqCst))?;
            if count == if at_the_last_moment { 3 } else { 1 } {
                aws.json("events", "DeleteEventBus", &json!({"Name": "bus"}));
                aws.json("events", "CreateEventBus", &json!({"Name": "bus"}));
            }
            None
        });
        let ran = sandbox.quittance("teardown r").exits(3).says("still the same one");
        assert_eq!(
            ran.stderr.contains("replaced since it was last read"),
            at_the_last_moment,
            "{ran}"
        );
        assert!(has_bus(&sandbox));
    }
}

#[test]
fn an_id_that_is_a_name_from_within_a_property_does_not_pass_for_a_generated_one() {
    let template = "Resources:\n  Api: {Type: AWS::ApiGateway::RestApi, DeletionPolicy: Retain, Properties: {Name: shop}}";
    let sandbox = with_stack("", "purge: true", template);
    sandbox.proxy.rule(|call| {
        let id = (call.action == "GetResource").then(|| call.json()["Identifier"].take())?;
        let properties = json!({"RestApiId": id, "Template": {"TemplateName": id}}).to_string();
        Some(Fault::Reply(
            200,
            json!({"ResourceDescription": {"Identifier": id, "Properties": properties}})
                .to_string(),
        ))
    });
    sandbox.quittance("run --id r").exits(3).says("neither a generated id nor a mark");
    assert_eq!(sandbox.proxy.count("DeleteResource"), 0);
}

#[test]
fn a_member_with_neither_a_generated_id_nor_a_mark_is_only_proven() {
    let template = "
Resources:
  Filter: {Type: AWS::Logs::MetricFilter, DeletionPolicy: Retain, Properties: {LogGroupName: theirs, FilterName: errors, FilterPattern: x, MetricTransformations: [{MetricName: m, MetricNamespace: n, MetricValue: '1'}]}}";
    let sandbox = with_stack("", "purge: true", template);
    log_group(&sandbox.aws, "theirs");
    sandbox.quittance("run --id r").exits(3).says("neither a generated id nor a mark");
    assert_eq!(sandbox.proxy.count("DeleteResource"), 0);
    sandbox.aws.json(
        "logs",
        "DeleteMetricFilter",
        &json!({"logGroupName": "theirs", "filterName": "errors"}),
    );
    sandbox.quittance("teardown r").exits(0);
}

#[test]
fn a_deletion_is_followed_across_a_crash_and_its_failure_is_named() {
    let sandbox = held("purge: true", RETAINED_BUS);
    sandbox.proxy.once("GetResourceRequestStatus", Fault::KillBefore);
    sandbox.quittance("teardown r").was_killed();
    sandbox.quittance("teardown r").exits(0);
    assert_eq!((has_bus(&sandbox), sandbox.proxy.count("DeleteResource")), (false, 1));

    let sandbox = held("purge: true", RETAINED_BUS);
    let failed = json!({"ProgressEvent": {"RequestToken": "t", "OperationStatus": "FAILED", "StatusMessage": "it has rules"}});
    for action in ["DeleteResource", "GetResourceRequestStatus"] {
        sandbox.proxy.always(action, Fault::Reply(200, failed.to_string()));
    }
    sandbox.quittance("teardown r").exits(3).says("its deletion failed: it has rules");
}

#[test]
fn a_member_that_is_found_although_its_stack_reports_it_deleted_is_residue() {
    let sandbox = held("purge: true", RETAINED_BUS);
    sandbox
        .proxy
        .always("DescribeStackEvents", Fault::replace("DELETE_SKIPPED", "DELETE_COMPLETE"));
    sandbox.quittance("teardown r").exits(3).says("a read still finds it");
    assert!(has_bus(&sandbox));
}

#[test]
fn the_log_groups_of_other_services_are_residue_and_go_with_purge() {
    let template = "
Resources:
  Project: {Type: AWS::CodeBuild::Project, Properties: {Name: build, ServiceRole: role, Source: {Type: NO_SOURCE}, Artifacts: {Type: NO_ARTIFACTS}, Environment: {Type: LINUX_CONTAINER, Image: i, ComputeType: BUILD_GENERAL1_SMALL}}}
  Cluster: {Type: AWS::ECS::Cluster, Properties: {ClusterName: apps}}";
    let ours = ["/aws/codebuild/build", "/aws/ecs/containerinsights/apps/performance"];
    for (options, code) in [("", 3), ("purge: true", 0)] {
        let sandbox = held(options, template);
        ours.iter()
            .chain(&["/aws/codebuild/builder"])
            .for_each(|name| log_group(&sandbox.aws, name));
        let status = sandbox.quittance("teardown r --json").exits(code).json();
        assert_eq!(
            ours.map(|name| fate(&status, name).0),
            [if code == 0 { "absent" } else { "owned" }; 2]
        );
        assert_eq!(sandbox.aws.log_groups().len(), if code == 0 { 1 } else { 3 });
    }
}

#[test]
fn a_log_group_is_left_to_a_successor_and_a_denied_search_for_it_is_named() {
    let template =
        "Resources:\n  Cluster: {Type: AWS::ECS::Cluster, Properties: {ClusterName: apps}}";
    let sandbox = held("purge: true", template);
    sandbox.proxy.heal();
    log_group(&sandbox.aws, "/aws/ecs/containerinsights/apps/performance");
    let active = json!({"clusters": [{"clusterName": "apps", "status": "ACTIVE"}]});
    let is_deleted = AtomicBool::new(false);
    let after_the_stack = move |call: &Call| {
        is_deleted.fetch_or(call.action == "DeleteStack", Ordering::SeqCst)
            && call.action == "DescribeClusters"
    };
    sandbox.proxy.on(after_the_stack, 0..i32::MAX, Fault::Reply(200, active.to_string()));
    deny_the_rows(&sandbox);
    sandbox
        .proxy
        .always("GetResources", Fault::Reply(200, r#"{"ResourceTagMappingList": []}"#.into()));
    sandbox.quittance("teardown r").exits(0);
    assert_eq!(sandbox.aws.log_groups().len(), 1);

    let sandbox = with_stack("", "", template);
    sandbox.proxy.harsh().withhold("logs:DescribeLogGroups");
    sandbox
        .quittance("run")
        .exits(0)
        .says("could not be searched: the log groups of each AWS::ECS::Cluster");
}

#[test]
fn a_handler_that_always_fails_leaves_the_stacks_event_and_holds_back_no_other_member() {
    let template = format!("{RETAINED_BUS}
  Deleted: {{Type: AWS::Kinesis::Stream, Properties: {{Name: deleted, ShardCount: 1}}}}
  Retained: {{Type: AWS::Kinesis::Stream, DeletionPolicy: Retain, Properties: {{Name: retained, ShardCount: 1}}}}");
    let sandbox = held("purge: true", &template);
    let broken = Fault::Error(500, "HandlerInternalFailureException", String::new());
    sandbox.proxy.on(
        |call| call.action == "GetResource" && call.mentions("Kinesis"),
        0..i32::MAX,
        broken,
    );
    let status = sandbox.quittance("teardown r --json").exits(3).json();
    assert_eq!(
        ["bus", "deleted", "retained"].map(|it| fate(&status, it).0),
        ["absent", "absent", "owned"]
    );
    assert!(!has_bus(&sandbox));
}

#[test]
fn the_role_that_a_setting_of_the_whole_account_names_is_not_purged() {
    let role = "{Type: AWS::IAM::Role, DeletionPolicy: Retain, Properties: {RoleName: NAME, AssumeRolePolicyDocument: {}}}";
    let template = format!(
        "Resources:\n  Logs: {}\n  Log: {}
  Account: {{Type: AWS::ApiGateway::Account, DeletionPolicy: Retain, Properties: {{CloudWatchRoleArn: !GetAtt Logs.Arn}}}}",
        role.replace("NAME", "logging"),
        role.replace("NAME", "other"),
    );
    let sandbox = with_stack("", "purge: true", &template);
    sandbox.quittance("run").exits(3).says("a setting of the whole account was pointed at it");
    let roles = sandbox.aws.query("iam", "ListRoles", &[]);
    assert_eq!(quittance_lab::elements(&roles, "RoleName"), ["logging"]);
}

#[test]
fn a_setting_of_the_whole_account_is_neither_read_nor_purged() {
    let sandbox = with_stack("", "purge: true", RETAINED_BUS);
    show_type_as(&sandbox, "AWS::Events::EventBus", "AWS::ApiGateway::Account");
    sandbox.quittance("run").exits(3).says("it is a setting of the whole account");
    assert!(!sandbox.proxy.applied().iter().any(|it| it.mentions("AWS::ApiGateway::Account")));
}

#[test]
fn each_log_group_that_a_member_function_was_set_to_write_to_is_residue() {
    let template = "
Resources:
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Runtime: python3.12
      Handler: index.run
      Role: !Sub 'arn:aws:iam::${AWS::AccountId}:role/any'
      Code: {ZipFile: 'def run(*_): pass'}
      LoggingConfig: {LogGroup: /app/NAME}";
    let code = "cf, body = c('cloudformation'), open('stack.yaml').read()
for name, deploy in ('create', cf.create_stack), ('update', cf.update_stack):
    deploy(StackName='app', TemplateBody=body.replace('NAME', name))
    cf.get_waiter(f'stack_{name}_complete').wait(StackName='app', WaiterConfig={'Delay': 1})";
    let sandbox = crate::aws_gateway::with_boto3("", code);
    sandbox.write("stack.yaml", template);
    sandbox.quittance("run --id r --keep").exits(0);
    ["/app/create", "/app/update"].iter().for_each(|it| log_group(&sandbox.aws, it));
    sandbox.quittance("teardown r").exits(3).says("/app/create").says("/app/update");
    assert_eq!(sandbox.proxy.count("DeleteLogGroup"), 0);
}
