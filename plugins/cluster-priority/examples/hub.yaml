# Room for 20 pods on the preferred cluster, and a second one that sleeps until it is needed.
# A collector keeps the capacity annotations and the status of each Cluster; see the README.
apiVersion: federation.n6s.io/v1beta1
kind: Cluster
metadata:
  name: on-premises
  annotations:
    n6s.io/cluster.priority: "1"
    n6s.io/cluster.lifecycle.state: ready
    n6s.io/cluster.capacity.total-capacity-pods: "25"
    n6s.io/cluster.capacity.allocatable-pods: "20"
    n6s.io/cluster.capacity.used-pods: "5"
    n6s.io/cluster.capacity.used-system-pods: "5"
---
apiVersion: federation.n6s.io/v1beta1
kind: Cluster
metadata:
  name: cloud
  annotations:
    n6s.io/cluster.priority: "2"
    n6s.io/cluster.lifecycle.state: offline
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  labels:
    n6s.io/federated: "true"
spec:
  paused: true  # The hub only plans; the pods run on the members.
  replicas: 12
  strategy:
    rollingUpdate: {maxSurge: 1}
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
      - {name: web, image: "nginx:1.27"}
