//! Canaries that are echoed everywhere appear nowhere.

use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;

use crate::world::*;

const FROM_ENVIRONMENT: &str = "canary/one+\"A9xQ\"";
const IN_A_SECRET: &str = "canary-two-Zk47pL";

fn assert_no_canary(sandbox: &Sandbox, printed: &str) {
    let reports = ["md", "html", "json", "junit"]
        .map(|format| sandbox.quittance(&format!("report r --format {format}")).exits(0).stdout);
    let files = walkdir::WalkDir::new(sandbox.path(".quittance"))
        .into_iter()
        .map(Result::unwrap)
        .filter(|it| it.file_type().is_file());
    let stored = files
        .map(|file| String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).into_owned());
    for text in stored.chain(reports).chain([printed.into()]) {
        for form in [
            "A9xQ".into(),
            "Zk47pL".into(),
            BASE64_STANDARD.encode(FROM_ENVIRONMENT),
            BASE64_STANDARD.encode(IN_A_SECRET),
        ] {
            assert!(!text.contains(&form), "{form} is in {text}");
        }
    }
}

fn with_secrets(steps: &[&str]) -> Sandbox {
    let sandbox = sandbox_with(
        &format!("request_timeout: 3s\naws: {{kinds: [AWS::SQS::Queue]}}\n{FEW_KINDS}"),
        steps,
    );
    sandbox.set("PASSWORD", FROM_ENVIRONMENT);
    let secret = format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, data: {{a: {}}}}}",
        BASE64_STANDARD.encode(IN_A_SECRET)
    );
    sandbox.write("config.yaml", &secret);
    sandbox
}

fn echo() -> String {
    format!(
        "{FROM_ENVIRONMENT} {IN_A_SECRET} {} {}",
        BASE64_STANDARD.encode(FROM_ENVIRONMENT),
        BASE64_STANDARD.encode(IN_A_SECRET)
    )
}

#[test]
fn canaries_in_parameters_outputs_items_logs_checks_and_errors_are_masked() {
    let steps = r#"
  - {id: data, stack: {name: data, template: stack.yaml, parameters: {Password: "${{ secrets.PASSWORD }}"}}}
  - {id: queue, queue: {table: jobs, key: {job_id: r}, item: {password: "${{ secrets.PASSWORD }}"}, wait: false}}
  - {id: read, check: {kubernetes: {kind: Secret, name: s}, assert: ["size(items[0].data.a) > 0"]}}
  - id: echo
    command:
      env: {ECHOED: "${{ steps.data.outputs.Echo }}", DIRECT: "${{ secrets.PASSWORD }}"}
      run: |
        test "$ECHOED" = "$DIRECT"
        echo "$DIRECT"; printf %s "$DIRECT" | base64; kubectl get secret s -o yaml >&2
        printf 'user:%s' "$DIRECT" | base64; echo "out=$DIRECT" >> "$QUITTANCE_OUTPUT""#;
    let sandbox = with_secrets(&[CONFIG, steps, JOB]);
    sandbox.aws.create_table("jobs");
    sandbox.write("stack.yaml", "Parameters: {Password: {Type: String}}\nResources: {Q: {Type: AWS::SQS::Queue}}\nOutputs: {Echo: {Value: !Ref Password}}");
    sandbox.proxy.always("POST jobs", Fault::Error(422, "Invalid", echo()));
    let ran = sandbox
        .quittance("run --id r")
        .exits(1)
        .says("step echo passed")
        .says("Invalid: <secret:PASSWORD>");
    assert!(
        !ran.stderr.contains(&BASE64_STANDARD.encode(format!("user:{FROM_ENVIRONMENT}"))[8..24]),
        "{ran}"
    );
    assert_no_canary(&sandbox, &ran.to_string());
}

#[test]
fn a_process_that_lacks_a_secret_records_codes_and_no_free_text() {
    for loss in ["unset PASSWORD", "rm config.yaml"] {
        let sandbox = with_secrets(&[
            CONFIG,
            "\n  - {id: use, command: {run: 'true', env: {A: '${{ secrets.PASSWORD }}'}}}",
        ]);
        sandbox.quittance("run --id r --keep").exits(0);
        sandbox.proxy.always("DELETE secrets", Fault::Error(403, "Forbidden", echo()));
        let ran = sandbox
            .shell(&format!("{loss}; quittance teardown r"))
            .exits(3)
            .says("Forbidden: (text withheld");
        assert_no_canary(&sandbox, &ran.to_string());
    }
}

#[test]
fn a_public_report_has_no_account_id_arn_or_endpoint() {
    let check = "\n  - {id: read, timeout: 1s, check: {http: {url: '${{ vars.url }}/x'}, assert: [\"vars.url == 'https://api.internal.example'\"]}}";
    let sandbox = sandbox_with("vars: {url: }", &[STACK, CONFIG, check]);
    sandbox.write("stack.yaml", "Resources:\n  Bucket: {Type: AWS::S3::Bucket, DeletionPolicy: Retain, Properties: {BucketName: data-ACCOUNT}}\n  Topic: {Type: AWS::SNS::Topic}");
    sandbox.proxy.on(|call| call.path == "/x", 0..i32::MAX, Fault::Reply(200, "{}".into()));
    sandbox.quittance(&format!("run --id r --var url={}", sandbox.proxy.aws_url)).exits(3);
    sandbox
        .quittance("report r --format json")
        .says(&sandbox.aws.account)
        .says("arn:")
        .says("127.0.0.1");
    for format in ["md", "html", "json", "junit"] {
        let report = sandbox
            .quittance(&format!("report r --public --format {format}"))
            .exits(0)
            .says("residue");
        report
            .never_says(&sandbox.aws.account)
            .never_says("arn:")
            .never_says("127.0.0.1")
            .never_says("internal.example");
    }
}
