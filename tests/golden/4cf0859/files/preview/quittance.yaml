name: test
settle: 1s
request_timeout: 6s

clusters: {main: {kinds: [ConfigMap, Secret]}}
aws: {kinds: ['AWS::SQS::Queue']}
steps:
  - {id: data, stack: {name: 'data-${{ run.id }}', template: data.yaml, parameters: {Version: '${{ vars.v }}'}}}
  - {id: manifests, kubernetes: {manifests: [objects.yaml]}}
  - {id: release, command: {track: true, run: [helm, upgrade, --install, shop, chart, --set, 'v=${{ vars.v }}']}}
  - {id: test, command: {run: "[ ! -e broken ]", track: true, }}
