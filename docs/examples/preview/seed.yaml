apiVersion: batch/v1
kind: Job
metadata: {name: seed}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "example.com/shop:${{ vars.version }}", args: [seed]}]
