apiVersion: v1
kind: Namespace
metadata: {name: "preview-${{ run.id }}"}
---
# A Job cannot be changed, so each new version replaces it and it runs again.
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "example.com/shop:${{ vars.version }}", args: [migrate]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: example.com/shop:${{ vars.version }}
          env:
            - {name: BUCKET, value: "${{ steps.site.outputs.Bucket }}"}
            - {name: PUBLIC_URL, value: "${{ steps.site.outputs.Url }}"}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80}]
