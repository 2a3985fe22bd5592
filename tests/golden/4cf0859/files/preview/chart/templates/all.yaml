
{apiVersion: v1, kind: ConfigMap, metadata: {name: chart}, data: {v: '{{ .Values.v }}'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: 'chart-{{ .Values.v }}'}}
