name: test
settle: 1s
request_timeout: 6s

steps:
  - {id: data, stack: {name: readers, template: everything.yaml, purge: true}}
  - {id: ec2, command: {run: [sh, -e, ec2.sh]}}
