//! Twenty independent stacks up and down, straight against the emulator.

use quittance_lab::{Lab, Sandbox};

use super::{race, seconds, target};

const CLI: &str = "seq 20 | xargs -P4 -I{} aws cloudformation deploy --stack-name s{} --template-file stack.yaml && \
    seq 20 | xargs -P4 -I{} sh -c 'aws cloudformation delete-stack --stack-name s{} && aws cloudformation wait stack-delete-complete --stack-name s{}'";

pub fn measure(lab: &Lab, sandbox: &Sandbox) {
    sandbox.set("AWS_ENDPOINT_URL", &lab.aws_url);
    sandbox.add_tools("awscli");
    sandbox.write("stack.yaml", "Resources: {Queue: {Type: AWS::SQS::Queue}}");
    let steps = (0..20).map(|it| {
        format!("  - {{id: s{it}, needs: [], stack: {{name: s{it}, template: stack.yaml}}}}\n")
    });
    sandbox.write("quittance.yaml", &format!("name: bench\nsteps:\n{}", steps.collect::<String>()));
    let timed = |line: &str| {
        let time = seconds(|| sandbox.shell(line).exits(0));
        assert_eq!(sandbox.aws.contents(), [""; 0]);
        time
    };
    println!("20 independent stacks up and down");
    let [ours, cli] = race([
        ("quittance run", &mut || timed("quittance run")),
        ("AWS CLI, four at a time", &mut || timed(CLI)),
    ]);
    target("times as fast as the AWS CLI", cli / ours, 5.0..);
}
