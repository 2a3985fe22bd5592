//! The kinds that hold data which no deployment could make again.

use quittance_ledger::{Address, Place};

use super::object::Role;
use super::volumes;

/// By service, the types that hold data.
const AWS: [(&str, &str); 62] = [
    ("AmazonMQ", "Broker"),
    ("APS", "Workspace"),
    ("Backup", "BackupVault LogicallyAirGappedBackupVault"),
    ("Bedrock", "KnowledgeBase"),
    ("Cassandra", "Keyspace Table"),
    ("CloudFront", "KeyValueStore"),
    ("CloudTrail", "EventDataStore"),
    ("CodeArtifact", "Domain Repository"),
    ("CodeCommit", "Repository"),
    ("Cognito", "IdentityPool UserPool"),
    ("DirectoryService", "MicrosoftAD SimpleAD"),
    ("DocDB", "DBCluster"),
    ("DocDBElastic", "Cluster"),
    ("DSQL", "Cluster"),
    ("DynamoDB", "GlobalTable Table"),
    ("EC2", "Instance Volume"),
    ("ECR", "PublicRepository Repository"),
    ("EFS", "FileSystem"),
    ("EKS", "Cluster"),
    ("ElastiCache", "CacheCluster ReplicationGroup ServerlessCache"),
    ("Elasticsearch", "Domain"),
    ("EMR", "Cluster"),
    ("Events", "Archive"),
    ("FSx", "FileSystem Snapshot StorageVirtualMachine Volume"),
    ("Glacier", "Vault"),
    ("Glue", "Database Registry Table"),
    ("Grafana", "Workspace"),
    ("HealthImaging", "Datastore"),
    ("HealthLake", "FHIRDatastore"),
    ("IoTAnalytics", "Channel Datastore"),
    ("Kendra", "Index"),
    ("Kinesis", "Stream"),
    ("KinesisFirehose", "DeliveryStream"),
    ("KinesisVideo", "Stream"),
    ("KMS", "Key ReplicaKey"),
    ("Lightsail", "Bucket Database Disk Instance"),
    ("Location", "GeofenceCollection Tracker"),
    ("Logs", "LogGroup"),
    ("MediaStore", "Container"),
    ("MemoryDB", "Cluster MultiRegionCluster"),
    ("MSK", "Cluster ServerlessCluster"),
    ("MWAA", "Environment"),
    ("Neptune", "DBCluster"),
    ("NeptuneGraph", "Graph"),
    ("Omics", "AnnotationStore ReferenceStore SequenceStore VariantStore"),
    ("OpenSearchServerless", "Collection Index"),
    ("OpenSearchService", "Domain"),
    ("PaymentCryptography", "Key"),
    ("QLDB", "Ledger"),
    ("RDS", "DBCluster DBInstance GlobalCluster"),
    ("Redshift", "Cluster"),
    ("RedshiftServerless", "Namespace Snapshot"),
    ("Rekognition", "Collection"),
    ("S3", "Bucket"),
    ("S3Express", "DirectoryBucket"),
    ("S3Tables", "Table TableBucket"),
    ("S3Vectors", "Index VectorBucket"),
    ("SageMaker", "Domain FeatureGroup NotebookInstance"),
    ("SDB", "Domain"),
    ("SecretsManager", "Secret"),
    ("SQS", "Queue"),
    ("Timestream", "Database InfluxDBInstance Table"),
];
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
    match address.place {
        Place::Cluster(_) => in_kubernetes(&address.kind),
        _ => in_aws(&address.kind),
    }
}

fn in_aws(kind: &str) -> bool {
    let parts = kind.strip_prefix("AWS::").and_then(|rest| rest.split_once("::"));
    parts.is_some_and(|(service, name)| {
        AWS.iter().any(|(of, types)| *of == service && types.split(' ').any(|it| it == name))
    })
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
