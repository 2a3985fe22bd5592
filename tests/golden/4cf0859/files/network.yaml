name: test
settle: 1s
request_timeout: 6s

steps:
  - {id: data, stack: {name: network, template: vpc.yaml}}
