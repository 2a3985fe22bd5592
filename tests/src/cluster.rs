//! A plain client of the lab's cluster that shares no code with the product.

use reqwest::blocking::Client;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Cluster {
    pub url: String,
    pub token: String,
    client: Client,
}

impl Cluster {
    pub(crate) fn new(url: String, token: String) -> Self {
        let client = Client::builder()
            .no_proxy()
            .danger_accept_invalid_certs(true)
            .build()
            .expect("TLS is available");
        Self { url, token, client }
    }

    pub fn request(&self, method: &str, path: &str, body: &Value) -> reqwest::Result<(u16, Value)> {
        let request = self
            .client
            .request(method.parse().expect("a method"), format!("{}{path}", self.url))
            .bearer_auth(&self.token);
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = if body.is_null() {
            request
        } else {
            request.header("content-type", content_type).body(body.to_string())
        };
        let response = request.send()?;
        Ok((response.status().as_u16(), response.json().unwrap_or_default()))
    }

    fn expect(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, reply) = self.request(method, path, body).expect("the cluster answers");
        assert!(status < 300, "{method} {path}: {status} {reply}");
        reply
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        let (status, reply) = self.request("GET", path, &Value::Null).expect("the cluster answers");
        assert!(matches!(status, 200 | 404), "GET {path}: {status} {reply}");
        (status == 200).then_some(reply)
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.expect("GET", path, &Value::Null)["items"].as_array().cloned().unwrap_or_default()
    }

    pub fn create(&self, path: &str, object: &Value) -> Value {
        self.expect("POST", path, object)
    }

    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.expect("PATCH", path, patch)
    }

    pub fn delete(&self, path: &str) {
        self.expect("DELETE", path, &json!({"propagationPolicy": "Background"}));
    }

    /// `kind/name` of all that is in a namespace, but for what every namespace has.
    pub fn contents(&self, namespace: &str) -> Vec<String> {
        let groups = [
            (
                "api/v1",
                "configmaps secrets serviceaccounts services endpoints pods persistentvolumeclaims",
            ),
            ("apis/apps/v1", "deployments replicasets statefulsets controllerrevisions"),
            ("apis/batch/v1", "jobs cronjobs"),
            ("apis/discovery.k8s.io/v1", "endpointslices"),
        ];
        let kinds = groups
            .into_iter()
            .flat_map(|(group, kinds)| kinds.split(' ').map(move |kind| (group, kind)));
        let names = kinds.flat_map(|(group, kind)| {
            let objects = self.list(&format!("/{group}/namespaces/{namespace}/{kind}"));
            objects.into_iter().map(move |it| {
                format!("{kind}/{}", it["metadata"]["name"].as_str().unwrap_or_default())
            })
        });
        let furnished = ["serviceaccounts/default", "configmaps/kube-root-ca.crt"];
        names.filter(|name| !furnished.contains(&name.as_str())).collect()
    }
}
