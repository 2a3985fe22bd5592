---
{"apiVersion":"v1","data":{"v":"same"},"kind":"ConfigMap","metadata":{"name":"fixed"}}
---
{"apiVersion":"v1","data":{"v":"${{ vars.v }}"},"kind":"ConfigMap","metadata":{"name":"settings"}}
---

apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {lab/outcome: succeed}}
    spec: {restartPolicy: Never, containers: [{name: main, image: 'shop:${{ vars.v }}'}]}

---

apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: postgres}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]

---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}