name: test
settle: 1s
request_timeout: 6s

steps:
  - {id: data, stack: {name: unread, template: files/bus.yaml}}
  - id: make
    command: {run: 'echo $QUITTANCE_TAGS > tags.new && mv tags.new tags && until [ -e done ]; do sleep 0.05; done'}
