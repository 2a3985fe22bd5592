//! The Kubernetes kinds that hold data which no deployment could make again.

use quittance_ledger::{Address, Place};

use super::object::Role;
use super::volumes;

/// API groups whose custom resources, and those of their subgroups, only configure or report.
const CONFIGURING_GROUPS: [&str; 31] = [
    "aquasecurity.github.io",
    "authorization.openshift.io",
    "autoscaling.k8s.io",
    "cert-manager.io",
    "cilium.io",
    "configuration.konghq.com",
    "elbv2.k8s.aws",
    "external-secrets.io",
    "externaldns.k8s.io",
    "gatekeeper.sh",
    "gateway.envoyproxy.io",
    "getambassador.io",
    "istio.io",
    "k8s.cni.cncf.io",
    "k8s.nginx.org",
    "keda.sh",
    "kyverno.io",
    "linkerd.io",
    "monitoring.googleapis.com",
    "networking.gke.io",
    "networking.k8s.aws",
    "networking.k8s.io",
    "networking.x-k8s.io",
    "operators.coreos.com",
    "projectcalico.org",
    "projectcontour.io",
    "route.openshift.io",
    "secrets-store.csi.x-k8s.io",
    "traefik.containo.us",
    "traefik.io",
    "wgpolicyk8s.io",
];
/// Kinds that only configure, in groups whose other kinds can hold data.
const CONFIGURING_KINDS: [&str; 12] = [
    "AlertmanagerConfig.monitoring.coreos.com",
    "BackendConfig.cloud.google.com",
    "GrafanaDashboard.grafana.integreatly.org",
    "PodMonitor.monitoring.coreos.com",
    "Probe.monitoring.coreos.com",
    "PrometheusRule.monitoring.coreos.com",
    "ScrapeConfig.monitoring.coreos.com",
    "SecurityGroupPolicy.vpcresources.k8s.aws",
    "ServiceMonitor.monitoring.coreos.com",
    "VMRule.operator.victoriametrics.com",
    "VMServiceScrape.operator.victoriametrics.com",
    "VolumeSnapshotClass.snapshot.storage.k8s.io",
];

pub(crate) fn has(address: &Address) -> bool {
    matches!(address.place, Place::Cluster(_)) && in_kubernetes(&address.kind)
}

/// Only its operator knows what a custom resource stands for, so an unknown one holds data.
fn in_kubernetes(kind: &str) -> bool {
    let is_in_group =
        |group: &&str| kind.strip_suffix(group).is_some_and(|rest| rest.ends_with('.'));
    [volumes::VOLUME_CLAIM, volumes::VOLUME].contains(&kind)
        || Role::of(kind) == Role::Custom
            && !CONFIGURING_GROUPS.iter().any(is_in_group)
            && !CONFIGURING_KINDS.contains(&kind)
}
