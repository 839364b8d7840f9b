# Makes the targets shop-web and shop-checkout. The third entry waits for a copy of this Workload
# in the namespace "stage".
apiVersion: scheduler.kalypso.io/v1alpha1
kind: WorkloadRegistration
metadata:
  name: shop
  namespace: default
spec:
  workspace: retail
  workload: {repo: "https://git.example.com/shop", branch: main, path: ./workload}
---
apiVersion: scheduler.kalypso.io/v1alpha1
kind: Workload
metadata:
  name: shop
  namespace: default
  labels:
    # Flux sets this: the namespace, a dash, and the registration's name.
    kustomize.toolkit.fluxcd.io/name: default-shop
spec:
  deploymentTargets:
  - name: web
    environment: default
    labels: {edge: "true"}
    manifests: {repo: "https://git.example.com/shop-gitops", branch: dev, path: ./web}
  - name: checkout
    environment: default
    manifests: {repo: "https://git.example.com/shop-gitops", branch: dev, path: ./checkout}
  - name: web
    environment: stage
    manifests: {repo: "https://git.example.com/shop-gitops", branch: stage, path: ./web}
