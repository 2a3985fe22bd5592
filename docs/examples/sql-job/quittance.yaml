# A one-off SQL job, held for a week so that people can look at it.
#
#   quittance run --id fix-1042 --keep --var namespace=db   # a second call does nothing
#   quittance reap --yes                                    # on a schedule
#
# With --var workload=cronjob.yaml it runs every night of that week instead.
name: sql-job
vars:
  namespace:
  workload: job.yaml
  hold: 7d
secrets: [DB_PASSWORD] # setup.yaml reads it
expires_after: ${{ vars.hold }}
clusters:
  main:
    namespaces: ["${{ vars.namespace }}"]

steps:
  - id: setup
    kubernetes:
      manifests: [setup.yaml]

  - id: sql
    once: true # if it cannot be known whether the SQL ran, fail rather than run it again
    kubernetes:
      manifests: ["${{ vars.workload }}"]
