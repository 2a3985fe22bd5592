apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: coupons.${{ run.id }}.example.com
spec:
  group: ${{ run.id }}.example.com
  scope: Namespaced
  names: {kind: Coupon, plural: coupons}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: ${{ run.id }}.example.com/v1
kind: Coupon
metadata:
  name: welcome
spec:
  percent: 10
