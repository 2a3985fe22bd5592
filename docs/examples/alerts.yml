# Prometheus rules for the metrics of `quittance list --format prometheus`.
groups:
  - name: quittance
    rules:
      - alert: QuittanceRunDied
        expr: quittance_runs_dead > 0
        for: 15m
        annotations:
          summary: "A run of {{ $labels.release }} died. `quittance reap --dead --yes` cleans up."
      - alert: QuittanceRunNotReaped
        expr: quittance_runs_due > 0
        for: 2h
        annotations:
          summary: "A run of {{ $labels.release }} has expired. Is `quittance reap --yes` still scheduled?"
      - alert: QuittanceTeardownStuck
        expr: quittance_runs_stuck > 0
        for: 15m
        annotations:
          summary: "A run of {{ $labels.release }} may have left something. `quittance list` shows which."
      - alert: QuittanceLedgerUnreadable
        expr: quittance_runs_unreadable > 0 or absent(quittance_runs_unreadable)
        for: 15m
        annotations:
          summary: "The ledger is damaged or its metrics are missing, so the other alerts cannot be trusted."
