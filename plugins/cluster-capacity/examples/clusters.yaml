# Each is measured from the member of its name: the Secret on-premises-kubeconfig, for the first.
apiVersion: federation.n6s.io/v1beta1
kind: Cluster
metadata:
  name: on-premises
  annotations:
    n6s.io/cluster.priority: "1"
---
# It needs no member while it sleeps.
apiVersion: federation.n6s.io/v1beta1
kind: Cluster
metadata:
  name: cloud
  annotations:
    n6s.io/cluster.priority: "2"
    n6s.io/cluster.lifecycle.state: offline
