//! ConfigMaps up and down, straight against the API server.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use quittance_lab::{Lab, Sandbox};
use serde_json::{Value, json};

use super::{peak_megabytes, race, seconds, target};

const BARE_REQUESTS_AT_ONCE: usize = 32;

fn config_map(index: usize) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("c{index}")}, "data": {"index": index.to_string()}})
}

/// Gives the sandbox a chart of `count` ConfigMaps, and a way to the cluster past the proxy.
pub fn with_chart(lab: &Lab, sandbox: Sandbox, count: usize) -> Sandbox {
    sandbox.set("KUBECONFIG", &lab.kubeconfig.to_string_lossy());
    sandbox.add_tools("helm");
    let objects = (0..count).map(|it| format!("---\n{}\n", config_map(it)));
    sandbox.write("chart/templates/all.yaml", &String::from_iter(objects));
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox
}

pub fn measure(lab: &Lab, new_sandbox: impl Fn() -> Sandbox) -> Result<()> {
    let prepare = |count: usize| {
        let sandbox = with_chart(lab, new_sandbox(), count);
        sandbox.write("quittance.yaml", "{name: bench, steps: [{id: all, kubernetes: {manifests: [chart/templates], namespace: NS}}]}");
        sandbox
    };
    let (small, large) = (prepare(1000), prepare(10_000));
    let timed = |sandbox: &Sandbox, line: &str| {
        let time = seconds(|| sandbox.shell(line).exits(0));
        assert_eq!(sandbox.cluster.contents(&sandbox.name), [""; 0]);
        time
    };
    let runtime = tokio::runtime::Runtime::new()?;
    println!("Create, delete and confirm ConfigMaps");
    let [ours, ten_times, helm, bare, _] = race([
        ("quittance run, 1,000", &mut || timed(&small, "quittance run")),
        ("quittance run, 10,000", &mut || timed(&large, "quittance run")),
        ("helm install, uninstall --wait, 1,000", &mut || {
            timed(&small, "helm -n NS install c chart && helm -n NS uninstall c --wait")
        }),
        ("bare requests, 1,000", &mut || {
            seconds(|| runtime.block_on(bare(&small, 1000)).expect("the cluster answers"))
        }),
        ("kubectl create, delete --wait=false, 1,000", &mut || {
            timed(
                &small,
                "kubectl -n NS create -f chart/templates && kubectl -n NS delete --wait=false -f chart/templates",
            )
        }),
    ]);
    target("times as fast as Helm", helm / ours, 4.0..);
    target("times the bare requests", ours / bare, ..=1.7);
    target("10,000 against 1,000", ten_times / ours, ..=12.0);
    target("MB for 10,000", peak_megabytes(large.command("quittance").arg("run"))?, ..250.0);
    Ok(())
}

async fn bare(sandbox: &Sandbox, count: usize) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().danger_accept_invalid_certs(true).build()?;
    let url = format!("{}/api/v1/namespaces/{}/configmaps", sandbox.cluster.url, sandbox.name);
    let send = |request: reqwest::RequestBuilder| async {
        request.bearer_auth(&sandbox.cluster.token).send().await?.error_for_status()?.bytes().await
    };
    let creates: Vec<_> =
        (0..count).map(|index| client.post(&url).json(&config_map(index))).collect();
    let deletes = (0..count).map(|index| client.delete(format!("{url}/c{index}"))).collect();
    for requests in [creates, deletes, vec![client.get(&url)]] {
        futures::stream::iter(requests)
            .map(send)
            .buffer_unordered(BARE_REQUESTS_AT_ONCE)
            .try_collect::<Vec<_>>()
            .await?;
    }
    Ok(())
}
