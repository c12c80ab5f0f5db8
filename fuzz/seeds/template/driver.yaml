apiVersion: v1
kind: Pod
metadata:
  labels: {from: template}
spec:
  tolerations:
    - {key: spot, operator: Exists, effect: NoSchedule}
  containers:
    - name: main
      env:
        - {name: FROM_TEMPLATE, value: "1"}
    - name: sidecar
      image: proxy:1
