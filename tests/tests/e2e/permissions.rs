//! The published policy, which the lab enforces in every test, and the example workflow's credentials.

use quittance_lab::proxy::Fault;
use serde_json::json;

use crate::world::*;

#[test]
fn the_policy_has_the_actions_that_calls_only_imply() {
    let template = format!(
        "Parameters:\n  Size: {{Type: 'AWS::SSM::Parameter::Value<String>', Default: /size}}{QUEUE_TEMPLATE}"
    );
    for (withheld, code) in
        [("nothing", 0), ("cloudformation:ListStacks", 3), ("ssm:GetParameters", 1)]
    {
        let sandbox = with_stack("", "", &template);
        sandbox.aws.json(
            "ssm",
            "PutParameter",
            &json!({"Name": "/size", "Type": "String", "Value": "1"}),
        );
        sandbox.proxy.harsh().withhold(withheld);
        let ran = sandbox.quittance("run").exits(code);
        assert_eq!(ran.to_string().contains(withheld), code != 0, "{ran}");
    }
}

#[test]
fn the_example_workflow_renews_its_credentials_for_as_long_as_the_job_runs() {
    let [workflow, action] = ["github-actions.yml", "setup-action.yml"].map(example_yaml);
    let steps = action["runs"]["steps"].as_array().unwrap();
    let script =
        steps.iter().find(|it| it["id"] == "credentials").unwrap()["run"].as_str().unwrap();
    let sandbox = sandbox(&[STACK]);
    sandbox.quittance("run --id r --keep").exits(0);

    // These stand in for GitHub's token service, and make each wait short. The loop ends with the test.
    sandbox.write("bin/curl", "#!/bin/sh\necho \"token-$(date +%s%N)\"");
    sandbox.write("bin/jq", "#!/bin/sh\ncat");
    sandbox.write("bin/sleep", "#!/bin/sh\n/bin/sleep 0.05; [ -e \"$RUNNER_TEMP/step.sh\" ]");
    sandbox.write("step.sh", script);
    let run_step =
        "chmod +x bin/* && RUNNER_TEMP=$PWD GITHUB_ENV=env PATH=\"$PWD/bin:$PATH\" bash -e step.sh";
    sandbox.shell(run_step).exits(0);
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].iter().for_each(|name| sandbox.unset(name));
    sandbox
        .read("env")
        .lines()
        .filter_map(|it| it.split_once('='))
        .for_each(|(name, value)| sandbox.set(name, value));
    sandbox.set("AWS_ROLE_ARN", workflow["env"]["AWS_ROLE_ARN"].as_str().unwrap());

    // Each session is as good as over when it starts.
    let tokens = std::sync::Arc::new(std::sync::Mutex::new(std::collections::BTreeSet::new()));
    let (account, seen) = (sandbox.aws.account.clone(), tokens.clone());
    sandbox.proxy.rule(move |call| {
        seen.lock().unwrap().insert(call.field("WebIdentityToken")?);
        let expiry = quittance_ledger::Time::now() + std::time::Duration::from_secs(1);
        Some(Fault::Reply(200, format!(
            "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>{account}</AccessKeyId>\
            <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>{expiry}</Expiration>\
            </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
        )))
    });
    sandbox.proxy.once("DeleteStack", Fault::Delay(std::time::Duration::from_secs(2)));
    sandbox.quittance("teardown r").exits(0);
    assert!(tokens.lock().unwrap().len() > 1);
    assert_clean(&sandbox, "r");
}
