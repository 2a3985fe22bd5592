name: old
settle: 1s
steps:
  - id: show
    command: {run: printenv KUBECONFIG}
