//! Starts the lab's servers. They stop when this process does, however it ends.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::programs::python;
use crate::{Cluster, kubelet, tool};

pub struct Lab {
    pub aws_url: String,
    pub cluster: Cluster,
    /// Leads straight to the cluster, past any proxy.
    pub kubeconfig: PathBuf,
    /// The API server logs the requests of service accounts here.
    pub audit_log: PathBuf,
    pub kubernetes_tools: PathBuf,
    pub(crate) runtime: tokio::runtime::Runtime,
    supervisor: Child,
}

impl Lab {
    pub fn start() -> Self {
        let mut command = python("serve.py");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut supervisor = command.spawn().expect("the lab needs python3");
        let mut line = String::new();
        BufReader::new(supervisor.stdout.as_mut().expect("it is piped"))
            .read_line(&mut line)
            .expect("the lab answers");
        let addresses: Value =
            serde_json::from_str(&line).expect("the lab did not start; its reason is above");
        let text =
            |key: &str| addresses[key].as_str().expect("the lab gives every address").to_owned();
        let cluster = Cluster::new(text("cluster"), text("token"));
        kubelet::start(cluster.clone());
        Self {
            aws_url: text("aws"),
            cluster,
            kubeconfig: text("kubeconfig").into(),
            audit_log: text("audit_log").into(),
            kubernetes_tools: tool("kubernetes"),
            runtime: tokio::runtime::Runtime::new().expect("threads can be started"),
            supervisor,
        }
    }
}

impl Drop for Lab {
    /// Waiting closes the supervisor's standard input, which is its cue.
    fn drop(&mut self) {
        _ = self.supervisor.wait();
    }
}
