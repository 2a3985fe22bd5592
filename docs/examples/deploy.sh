#!/bin/sh
# An ordinary deployment script, which knows nothing of Quittance.
set -e
name=${NAME:-shop}

aws s3api head-bucket --bucket "$name-assets" >/dev/null 2>&1 || aws s3 mb "s3://$name-assets"
echo '<h1>Shop</h1>' | aws s3 cp - "s3://$name-assets/index.html"
queue=$(aws sqs create-queue --queue-name "$name-orders" --output text)

kubectl apply -f - <<END
apiVersion: v1
kind: Namespace
metadata: {name: $name}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: $name}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - name: api
          image: ${IMAGE:-nginx}
          env: [{name: QUEUE, value: "$queue"}]
END
kubectl -n "$name" rollout status deployment/api
