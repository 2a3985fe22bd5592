//! What commands make in AWS with the run's marks, and what the tagging index makes of that.

use quittance_lab::proxy::Fault;
use quittance_lab::{Aws, Sandbox, elements, eventually};
use serde_json::json;

use crate::other_types::deny_the_rows;
use crate::world::*;

const AWS: &str = "aws: {regions: [us-east-1]}";
pub const RETAINED_TABLE: &str = "
Resources:
  Table: {Type: AWS::DynamoDB::Table, DeletionPolicy: Retain, Properties: {TableName: orders, BillingMode: PAY_PER_REQUEST, AttributeDefinitions: [{AttributeName: id, AttributeType: S}], KeySchema: [{AttributeName: id, KeyType: HASH}]}}";
const SERVICE: &str = "
Resources:
  Cluster: {Type: AWS::ECS::Cluster, Properties: {ClusterName: apps}}
  Task: {Type: AWS::ECS::TaskDefinition, Properties: {Family: web, ContainerDefinitions: [{Name: web, Image: web}]}}
  Service: {Type: AWS::ECS::Service, Properties: {Cluster: !Ref Cluster, ServiceName: web, TaskDefinition: !Ref Task, DesiredCount: 0}}";

fn puppet(options: &str) -> Sandbox {
    sandbox_with(AWS, &[&PUPPET.replace("done'}", &format!("done', {options}}}"))])
}

/// Calls a Query API with the marks as the tags under `prefix`.
pub fn tagged(
    aws: &Aws,
    (service, action): (&str, &str),
    fields: &[(&str, &str)],
    prefix: &str,
    tags: &[(&str, &str)],
) -> String {
    let names = Vec::from_iter(
        (1..=tags.len())
            .flat_map(|it| ["Key", "Value"].map(|part| format!("{prefix}.{it}.{part}"))),
    );
    let tags = names.iter().map(String::as_str).zip(tags.iter().flat_map(|it| [it.0, it.1]));
    aws.query(service, action, &Vec::from_iter(fields.iter().copied().chain(tags)))
}

#[test]
fn what_a_commands_stack_retains_is_not_taken_for_the_commands_own() {
    let sandbox = puppet("purge: false");
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        _ = aws.create_stack("app", RETAINED_TABLE, tags)
    });
    running.wait().exits(3).says("it outlived its stack");
    let events = sandbox.quittance("replay r").exits(0).stdout;
    assert!(events.split("step make passed").next().unwrap().contains("orders"), "{events}");
    assert_left(&sandbox, &["table/orders"]);

    let sandbox = puppet("purge: true");
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        _ = aws.create_stack("app", RETAINED_TABLE, tags)
    });
    running.wait().exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn the_members_of_a_stack_that_a_command_deleted_or_only_updated_are_not_its_own() {
    let sandbox = puppet("");
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        aws.create_stack("app", RETAINED_TABLE, tags);
        aws.delete_stack("app");
    });
    running.wait().exits(3).says("it has the run's mark from the stack");
    assert_left(&sandbox, &["table/orders"]);

    let sandbox = puppet("purge: true");
    sandbox.aws.create_stack("theirs", "Resources:\n  Topic: {Type: AWS::SNS::Topic}", &[]);
    next_second();
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        let fields = [("StackName", "theirs"), ("TemplateBody", RETAINED_TABLE)];
        tagged(aws, ("cloudformation", "UpdateStack"), &fields, "Tags.member", tags);
    });
    running.wait().exits(3);
    assert_left(&sandbox, &["stack/theirs", "table/orders"]);
}

#[test]
fn a_stacks_member_is_not_the_commands_own_once_the_stack_has_lost_the_marks() {
    for deletes in [false, true] {
        let sandbox = puppet("");
        sandbox.aws.create_stack("theirs", "Resources:\n  Topic: {Type: AWS::SNS::Topic}", &[]);
        // A rollback puts a stack's tags back as they were.
        sandbox.proxy.always("DescribeStacks", Fault::replace("quittance:", "other:"));
        next_second();
        let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
            let fields = [("StackName", "theirs"), ("TemplateBody", RETAINED_TABLE)];
            tagged(aws, ("cloudformation", "UpdateStack"), &fields, "Tags.member", tags);
            eventually("it is updated", || {
                sandbox.aws.stack_status("theirs").unwrap() == "UPDATE_COMPLETE"
            });
            deletes.then(|| aws.delete_stack("theirs"));
        });
        running.wait().exits(3).says("it has the run's mark from the stack");
        assert_left(&sandbox, &["stack/theirs", "table/orders"][usize::from(deletes)..]);
    }
}

#[test]
fn what_a_command_made_is_still_deleted_if_the_next_one_changes_its_marks() {
    let again =
        PUPPET.replace("make", "again").replace("tags", "more").replace("-e done", "-e over");
    each_at_once([true, false], |marks_it_anew| {
        let sandbox = sandbox_with(AWS, &[PUPPET, &again]);
        let (aws, arn) = (&sandbox.aws, sandbox.aws.arn("dynamodb", "table/orders"));
        let tag = |tags: &[(&str, &str)]| {
            aws.json(
                "dynamodb",
                "TagResource",
                &json!({"ResourceArn": arn, "Tags": tag_list(tags)}),
            );
        };
        let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
            aws.create_table("orders");
            tag(tags);
            next_second();
        });
        eventually("the next command starts", || sandbox.path("more").exists());
        let marks = sandbox.read("more");
        let marks = Vec::from_iter(marks.trim().split(',').filter_map(|it| it.split_once('=')));
        let keys = Vec::from_iter(marks.iter().map(|it| it.0));
        aws.json("dynamodb", "UntagResource", &json!({"ResourceArn": arn, "TagKeys": keys}));
        marks_it_anew.then(|| tag(&marks));
        sandbox.write("over", "");
        running.wait().exits(0);
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn the_second_entry_of_a_database_cluster_is_dismissed_by_its_event() {
    let template = "Resources:\n  Bus: {Type: AWS::Events::EventBus, DeletionPolicy: Delete, Properties: {Name: bus}}";
    let sandbox = held("", template);
    sandbox.proxy.always(
        "DescribeStackEvents",
        Fault::replace("AWS::Events::EventBus", "AWS::RDS::DBCluster"),
    );
    let none = "<DescribeDBClusterSnapshotsResponse><DescribeDBClusterSnapshotsResult><DBClusterSnapshots/></DescribeDBClusterSnapshotsResult></DescribeDBClusterSnapshotsResponse>";
    sandbox.proxy.always("DescribeDBClusterSnapshots", Fault::Reply(200, none.into()));
    let described = sandbox.aws.query("cloudformation", "DescribeStacks", &[]);
    let [keys, values, stack] = ["Key", "Value", "StackId"].map(|it| elements(&described, it));
    let mut tags =
        vec![("aws:cloudformation:stack-id", &*stack[0]), ("aws:cloudformation:logical-id", "Bus")];
    tags.extend(keys.iter().zip(&values).map(|(key, value)| (key.as_str(), value.as_str())));
    let entry = json!({"ResourceARN": sandbox.aws.arn("rds", "cluster:cluster-a1b2c3"), "Tags": tag_list(&tags)});
    sandbox.proxy.always(
        "GetResources",
        Fault::Reply(200, json!({"ResourceTagMappingList": [entry]}).to_string()),
    );
    sandbox.quittance("teardown r").exits(0);
}

#[test]
fn a_marked_thing_is_deleted_whichever_list_or_index_shows_it() {
    let (sandbox, mut address) = (puppet(""), String::new());
    let running = as_the_command(&sandbox, "run --id r --json", |aws, tags| {
        let document = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sqs:ListQueues","Resource":"*"}]}"#;
        tagged(
            aws,
            ("iam", "CreatePolicy"),
            &[("PolicyName", "reader"), ("PolicyDocument", document)],
            "Tags.member",
            tags,
        );
        tagged(aws, ("iam", "CreateUser"), &[("UserName", "robot")], "Tags.member", tags);
        let fields = [("TagSpecification.1.ResourceType", "elastic-ip")];
        let allocated =
            tagged(aws, ("ec2", "AllocateAddress"), &fields, "TagSpecification.1.Tag", tags);
        address = elements(&allocated, "allocationId").remove(0);
        // Only the tagging index shows this one, and not at once.
        aws.json("events", "CreateEventBus", &json!({"Name": "bus", "Tags": tag_list(tags)}));
    });
    let status = running.wait().exits(0).json();
    assert_eq!(["/reader", "robot", &address, "bus"].map(|it| fate(&status, it).0), ["absent"; 4]);
    let aws = &sandbox.aws;
    let left = [
        aws.query("iam", "ListPolicies", &[("Scope", "Local")]),
        aws.query("iam", "ListUsers", &[]),
        aws.query("ec2", "DescribeAddresses", &[]),
        aws.json("events", "ListEventBuses", &json!({})).to_string(),
    ];
    for (listed, name) in left.iter().zip(["reader", "robot", &address, "event-bus/bus"]) {
        assert!(!listed.contains(name), "{listed}");
    }
}

#[test]
fn a_marked_thing_whose_row_shows_no_tags_is_reported() {
    let sandbox = puppet("");
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        aws.json("glue", "CreateDatabase", &json!({"DatabaseInput": {"Name": "shop"}}));
        let table = json!({"DatabaseName": "shop", "TableInput": {"Name": "orders"}});
        aws.json("glue", "CreateTable", &table);
        let entry =
            json!({"ResourceARN": aws.arn("glue", "table/shop/orders"), "Tags": tag_list(tags)});
        let index = json!({"ResourceTagMappingList": [entry]}).to_string();
        sandbox.proxy.always("GetResources", Fault::Reply(200, index));
    });
    running.wait().exits(3).says("residue").says("table/shop/orders");
    sandbox.aws.json("glue", "DeleteTable", &json!({"DatabaseName": "shop", "Name": "orders"}));
    sandbox.quittance("prove r").exits(0);
}

#[test]
fn a_database_that_has_no_date_yet_is_deleted_unless_it_was_there_before() {
    let sandbox = puppet("");
    let fields = |name| {
        [("DBInstanceIdentifier", name), ("Engine", "postgres"), ("DBInstanceClass", "db.t3.micro")]
    };
    sandbox.aws.query("rds", "CreateDBInstance", &fields("theirs"));
    sandbox.proxy.always("DescribeDBInstances", Fault::replace("InstanceCreateTime", "Other"));
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        tagged(aws, ("rds", "CreateDBInstance"), &fields("ours"), "Tags.Tag", tags);
        let theirs = aws.arn("rds", "db:theirs");
        tagged(aws, ("rds", "AddTagsToResource"), &[("ResourceName", &theirs)], "Tags.Tag", tags);
        let listed = [aws.arn("rds", "db:ours"), theirs]
            .map(|it| json!({"ResourceARN": it, "Tags": tag_list(tags)}));
        let index = json!({"ResourceTagMappingList": listed}).to_string();
        sandbox.proxy.always("GetResources", Fault::Reply(200, index));
    });
    running.wait().exits(3).says("no claim explains it");
    let described = sandbox.aws.query("rds", "DescribeDBInstances", &[]);
    assert_eq!(elements(&described, "DBInstanceIdentifier"), ["theirs"]);
}

/// Makes an instance, and shows it as a member of the group `web`.
fn attach_an_instance(sandbox: &Sandbox) -> String {
    let launch = [("ImageId", "ami-1"), ("MinCount", "1"), ("MaxCount", "1")];
    let id = elements(&sandbox.aws.query("ec2", "RunInstances", &launch), "instanceId").remove(0);
    let member = [("aws:autoscaling:groupName", "web")];
    tagged(&sandbox.aws, ("ec2", "CreateTags"), &[("ResourceId.1", &id)], "Tag", &member);
    let attached =
        format!("<Instances><member><InstanceId>{id}</InstanceId></member></Instances><Tags>");
    let attach =
        move |xml: String| xml.replace("Instances", "Others").replacen("<Tags>", &attached, 1);
    sandbox.proxy.always("DescribeAutoScalingGroups", Fault::rewrite(attach));
    id
}

#[test]
fn an_instance_that_was_attached_to_the_runs_scaling_group_is_not_terminated_with_it() {
    let cases = [
        (true, "", 3),
        (false, "Attaching an existing EC2 instance", 3),
        (false, "Launching a new EC2 instance", 0),
    ];
    each_at_once(cases, |(is_older, activity, code)| {
        let sandbox = sandbox_with("aws: {kinds: [AWS::AutoScaling::AutoScalingGroup]}", &[PUPPET]);
        let mut id = is_older.then(|| attach_an_instance(&sandbox));
        next_second();
        let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
            let group = [("AutoScalingGroupName", "web"), ("MinSize", "0"), ("MaxSize", "1")];
            tagged(aws, ("autoscaling", "CreateAutoScalingGroup"), &group, "Tags.member", tags);
            next_second();
            let id = id.get_or_insert_with(|| attach_an_instance(&sandbox));
            let history = format!(
                "<DescribeScalingActivitiesResponse><DescribeScalingActivitiesResult><Activities><member><Description>{activity}: {id}</Description></member></Activities></DescribeScalingActivitiesResult></DescribeScalingActivitiesResponse>"
            );
            sandbox.proxy.always("DescribeScalingActivities", Fault::Reply(200, history));
        });
        let ran = running.wait().exits(code);
        let link = format!("it is linked to AWS::EC2::Instance {}", id.unwrap());
        assert_eq!(ran.stdout.contains(&link), code == 3, "{ran}");
        assert_eq!(sandbox.proxy.count("DeleteAutoScalingGroup") == 0, code == 3);
    });
}

#[test]
fn a_new_cache_whose_tags_nothing_shows_yet_does_not_pass_for_a_strangers() {
    let sandbox = sandbox_with("aws: {kinds: [AWS::ElastiCache::CacheCluster]}", &[PUPPET]);
    sandbox.proxy.always("DescribeCacheClusters", Fault::replace(">available<", ">creating<"));
    let unindexed = json!({"ResourceTagMappingList": []}).to_string();
    sandbox.proxy.always("GetResources", Fault::Reply(200, unindexed));
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        let cache = [("CacheClusterId", "shop"), ("Engine", "redis"), ("NumCacheNodes", "1")];
        tagged(aws, ("elasticache", "CreateCacheCluster"), &cache, "Tags.Tag", tags);
    });
    running.wait().exits(3).says("its tags cannot be read until it is available");
}

#[test]
fn parts_in_a_strangers_network_are_deleted_and_one_without_a_baseline_is_residue() {
    let (sandbox, mut made) = (puppet(""), Vec::new());
    sandbox.proxy.harsh().withhold("cloudformation:GetResource");
    let vpc =
        elements(&sandbox.aws.query("ec2", "CreateVpc", &[("CidrBlock", "10.0.0.0/16")]), "vpcId")
            .remove(0);
    let running = as_the_command(&sandbox, "run --id r --json", |aws, tags| {
        for part in ["Subnet", "RouteTable", "InternetGateway", "NetworkAcl"] {
            let created = aws.query(
                "ec2",
                &format!("Create{part}"),
                &[("VpcId", &vpc), ("CidrBlock", "10.0.0.0/24")],
            );
            let id = elements(&created, &format!("{}{}Id", part[..1].to_lowercase(), &part[1..]))
                .remove(0);
            tagged(aws, ("ec2", "CreateTags"), &[("ResourceId.1", &id)], "Tag", tags);
            made.push(id);
        }
    });
    let status = running.wait().exits(3).never_says("only the tagging index").json();
    let fates = Vec::from_iter(made.iter().map(|id| fate(&status, id).0));
    assert_eq!(fates, ["absent", "absent", "absent", "residue"]);
    assert!(sandbox.aws.query("ec2", "DescribeVpcs", &[]).contains(&vpc));
    sandbox.aws.query("ec2", "DeleteNetworkAcl", &[("NetworkAclId", &made[3])]);
    sandbox.quittance("prove r").exits(0);
}

#[test]
fn a_role_that_may_not_search_iam_or_ec2_finishes_and_the_verdict_says_so() {
    let sandbox = sandbox_with(AWS, &[&command("nothing", "true", "")]);
    ["iam:ListPolicies", "ec2:DescribeTags"]
        .iter()
        .for_each(|it| sandbox.proxy.harsh().withhold(it));
    sandbox
        .quittance("run")
        .exits(0)
        .says("could not be searched: EC2's tags")
        .says("every AWS::IAM::ManagedPolicy (ListPolicies: AccessDenied)");
}

#[test]
fn a_stale_entry_only_counts_until_the_index_catches_up() {
    let sandbox = puppet("");
    deny_the_rows(&sandbox);
    let running = as_the_command(&sandbox, "run --id r --json", |aws, tags| {
        aws.json("events", "CreateEventBus", &json!({"Name": "bus", "Tags": tag_list(tags)}));
        next_second();
        aws.json("events", "DeleteEventBus", &json!({"Name": "bus"}));
    });
    assert_eq!(running.wait().exits(3).says("`prove` again later").json()["verdict"], "unproven");
    sandbox.proxy.harsh().let_the_index_catch_up();
    sandbox.quittance("prove r").exits(0).says("the tagging index no longer lists it");
}

#[test]
fn the_entry_of_a_retained_member_that_a_command_deleted_does_not_count_for_good() {
    let sandbox = puppet("");
    deny_the_rows(&sandbox);
    let running = as_the_command(&sandbox, "run --id r --json", |aws, tags| {
        aws.create_stack("app", "Resources:\n  Bus: {Type: AWS::Events::EventBus, DeletionPolicy: Retain, Properties: {Name: bus}}", tags);
        next_second();
        aws.delete_stack("app");
        aws.json("events", "DeleteEventBus", &json!({"Name": "bus"}));
    });
    assert_eq!(running.wait().exits(3).json()["verdict"], "unproven");
    sandbox.proxy.harsh().let_the_index_catch_up();
    sandbox.quittance("prove r").exits(0);
}

#[test]
fn a_proof_of_a_held_service_without_its_stacks_tags_does_not_spoil_the_run() {
    let sandbox = held("", SERVICE);
    next_second();
    sandbox.quittance("prove r").exits(3).never_says("is not the run's to delete");
    sandbox.quittance("teardown r").exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn what_earlier_runs_deleted_does_not_block_require_clean_and_what_they_left_does() {
    let sandbox = sandbox_with("aws: {require_clean: true}", &[STACK]);
    sandbox.write(
        "stack.yaml",
        &format!("{SERVICE}\n  Bus: {{Type: AWS::Events::EventBus, Properties: {{Name: bus}}}}"),
    );
    sandbox.quittance("run --id r").exits(0);
    let forgotten = Fault::Error(400, "ValidationError", "Stack does not exist".into());
    sandbox.proxy.on(
        |call| call.action == "DescribeStackEvents" && call.mentions("data-r"),
        0..i32::MAX,
        forgotten,
    );
    let register = |family: &str| {
        let tags = json!([{"key": "quittance:run", "value": "another"}]);
        let definition = json!({"family": family, "containerDefinitions": [{"name": "a", "image": "a"}], "tags": tags});
        sandbox.aws.json("ecs", "RegisterTaskDefinition", &definition)
    };
    register("old");
    sandbox.aws.json("ecs", "DeregisterTaskDefinition", &json!({"taskDefinition": "old:1"}));
    next_second();
    let index = Aws { url: sandbox.proxy.aws_url.clone(), ..sandbox.aws.clone() };
    let listed = index.json("tagging", "GetResources", &json!({})).to_string();
    assert!(listed.contains("task-definition/old") && listed.contains("event-bus/bus"), "{listed}");
    sandbox.quittance("plan --id next").exits(0);
    register("left");
    sandbox.quittance("plan --id next").exits(2).says("task-definition/left");
}

#[test]
fn a_marked_distribution_is_sought_in_the_main_region_wherever_the_run_is() {
    let sandbox = sandbox_with("aws: {regions: [eu-west-1]}", &[PUPPET]);
    let running = as_the_command(&sandbox, "run --id r", |aws, tags| {
        let arns = [
            format!("cloudfront::{}:distribution/E123", aws.account),
            format!("events:us-east-1:{}:event-bus/theirs", aws.account),
        ];
        let listed =
            arns.map(|it| json!({"ResourceARN": format!("arn:aws:{it}"), "Tags": tag_list(tags)}));
        let reply = Fault::Reply(200, json!({"ResourceTagMappingList": listed}).to_string());
        let denied = |it: &quittance_lab::proxy::Call| it.service() == "cloudfront";
        sandbox.proxy.on(denied, 0..i32::MAX, Fault::deny());
        sandbox.proxy.on(
            |it| it.action == "GetResources" && it.region() == "us-east-1",
            0..i32::MAX,
            reply,
        );
    });
    running.wait().exits(3).says("distribution/E123").never_says("event-bus");
    sandbox.quittance("prove r").exits(3);
    sandbox.proxy.heal();
    sandbox.quittance("prove r").exits(0);
}
