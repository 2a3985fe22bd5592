# Scaling groups, functions, containers and stacks.

autoscaling:
  AWS::AutoScaling::AutoScalingGroup {AutoScalingGroupName} {Tags.ResourceId}:
    create: CreateAutoScalingGroup
    name: '{AutoScalingGroupName}'
    taken: AlreadyExists
    delete: DeleteAutoScalingGroup
    change: >-
      UpdateAutoScalingGroup CreateOrUpdateTags DeleteTags Attach* DetachLoadBalancer*
      DetachTrafficSources Put* Batch* *InstanceRefresh CompleteLifecycleAction DeleteLifecycleHook
      DeleteNotificationConfiguration DeletePolicy DeleteScheduledAction DeleteWarmPool
      *MetricsCollection *Standby ExecutePolicy LaunchInstances RecordLifecycleActionHeartbeat
      ResumeProcesses SuspendProcesses SetDesiredCapacity SetInstanceProtection
    # The instances outlive the group.
    unknown: DetachInstances
  AWS::AutoScaling::AutoScalingGroup by instance Instance={InstanceId}:
    change: SetInstanceHealth TerminateInstanceInAutoScalingGroup
  AWS::EC2::Instance {InstanceIds}:
    change: AttachInstances
  AWS::AutoScaling::LaunchConfiguration {LaunchConfigurationName}:
    create: CreateLaunchConfiguration
    taken: AlreadyExists
    delete: DeleteLaunchConfiguration

lambda:
  starts_code: Invoke*
  nothing:
    data: CheckpointDurableExecution SendDurableExecutionCallback* StopDurableExecution
  AWS::Lambda::EventSourceMapping {UUID}:
    create: CreateEventSourceMapping
    made: '{reply.UUID}'
    delete: DeleteEventSourceMapping
    change: UpdateEventSourceMapping
  AWS::Lambda::Function {FunctionName}:
    create: CreateFunction
    taken: ResourceConflictException
    delete: DeleteFunction
    change: >-
      UpdateFunction* PutFunction* DeleteFunction?* AddPermission RemovePermission PublishVersion
      CreateAlias UpdateAlias DeleteAlias CreateFunctionUrlConfig PutRuntimeManagementConfig
      PutProvisionedConcurrencyConfig DeleteProvisionedConcurrencyConfig
    data: Invoke*
    also: CreateEventSourceMapping
  AWS::Lambda::LayerVersion arn:{Partition}:lambda:{Region}:{Account}:layer:{LayerName}:{VersionNumber}:
    create: PublishLayerVersion
    made: '{reply.LayerVersionArn}'
    delete: DeleteLayerVersion
    change: AddLayerVersionPermission RemoveLayerVersionPermission
  any {Resource} {ResourceArn}:
    change: TagResource UntagResource PutResourcePolicy DeleteResourcePolicy

ecs:
  starts_code: RunTask StartTask ExecuteCommand
  nothing:
    read: DiscoverPollEndpoint
    data: ExecuteCommand
  AWS::ECS::Cluster {clusterName=default} {cluster=default}:
    create: CreateCluster
    delete: DeleteCluster
    change: >-
      UpdateCluster UpdateClusterSettings PutClusterCapacityProviders PutAttributes DeleteAttributes
      DeregisterContainerInstance UpdateContainerAgent UpdateContainerInstancesState
    also: RegisterContainerInstance
  AWS::ECS::CapacityProvider {name}:
    create: CreateCapacityProvider
    change: UpdateCapacityProvider
  AWS::ECS::Service arn:{Partition}:ecs:{Region}:{Account}:service/{cluster=default|last}/{service|last}:
    create: CreateService
    name: arn:{Partition}:ecs:{Region}:{Account}:service/{cluster=default|last}/{serviceName}
    delete: DeleteService
    change: UpdateService UpdateServicePrimaryTaskSet CreateTaskSet UpdateTaskSet DeleteTaskSet
  AWS::ECS::Task arn:{Partition}:ecs:{Region}:{Account}:task/{cluster=default|last}/{task|last}:
    create: RunTask StartTask
    made: '{reply.tasks.taskArn}'
    delete: StopTask
  AWS::ECS::Task arn:{Partition}:ecs:{Region}:{Account}:task/{cluster=default|last}/{tasks|last}:
    change: UpdateTaskProtection
  AWS::ECS::TaskDefinition arn:{Partition}:ecs:{Region}:{Account}:task-definition/{taskDefinition|last}:
    create: RegisterTaskDefinition
    made: '{reply.taskDefinition.taskDefinitionArn}'
    delete: DeregisterTaskDefinition
  AWS::ECS::TaskDefinition arn:{Partition}:ecs:{Region}:{Account}:task-definition/{taskDefinitions|last}:
    delete: DeleteTaskDefinitions

eks:
  AWS::EKS::Cluster {clusterName} {name}:
    create: CreateCluster
    taken: ResourceInUseException
    delete: DeleteCluster
    change: >-
      UpdateClusterConfig UpdateClusterVersion Associate* Disassociate* StartInsightsRefresh
      CancelUpdate CreateAccessEntry UpdateAccessEntry DeleteAccessEntry
      CreatePodIdentityAssociation UpdatePodIdentityAssociation DeletePodIdentityAssociation
    also: >-
      CreateAddon CreateNodegroup CreateFargateProfile CreateCapability DeregisterCluster
      CreateCertificateAuthority ActivateCertificateAuthority
  AWS::EKS::Nodegroup {clusterName}/{nodegroupName}:
    create: CreateNodegroup
    taken: ResourceInUseException
    delete: DeleteNodegroup
    change: UpdateNodegroup*
  AWS::EKS::Addon {clusterName}|{addonName}:
    create: CreateAddon
    taken: ResourceInUseException
    delete: DeleteAddon
    change: UpdateAddon

ecr:
  destroys_data: BatchDeleteImage PutImage UpdateImageStorageClass
  nothing:
    read: StartLifecyclePolicyPreview
  AWS::ECR::Repository {repositoryName}:
    create: CreateRepository
    taken: RepositoryAlreadyExistsException
    delete: DeleteRepository
    change: >-
      PutImageScanningConfiguration PutImageTagMutability PutLifecyclePolicy DeleteLifecyclePolicy
      SetRepositoryPolicy DeleteRepositoryPolicy
    data: >-
      InitiateLayerUpload UploadLayerPart CompleteLayerUpload PutImage BatchDeleteImage
      StartImageScan UpdateImageStorageClass
  AWS::ECR::PullThroughCacheRule {ecrRepositoryPrefix}:
    create: CreatePullThroughCacheRule

codebuild:
  starts_code: StartBuild* RetryBuild* StartSandbox StartCommandExecution
  nothing:
    data: RetryBuild* StopBuild*
  AWS::CodeBuild::Project {name} {projectName}:
    create: CreateProject
    taken: ResourceAlreadyExistsException
    delete: DeleteProject
    change: UpdateProject InvalidateProjectCache UpdateWebhook DeleteWebhook
    data: StartBuild*
    # It also makes a hook at the source's host.
    unknown: CreateWebhook
  any {projectArn} {resourceArn}:
    change: UpdateProjectVisibility PutResourcePolicy DeleteResourcePolicy

cloudformation:
  AWS::CloudFormation::Stack {StackName}:
    create: CreateStack
    taken: AlreadyExistsException
    delete: DeleteStack
    change: >-
      UpdateStack ExecuteChangeSet DeleteChangeSet CancelUpdateStack ContinueUpdateRollback
      RollbackStack SetStackPolicy UpdateTerminationProtection SignalResource
  AWS::CloudFormation::Stack:
    create: CreateChangeSet
    name: '{StackName}'
    when: {ChangeSetType: CREATE}
    taken: AlreadyExistsException
  AWS::CloudFormation::ChangeSet {ChangeSetName}:
    change: ExecuteChangeSet DeleteChangeSet

cloudcontrol:
  nothing:
    unknown: CreateResource UpdateResource DeleteResource CancelResourceRequest

resourcegroupstaggingapi:
  any {ResourceARNList}:
    change: TagResources UntagResources
