apiVersion: v1
kind: ServiceAccount
metadata:
  name: sql-${{ run.id }}
---
apiVersion: v1
kind: Secret
metadata:
  name: sql-${{ run.id }}
stringData:
  PGPASSWORD: ${{ secrets.DB_PASSWORD }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sql-${{ run.id }}-connection
data:
  PGHOST: orders-db
  PGUSER: maintenance
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sql-${{ run.id }}-script
data:
  script.sql: |
    DELETE FROM carts WHERE updated_at < now() - interval '90 days';
