//! `outputs`, read by people, shells and GitHub.

use quittance_lab::Sandbox;
use serde_json::json;

use crate::world::*;

const HOSTILE: [&str; 5] = [
    "https://a.example/b?c=1&d=2",
    "it's $(touch pwned) `touch pwned`; \\",
    "~/x:~",
    "",
    "one\rtwo",
];
const LINES: &str = "one\ninjected=yes'; touch pwned; '\nEOF";

fn with_outputs() -> Sandbox {
    let give = "\n  - {id: 1st-app, command: {run: 'cat given > $QUITTANCE_OUTPUT; echo dsn=db://$TOKEN@host >> $QUITTANCE_OUTPUT', env: {TOKEN: '${{ secrets.TOKEN }}'}}}";
    let sandbox = sandbox_with("aws: {kinds: ['AWS::SQS::Queue']}", &[STACK, give]);
    let template = json!({"Resources": {"Q": {"Type": "AWS::SQS::Queue"}}, "Outputs": {"Lines": {"Value": LINES}, "Url": {"Value": "https://a.example/x"}}});
    sandbox.write("stack.yaml", &template.to_string());
    sandbox.write(
        "given",
        &String::from_iter((0..).zip(HOSTILE).map(|(n, it)| format!("v{n}={it}\n"))),
    );
    sandbox.set("TOKEN", "hunter2-hunter2");
    sandbox.quittance("up e").exits(0);
    sandbox
}

#[test]
fn every_form_gives_the_values_and_none_a_secret() {
    let sandbox = with_outputs();
    let journal = || std::fs::read(sandbox.path(".quittance/runs/e-1.journal")).unwrap();
    let before = journal();
    for format in ["text", "json", "env", "github"] {
        sandbox
            .quittance(&format!("outputs e --format {format}"))
            .exits(0)
            .says("https://a.example/x")
            .never_says("hunter2");
    }
    assert_eq!(
        sandbox.shell("quittance-audit outputs e-1 data.Lines").stdout,
        format!("{LINES}\n")
    );
    assert_eq!(sandbox.quittance("outputs e --json").json(), status(&sandbox, "e")["outputs"]);
    assert_eq!(status(&sandbox, "e")["outputs"]["1st-app"]["dsn"], "db://<secret:TOKEN>@host");
    sandbox.quittance("outputs e 1st-app.dsn").exits(2).says("holds a secret");
    sandbox.quittance("outputs e data.url").exits(2).says("data.Url");
    assert_eq!(journal(), before);

    let env = sandbox.quittance("outputs e --format env").says("dsn holds a secret").stdout;
    assert!(
        env.lines().count() == 7
            && env.contains("data_Url=https://a.example/x\n")
            && !env.contains('\r')
    );
    sandbox.write_bytes("env", env);
    let names = String::from_iter((0..5).map(|n| format!(r#" "$_1st_app_v{n}""#)));
    let read = sandbox
        .shell(&format!(r#"bash -uc '. ./env; printf "%s|"{names} "$data_Lines"'"#))
        .exits(0);
    assert_eq!(read.stdout, format!("{}|{LINES}|", HOSTILE.join("|")));
    sandbox.shell("sh -c '. ./env; [ -z \"$injected\" ]'").exits(0);
    assert!(!sandbox.path("pwned").exists());

    let block = sandbox.quittance("outputs e data.Lines --format github").stdout;
    let (end, rest) = block.strip_prefix("data_Lines<<").unwrap().split_once('\n').unwrap();
    assert_eq!(rest, format!("{LINES}\n{end}\n"));
    sandbox.quittance("outputs e --format github").says(&format!("_1st_app_v0={}\n", HOSTILE[0]));
}

#[test]
fn two_outputs_never_share_a_variable_and_a_failed_revision_keeps_the_last_ones() {
    let sandbox = sandbox(&[&command("app", "cat given > $QUITTANCE_OUTPUT", "")]);
    sandbox.write("given", "a.b=1\na-b=2");
    sandbox.quittance("up e").exits(0);
    sandbox.quittance("outputs e --format env").exits(2).says("would both be app_a_b");
    sandbox.shell("rm given; quittance up e").exits(1);
    assert_eq!(sandbox.quittance("outputs e app.a.b").exits(0).stdout, "1\n");
}
