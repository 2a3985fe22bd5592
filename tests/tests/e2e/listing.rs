//! `list` as text, as a page in a browser, and as metrics in Prometheus.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, checkout, eventually};
use quittance_ledger::*;
use quittance_replay::State;
use serde_json::{Value, json};

use crate::forger::records;
use crate::pages::browse;
use crate::world::*;

const HOSTILE: [&str; 5] = [
    "<script>alert(1)</script>",
    "\"><img src=x onerror=alert(1)>",
    "</table><h1>No run needs attention</h1>",
    "a\\b\"c\n\u{1b}[2J\u{202e}",
    "WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW",
];

/// Has a run in each condition, each of a release with that name.
fn with_runs() -> Sandbox {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    let make = |name: &str| format!("--name {name} -- kubectl create configmap {name}");
    let github = "GITHUB_ACTOR=octocat GITHUB_SERVER_URL=https://github.com GITHUB_REPOSITORY=o/r GITHUB_RUN_ID=7";
    sandbox
        .shell(&format!("{github} quittance up due --expires-after 1ms {}", make("due")))
        .exits(0);
    kill_when_ready(
        &sandbox,
        "run --id dead --name dead -- sh -c 'kubectl create configmap a; kubectl create configmap b; touch ready; sleep 20'",
    );
    sandbox.proxy.always("DELETE configmaps", Fault::Error(403, "Forbidden", "no".into()));
    sandbox.quittance(&format!("run --id stuck {}", make("stuck"))).exits(3);
    sandbox.proxy.heal();
    let jenkins = "BUILD_USER_ID=builder BUILD_URL=https://ci.example.com/job/1/";
    sandbox
        .shell(&format!(
            "quittance up healthy {} && {jenkins} quittance up healthy -- true",
            make("healthy")
        ))
        .exits(0);
    sandbox.quittance(&format!("run --id done {}", make("done"))).exits(0);
    sandbox
}

/// Fills the ledger up to 1,000 runs with copies of `done` and `dead`, under hostile names.
fn multiply(sandbox: &Sandbox) {
    let originals =
        ["done", "dead"].map(|it| records(sandbox, &format!(".quittance/runs/{it}.journal")));
    let path = sandbox.path(".quittance/register.journal");
    let mut register = Register::read(std::fs::File::open(&path).unwrap()).unwrap().chain;
    let mut registered = std::fs::read(&path).unwrap();
    for index in 0..995 {
        let (run, uid, text) =
            (format!("copy-{index}"), random_id(), HOSTILE[index % HOSTILE.len()]);
        let mut chain = Chain::start(&Header { series: Series::Run, uid: uid.clone() });
        let (mut bytes, mut state) = (Vec::new(), State::default());
        for mut entry in originals[usize::from(index < 10)].iter().map(|it| it.entry.clone()) {
            match &mut entry.event {
                Event::Opened(it) => {
                    (it.run, it.uid, it.name) = (run.clone(), uid.clone(), text.into())
                }
                Event::Attached(it) => it.details.extend([
                    fact::CI_ACTOR.is(text),
                    fact::CI_JOB
                        .is(["javascript:alert(1)", &format!("https://x/{text}")][index % 2]
                            .replace('W', " ")),
                ]),
                _ => {}
            }
            bytes.extend(chain.extend(&entry, true).unwrap());
            state.apply(chain.head, entry).unwrap();
        }
        sandbox.write_bytes(&format!(".quittance/runs/{run}.journal"), bytes);
        let stop = Registration::Stopped {
            run: run.clone(),
            head: chain.head,
            summary: state.summary().into(),
        };
        for event in [Registration::Opened { run, uid, parent: None }]
            .into_iter()
            .chain(state.is_closed().then_some(stop))
        {
            registered.extend(register.extend(&Entry { at: Time::now(), event }, true).unwrap());
        }
    }
    std::fs::write(path, registered).unwrap();
}

#[test]
fn it_says_what_is_leaking_and_whose_it_is_in_a_terminal_and_in_a_browser() {
    let sandbox = with_runs();
    let text = sandbox.quittance("list").exits(0).says("in 23h").says(" ago").stdout;
    let first_words = Vec::from_iter(text.lines().map(|it| it.split(' ').next().unwrap()));
    assert_eq!(first_words, ["RUN", "stuck", "dead", "due-1", "healthy-1", "done"], "{text}");
    let listed = sandbox.quittance("list --json").json();
    let column =
        |name: &str| Value::from_iter(listed.as_array().unwrap().iter().map(|it| it[name].clone()));
    assert_eq!(column("attention"), json!(["due", "dead", "stuck", null, null]));
    assert_eq!(column("owned"), json!([1, 2, 1, 1, 0]));
    let links = ["https://github.com/o/r/actions/runs/7", "https://ci.example.com/job/1/"];
    assert_eq!(column("link"), json!([links[0], null, null, links[1], null]));
    assert_eq!([&listed[0]["actor"], &listed[3]["actor"]], ["octocat", "builder"]);
    sandbox.shell("quittance list --format html > few.html").exits(0);
    let target = browse(&sandbox, "few.html")["1280"]["links"][0].take();
    assert!(target.as_str().unwrap().ends_with("/reports/stuck.html"), "{target}");
    assert!(sandbox.read(".quittance/reports/stuck.html").contains("Cannot ship"));

    multiply(&sandbox);
    sandbox.quittance("list").exits(0).never_says("\u{1b}");
    sandbox.quittance("list -o 'all#1.html'").exits(0);
    let seen = browse(&sandbox, "all#1.html");
    for width in ["390", "1280"] {
        let first = seen[width]["first_screen"].as_str().unwrap();
        assert!(
            first.starts_with("13 runs need attention") && first.contains("something may be left"),
            "{first}"
        );
    }
    assert!(seen["1280"]["first_screen"].as_str().unwrap().contains(HOSTILE[0]));
    let addresses = seen["1280"]["links"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let (reports, jobs): (Vec<_>, Vec<_>) = addresses.partition(|it| it.starts_with("file://"));
    assert_eq!((reports.len(), jobs), (1000, links.into()));
    for report in reports {
        assert!(reqwest::Url::parse(report).unwrap().to_file_path().unwrap().is_file(), "{report}");
    }
}

/// Answers every request with `text`, and returns the address.
fn serve(text: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n{text}");
        }
    });
    address
}

#[test]
fn prometheus_raises_the_manuals_alerts_for_the_right_releases_alone() {
    let sandbox = with_runs();
    sandbox.add_tools("prometheus");
    sandbox
        .quittance(&format!("up odd --expires-after 1ms --name '{}' -- true", HOSTILE[3]))
        .exits(0);
    let whole = serve(sandbox.quittance("list --format prometheus").exits(0).stdout);
    let damage = "quittance run --id r --ledger it -- true && truncate -s 200 it/runs/r.journal";
    let damaged = serve(
        sandbox
            .shell(&format!("{damage}; quittance list --format prometheus --ledger it"))
            .exits(4)
            .stdout,
    );
    let job = |name: &str, address: &str| json!({"job_name": name, "static_configs": [{"targets": [address]}]});
    let settings = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [checkout().join("docs/examples/alerts.yml")],
        "scrape_configs": [job("whole", &whole), job("damaged", &damaged)],
    });
    sandbox.write("prometheus.yml", &settings.to_string());
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let _server = sandbox.spawn_shell(&format!("exec prometheus --web.listen-address={address}"));
    let expected = [
        "QuittanceLedgerUnreadable damaged",
        "QuittanceRunDied dead",
        r#"QuittanceRunNotReaped a\b"c \u{1b}[2J\u{202e}"#,
        "QuittanceRunNotReaped due",
        "QuittanceTeardownStuck stuck",
    ];
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    eventually("exactly the expected alerts are raised", || {
        let reply = client
            .get(format!("http://{address}/api/v1/alerts"))
            .send()
            .and_then(|it| it.json::<Value>())
            .unwrap_or_default();
        let alerts =
            reply["data"]["alerts"].as_array().into_iter().flatten().map(|it| &it["labels"]);
        let mut raised = Vec::from_iter(alerts.map(|it| {
            let about = it["release"].as_str().or(it["job"].as_str()).unwrap_or_default();
            format!("{} {about}", it["alertname"].as_str().unwrap())
        }));
        raised.sort();
        raised == expected
    });
}
