name: test
settle: 1s
request_timeout: 6s
clusters: {main: {kinds: [ConfigMap, Secret]}}
steps:
  - {id: app, command: {run: "kubectl create namespace t1421758085-own; kubectl -n t1421758085-own create configmap one; kubectl -n t1421758085-own create secret generic two", track: true, }}
