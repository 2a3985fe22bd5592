# What we know of types that have no checked row.

holds_data:
  AmazonMQ: Broker
  APS: Workspace
  Backup: LogicallyAirGappedBackupVault
  Bedrock: KnowledgeBase
  Cassandra: Keyspace Table
  CloudTrail: EventDataStore
  CodeArtifact: Domain Repository
  CodeCommit: Repository
  DirectoryService: MicrosoftAD SimpleAD
  DocDB: DBCluster
  DocDBElastic: Cluster
  DSQL: Cluster
  DynamoDB: GlobalTable
  ECR: PublicRepository
  ElastiCache: ServerlessCache
  Elasticsearch: Domain
  EMR: Cluster
  Events: Archive
  FSx: FileSystem Snapshot StorageVirtualMachine Volume
  Glacier: Vault
  Glue: Registry
  Grafana: Workspace
  HealthImaging: Datastore
  HealthLake: FHIRDatastore
  IoTAnalytics: Channel Datastore
  Kendra: Index
  KinesisVideo: Stream
  KMS: ReplicaKey
  Lightsail: Bucket Database Disk Instance
  Location: GeofenceCollection Tracker
  MediaStore: Container
  MemoryDB: Cluster MultiRegionCluster
  MSK: Cluster ServerlessCluster
  MWAA: Environment
  Neptune: DBCluster
  NeptuneGraph: Graph
  Omics: AnnotationStore ReferenceStore SequenceStore VariantStore
  OpenSearchServerless: Collection Index
  PaymentCryptography: Key
  QLDB: Ledger
  RDS: GlobalCluster
  Redshift: Cluster
  RedshiftServerless: Namespace Snapshot
  Rekognition: Collection
  S3Express: DirectoryBucket
  S3Tables: Table TableBucket
  S3Vectors: Index VectorBucket
  SageMaker: Domain FeatureGroup NotebookInstance
  SDB: Domain
  Timestream: Database InfluxDBInstance Table

has_snapshots:
  DocDB: DBCluster
  Neptune: DBCluster
  Redshift: Cluster

log_groups:
  AWS::AppSync::GraphQLApi: ['/aws/appsync/apis/{}']
  AWS::DocDB::DBCluster: ['/aws/docdb/{}/']
  AWS::Neptune::DBCluster: ['/aws/neptune/{}/']
