# Installs a chart, upgrades it and tests it. All that Helm creates belongs to the run.
name: shop

steps:
  - id: install
    command:
      run: helm install shop ./chart -n "shop-$QUITTANCE_RUN" --create-namespace --wait
      # Quittance would delete everything without this, but only Helm runs the chart's delete hooks.
      cleanup: helm uninstall shop -n "shop-$QUITTANCE_RUN"
      # Other runs in the cluster need the chart's definitions too.
      shared: [CustomResourceDefinition]

  - id: upgrade
    command:
      run: helm upgrade shop ./chart -n "shop-$QUITTANCE_RUN" --set version=2 --wait

  - id: test
    command:
      run: helm test shop -n "shop-$QUITTANCE_RUN"
