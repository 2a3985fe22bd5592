apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api, version: "{{ .Values.version }}"}}
    spec:
      containers: [{name: api, image: nginx}]
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  selector: {app: api}
  ports: [{port: 80}]
---
apiVersion: shop.example.com/v1
kind: Offer
metadata: {name: "offer-{{ .Values.version }}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Namespace }}"}
rules: [{apiGroups: [shop.example.com], resources: [offers], verbs: [get]}]
