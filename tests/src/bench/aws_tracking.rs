//! What the gateway adds to a tool's calls to AWS, and how the run's own work grows.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use quittance_lab::{Sandbox, checkout, tool};

use super::{race, seconds, target};

const APPLY: &str = "tofu apply -input=false -auto-approve";
const READS: usize = 1000;
const READING: &str = "import boto3, time
sqs = boto3.client('sqs', region_name='us-east-1')
sqs.list_queues()
began = time.perf_counter()
for _ in range(COUNT):
    sqs.list_queues()
print(time.perf_counter() - began, file=open('took', 'w'))";
const MAKING: &str = "import boto3, concurrent.futures
sns, sqs, ssm, iam = (boto3.client(it, region_name='us-east-1') for it in ('sns', 'sqs', 'ssm', 'iam'))
def make(number):
    sns.create_topic(Name=f't{number}')
    sqs.create_queue(QueueName=f'q{number}')
    ssm.put_parameter(Name=f'p{number}', Type='String', Value='v')
    iam.create_role(RoleName=f'r{number}', AssumeRolePolicyDocument='{}')
list(concurrent.futures.ThreadPoolExecutor(10).map(make, range(COUNT // 4)))";
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn write_run_file(sandbox: &Sandbox, script: &str) {
    sandbox.write(
        "quittance.yaml",
        &format!("{{name: bench, steps: [{{id: app, command: {{run: {script}}}}}]}}"),
    );
}

pub fn measure(new_sandbox: impl Fn() -> Sandbox) -> Result<()> {
    let with_python = |program: &str, count: usize| {
        let (sandbox, line) =
            (new_sandbox(), format!("{}/python program.py", tool("boto3").display()));
        sandbox.write("program.py", &program.replace("COUNT", &count.to_string()));
        write_run_file(&sandbox, &line);
        (sandbox, line)
    };
    println!("Read from AWS {READS} times with boto3");
    let (sandbox, line) = with_python(READING, READS);
    let reading = |line: &str| {
        sandbox.shell(line).exits(0);
        sandbox.read("took").trim().parse::<f64>().expect("it is a number")
    };
    let [tracked, direct] = race([
        ("tracked", &mut || reading("quittance run")),
        ("by itself", &mut || reading(&line)),
    ]);
    target("milliseconds more for each read", (tracked - direct) * 1000.0 / READS as f64, ..=2.0);

    measure_opentofu(&new_sandbox);

    println!("Create resources with boto3, and tear them down");
    let [few, many] = [200, 2000].map(|count| own_cpu(&with_python(MAKING, count).0, count));
    target("Quittance's own CPU for ten times as many", many? / few?, ..=12.0);
    Ok(())
}

fn measure_opentofu(new_sandbox: &impl Fn() -> Sandbox) {
    let (mut teardowns, mut destroys) = (Vec::new(), Vec::new());
    let deploy = |up: &str, down: &str, times: &mut Vec<f64>| {
        let sandbox = new_sandbox();
        sandbox.add_opentofu();
        write_run_file(&sandbox, APPLY);
        let source = checkout().join("tests/programs/aws/tofu-100/main.tf");
        sandbox.shell(&format!("cp '{}' . && tofu init", source.display())).exits(0);
        let time = seconds(|| sandbox.shell(up).exits(0).says("100 added"));
        times.push(seconds(|| sandbox.shell(down).exits(0)));
        time
    };
    println!("Apply 100 resources with OpenTofu");
    let [tracked, direct] = race([
        ("quittance run --keep", &mut || {
            deploy("quittance run --id r --keep", "quittance teardown r", &mut teardowns)
        }),
        ("tofu apply by itself", &mut || {
            deploy(APPLY, &format!("{APPLY} -destroy"), &mut destroys)
        }),
    ]);
    target("tracked against OpenTofu by itself", tracked / direct, ..=1.15);
    let next = |times: &mut Vec<f64>| times.pop().expect("each round has one");
    let [ours, theirs] = race([
        ("quittance teardown", &mut || next(&mut teardowns)),
        ("tofu destroy", &mut || next(&mut destroys)),
    ]);
    target("teardown with proof against `tofu destroy`", ours / theirs, ..=1.0);
}

/// Returns the seconds of CPU that a run takes, without those of its command.
fn own_cpu(sandbox: &Sandbox, count: usize) -> Result<f64> {
    let mut child = sandbox
        .command("quittance")
        .arg("run")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let mut ended = Ok(nix::sys::wait::WaitStatus::StillAlive);
    let time = seconds(|| {
        ended = waitid(
            Id::Pid(Pid::from_raw(child.id() as i32)),
            WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT,
        )
    });
    let status = ended.map(|_| std::fs::read_to_string(format!("/proc/{}/stat", child.id())))??;
    ensure!(
        child.wait()?.success() && sandbox.proxy.count("DeleteRole") == count / 4,
        "the run failed"
    );
    let ticks = status
        .rsplit_once(')')
        .context("the status has a name")?
        .1
        .split_whitespace()
        .skip(11)
        .take(2);
    let cpu = ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_PER_SECOND;
    println!("  {:44} {time:8.3} s, {cpu:.2} s of its own CPU", format!("{count} resources"));
    Ok(cpu)
}
