# A Node with no machine behind it, so that trying the plugin drains nothing real. It has no kubelet
# to confirm that a Pod has stopped, hence the grace period of 0.
apiVersion: v1
kind: Node
metadata:
  name: pretend-worker
  labels: {example.com/drain: "true"}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  nodeName: pretend-worker
  terminationGracePeriodSeconds: 0
  containers: [{name: app, image: "nginx:1.29"}]
