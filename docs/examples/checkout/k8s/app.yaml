apiVersion: v1
kind: Namespace
metadata:
  name: checkout-${{ run.id }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: nginx
          env:
            - {name: TABLE, value: "${{ steps.data.outputs.Table }}"}
            - {name: VERSION, value: "${{ vars.version }}"}
---
apiVersion: batch/v1
kind: Job
metadata:
  generateName: migrate-
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: migrate, image: busybox, command: ["true"]}
