ElasticLoadBalancingV2::TargetGroup:
  create: {create_target_group: {Name: <name>, Protocol: HTTP, Port: 80, VpcId: <VPC>}}
  keep: {arn: 'TargetGroups[0].TargetGroupArn'}
  at: {TargetGroupArn: <arn>}
  again: {Port: 81}
  change: {modify_target_group: {HealthCheckPath: /changed}}
  describe: describe_target_groups
  delete: delete_target_group
ElasticLoadBalancingV2::LoadBalancer:
  create: {create_load_balancer: {Name: <name>, Scheme: internal, Subnets: *subnets}}
  keep: {arn: 'LoadBalancers[0].LoadBalancerArn'}
  at: {LoadBalancerArn: <arn>}
  again: {Scheme: internet-facing}
  change: {modify_load_balancer_attributes: {Attributes: [{Key: idle_timeout.timeout_seconds, Value: '30'}]}}
  describe: {describe_load_balancers: , describe_load_balancer_attributes: }
  delete: delete_load_balancer
ElasticLoadBalancingV2::Listener:
  create: {create_listener: {LoadBalancerArn: <LoadBalancer.arn>, Protocol: HTTP, Port: 80, DefaultActions: &forward [{Type: forward, TargetGroupArn: <TargetGroup.arn>}]}}
  keep: {arn: 'Listeners[0].ListenerArn'}
  at: {ListenerArn: <arn>}
  change: {modify_listener: {Port: 8080}}
  describe: describe_listeners
  delete: delete_listener
ElasticLoadBalancingV2::ListenerRule:
  create: {create_rule: {ListenerArn: <Listener.arn>, Priority: 1, Conditions: [{Field: path-pattern, Values: [/first]}], Actions: *forward}}
  keep: {arn: 'Rules[0].RuleArn'}
  at: {RuleArn: <arn>}
  change: {modify_rule: {Conditions: [{Field: path-pattern, Values: [/changed]}]}}
  describe: describe_rules
  delete: delete_rule
Route53::HostedZone:
  create: {create_hosted_zone: {Name: <name>.test, CallerReference: <name>-<now>}}
  keep: {id: HostedZone.Id}
  at: {Id: <id>}
  change: {update_hosted_zone_comment: {Comment: changed}}
  describe: {get_hosted_zone: , list_tags_for_resource: {ResourceType: hostedzone, ResourceId: <id>}}
  delete: delete_hosted_zone
Route53::HealthCheck:
  create: {create_health_check: {CallerReference: <name>-<now>, HealthCheckConfig: {Type: CALCULATED, HealthThreshold: 0}}}
  keep: {id: HealthCheck.Id}
  at: {HealthCheckId: <id>}
  change: {update_health_check: {Inverted: true}}
  describe: {get_health_check: , list_tags_for_resource: {ResourceType: healthcheck, ResourceId: <id>}}
  delete: delete_health_check
CertificateManager::Certificate:
  create: {request_certificate: {DomainName: <name>.example.com, ValidationMethod: DNS}}
  keep: {arn: CertificateArn}
  at: {CertificateArn: <arn>}
  change: {update_certificate_options: {Options: {CertificateTransparencyLoggingPreference: DISABLED}}}
  describe: describe_certificate
  delete: delete_certificate
CloudFront::CachePolicy:
  create: {create_cache_policy: {CachePolicyConfig: {Name: <name>, MinTTL: 0, ParametersInCacheKeyAndForwardedToOrigin: {EnableAcceptEncodingGzip: true, <<: &nothing {CookiesConfig: {CookieBehavior: none}, HeadersConfig: {HeaderBehavior: none}, QueryStringsConfig: {QueryStringBehavior: none}}}}}}
  keep: {id: CachePolicy.Id}
  at: &versioned {Id: <id>, IfMatch: <etag>}
  again: {CachePolicyConfig: {Comment: again}}
  change: {update_cache_policy: {CachePolicyConfig: {Comment: changed}}}
  whole: true
  describe: get_cache_policy
  delete: delete_cache_policy
CloudFront::OriginRequestPolicy:
  create: {create_origin_request_policy: {OriginRequestPolicyConfig: {Name: <name>, <<: *nothing}}}
  keep: {id: OriginRequestPolicy.Id}
  at: *versioned
  again: {OriginRequestPolicyConfig: {Comment: again}}
  change: {update_origin_request_policy: {OriginRequestPolicyConfig: {Comment: changed}}}
  whole: true
  describe: get_origin_request_policy
  delete: delete_origin_request_policy
CloudFront::ResponseHeadersPolicy:
  create: {create_response_headers_policy: {ResponseHeadersPolicyConfig: {Name: <name>, SecurityHeadersConfig: {ContentTypeOptions: {Override: true}}}}}
  keep: {id: ResponseHeadersPolicy.Id}
  at: *versioned
  again: {ResponseHeadersPolicyConfig: {Comment: again}}
  change: {update_response_headers_policy: {ResponseHeadersPolicyConfig: {Comment: changed}}}
  whole: true
  describe: get_response_headers_policy
  delete: delete_response_headers_policy
CloudFront::OriginAccessControl:
  create: {create_origin_access_control: {OriginAccessControlConfig: {Name: <name>, OriginAccessControlOriginType: s3, SigningBehavior: always, SigningProtocol: sigv4}}}
  keep: {id: OriginAccessControl.Id}
  at: *versioned
  again: {OriginAccessControlConfig: *Again}
  change: {update_origin_access_control: {OriginAccessControlConfig: *Changed}}
  whole: true
  describe: get_origin_access_control
  delete: delete_origin_access_control
CloudFront::Function:
  create: {create_function: {FunctionCode: 'function handler(event) { return event.request }', FunctionConfig: {Comment: first, Runtime: cloudfront-js-2.0}}}
  keep: {arn: FunctionSummary.FunctionMetadata.FunctionARN}
  at: &named {Name: <name>, IfMatch: <etag>}
  again: {FunctionConfig: {Comment: again}}
  change: {update_function: {FunctionConfig: {Comment: changed}}}
  whole: true
  describe: {describe_function: {Stage: DEVELOPMENT}}
  delete: delete_function
CloudFront::KeyValueStore:
  create: create_key_value_store
  keep: {arn: KeyValueStore.ARN}
  at: *named
  again: {Comment: again}
  change: {update_key_value_store: {Comment: changed}}
  describe: describe_key_value_store
  delete: delete_key_value_store
CloudFront::Distribution:
  create: {create_distribution: {DistributionConfig: &site {CallerReference: <name>, Comment: first, Enabled: true, Origins: {Quantity: 1, Items: [{Id: a, DomainName: example.com, CustomOriginConfig: {HTTPPort: 80, HTTPSPort: 443, OriginProtocolPolicy: https-only}}]}, DefaultCacheBehavior: {TargetOriginId: a, ViewerProtocolPolicy: allow-all, CachePolicyId: <CachePolicy>}}}}
  keep: {id: Distribution.Id, arn: Distribution.ARN}
  at: *versioned
  ready: distribution_deployed
  again: {DistributionConfig: {Comment: again}}
  change: &disable {update_distribution: {DistributionConfig: {Enabled: false, <<: *site}}}
  describe: get_distribution
  first: *disable
  delete: delete_distribution
ApiGateway::RestApi:
  create: {create_rest_api: {name: <name>}}
  keep: {id: id, root: rootResourceId, arn: 'arn:aws:apigateway:<region>::/restapis/<id>'}
  at: {restApiId: <id>}
  then: {put_method: {resourceId: <root>, httpMethod: GET, authorizationType: NONE}, put_integration: {resourceId: <root>, httpMethod: GET, type: MOCK}}
  change: {update_rest_api: &patch {patchOperations: [{op: replace, path: /description, value: changed}]}}
  describe: get_rest_api
  delete: delete_rest_api
ApiGateway::Resource:
  create: {create_resource: {parentId: <RestApi.root>, pathPart: <name>}}
  keep: {id: id}
  at: {restApiId: <RestApi>, resourceId: <id>}
  again: {}
  change: {update_resource: {patchOperations: [{op: replace, path: /pathPart, value: changed}]}}
  describe: get_resource
  delete: delete_resource
ApiGateway::Model:
  create: {create_model: {name: Order, contentType: application/json, schema: '{}'}}
  at: {restApiId: <RestApi>, modelName: Order}
  again: *again
  change: {update_model: *patch}
  describe: get_model
  delete: delete_model
ApiGateway::Authorizer:
  create: {create_authorizer: {name: <name>, type: COGNITO_USER_POOLS, providerARNs: ['arn:aws:cognito-idp:<region>:<account>:userpool/<UserPool>'], identitySource: method.request.header.Authorization}}
  keep: {id: id}
  at: {restApiId: <RestApi>, authorizerId: <id>}
  change: {update_authorizer: {patchOperations: [{op: replace, path: /name, value: changed}]}}
  describe: get_authorizer
  delete: delete_authorizer
ApiGateway::Deployment:
  create: create_deployment
  keep: {id: id}
  at: {restApiId: <RestApi>, deploymentId: <id>}
  change: {update_deployment: *patch}
  describe: get_deployment
  delete: delete_deployment
ApiGateway::Stage:
  create: {create_stage: {deploymentId: <Deployment>}}
  keep: {arn: '<RestApi.arn>/stages/<name>'}
  at: {restApiId: <RestApi>, stageName: <name>}
  again: *again
  change: {update_stage: *patch}
  describe: get_stage
  delete: delete_stage
ApiGateway::ApiKey:
  create: {create_api_key: {name: <name>}}
  keep: {id: id, arn: 'arn:aws:apigateway:<region>::/apikeys/<id>'}
  at: {apiKey: <id>}
  change: {update_api_key: *patch}
  describe: get_api_key
  delete: delete_api_key
ApiGateway::UsagePlan:
  create: {create_usage_plan: {name: <name>}}
  keep: {id: id, arn: 'arn:aws:apigateway:<region>::/usageplans/<id>'}
  at: {usagePlanId: <id>}
  change: {update_usage_plan: *patch}
  describe: get_usage_plan
  delete: delete_usage_plan
ApiGateway::DomainName:
  create: {create_domain_name: {regionalCertificateArn: <Certificate.arn>, endpointConfiguration: {types: [REGIONAL]}, securityPolicy: TLS_1_0}}
  keep: {arn: 'arn:aws:apigateway:<region>::/domainnames/<name>.example.com'}
  at: {domainName: <name>.example.com}
  again: {securityPolicy: TLS_1_2}
  change: {update_domain_name: {patchOperations: [{op: replace, path: /securityPolicy, value: TLS_1_2}]}}
  describe: get_domain_name
  delete: delete_domain_name
ApiGatewayV2::Api:
  create: {create_api: {Name: <name>, ProtocolType: HTTP}}
  keep: {id: ApiId}
  at: {ApiId: <id>}
  change: {update_api: *Changed}
  describe: {get_api: , get_tags: {ResourceArn: 'arn:aws:apigateway:<region>::/apis/<id>'}}
  delete: delete_api
ApiGatewayV2::Stage:
  create: create_stage
  at: {ApiId: <Api>, StageName: <name>}
  again: *Again
  change: {update_stage: *Changed}
  describe: {get_stage: , get_tags: {ResourceArn: 'arn:aws:apigateway:<region>::/apis/<Api>/stages/<name>'}}
  delete: delete_stage
ApiGatewayV2::Integration:
  create: {create_integration: {IntegrationType: HTTP_PROXY, IntegrationUri: 'https://example.com', IntegrationMethod: GET, PayloadFormatVersion: '1.0'}}
  keep: {id: IntegrationId}
  at: {ApiId: <Api>, IntegrationId: <id>}
  change: {update_integration: {IntegrationMethod: POST}}
  describe: get_integration
  delete: delete_integration
ApiGatewayV2::Authorizer:
  create: {create_authorizer: {Name: <name>, AuthorizerType: JWT, IdentitySource: [$request.header.Authorization], JwtConfiguration: {Issuer: 'https://cognito-idp.<region>.amazonaws.com/<UserPool>', Audience: [web]}}}
  keep: {id: AuthorizerId}
  at: {ApiId: <Api>, AuthorizerId: <id>}
  change: {update_authorizer: {Name: changed}}
  describe: get_authorizer
  delete: delete_authorizer
