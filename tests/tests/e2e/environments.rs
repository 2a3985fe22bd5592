//! `up` and `down`: the whole life of an environment, and who may touch it.

use nix::sys::signal::Signal;
use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, eventually};
use serde_json::json;

use crate::shop::*;
use crate::tool::{SOME_KINDS, tracked};
use crate::world::*;

/// `next_machine` is called before each command that changes something.
fn live_and_die(sandbox: &Sandbox, next_machine: impl Fn() -> String) {
    let quittance =
        |arguments: &str| sandbox.shell(&format!("{} quittance {arguments}", next_machine()));
    sandbox.shell("quittance keygen ci && quittance keygen manager").exits(0);
    sandbox.set("QUITTANCE_KEY", &sandbox.path("ci.pem").to_string_lossy());
    write_shop(sandbox, "", true);
    quittance("up shop --var v=1").exits(0).says("run shop-1: held, passed");
    assert_shop(sandbox, "shop-1", "1", true);
    let lasting = || {
        ["configmaps/fixed", "configmaps/settings", "configmaps/chart"].map(|it| uid(sandbox, it))
    };
    let (first, fixed) = (lasting(), read(sandbox, "configmaps/fixed"));
    let first_job = uid(sandbox, "jobs/migrate");

    quittance("up shop --var v=2").exits(0);
    assert_shop(sandbox, "shop-1", "2", true);
    assert_ne!(uid(sandbox, "jobs/migrate"), first_job);
    assert_eq!(quittance("outputs shop data.Url").exits(0).stdout, "https://example.com/2\n");

    // This revision drops things too, and they must stay because it fails.
    write_shop(sandbox, "", false);
    sandbox.write("broken", "");
    quittance("up shop --var v=3").exits(1).says("held, failed");
    assert_shop(sandbox, "shop-1", "3", true);

    sandbox.shell("rm broken").exits(0);
    quittance("up shop --var v=4").exits(0);
    assert_shop(sandbox, "shop-1", "4", false);
    assert_eq!(fate(&status(sandbox, "shop"), "/extra").0, "absent");

    write_shop(sandbox, "", true);
    let last = quittance("up shop --var v=5 --json").exits(0).json();
    assert_shop(sandbox, "shop-1", "5", true);
    assert_eq!((lasting(), read(sandbox, "configmaps/fixed")), (first, fixed));
    let outcomes =
        Vec::from_iter(last["revisions"].as_array().unwrap().iter().map(|it| &it["outcome"]));
    assert_eq!(outcomes, ["passed", "passed", "failed", "passed", "passed"]);
    assert_eq!(sandbox.shell("helm history shop -o json").json().as_array().unwrap().len(), 5);

    quittance("down shop").exits(0).says("closed, passed, clean");
    assert_clean(sandbox, "shop-1");
    quittance("down shop").exits(0).says("no open run");
    quittance("up shop --var v=6").exits(0).says("run shop-2: held");
    assert_shop(sandbox, "shop-2", "6", true);
    quittance("down shop").exits(0);
    assert_clean(sandbox, "shop-2");
}

#[test]
fn five_revisions_then_down_and_up_again() {
    let sandbox = sandbox(&[]);
    live_and_die(&sandbox, String::new);
    sandbox
        .quittance("report shop-1")
        .says("| Revision | 5 of the environment shop |")
        .says("| test | 3 | 3 | failed |");
    sandbox.quittance("report shop-1 --format html").says("<h2>History</h2>").says("v=3");
    let extra = sandbox.quittance("who extra-shop-1 --json").json();
    let stacks =
        extra.as_array().unwrap().iter().filter(|it| it["kind"] == "AWS::CloudFormation::Stack");
    assert_eq!(
        json!(Vec::from_iter(stacks.map(|it| [&it["revision"], &it["last_revision"]]))),
        json!([[1, 4], [5, 5]])
    );
    let story = sandbox.quittance("replay shop-1").says("the variable v changed").stdout;
    let line = story.lines().find(|it| it.contains("revision 4 began")).unwrap();
    let seq = line.split_whitespace().next().unwrap();
    let then = sandbox.quittance(&format!("replay shop-1 --until {seq} --json")).stdout;
    let then: serde_json::Value = serde_json::from_str(then.lines().last().unwrap()).unwrap();
    assert_eq!(
        (&then["history"]["revision"], fate(&then, "/extra").0),
        (&json!(4), "owned".into())
    );

    sandbox.quittance("verify --trust ci.pub").exits(0);
    sandbox
        .quittance("signoff shop-1 --key manager.pem --out bundle")
        .exits(0)
        .says("signs off revision 5");
    sandbox.quittance("verify --signoff bundle --trust manager.pub").exits(0);
}

#[test]
fn the_same_from_a_new_machine_each_time_through_the_table() {
    let (sandbox, count) = (crate::table::shared(sandbox(&[])), std::cell::Cell::new(0));
    live_and_die(&sandbox, || {
        let machine = format!("machine-{}", count.replace(count.get() + 1));
        format!(
            "mkdir {machine} && cp -R *.yaml chart {machine} && {{ [ ! -e broken ] || cp broken {machine}; }} && cd {machine} && QUITTANCE_HOST={machine}"
        )
    });
}

#[test]
fn a_changed_scope_is_refused_with_nothing_changed() {
    let sandbox = sandbox_with(FEW_KINDS, &[STACK, CONFIG]);
    sandbox.quittance("up e").exits(0);
    let head = status(&sandbox, "e")["head"].clone();
    sandbox.proxy.forget();
    sandbox
        .shell("AWS_ACCESS_KEY_ID=999999999999 quittance up e")
        .exits(2)
        .says("not 999999999999");
    sandbox.shell("AWS_REGION=eu-west-1 quittance up e").exits(2).says("not eu-west-1");
    let settings = [
        (FEW_KINDS.replace("main", "other"), "it has no cluster other"),
        (FEW_KINDS.replace("[NS]", "[default]"), "other `namespaces`"),
        (format!("{FEW_KINDS}\naws: {{exclusive: true}}"), "another `exclusive`"),
    ];
    for (settings, cause) in settings {
        write_run_file(&sandbox, "other.yaml", &settings, &[STACK, CONFIG]);
        sandbox.quittance("up e other.yaml").exits(2).says(cause).says("quittance down e");
    }
    sandbox.proxy.always("GET namespaces", Fault::replace(r#""uid":""#, r#""uid":"another-"#));
    sandbox.quittance("up e").exits(2).says("is not the one that these files");
    sandbox.proxy.heal();
    assert_eq!((status(&sandbox, "e")["head"].clone(), sandbox.proxy.changes()), (head, vec![]));

    // Files that no longer use AWS leave it in the scope, so that their stack can be pruned.
    write_run_file(&sandbox, "quittance.yaml", FEW_KINDS, &[CONFIG]);
    sandbox.quittance("up e --discard Queue").exits(0);
    assert_left(&sandbox, &["configmaps/settings"]);
}

#[test]
fn of_two_ups_at_once_one_exits_5() {
    each_at_once([false, true], |in_a_table| {
        let sandbox =
            sandbox(&[&command("wait", "echo >> ran; until [ -e go ]; do sleep 0.05; done", "")]);
        let sandbox = if in_a_table { crate::table::shared(sandbox) } else { sandbox };
        for revision in 1..=2 {
            sandbox.shell("rm -f go; : > codes").exits(0);
            let race = sandbox
                .spawn_shell("for i in 1 2; do (quittance up e; echo $? >> codes) & done; wait");
            eventually("one gives way", || !sandbox.read("codes").is_empty());
            sandbox.write("go", "");
            race.wait();
            assert_eq!(
                (sandbox.read("codes"), sandbox.read("ran").len()),
                ("5\n0\n".into(), revision)
            );
        }
        assert_eq!(sandbox.quittance("list --json").json().as_array().unwrap().len(), 1);
    });
}

#[test]
fn a_run_that_up_did_not_open_is_never_revised_or_taken_down() {
    let sandbox = sandbox(&[STACK]);
    sandbox.quittance("run --id rc-1 --keep").exits(0);
    sandbox.quittance("down rc").exits(2).says("never been an environment");
    sandbox.quittance("up rc").exits(0).says("run rc-2: held");
    sandbox.quittance("down rc").exits(0).says("run rc-2: closed");
    assert_left(&sandbox, &["stack/data-rc-1", "queue/data-rc-1"]);
    sandbox.quittance("up Pull/7").exits(2).says("is not a name");
}

#[test]
fn up_first_finishes_a_down_that_was_killed() {
    let sandbox = sandbox(&[STACK]);
    sandbox.quittance("up e").exits(0);
    sandbox.proxy.once("DeleteStack", Fault::KillBefore);
    sandbox.quittance("down e").was_killed();
    sandbox.quittance("up e").exits(0).says("run e-2: held");
    assert_left(&sandbox, &["stack/data-e-2", "queue/data-e-2"]);
}

#[test]
fn another_machine_goes_on_after_a_signal_but_not_after_a_kill() {
    let step = tracked(
        "make",
        "kubectl create configmap made-$V; touch started; [ -e go ] || sleep 600",
        "env: {V: '${{ vars.v }}'}",
    );
    let sandbox = crate::table::shared(sandbox_with(SOME_KINDS, &[&step]));
    let stop = |signal, v| {
        sandbox.shell("rm -f go started").exits(0);
        let running = sandbox.spawn(&format!("up e --var v={v}"));
        eventually("the command runs", || sandbox.path("started").exists());
        running.signal(signal);
        sandbox.write("go", "");
        running.wait()
    };
    stop(Signal::SIGINT, 1).exits(130).says("held, aborted");
    sandbox.shell("QUITTANCE_HOST=other quittance up e --var v=2").exits(0);
    assert_left(&sandbox, &["configmaps/made-2"]);

    stop(Signal::SIGKILL, 3).was_killed();
    sandbox
        .shell("QUITTANCE_HOST=other quittance up e --var v=4")
        .exits(2)
        .says("quittance waive e-1 'Quittance::Processes/make#3'");
    sandbox.quittance("up e --var v=4").exits(0);
    assert_left(&sandbox, &["configmaps/made-2", "configmaps/made-4"]);
}

#[test]
fn each_revisions_change_set_needs_its_own_approval() {
    let sandbox = with_stack("", "approvers: [manager.pub]", QUEUE_TEMPLATE);
    sandbox.quittance("keygen manager").exits(0);
    let approve = || sandbox.quittance("approve e data $(reviewed e) --key manager.pem").exits(0);
    sandbox.quittance("up e").exits(6);
    approve();
    sandbox.quittance("up e").exits(0).says("going on with revision 1");

    let with_group = |name: &str| {
        QUEUE_TEMPLATE.replace("Outputs:", &format!("  Logs: {{Type: AWS::Logs::LogGroup, Properties: {{LogGroupName: {name}}}}}\nOutputs:"))
    };
    sandbox.write("stack.yaml", &with_group("approved"));
    sandbox.quittance("up e").exits(6);
    approve();
    sandbox.write("stack.yaml", &with_group("newer"));
    sandbox.quittance("up e").exits(6);
    assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 1);
    approve();
    sandbox.quittance("resume e").exits(0);
    assert_left(&sandbox, &["stack/data-e-1", "queue/data-e-1", "log-group/newer"]);
    sandbox.quittance("down e").exits(0);
    assert_clean(&sandbox, "e-1");
}

#[test]
fn the_preview_example_works_as_its_workflow_runs_it() {
    let sandbox = crate::table::shared(sandbox(&[]));
    sandbox.copy_example("preview");
    sandbox.write("quittance.yaml", &format!("settle: 1s\n{}", sandbox.read("quittance.yaml")));
    let workflow = example_yaml("preview/workflow.yml");
    let job = &workflow["jobs"]["preview"];
    let step = |id: &str, version: &str| {
        let step = job["steps"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
        sandbox.write_bytes("step.sh", step["run"].as_str().unwrap());
        sandbox.shell(&format!("rm -rf .quittance; NAME=NS VERSION={version} GITHUB_OUTPUT=output GITHUB_STEP_SUMMARY=summary bash -e step.sh")).exits(0)
    };
    let image = |plural: &str, name: &str| {
        let group = if plural == "jobs" { "batch" } else { "apps" };
        let object = crate::tool::object(
            &sandbox,
            &format!("/apis/{group}/v1/namespaces/preview-NS-1/{plural}/{name}"),
        );
        object["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    };
    for (id, version) in [("up", "aaa"), ("up", "bbb"), ("url", ""), ("summary", ""), ("reap", "")]
    {
        step(id, version);
    }
    let images = [image("deployments", "web"), image("jobs", "migrate"), image("jobs", "seed")];
    assert_eq!(images, ["example.com/shop:bbb", "example.com/shop:bbb", "example.com/shop:aaa"]);
    assert_eq!(
        sandbox.read("output"),
        sandbox.fill("site_Url=https://preview-NS-1.preview.example.com\n")
    );
    assert_eq!(job["outputs"]["url"], "${{ steps.url.outputs.site_Url }}");
    assert!(sandbox.read("summary").contains("| seed | kubernetes | passed in revision 1 |"));
    step("down", "").says("closed, passed, clean");

    step("up", "ccc");
    sandbox.quittance("extend NS 1ms").exits(0);
    step("reap", "").says("closed, passed, clean");
    assert_clean(&sandbox, &sandbox.fill("NS-2"));
    for run in ["NS-1", "NS-2"] {
        assert_eq!(
            sandbox.cluster.get(&sandbox.fill(&format!("/api/v1/namespaces/preview-{run}"))),
            None
        );
    }
}

#[test]
fn after_a_kill_a_command_that_passed_runs_again_unless_the_checkout_shows_no_change() {
    let commit =
        "git init -q; git add .; git -c user.name=ci -c user.email=ci@example.com commit -qm all";
    each_at_once([("true", "ran\nran\n"), (commit, "ran\n")], |(prepare, expected)| {
        let sandbox = sandbox_with(FEW_KINDS, &[&command("deploy", "echo ran >> ran", ""), CONFIG]);
        sandbox.write(".gitignore", "home");
        sandbox.shell(prepare).exits(0);
        sandbox.proxy.once("PATCH configmaps", Fault::KillBefore);
        sandbox.quittance("up e").was_killed();
        sandbox.quittance("up e").exits(0);
        assert_eq!(sandbox.read("ran"), expected);
    });
}

#[test]
fn a_name_that_is_also_an_id_is_pointed_out() {
    let sandbox = sandbox(&[&command("nothing", "true", "")]);
    sandbox.shell("quittance up rc && quittance up rc-1").exits(0);
    sandbox.quittance("status rc-1").says("run rc-1: held").says("give rc-1-1");
    sandbox.quittance("status rc-1-1").never_says("is taken as");
}
