//! `who`, given what a console shows, and after a scan of the account.

use quittance_lab::Sandbox;

use crate::world::*;

fn holders(sandbox: &Sandbox, clue: &str) -> Vec<String> {
    let found = sandbox.quittance(&format!("who '{clue}' --json")).exits(0).json();
    let row = |it: &serde_json::Value| {
        format!("{} {}", it["run"].as_str().unwrap(), it["kind"].as_str().unwrap())
    };
    found.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn it_takes_an_arn_a_url_an_id_a_name_or_a_mark() {
    let sandbox = sandbox(&[]);
    sandbox.add_tools("awscli");
    let script = "export AWS_DEFAULT_OUTPUT=text
        aws sqs create-queue --queue-name orders > queue
        aws sns create-topic --name news > topic
        aws ec2 allocate-address --query AllocationId > address
        aws logs create-log-group --log-group-name /shop/api
        aws iam create-role --role-name worker --assume-role-policy-document {}
        kubectl create deployment web-api --image=nginx
        aws s3 mb s3://NS-assets
        kubectl create configmap settings";
    sandbox.write("make.sh", script);
    sandbox.set("GITLAB_USER_LOGIN", "deployer");
    sandbox.quittance("up pr-7 --name shop -- sh -e make.sh").exits(0);
    let read = |file: &str| sandbox.read(file).trim().to_owned();
    let label = |name: &str| {
        let object =
            sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS/configmaps/settings"));
        object.unwrap()["metadata"]["labels"][name].as_str().unwrap().to_owned()
    };
    let console = "https://us-east-1.console.aws.amazon.com";
    for (clue, kind) in [
        (read("queue"), "AWS::SQS::Queue"),
        ("https://sqs.us-east-1.amazonaws.com/ACCOUNT/orders".into(), "AWS::SQS::Queue"),
        ("arn:aws:sqs:us-east-1:ACCOUNT:orders".into(), "AWS::SQS::Queue"),
        (
            format!(
                "{console}/sqs/v3/home?region=us-east-1#/queues/https%3A%2F%2Fsqs.us-east-1.amazonaws.com%2F{}%2Forders",
                sandbox.aws.account
            ),
            "AWS::SQS::Queue",
        ),
        (read("topic"), "AWS::SNS::Topic"),
        (" news ".into(), "AWS::SNS::Topic"),
        (read("address"), "AWS::EC2::EIP"),
        ("arn:aws:logs:us-east-1:ACCOUNT:log-group:/shop/api:*".into(), "AWS::Logs::LogGroup"),
        (
            format!(
                "{console}/cloudwatch/home?region=us-east-1#logsV2:log-groups/log-group/$252Fshop$252Fapi"
            ),
            "AWS::Logs::LogGroup",
        ),
        ("s3://NS-assets/index.html".into(), "AWS::S3::Bucket"),
        ("https://NS-assets.s3.us-east-1.amazonaws.com/".into(), "AWS::S3::Bucket"),
        (
            "https://console.aws.amazon.com/iam/home#/roles/details/worker?section=tags".into(),
            "AWS::IAM::Role",
        ),
        ("arn:aws:iam::ACCOUNT:role/worker".into(), "AWS::IAM::Role"),
        ("pod/web-api-65fdbf8545-zhwv6".into(), "Deployment.apps"),
        ("cm/settings".into(), "ConfigMap"),
        ("configmap/settings".into(), "ConfigMap"),
        (label("quittance/claim"), "ConfigMap"),
    ] {
        assert_eq!(holders(&sandbox, &clue), [format!("pr-7-1 {kind}")], "{clue}");
    }
    assert_eq!(holders(&sandbox, &format!("quittance:run={}", label("quittance/run"))).len(), 8);
    sandbox.quittance("who news").says("run pr-7-1 is a release of shop, deployed by deployer");
    for namesake in [
        "arn:aws:sqs:eu-west-1:ACCOUNT:orders",
        "arn:aws:sqs:us-east-1:123456789012:orders",
        "arn:aws:sns:us-east-1:ACCOUNT:orders",
        "arn:aws:sqs:us-east-1:ACCOUNT:orders.fifo",
        "arn:aws:logs:us-east-1:ACCOUNT:log-group:/prod/shop/api",
        "arn:aws:s3:::NS-assets.example.com",
        "arn:aws:s3:::other/NS-assets",
        "arn:aws:iam::ACCOUNT:user/worker",
        "https://console.aws.amazon.com/iam/home#/users/details/worker",
        "configmapping/settings",
        "secret/settings",
        "",
    ] {
        assert_eq!(holders(&sandbox, namesake), [""; 0], "{namesake}");
    }
}

#[test]
fn a_scan_of_the_account_changes_no_metric_and_who_names_the_marked_run() {
    let unseen = untracked("make", &format!("{}; touch ready; sleep 20", make_marked("unseen")));
    let sandbox = sandbox_with(FEW_KINDS, &[CONFIG]);
    write_run_file(&sandbox, "dying.yaml", FEW_KINDS, &[&unseen]);
    write_run_file(&sandbox, "scan.yaml", &format!("{FEW_KINDS}\nexpires_after: 1ms"), &[]);
    sandbox.quittance("up pr-7").exits(0);
    kill_when_ready(&sandbox, "run dying.yaml --id dead");
    let metrics = || sandbox.quittance("list --format prometheus").exits(0).stdout;
    let before = metrics();
    sandbox.quittance("prove --account scan.yaml").exits(3);
    assert_eq!(metrics(), before);
    sandbox.quittance("reap").says("no run is due");
    sandbox.quittance("list").says("account scan, residue").never_says("stuck");
    assert_eq!(holders(&sandbox, "settings"), ["pr-7-1 ConfigMap"]);
    assert_eq!(holders(&sandbox, "unseen"), ["dead ConfigMap"]);
}
