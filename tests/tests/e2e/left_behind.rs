//! The log groups and parameters that a stack's members make as they run.

use serde_json::json;

use crate::world::*;

const FUNCTION: &str = "
Resources:
  Function: {Type: AWS::Lambda::Function, Properties: {FunctionName: fn, Runtime: python3.12, Handler: a.b, Role: role, Code: {ZipFile: x}}}";

#[test]
fn a_functions_log_group_goes_even_if_it_comes_back_during_settle() {
    let sandbox = with_stack("settle: 8s", "", FUNCTION);
    sandbox.quittance("run --id r --keep").exits(0);
    log_group(&sandbox.aws, "/aws/lambda/fn");
    let mut running = sandbox.spawn("teardown r -v");
    running.await_line("absent: AWS::Logs::LogGroup");
    log_group(&sandbox.aws, "/aws/lambda/fn");
    running.wait().exits(0);
    assert_eq!(sandbox.proxy.count("DeleteLogGroup"), 2);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_log_group_from_outside_the_functions_lifetime_is_not_deleted() {
    let sandbox = with_stack("", "", FUNCTION);
    log_group(&sandbox.aws, "/aws/lambda/fn");
    next_second();
    sandbox.quittance("run --id r").exits(0);
    sandbox.aws.json("logs", "DeleteLogGroup", &json!({"logGroupName": "/aws/lambda/fn"}));
    (0..2).for_each(|_| next_second());
    log_group(&sandbox.aws, "/aws/lambda/fn");
    sandbox.quittance("prove r").exits(3).says("it was created after");
    sandbox.quittance("teardown r").exits(3);
    assert_eq!(sandbox.proxy.count("DeleteLogGroup"), 0);
}

#[test]
fn parameters_written_under_ssm_paths_during_the_run_go_after_the_stack() {
    let sandbox = with_stack("", "ssm_paths: [/app]", QUEUE_TEMPLATE);
    let put = |name: &str| {
        sandbox.aws.json(
            "ssm",
            "PutParameter",
            &json!({"Name": name, "Type": "String", "Value": "v", "Overwrite": true}),
        )
    };
    put("/app/older");
    next_second();
    sandbox.quittance("run --id r --keep").exits(0);
    (0..12).for_each(|index| _ = put(&format!("/app/deep/{index}")));
    ["/app/older", "/apple"].iter().for_each(|name| _ = put(name));
    sandbox.quittance("teardown r").exits(0);
    assert_order(&sandbox, "DeleteStack", "DeleteParameter");
    assert_left(&sandbox, &["parameter//app/older", "parameter//apple"]);
}
