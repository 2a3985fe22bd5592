apiVersion: batch/v1
kind: Job
metadata:
  name: sql-${{ run.id }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: sql-${{ run.id }}
      containers:
        - name: psql
          image: postgres:17
          command: [psql, --set=ON_ERROR_STOP=1, --file=/sql/script.sql]
          envFrom:
            - secretRef: {name: "sql-${{ run.id }}"}
            - configMapRef: {name: "sql-${{ run.id }}-connection"}
          volumeMounts: [{name: script, mountPath: /sql}]
      volumes:
        - name: script
          configMap: {name: "sql-${{ run.id }}-script"}
