# What takes requests from outside: load balancers, DNS, CloudFront, certificates and APIs.

AWS::ElasticLoadBalancingV2::LoadBalancer:
  <<: &elb
    service: elbv2
    name: '{Arn+}'
    unique: '{Arn}'
    with: {Tagged: {call: DescribeTags, input: {ResourceArns: ['{Arn}']}, pick: 'TagDescriptions[0].Tags'}}
    tags: Tagged
  arn: elasticloadbalancing:loadbalancer/{Sort}/{Name}/{Id}
  read: {call: DescribeLoadBalancers, input: {LoadBalancerArns: ['{Arn}']}, pick: LoadBalancers}
  with:
    Tagged: {call: DescribeTags, input: {ResourceArns: ['{Arn}']}, pick: 'TagDescriptions[0].Tags'}
    Protection:
      call: DescribeLoadBalancerAttributes
      input: {LoadBalancerArn: '{Arn}'}
      pick: Attributes[?Key == 'deletion_protection.enabled' && Value == 'true']
  absent: [LoadBalancerNotFound, unlisted]
  id: LoadBalancerArn
  created: CreatedTime
  protected: Protection
  list: {call: DescribeLoadBalancers, pick: 'LoadBalancers[].[LoadBalancerArn, CreatedTime]'}
  uses:
    AWS::EC2::VPC: VpcId
    AWS::EC2::Subnet: AvailabilityZones[].SubnetId
    AWS::EC2::SecurityGroup: SecurityGroups
  lookups:
    name:
      call: DescribeLoadBalancers
      input: {Names: ['{Name}']}
      pick: LoadBalancers[].LoadBalancerArn
      or_none: [LoadBalancerNotFound]
  unprotect:
    call: ModifyLoadBalancerAttributes
    input:
      LoadBalancerArn: '{Arn}'
      Attributes: [{Key: deletion_protection.enabled, Value: 'false'}]
  delete: {call: DeleteLoadBalancer, input: {LoadBalancerArn: '{Arn}'}}

AWS::ElasticLoadBalancingV2::TargetGroup:
  <<: *elb
  arn: elasticloadbalancing:targetgroup/{Name}/{Id}
  read: {call: DescribeTargetGroups, input: {TargetGroupArns: ['{Arn}']}, pick: TargetGroups}
  absent: [TargetGroupNotFound, unlisted]
  id: TargetGroupArn
  list: {call: DescribeTargetGroups, pick: 'TargetGroups[].TargetGroupArn'}
  scan: baseline
  used_by: {AWS::ElasticLoadBalancingV2::LoadBalancer: {pick: LoadBalancerArns}}
  lookups:
    name:
      call: DescribeTargetGroups
      input: {Names: ['{Name}']}
      pick: TargetGroups[].TargetGroupArn
      or_none: [TargetGroupNotFound]
  delete: {call: DeleteTargetGroup, input: {TargetGroupArn: '{Arn}'}}

AWS::ElasticLoadBalancingV2::Listener:
  <<: *elb
  part_of: AWS::ElasticLoadBalancingV2::LoadBalancer
  arn: elasticloadbalancing:listener/{Sort}/{Name}/{Balancer}/{Id}
  read: {call: DescribeListeners, input: {ListenerArns: ['{Arn}']}, pick: Listeners}
  absent: [ListenerNotFound, LoadBalancerNotFound, unlisted]
  id: ListenerArn
  uses:
    AWS::ElasticLoadBalancingV2::LoadBalancer: LoadBalancerArn
    AWS::ElasticLoadBalancingV2::TargetGroup: DefaultActions[].TargetGroupArn
    AWS::CertificateManager::Certificate: Certificates[].CertificateArn
  lookups:
    port:
      call: DescribeListeners
      input: {LoadBalancerArn: '{Balancer}'}
      # A gateway's only listener has no port.
      pick: Listeners[?to_string(Port || `0`) == {Port}].ListenerArn
      or_none: [LoadBalancerNotFound]
  delete: {call: DeleteListener, input: {ListenerArn: '{Arn}'}}

AWS::ElasticLoadBalancingV2::ListenerRule:
  <<: *elb
  part_of: AWS::ElasticLoadBalancingV2::Listener
  arn: elasticloadbalancing:listener-rule/{Sort}/{Name}/{Balancer}/{Listener}/{Id}
  read: {call: DescribeRules, input: {RuleArns: ['{Arn}']}, pick: Rules}
  absent: [RuleNotFound, ListenerNotFound, unlisted]
  id: RuleArn
  implicit: IsDefault
  uses:
    AWS::ElasticLoadBalancingV2::TargetGroup: Actions[].TargetGroupArn
    AWS::ElasticLoadBalancingV2::Listener: >-
      join('', ['arn:', {Partition}, ':elasticloadbalancing:', {Region}, ':', {Account},
      ':listener/', join('/', [{Sort}, {Name}, {Balancer}, {Listener}])])
  lookups:
    priority:
      call: DescribeRules
      input: {ListenerArn: '{Listener}'}
      pick: Rules[?Priority == {Priority}].RuleArn
      or_none: [ListenerNotFound]
  delete: {call: DeleteRule, input: {RuleArn: '{Arn}'}}

AWS::Route53::HostedZone:
  <<: &route53 {service: route53, global: true, unique: '{Id}', tags: Tagged}
  arn: route53:::hostedzone/{Id}
  physical: ['/hostedzone/{Id}', '{Id}']
  read: {call: GetHostedZone, input: {Id: '{Id}'}, pick: HostedZone}
  with:
    Tagged:
      call: ListTagsForResource
      input: {ResourceType: hostedzone, ResourceId: '{Id}'}
      pick: ResourceTagSet.Tags
  absent: [NoSuchHostedZone]
  implicit: LinkedService
  facts: {detail: Name}
  list: {call: ListHostedZones, pick: 'HostedZones[].Id'}
  scan: baseline
  links:
    # The zone's own NS and SOA records go with it.
    - what: batch of records from
      list:
        call: ListResourceRecordSets
        input: {HostedZoneId: '{Id}', MaxItems: '50'}
        pick: >-
          [ResourceRecordSets[?Type != 'SOA' && !(Type == 'NS' && Name == {detail})]] | [?@]
        whole: true
      id: join(' ', [[0].Name, [0].Type, [0].SetIdentifier][?@])
      undo:
        call: ChangeResourceRecordSets
        input:
          HostedZoneId: '{Id}'
          ChangeBatch: {Changes: "$[].{Action: 'DELETE', ResourceRecordSet: @}"}
        whole: true
  lookups:
    reference: {call: ListHostedZones, pick: 'HostedZones[?CallerReference == {Reference}].Id'}
  delete: {call: DeleteHostedZone, input: {Id: '{Id}'}}

AWS::Route53::HealthCheck:
  <<: *route53
  arn: route53:::healthcheck/{Id}
  read: {call: GetHealthCheck, input: {HealthCheckId: '{Id}'}, pick: HealthCheck}
  with:
    Tagged:
      call: ListTagsForResource
      input: {ResourceType: healthcheck, ResourceId: '{Id}'}
      pick: ResourceTagSet.Tags
  absent: [NoSuchHealthCheck]
  implicit: LinkedService
  list: {call: ListHealthChecks, pick: 'HealthChecks[].Id'}
  lookups:
    reference: {call: ListHealthChecks, pick: 'HealthChecks[?CallerReference == {Reference}].Id'}
  delete: {call: DeleteHealthCheck, input: {HealthCheckId: '{Id}'}}

AWS::CloudFront::Distribution:
  <<: &cloudfront {service: cloudfront, global: true, unique: '{Id}'}
  arn: cloudfront:distribution/{Id}
  read: {call: GetDistribution, input: {Id: '{Id}'}}
  with: &cloudfront_tags
    Tagged: {call: ListTagsForResource, input: {Resource: '{Arn}'}, pick: Tags.Items}
  absent: [NoSuchDistribution]
  tags: Tagged
  busy: Distribution.Status == 'InProgress' && !(Distribution.DistributionConfig.Enabled)
  list: {call: ListDistributions, pick: 'DistributionList.Items[].Id'}
  # The list lacks it, so each distribution is read.
  facts: {reference: Distribution.DistributionConfig.CallerReference}
  lookups: {reference: {call: ListDistributions, pick: 'DistributionList.Items[?{reference}].Id'}}
  uses:
    AWS::CloudFront::CachePolicy: Distribution.DistributionConfig.DefaultCacheBehavior.CachePolicyId
    AWS::CloudFront::OriginRequestPolicy:
      Distribution.DistributionConfig.DefaultCacheBehavior.OriginRequestPolicyId
    AWS::CloudFront::ResponseHeadersPolicy:
      Distribution.DistributionConfig.DefaultCacheBehavior.ResponseHeadersPolicyId
    AWS::CloudFront::OriginAccessControl:
      Distribution.DistributionConfig.Origins.Items[].OriginAccessControlId
    AWS::CertificateManager::Certificate:
      Distribution.DistributionConfig.ViewerCertificate.ACMCertificateArn
  links:
    - what: enabled state of
      list:
        call: GetDistributionConfig
        input: {Id: '{Id}'}
        pick: '[@][?DistributionConfig.Enabled]'
        whole: true
      id: '{Id}'
      undo:
        call: UpdateDistribution
        input:
          Id: '{Id}'
          IfMatch: $ETag
          DistributionConfig: '$merge(DistributionConfig, {Enabled: `false`})'
        whole: true
  delete: {call: DeleteDistribution, input: &matching {Id: '{Id}', IfMatch: $ETag}}

AWS::CloudFront::CachePolicy:
  <<: *cloudfront
  read: {call: GetCachePolicy, input: {Id: '{Id}'}}
  absent: [NoSuchCachePolicy]
  lookups:
    name:
      call: ListCachePolicies
      input: {Type: custom}
      pick: CachePolicyList.Items[].CachePolicy | [?CachePolicyConfig.Name == {Name}].Id
  delete: {call: DeleteCachePolicy, input: *matching}

AWS::CloudFront::OriginRequestPolicy:
  <<: *cloudfront
  read: {call: GetOriginRequestPolicy, input: {Id: '{Id}'}}
  absent: [NoSuchOriginRequestPolicy]
  lookups:
    name:
      call: ListOriginRequestPolicies
      input: {Type: custom}
      pick: >-
        OriginRequestPolicyList.Items[].OriginRequestPolicy
        | [?OriginRequestPolicyConfig.Name == {Name}].Id
  delete: {call: DeleteOriginRequestPolicy, input: *matching}

AWS::CloudFront::ResponseHeadersPolicy:
  <<: *cloudfront
  read: {call: GetResponseHeadersPolicy, input: {Id: '{Id}'}}
  absent: [NoSuchResponseHeadersPolicy]
  lookups:
    name:
      call: ListResponseHeadersPolicies
      input: {Type: custom}
      pick: >-
        ResponseHeadersPolicyList.Items[].ResponseHeadersPolicy
        | [?ResponseHeadersPolicyConfig.Name == {Name}].Id
  delete: {call: DeleteResponseHeadersPolicy, input: *matching}

AWS::CloudFront::OriginAccessControl:
  <<: *cloudfront
  read: {call: GetOriginAccessControl, input: {Id: '{Id}'}}
  absent: [NoSuchOriginAccessControl]
  lookups:
    name: {call: ListOriginAccessControls, pick: 'OriginAccessControlList.Items[?Name == {Name}].Id'}
  delete: {call: DeleteOriginAccessControl, input: *matching}

AWS::CloudFront::Function:
  service: cloudfront
  global: true
  arn: cloudfront:function/{Id}
  read: {call: DescribeFunction, input: {Name: '{Id}', Stage: DEVELOPMENT}}
  with: *cloudfront_tags
  absent: [NoSuchFunctionExists, NoSuchResource]
  tags: Tagged
  created: FunctionSummary.FunctionMetadata.CreatedTime
  delete: {call: DeleteFunction, input: {Name: '{Id}', IfMatch: $ETag}}

AWS::CloudFront::KeyValueStore:
  <<: *cloudfront
  holds_data: true
  read: {call: DescribeKeyValueStore, input: {Name: '{Id}'}}
  absent: [EntityNotFound]
  unique: KeyValueStore.Id
  own_arn: KeyValueStore.ARN
  busy: KeyValueStore.Status == 'PROVISIONING'
  delete: {call: DeleteKeyValueStore, input: {Name: '{Id}', IfMatch: $ETag}}

AWS::CertificateManager::Certificate:
  service: acm
  name: '{Arn+}'
  arn: acm:certificate/{Id}
  read: {call: DescribeCertificate, input: {CertificateArn: '{Arn}'}, pick: Certificate}
  with: {Tagged: {call: ListTagsForCertificate, input: {CertificateArn: '{Arn}'}, pick: Tags}}
  absent: [ResourceNotFoundException]
  unique: '{Arn}'
  created: CreatedAt
  tags: Tagged
  list:
    call: ListCertificates
    # By default, ACM only lists those with RSA keys of 2,048 bits or fewer.
    input:
      Includes:
        keyTypes: [RSA_1024, RSA_2048, RSA_3072, RSA_4096, EC_prime256v1, EC_secp384r1, EC_secp521r1]
    pick: CertificateSummaryList[].[CertificateArn, CreatedAt]
  used_by: {AWS::ElasticLoadBalancingV2::LoadBalancer: {pick: InUseBy}}
  delete: {call: DeleteCertificate, input: {CertificateArn: '{Arn}'}}

AWS::ApiGateway::RestApi:
  <<: &rest {service: apigateway, absent: [NotFoundException]}
  arn: apigateway::/restapis/{Id}
  read: {call: GetRestApi, input: {restApiId: '{Id}'}}
  unique: '{Arn}'
  created: createdDate
  tags: tags
  log_groups: ['API-Gateway-Execution-Logs_{}/']
  list: {call: GetRestApis, input: {limit: 500}, pick: 'items[].[id, createdDate]'}
  delete: {call: DeleteRestApi, input: {restApiId: '{Id}'}}

AWS::ApiGateway::Stage:
  <<: &in_a_rest_api
    <<: *rest
    name: '{RestApiId}|{Id}'
    physical: ['{Id}', '{RestApiId}|{Id}']
    uses: {AWS::ApiGateway::RestApi: '{RestApiId}'}
  part_of: AWS::ApiGateway::RestApi
  arn: apigateway::/restapis/{RestApiId}/stages/{Id}
  read: {call: GetStage, input: &stage {restApiId: '{RestApiId}', stageName: '{Id}'}}
  created: createdDate
  tags: tags
  uses:
    AWS::ApiGateway::RestApi: '{RestApiId}'
    AWS::ApiGateway::Deployment: join('|', [{RestApiId}, deploymentId || ''])
  delete: {call: DeleteStage, input: *stage}

AWS::ApiGateway::Deployment:
  <<: *in_a_rest_api
  part_of: AWS::ApiGateway::RestApi
  arn: apigateway::/restapis/{RestApiId}/deployments/{Id}
  read: {call: GetDeployment, input: &deployment {restApiId: '{RestApiId}', deploymentId: '{Id}'}}
  unique: '{Arn}'
  delete: {call: DeleteDeployment, input: *deployment}

AWS::ApiGateway::Resource:
  <<: *in_a_rest_api
  part_of: AWS::ApiGateway::RestApi
  arn: apigateway::/restapis/{RestApiId}/resources/{Id}
  read: {call: GetResource, input: &resource {restApiId: '{RestApiId}', resourceId: '{Id}'}}
  unique: '{Arn}'
  delete: {call: DeleteResource, input: *resource}

AWS::ApiGateway::Authorizer:
  <<: *in_a_rest_api
  part_of: AWS::ApiGateway::RestApi
  arn: apigateway::/restapis/{RestApiId}/authorizers/{Id}
  read: {call: GetAuthorizer, input: &authorizer {restApiId: '{RestApiId}', authorizerId: '{Id}'}}
  unique: '{Arn}'
  delete: {call: DeleteAuthorizer, input: *authorizer}

AWS::ApiGateway::Model:
  <<: *in_a_rest_api
  part_of: AWS::ApiGateway::RestApi
  read: {call: GetModel, input: &model {restApiId: '{RestApiId}', modelName: '{Id}'}}
  unique: join('/', [{RestApiId}, 'models', id])
  delete: {call: DeleteModel, input: *model}

AWS::ApiGateway::ApiKey:
  <<: *rest
  arn: apigateway::/apikeys/{Id}
  read: {call: GetApiKey, input: {apiKey: '{Id}'}}
  unique: '{Arn}'
  created: createdDate
  tags: tags
  list: {call: GetApiKeys, input: {limit: 500}, pick: 'items[].[id, createdDate]'}
  delete: {call: DeleteApiKey, input: {apiKey: '{Id}'}}

AWS::ApiGateway::UsagePlan:
  <<: *rest
  arn: apigateway::/usageplans/{Id}
  read: {call: GetUsagePlan, input: {usagePlanId: '{Id}'}}
  unique: '{Arn}'
  tags: tags
  list: {call: GetUsagePlans, input: {limit: 500}, pick: 'items[].id'}
  links:
    - what: stage
      list: {pick: "apiStages[].join(':', [apiId, stage])"}
      undo:
        call: UpdateUsagePlan
        input: {usagePlanId: '{Id}', patchOperations: [{op: remove, path: /apiStages, value: $@}]}
  delete: {call: DeleteUsagePlan, input: {usagePlanId: '{Id}'}}

AWS::ApiGateway::DomainName:
  <<: *rest
  # Both versions of the API show the same names, so a scan lists a name under this type alone.
  arn: apigateway::/domainnames/{Id}
  read: {call: GetDomainName, input: {domainName: '{Id}'}}
  tags: tags
  list: {call: GetDomainNames, input: {limit: 500}, pick: 'items[?!domainNameId].domainName'}
  uses: {AWS::CertificateManager::Certificate: '[certificateArn, regionalCertificateArn]'}
  delete: {call: DeleteDomainName, input: {domainName: '{Id}'}}

AWS::ApiGatewayV2::Api:
  <<: &http {service: apigatewayv2, absent: [NotFoundException]}
  arn: apigateway::/apis/{Id}
  read: {call: GetApi, input: {ApiId: '{Id}'}}
  unique: '{Arn}'
  created: CreatedDate
  tags: Tags
  list: {call: GetApis, pick: 'Items[].[ApiId, CreatedDate]'}
  delete: {call: DeleteApi, input: {ApiId: '{Id}'}}

AWS::ApiGatewayV2::Stage:
  <<: &in_an_api
    <<: *http
    name: '{ApiId}|{Id}'
    physical: ['{Id}', '{ApiId}|{Id}']
    implicit: ApiGatewayManaged
    uses: {AWS::ApiGatewayV2::Api: '{ApiId}'}
  part_of: AWS::ApiGatewayV2::Api
  arn: apigateway::/apis/{ApiId}/stages/{Id}
  read: {call: GetStage, input: &http_stage {ApiId: '{ApiId}', StageName: '{Id}'}}
  created: CreatedDate
  tags: Tags
  delete: {call: DeleteStage, input: *http_stage}

AWS::ApiGatewayV2::Integration:
  <<: *in_an_api
  part_of: AWS::ApiGatewayV2::Api
  arn: apigateway::/apis/{ApiId}/integrations/{Id}
  read: {call: GetIntegration, input: &integration {ApiId: '{ApiId}', IntegrationId: '{Id}'}}
  unique: '{Arn}'
  delete: {call: DeleteIntegration, input: *integration}

AWS::ApiGatewayV2::Authorizer:
  <<: *in_an_api
  part_of: AWS::ApiGatewayV2::Api
  arn: apigateway::/apis/{ApiId}/authorizers/{Id}
  read: {call: GetAuthorizer, input: &http_authorizer {ApiId: '{ApiId}', AuthorizerId: '{Id}'}}
  unique: '{Arn}'
  implicit: null
  delete: {call: DeleteAuthorizer, input: *http_authorizer}
