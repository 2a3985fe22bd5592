//! The assumptions. Each check goes on from where the one before it left the account.
//!
//! All that they make is free. The requests to S3 cost a fraction of a cent.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::cli::{aws, lacks, refused, settled, shows};

/// The product's `settle` is this long by default.
const SETTLE: Duration = Duration::from_secs(30);
const BUS: &str = "AWS::Events::EventBus";
const GATEWAY: &str = "AWS::EC2::InternetGateway";
const NOT_FOUND: &[&str] = &["ResourceNotFound"];

type Check = fn(&mut Account) -> Result<()>;

const CHECKS: [(&str, Check); 21] = [
    ("A missing stack is a ValidationError that says `does not exist`", |it| {
        refused(
            "cloudformation describe-stacks",
            json!({"StackName": it.name}),
            &["ValidationError", "does not exist"],
        )
    }),
    ("A first change set makes a placeholder, which has no tags", |it| {
        let change_set = it.prepare("first", "CREATE", it.template(true))?;
        it.stack = change_set["StackId"].as_str().context("it has no stack")?.into();
        let placeholder = aws("cloudformation describe-stacks", it.by_arn())?;
        aws(
            "cloudformation execute-change-set",
            json!({"ChangeSetName": change_set["ChangeSetId"]}),
        )?;
        shows(&placeholder, "REVIEW_IN_PROGRESS").and(lacks(&placeholder, "quittance:run"))
    }),
    ("A stack's tags reach a log group, with tags that name the stack", |it| {
        it.ends_in("CREATE_COMPLETE")?;
        let tags = aws("logs list-tags-log-group", json!({"logGroupName": it.name}))?;
        shows(&tags, "quittance:claim").and(shows(&tags, "aws:cloudformation:stack-id"))
    }),
    ("They reach a queue too, but without those", |it| {
        let url = aws("sqs get-queue-url", json!({"QueueName": it.name}))?;
        let tags = aws("sqs list-queue-tags", url)?;
        shows(&tags, "quittance:claim").and(lacks(&tags, "aws:cloudformation:"))
    }),
    ("The tagging index lists a marked resource within 30 s", |it| {
        let (began, filter) = (
            Instant::now(),
            json!({"TagFilters": [{"Key": it.tags[0]["Key"], "Values": [it.tags[0]["Value"]]}]}),
        );
        loop {
            match shows(
                &aws("resourcegroupstaggingapi get-resources", filter.clone())?,
                "event-bus/",
            ) {
                Err(_) if began.elapsed() < SETTLE => std::thread::sleep(Duration::from_secs(1)),
                listed => return listed,
            }
        }
    }),
    ("EC2's own index lists a marked resource of any of its types", |it| {
        let filter = json!({"Filters": [{"Name": "value", "Values": [it.tags[0]["Value"]]}]});
        shows(&aws("ec2 describe-tags", filter)?, "internet-gateway")
    }),
    ("An export without importers is a ValidationError that says so", |it| {
        refused(
            "cloudformation list-imports",
            json!({"ExportName": it.name}),
            &["is not imported by any stack"],
        )
    }),
    ("A change set without changes fails, and says so", |it| {
        shows(&it.prepare("same", "UPDATE", it.template(true))?, "didn't contain changes")
    }),
    ("A type's schema gives the parts of its identifier in their order", |_| {
        let described = aws(
            "cloudformation describe-type",
            json!({"Type": "RESOURCE", "TypeName": "AWS::Logs::MetricFilter"}),
        )?;
        let schema: Value = serde_json::from_str(described["Schema"].as_str().unwrap_or_default())?;
        shows(
            &schema["primaryIdentifier"],
            r#"["/properties/LogGroupName","/properties/FilterName"]"#,
        )?;
        shows(&schema["handlers"], "read")
    }),
    ("Cloud Control finds a member by its physical id, with its marks", |it| {
        shows(
            &aws("cloudcontrol get-resource", json!({"TypeName": BUS, "Identifier": it.name}))?,
            "quittance:claim",
        )
    }),
    ("It finds one by a compound identifier, and says `not found` of a wrong one", |it| {
        let filter = |name: &str| json!({"TypeName": "AWS::Logs::MetricFilter", "Identifier": format!("{}|{name}", it.name)});
        aws("cloudcontrol get-resource", filter("errors"))?;
        refused("cloudcontrol get-resource", filter("wrong"), NOT_FOUND)
    }),
    ("A retained member that an update removes shows in the events alone", |it| {
        let change_set = it.prepare("smaller", "UPDATE", it.template(false))?;
        aws(
            "cloudformation execute-change-set",
            json!({"ChangeSetName": change_set["ChangeSetId"]}),
        )?;
        it.ends_in("UPDATE_COMPLETE")?;
        lacks(&aws("cloudformation list-stack-resources", it.by_arn())?, GATEWAY)?;
        shows(&it.newest_event_of("Gateway")?, "DELETE_SKIPPED")
    }),
    ("Cloud Control deletes it in its own time, and then does not find it", |it| {
        let id = it.newest_event_of("Gateway")?["PhysicalResourceId"].take();
        let gateway = json!({"TypeName": GATEWAY, "Identifier": id});
        let token =
            aws("cloudcontrol delete-resource", gateway.clone())?["ProgressEvent"]["RequestToken"]
                .take();
        let request = json!({"RequestToken": token});
        shows(
            &settled(
                "cloudcontrol get-resource-request-status",
                request,
                "/ProgressEvent/OperationStatus",
            )?,
            "SUCCESS",
        )?;
        refused("cloudcontrol get-resource", gateway, NOT_FOUND)
    }),
    ("A full bucket fails its stack's deletion, and is listed as the member that did", |it| {
        let object = json!({"Bucket": it.name, "Key": "empty"});
        aws("s3api put-object", object.clone())?;
        aws("cloudformation delete-stack", it.by_arn())?;
        let failed = it.ends_in("DELETE_FAILED");
        let members = aws("cloudformation list-stack-resources", it.by_arn());
        aws("s3api delete-object", object)?;
        failed.and(shows(&members?, "DELETE_FAILED"))
    }),
    (
        "A deleted stack and its members' events are still found by its ARN, and not by its name",
        |it| {
            aws("cloudformation delete-stack", it.by_arn())?;
            it.ends_in("DELETE_COMPLETE")?;
            let event = it.newest_event_of("Logs")?;
            shows(&event["ResourceStatus"], "DELETE_COMPLETE")
                .and(shows(&event["PhysicalResourceId"], &it.name))?;
            refused(
                "cloudformation describe-stacks",
                json!({"StackName": it.name}),
                &["does not exist"],
            )
        },
    ),
    ("It keeps its tags, and is in the list of deleted stacks", |it| {
        shows(&aws("cloudformation describe-stacks", it.by_arn())?, "quittance:claim")?;
        shows(
            &aws("cloudformation list-stacks", json!({"StackStatusFilter": ["DELETE_COMPLETE"]}))?,
            &it.stack,
        )
    }),
    ("An update that hangs can be cancelled", |it| {
        it.create("updated", json!({"Handle": handle()}))?;
        it.ends_in("CREATE_COMPLETE")?;
        aws(
            "cloudformation update-stack",
            json!({"StackName": it.stack, "TemplateBody": json!({"Resources": hanging()}).to_string()}),
        )?;
        aws("cloudformation cancel-update-stack", it.by_arn())?;
        it.ends_in("UPDATE_ROLLBACK_COMPLETE")
    }),
    ("A creation that hangs can be deleted", |it| {
        it.create("hanging", hanging())?;
        shows(&aws("cloudformation describe-stacks", it.by_arn())?, "CREATE_IN_PROGRESS")?;
        aws("cloudformation delete-stack", it.by_arn())?;
        it.ends_in("DELETE_COMPLETE")
    }),
    ("The events of a change set say why it failed early validation", |it| {
        it.create("validated", json!({"Handle": handle()}))?;
        it.ends_in("CREATE_COMPLETE")?;
        let wrong = json!({"Resources": {"Queue": {"Type": "AWS::SQS::Queue", "Properties": {"Misspelt": "a"}}}});
        let change_set = it.prepare("invalid", "UPDATE", wrong)?;
        shows(&change_set["Status"], "FAILED")?;
        shows(
            &aws(
                "cloudformation describe-events",
                json!({"ChangeSetName": change_set["ChangeSetId"]}),
            )?,
            "Misspelt",
        )
    }),
    ("The snapshots of a database that is not there can be listed", |it| {
        let source = json!({"DBInstanceIdentifier": it.name, "SnapshotType": "manual"});
        shows(&aws("rds describe-db-snapshots", source)?, r#""DBSnapshots":[]"#)
    }),
    ("The Pricing API has a volume's price for a month", |_| {
        let terms =
            [("productFamily", "Storage"), ("volumeApiName", "gp3"), ("regionCode", "eu-west-1")];
        let filters = terms
            .map(|(field, value)| json!({"Type": "TERM_MATCH", "Field": field, "Value": value}));
        shows(
            &aws(
                "pricing get-products --region us-east-1",
                json!({"ServiceCode": "AmazonEC2", "Filters": filters}),
            )?,
            "GB-Mo",
        )
    }),
];

/// Makes every check, prints what came of each, and fails unless all hold.
pub fn check_all() -> Result<()> {
    let setting = |name| std::env::var(name).context("this is a step of `cargo lab conform`");
    let marks = setting("QUITTANCE_TAGS")?;
    let tags = marks
        .split(',')
        .filter_map(|it| it.split_once('='))
        .map(|(key, value)| json!({"Key": key, "Value": value}));
    let name = format!("quittance-{}", setting("QUITTANCE_RUN")?);
    let mut account = Account { stack: name.clone(), name, tags: tags.collect() };
    let mut holding = 0;
    for (assumption, check) in CHECKS {
        match check(&mut account) {
            Ok(()) => {
                holding += 1;
                println!("holds: {assumption}");
            }
            Err(seen) => println!("DOES NOT HOLD: {assumption}: {seen}"),
        }
    }
    println!("{holding} of {} assumptions hold", CHECKS.len());
    ensure!(holding == CHECKS.len(), "not every assumption holds");
    Ok(())
}

struct Account {
    /// The first stack and its members have this name.
    name: String,
    /// The checks are now about the stack with this ARN.
    stack: String,
    tags: Vec<Value>,
}

fn handle() -> Value {
    json!({"Type": "AWS::CloudFormation::WaitConditionHandle"})
}

/// Checks that wait 15 s for a signal that never comes.
fn hanging() -> Value {
    let waiting = json!({"Handle": {"Ref": "Handle"}, "Timeout": "15"});
    json!({"Handle": handle(), "Wait": {"Type": "AWS::CloudFormation::WaitCondition", "Properties": waiting}})
}

impl Account {
    fn template(&self, with_gateway: bool) -> Value {
        let name = &self.name;
        let metric = json!({"MetricName": "errors", "MetricNamespace": name, "MetricValue": "1"});
        let filter = json!({"LogGroupName": {"Ref": "Logs"}, "FilterName": "errors", "FilterPattern": "x", "MetricTransformations": [metric]});
        let mut members = json!({
            "Logs": {"Type": "AWS::Logs::LogGroup", "Properties": {"LogGroupName": name}},
            "Filter": {"Type": "AWS::Logs::MetricFilter", "Properties": filter},
            "Queue": {"Type": "AWS::SQS::Queue", "Properties": {"QueueName": name}},
            "Bucket": {"Type": "AWS::S3::Bucket", "Properties": {"BucketName": name}},
            "Bus": {"Type": BUS, "Properties": {"Name": name}},
        });
        if with_gateway {
            members["Gateway"] = json!({"Type": GATEWAY, "DeletionPolicy": "Retain"});
        }
        json!({"Resources": members, "Outputs": {"Name": {"Value": name, "Export": {"Name": name}}}})
    }

    fn by_arn(&self) -> Value {
        json!({"StackName": self.stack})
    }

    fn create(&mut self, suffix: &str, members: Value) -> Result<()> {
        let (name, body) =
            (format!("{}-{suffix}", self.name), json!({"Resources": members}).to_string());
        // If the creation fails, no later call may go to the stack before it.
        self.stack.clone_from(&name);
        let created = aws(
            "cloudformation create-stack",
            json!({"StackName": name, "TemplateBody": body, "Tags": self.tags}),
        )?;
        self.stack = created["StackId"].as_str().context("it has no ARN")?.into();
        Ok(())
    }

    fn prepare(&self, name: &str, sort: &str, template: Value) -> Result<Value> {
        let request = json!({
            "StackName": self.stack, "ChangeSetName": name, "ChangeSetType": sort,
            "TemplateBody": template.to_string(), "Tags": self.tags,
        });
        let arn = aws("cloudformation create-change-set", request)?["Id"].take();
        settled("cloudformation describe-change-set", json!({"ChangeSetName": arn}), "/Status")
    }

    fn ends_in(&self, status: &str) -> Result<()> {
        let described =
            settled("cloudformation describe-stacks", self.by_arn(), "/Stacks/0/StackStatus")?;
        shows(&described["Stacks"][0]["StackStatus"], &format!("\"{status}\""))
    }

    fn newest_event_of(&self, logical_id: &str) -> Result<Value> {
        let listed = aws("cloudformation describe-stack-events", self.by_arn())?;
        let mut events = listed["StackEvents"].as_array().into_iter().flatten();
        events.find(|it| it["LogicalResourceId"] == logical_id).cloned().context("it has no event")
    }
}
