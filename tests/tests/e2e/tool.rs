//! Tracked commands for the tests, and a way for a test to act as one.

use quittance_lab::{Ran, Running, Sandbox, eventually};
use serde_json::{Value, json};

use crate::world::*;

pub const CONFIG_MAPS: &str = "/api/v1/namespaces/NS/configmaps";
/// Keeps the scans short, in a run that may reach the whole cluster.
pub const SOME_KINDS: &str = "clusters: {main: {kinds: [ConfigMap, Secret]}}";
const LEND_THE_GATEWAY: &str = r#"cp "$KUBECONFIG" gateway.new; mv gateway.new gateway; until [ -e done ]; do sleep 0.05; done"#;

/// A tracked step that runs `script` in a shell. `keys` are further keys of its command.
pub fn tracked(id: &str, script: &str, keys: &str) -> String {
    format!("\n  - {{id: {id}, command: {{run: {}, track: true, {keys}}}}}", json!(script))
}

/// A step that lets the test act in its place, through [`Tool`].
pub fn lending(keys: &str) -> String {
    tracked("tool", LEND_THE_GATEWAY, keys)
}

pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
}

/// Reads an object straight from the cluster.
#[track_caller]
pub fn object(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.cluster.get(&sandbox.fill(path)).unwrap_or_else(|| panic!("there is no {path}"))
}

/// A chart in the folder `chart` with one template.
pub fn write_chart(sandbox: &Sandbox, template: &str) {
    sandbox.add_tools("helm");
    sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    sandbox.write("chart/templates/all.yaml", template);
}

/// A definition of `Widget` in the group `NS.example.com`.
pub const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

/// Waits until `Widget` is served. `kubectl wait` fails on a definition that has no conditions yet.
pub fn await_widgets(sandbox: &Sandbox) {
    eventually("widgets are served", || {
        sandbox.shell("kubectl get widgets.NS.example.com").code == Some(0)
    });
}

/// The run `r` while its `lending` step runs.
pub struct Tool<'a> {
    sandbox: &'a Sandbox,
    pub running: Running,
    pub url: String,
    pub token: String,
}

impl<'a> Tool<'a> {
    pub fn start(sandbox: &'a Sandbox, flags: &str) -> Self {
        let mut running = sandbox.spawn(&format!("run --id r {flags}"));
        running.await_line("step tool started");
        eventually("the command starts", || sandbox.path("gateway").exists());
        let config: Value = serde_json::from_str(&sandbox.read("gateway")).unwrap();
        let [url, token] = ["/clusters/0/cluster/server", "/users/0/user/token"]
            .map(|it| config.pointer(it).unwrap().as_str().unwrap().to_owned());
        Self { sandbox, running, url, token }
    }

    pub fn shell(&self, line: &str) -> Ran {
        self.sandbox.shell(&format!("set -e; export KUBECONFIG=gateway; {line}"))
    }

    /// `request` is a method and a path.
    pub fn try_send(
        &self,
        request: &str,
        media: &str,
        body: &[u8],
    ) -> reqwest::Result<(u16, Value)> {
        let (method, path) = request.split_once(' ').unwrap();
        let client =
            reqwest::blocking::Client::builder().no_proxy().danger_accept_invalid_certs(true);
        let url = format!("{}{}", self.url, self.sandbox.fill(path));
        let request =
            client.build()?.request(method.parse().unwrap(), url).bearer_auth(&self.token);
        let reply = request.header("content-type", media).body(body.to_vec()).send()?;
        Ok((reply.status().as_u16(), reply.json().unwrap_or_default()))
    }

    /// Sends a body of the type `application/MEDIA`, and expects `status`.
    #[track_caller]
    pub fn send(&self, request: &str, media: &str, body: impl ToString, status: u16) -> Value {
        let (media, body) = (format!("application/{media}"), body.to_string());
        let (got, reply) = self.try_send(request, &media, body.as_bytes()).unwrap();
        assert_eq!(got, status, "{request}: {reply}");
        reply
    }

    pub fn finish(self) -> Ran {
        self.sandbox.write("done", "");
        self.running.wait()
    }
}

pub fn lender() -> Sandbox {
    sandbox_with(SOME_KINDS, &[&lending("")])
}

/// The events of the run `r`, each as `replay` words it.
pub fn story(sandbox: &Sandbox) -> String {
    sandbox.quittance("replay r").exits(0).stdout
}
