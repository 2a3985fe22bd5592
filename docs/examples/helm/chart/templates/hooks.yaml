{{- range $name, $events := dict "migrate" "pre-install,pre-upgrade" "backup" "pre-delete" }}
apiVersion: batch/v1
kind: Job
metadata: {name: "{{ $name }}", annotations: {helm.sh/hook: "{{ $events }}"}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: busybox, command: ["true"]}]
---
{{- end }}
apiVersion: v1
kind: Pod
metadata: {name: reachable, annotations: {helm.sh/hook: test}}
spec:
  restartPolicy: Never
  containers: [{name: main, image: busybox, command: [wget, -qO-, "http://api"]}]
