//! Kubeconfigs and proxies that kubectl takes, and what a server says beside its answers.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quittance_lab::Sandbox;
use quittance_lab::proxy::Fault;
use serde_json::{Value, json};

use crate::kubernetes::{OPERATOR, with_manifest};
use crate::world::*;

/// A proxy on loopback that leads every `CONNECT` to the lab's cluster, and keeps what was asked.
fn tunnel() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let log = asked.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            log.lock().unwrap().push(lines.take_while(|line| !line.is_empty()).collect());
            let server =
                TcpStream::connect(LAB.cluster.url.trim_start_matches("https://")).unwrap();
            _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, asked)
}

/// Leads straight to the cluster, which checks the token itself. `more` are further cluster keys.
fn kubeconfig(sandbox: &Sandbox, more: &Value, user: &Value) -> Value {
    let mut cluster = json!({"server": LAB.cluster.url, "insecure-skip-tls-verify": true});
    cluster.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": sandbox.name}}],
    })
}

fn assert_works_as_kubectl_does(sandbox: &Sandbox) {
    sandbox.shell("quittance run --id r --keep && kubectl get configmap settings").exits(0);
    sandbox.quittance("teardown r").exits(0);
}

#[test]
fn a_proxy_is_used_where_kubectl_uses_one() {
    let cases = ["NO_PROXY", "proxy-url", "HTTPS_PROXY", "https_proxy"];
    each_at_once(cases, |case| {
        let (sandbox, (proxy, asked)) = (sandbox(&[CONFIG]), tunnel());
        let cluster = match case {
            "NO_PROXY" => json!({}),
            "proxy-url" => json!({"proxy-url": proxy}),
            // Loopback never goes through the environment's proxy, and this name leads nowhere else.
            _ => json!({"server": "https://cluster.invalid"}),
        };
        if case != "proxy-url" {
            sandbox.set(&case.replace("NO_", "HTTPS_"), &proxy);
            sandbox.set("NO_PROXY", "127.0.0.1");
        }
        let config = kubeconfig(&sandbox, &cluster, &json!({"token": LAB.cluster.token}));
        sandbox.write_bytes("home/kubeconfig", config.to_string());
        assert_works_as_kubectl_does(&sandbox);
        assert_eq!(asked.lock().unwrap().is_empty(), case == "NO_PROXY", "{case}");
    });
}

#[test]
fn lists_of_kubeconfigs_and_token_files_are_read_as_by_kubectl() {
    let token = json!({"token": LAB.cluster.token});
    let cases = [
        ("missing:home/kubeconfig", token.clone()),
        ("empty::home/kubeconfig:", token.clone()),
        ("home/kubeconfig:overruled", token),
        ("home/kubeconfig", json!({"tokenFile": "token"})),
        ("home/kubeconfig", json!({"tokenFile": "token", "token": "stale", "client-key": ""})),
    ];
    each_at_once(cases, |(list, user)| {
        let sandbox = sandbox(&[CONFIG]);
        sandbox.write_bytes("home/kubeconfig", kubeconfig(&sandbox, &json!({}), &user).to_string());
        let overruled = kubeconfig(&sandbox, &json!({}), &json!({"token": "wrong"}));
        sandbox.write_bytes("overruled", overruled.to_string());
        sandbox.write_bytes("home/token", format!("{}\n", LAB.cluster.token));
        sandbox.write("empty", "");
        sandbox.set("KUBECONFIG", list);
        assert_works_as_kubectl_does(&sandbox);
    });
}

#[test]
fn a_server_that_asks_for_quiet_gets_it() {
    each_at_once(["POST configmaps", "GET configmaps"], |action| {
        let sandbox = sandbox(&[CONFIG]);
        let arrivals = Arc::<Mutex<Vec<Instant>>>::default();
        let log = arrivals.clone();
        sandbox.proxy.rule(move |call| {
            let mut log = log.lock().unwrap();
            log.extend((call.action == action).then(Instant::now));
            (call.action == action && log.len() == 1).then_some(Fault::RetryAfter(3))
        });
        sandbox.quittance("run").exits(0);
        let arrivals = arrivals.lock().unwrap();
        assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(3), "{action}");
    });
}

#[test]
fn the_servers_warnings_are_shown_and_recorded() {
    let sandbox = with_manifest("", OPERATOR);
    sandbox.shell("kubectl label namespace NS pod-security.kubernetes.io/warn=restricted").exits(0);
    sandbox.quittance("run --id r").exits(0).says("would violate PodSecurity \"restricted");
    sandbox.quittance("replay r").exits(0).says("would violate PodSecurity");
}
