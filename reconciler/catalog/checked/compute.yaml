# Machines, functions and containers.

AWS::EC2::Instance:
  <<: &ec2 {service: ec2, absent: [unlisted], tags: Tags, unique: '{Id}', list: same}
  runs_code: true
  holds_data: true
  arn: ec2:instance/{Id}
  read:
    call: DescribeInstances
    filter: {instance-id: '{Id}'}
    input: {IncludeManagedResources: true}
    pick: Reservations[].Instances[]
  # Its launch time changes when it is stopped and started, so it has no `created`.
  id: InstanceId
  gone: State.Name == 'terminated'
  deleting: State.Name == 'shutting-down'
  scan: always
  name_is_certain: true
  uses:
    AWS::EC2::VPC: VpcId
    AWS::EC2::Subnet: SubnetId
    AWS::EC2::SecurityGroup: SecurityGroups[].GroupId
    AWS::EC2::Volume: BlockDeviceMappings[].Ebs.VolumeId
    AWS::EC2::NetworkInterface: NetworkInterfaces[].NetworkInterfaceId
    AWS::EC2::PlacementGroup: Placement.GroupName
    AWS::IAM::InstanceProfile: IamInstanceProfile.Arn
  lookups:
    profile_association:
      call: DescribeIamInstanceProfileAssociations
      input: {AssociationIds: ['{Association}']}
      pick: IamInstanceProfileAssociations[?AssociationId == {Association}].InstanceId
      or_none: [InvalidAssociationID.NotFound]
    interface_attachment:
      call: DescribeNetworkInterfaces
      filter: {attachment.attachment-id: '{Attachment}'}
      pick: NetworkInterfaces[?Attachment.AttachmentId == {Attachment}].Attachment.InstanceId
  unprotect:
    call: ModifyInstanceAttribute
    input: {InstanceId: '{Id}', DisableApiTermination: {Value: false}}
  delete: {call: TerminateInstances, input: {InstanceIds: ['{Id}']}}

AWS::EC2::LaunchTemplate:
  <<: *ec2
  arn: ec2:launch-template/{Id}
  read: {call: DescribeLaunchTemplates, input: {LaunchTemplateIds: ['{Id}']}, pick: LaunchTemplates}
  absent: [InvalidLaunchTemplateId.NotFound, unlisted]
  id: LaunchTemplateId
  created: CreateTime
  list: {call: DescribeLaunchTemplates, pick: LaunchTemplates, in_full: true}
  lookups:
    name:
      call: DescribeLaunchTemplates
      input: {LaunchTemplateNames: ['{Name}']}
      pick: LaunchTemplates[?LaunchTemplateName == {Name}].LaunchTemplateId
      or_none: [InvalidLaunchTemplateName.NotFoundException]
  delete: {call: DeleteLaunchTemplate, input: {LaunchTemplateId: '{Id}'}}

AWS::EC2::KeyPair:
  <<: *ec2
  # The tagging API has its id in the ARN, and CloudFormation knows it by its name.
  arn: ec2:key-pair/{Id}
  # A name can look like an id.
  read: {call: DescribeKeyPairs, pick: 'KeyPairs[?KeyPairId == {Id} || KeyName == {Id}] | [0]'}
  id: KeyPairId
  created: CreateTime
  facts: {detail: KeyName}
  delete: {call: DeleteKeyPair, input: {KeyPairId: '{Id}'}}

AWS::EC2::PlacementGroup:
  <<: *ec2
  arn: ec2:placement-group/{Id+}
  read: {call: DescribePlacementGroups, filter: {group-name: '{Id}'}, pick: PlacementGroups}
  # EC2's own index of tags knows it by its id.
  read_by_alias:
    when: starts_with({Id}, 'pg-')
    call: DescribePlacementGroups
    pick: PlacementGroups[?GroupId == {Id} || GroupName == {Id}]
  id: GroupName
  unique: GroupId
  gone: State == 'deleted'
  deleting: State == 'deleting'
  delete: {call: DeletePlacementGroup, input: {GroupName: '{Id}'}}

AWS::AutoScaling::AutoScalingGroup:
  service: autoscaling
  runs_code: true
  arn: autoscaling:autoScalingGroup:*:autoScalingGroupName/{Id+}
  read:
    call: DescribeAutoScalingGroups
    input: {AutoScalingGroupNames: ['{Id}']}
    pick: AutoScalingGroups
  with:
    Attachings:
      when: Instances
      call: DescribeScalingActivities
      input: {AutoScalingGroupName: '{Id}'}
      pick: Activities[?starts_with(Description || '', 'Attaching')].Description
  absent: [unlisted]
  id: AutoScalingGroupName
  own_arn: AutoScalingGroupARN
  created: CreatedTime
  tags: Tags
  deleting: Status == 'Delete in progress'
  busy: Instances[?LifecycleState == 'Detaching']
  list: {call: DescribeAutoScalingGroups, pick: AutoScalingGroups, in_full: true}
  uses:
    AWS::AutoScaling::LaunchConfiguration: LaunchConfigurationName
    AWS::EC2::LaunchTemplate: LaunchTemplate.LaunchTemplateId
    AWS::EC2::Instance: Instances[].InstanceId
  facts:
    born: CreatedTime
    members: Instances[?LifecycleState != 'Detached'].InstanceId || `[]`
  links:
    # One that was attached is not the group's to terminate. AWS forgets that after six weeks.
    - what: attachment of the instance
      list:
        service: ec2
        call: DescribeInstances
        filter: {'tag:aws:autoscaling:groupName': '{Id}'}
        pick: >-
          Reservations[].Instances[] | [?contains({members}, InstanceId)
          && (contains(join(' ', {Attachings} || `[]`), InstanceId)
          || ([LaunchTime, NetworkInterfaces[].Attachment.AttachTime][] | [?@ < {born}]))].InstanceId
      other: AWS::EC2::Instance
      undo:
        call: DetachInstances
        input: {AutoScalingGroupName: '{Id}', InstanceIds: [$@], ShouldDecrementDesiredCapacity: false}
    - {what: instance, list: {pick: '{members}'}, other: AWS::EC2::Instance}
  lookups:
    instance:
      call: DescribeAutoScalingGroups
      pick: AutoScalingGroups[?Instances[?InstanceId == {Instance}]].AutoScalingGroupName
  delete: {call: DeleteAutoScalingGroup, input: {AutoScalingGroupName: '{Id}', ForceDelete: true}}

AWS::AutoScaling::LaunchConfiguration:
  service: autoscaling
  read:
    call: DescribeLaunchConfigurations
    input: {LaunchConfigurationNames: ['{Id}']}
    pick: LaunchConfigurations
  absent: [unlisted]
  id: LaunchConfigurationName
  own_arn: LaunchConfigurationARN
  created: CreatedTime
  delete: {call: DeleteLaunchConfiguration, input: {LaunchConfigurationName: '{Id}'}}

AWS::Lambda::Function:
  <<: &lambda {service: lambda, absent: [ResourceNotFoundException]}
  runs_code: true
  arn: lambda:function:{Id}
  read: {call: GetFunction, input: {FunctionName: '{Id}'}, needs: [lambda:ListTags]}
  # Without permission to list tags, Lambda still answers, and leaves them out.
  with: {Tags: {when: TagsError.ErrorCode, call: ListTags, input: {Resource: '{Arn}'}, pick: Tags}}
  tags: Tags
  log_groups: ['/aws/lambda/{}']
  facts: {log_group: Configuration.LoggingConfig.LogGroup}
  owns_namesakes: true
  list: {call: ListFunctions, pick: 'Functions[].FunctionName'}
  scan: always
  name_is_certain: true
  uses:
    AWS::IAM::Role: Configuration.Role
    AWS::EC2::Subnet: Configuration.VpcConfig.SubnetIds
    AWS::EC2::SecurityGroup: Configuration.VpcConfig.SecurityGroupIds
  inside:
    AWS::Lambda::EventSourceMapping:
      call: ListEventSourceMappings
      input: {FunctionName: '{Id}'}
      pick: EventSourceMappings[].UUID
      only_marked: true
  delete: {call: DeleteFunction, input: {FunctionName: '{Id}'}}

AWS::Lambda::EventSourceMapping:
  <<: *lambda
  arn: lambda:event-source-mapping:{Id}
  read: {call: GetEventSourceMapping, input: {UUID: '{Id}'}}
  with: {Tagged: {call: ListTags, input: {Resource: '{Arn}'}, pick: Tags}}
  unique: '{Id}'
  tags: Tagged
  deleting: State == 'Deleting'
  busy: contains(['Creating', 'Enabling', 'Disabling', 'Updating'], State)
  list: {call: ListEventSourceMappings, pick: 'EventSourceMappings[].UUID'}
  uses: {AWS::Lambda::Function: FunctionArn}
  delete: {call: DeleteEventSourceMapping, input: {UUID: '{Id}'}}

AWS::Lambda::LayerVersion:
  <<: *lambda
  name: '{Arn+}'
  arn: lambda:layer:{Name}:{Version}
  # AWS goes on describing a deleted version while a function has it, so only the list tells.
  read: {call: ListLayerVersions, input: {LayerName: '{Name}'}, pick: LayerVersions}
  absent: [ResourceNotFoundException, unlisted]
  id: LayerVersionArn
  unique: '{Arn}'
  delete: {call: DeleteLayerVersion, input: {LayerName: '{Name}', VersionNumber: $Version}}

AWS::ECS::Cluster:
  <<: &ecs {service: ecs, tags: tags}
  arn: ecs:cluster/{Id}
  read: {call: DescribeClusters, input: {clusters: ['{Id}'], include: [TAGS]}, pick: clusters}
  absent: [ClusterNotFoundException, unlisted]
  id: clusterName
  gone: status == 'INACTIVE'
  deleting: status == 'DEPROVISIONING'
  log_groups: ['/aws/ecs/containerinsights/{}/performance']
  list: {call: ListClusters, pick: clusterArns}
  scan: baseline
  inside:
    AWS::ECS::Service: {call: ListServices, input: {cluster: '{Id}'}, pick: serviceArns}
    AWS::ECS::Task: {call: ListTasks, input: {cluster: '{Id}'}, pick: taskArns}
  delete: {call: DeleteCluster, input: {cluster: '{Id}'}}

AWS::ECS::Service:
  <<: *ecs
  runs_code: true
  name: '{Arn+}'
  arn: ecs:service/{Cluster}/{Name}
  read:
    call: DescribeServices
    input: {cluster: '{Cluster}', services: ['{Name}'], include: [TAGS]}
    pick: services
  absent: [ClusterNotFoundException, unlisted]
  id: serviceName
  created: createdAt
  gone: status == 'INACTIVE'
  deleting: status == 'DRAINING'
  list: {within: AWS::ECS::Cluster, call: ListServices, input: {cluster: '{Id}'}, pick: serviceArns}
  uses:
    AWS::ECS::Cluster: '{Cluster}'
    AWS::ECS::TaskDefinition: taskDefinition
    AWS::ElasticLoadBalancingV2::TargetGroup: loadBalancers[].targetGroupArn
    AWS::EC2::Subnet: networkConfiguration.awsvpcConfiguration.subnets
    AWS::EC2::SecurityGroup: networkConfiguration.awsvpcConfiguration.securityGroups
  delete: {call: DeleteService, input: {cluster: '{Cluster}', service: '{Name}', force: true}}

# CloudFormation has no such type.
AWS::ECS::Task:
  <<: *ecs
  runs_code: true
  name: '{Arn+}'
  arn: ecs:task/{Cluster}/{Id}
  read:
    {call: DescribeTasks, input: {cluster: '{Cluster}', tasks: ['{Arn}'], include: [TAGS]}, pick: tasks}
  absent: [ClusterNotFoundException, unlisted]
  id: taskArn
  unique: '{Arn}'
  created: createdAt
  implicit: starts_with(group || '', 'service:')
  gone: lastStatus == 'STOPPED' || lastStatus == 'DELETED'
  deleting: desiredStatus == 'STOPPED'
  list: {within: AWS::ECS::Cluster, call: ListTasks, input: {cluster: '{Id}'}, pick: taskArns}
  uses: {AWS::ECS::Cluster: '{Cluster}'}
  delete: {call: StopTask, input: {cluster: '{Cluster}', task: '{Arn}'}}

AWS::ECS::TaskDefinition:
  <<: *ecs
  name: '{Arn+}'
  arn: ecs:task-definition/{Family}:{Revision}
  read: {call: DescribeTaskDefinition, input: {taskDefinition: '{Arn}', include: [TAGS]}}
  absent: ['ClientException: Unable to describe task definition']
  unique: '{Arn}'
  created: taskDefinition.registeredAt
  # CloudFormation leaves one inactive too, and ECS keeps those for ever.
  gone: taskDefinition.status == 'INACTIVE' || taskDefinition.status == 'DELETE_IN_PROGRESS'
  list: {call: ListTaskDefinitions, input: {status: ACTIVE}, pick: taskDefinitionArns}
  delete: {call: DeregisterTaskDefinition, input: {taskDefinition: '{Arn}'}}

AWS::EKS::Cluster:
  <<: &eks
    service: eks
    absent: [ResourceNotFoundException]
    created: createdAt
    tags: tags
    deleting: status == 'DELETING'
  runs_code: true
  holds_data: true
  arn: eks:cluster/{Id}
  read: {call: DescribeCluster, input: {name: '{Id}'}, pick: cluster}
  own_arn: arn
  protected: deletionProtection
  facts: {security_group: resourcesVpcConfig.clusterSecurityGroupId}
  log_groups:
    - /aws/eks/{}/cluster
    - /aws/containerinsights/{}/application
    - /aws/containerinsights/{}/dataplane
    - /aws/containerinsights/{}/host
    - /aws/containerinsights/{}/performance
  owns_namesakes: true
  list: {call: ListClusters, pick: clusters}
  scan: always
  name_is_certain: true
  uses:
    AWS::IAM::Role: roleArn
    AWS::EC2::VPC: resourcesVpcConfig.vpcId
    AWS::EC2::Subnet: resourcesVpcConfig.subnetIds
    AWS::EC2::SecurityGroup: resourcesVpcConfig.securityGroupIds
  inside:
    AWS::EKS::Nodegroup:
      call: ListNodegroups
      input: {clusterName: '{Id}'}
      pick: &groups "nodegroups[].join('/', [{Id}, @])"
  named_after:
    AWS::EC2::Volume:
      filter: {'tag:kubernetes.io/cluster/{Id}': owned}
      where: Tags[?Key == join('', ['kubernetes.io/cluster/', {Id}]) && Value == 'owned']
  provisioned:
    AWS::EC2::SecurityGroup:
      {filter: {group-id: '{security_group}'}, where: 'GroupId == {security_group}'}
  unprotect: {call: UpdateClusterConfig, input: {name: '{Id}', deletionProtection: false}}
  delete: {call: DeleteCluster, input: {name: '{Id}'}}

AWS::EKS::Nodegroup:
  <<: *eks
  runs_code: true
  name: '{ClusterName}/{Id}'
  physical: ['{ClusterName}/{Id}', '{Id}']
  arn: eks:nodegroup/{ClusterName}/{Id}/*
  read:
    call: DescribeNodegroup
    input: &nodegroup {clusterName: '{ClusterName}', nodegroupName: '{Id}'}
    pick: nodegroup
  own_arn: nodegroupArn
  list: {within: AWS::EKS::Cluster, call: ListNodegroups, input: {clusterName: '{Id}'}, pick: *groups}
  uses: {AWS::EKS::Cluster: clusterName, AWS::IAM::Role: nodeRole, AWS::EC2::Subnet: subnets}
  delete: {call: DeleteNodegroup, input: *nodegroup}

AWS::EKS::Addon:
  <<: *eks
  part_of: AWS::EKS::Cluster
  runs_code: true
  name: '{ClusterName}|{Id}'
  arn: eks:addon/{ClusterName}/{Id}/*
  read:
    {call: DescribeAddon, input: &addon {clusterName: '{ClusterName}', addonName: '{Id}'}, pick: addon}
  own_arn: addonArn
  list:
    within: AWS::EKS::Cluster
    call: ListAddons
    input: {clusterName: '{Id}'}
    pick: addons[].join('|', [{Id}, @])
  uses: {AWS::EKS::Cluster: clusterName}
  delete: {call: DeleteAddon, input: *addon}

AWS::ECR::Repository:
  service: ecr
  holds_data: true
  arn: ecr:repository/{Id+}
  read: {call: DescribeRepositories, input: {repositoryNames: ['{Id}']}, pick: 'repositories[0]'}
  with: {Tagged: {call: ListTagsForResource, input: {resourceArn: '{Arn}'}, pick: tags}}
  absent: [RepositoryNotFoundException]
  own_arn: repositoryArn
  created: createdAt
  tags: Tagged
  list:
    call: DescribeRepositories
    input: {maxResults: 1000}
    pick: repositories[].[repositoryName, createdAt]
  scan: always
  name_is_certain: true
  empty:
    call: ListImages
    input: {repositoryName: '{Id}', filter: {imageStatus: ANY}}
    pick: '!imageIds && !nextToken'
    first_page: true
  contents:
    list:
      call: ListImages
      input: {repositoryName: '{Id}', filter: {imageStatus: ANY}}
      pick: imageIds[].imageDigest
    # An image that an index refers to can only go after the index.
    batch: 100
    remove:
      call: BatchDeleteImage
      input: {repositoryName: '{Id}', imageIds: '$[].{imageDigest: @}'}
      refused: "!imageIds && failures[0].['no image was deleted', failureReason]"
  delete: {call: DeleteRepository, input: {repositoryName: '{Id}'}}

AWS::CodeBuild::Project:
  service: codebuild
  runs_code: true
  arn: codebuild:project/{Id}
  read: {call: BatchGetProjects, input: {names: ['{Id}']}, pick: projects}
  absent: [unlisted]
  id: name
  created: created
  tags: tags
  log_groups: ['/aws/codebuild/{}']
  list: {call: ListProjects, pick: projects}
  delete: {call: DeleteProject, input: {name: '{Id}'}}
