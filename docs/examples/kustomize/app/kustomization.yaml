resources: [web.yaml]
configMapGenerator:
  - {name: settings, literals: [GREETING=hello]}
