apiVersion: v1
kind: Namespace
metadata:
  name: validation-${{ run.id }}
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
            - {name: BUCKET, value: "${{ steps.platform.stacks.Storage.outputs.Bucket }}"}
