name: test
settle: 1s
request_timeout: 6s
aws: {exclusive: true}
clusters: {main: {exclusive: true, namespaces: [t1421758085], kinds: [ConfigMap]}}
steps:
  - id: data
    stack: {name: 'data-${{ run.id }}', template: stack.yaml}
  - id: config
    kubernetes: {manifests: [config.yaml]}
