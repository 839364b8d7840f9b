apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    replicator.example.com/want: platform/registry
---
apiVersion: v1
kind: Namespace
metadata:
  name: blog
  annotations:
    replicator.example.com/want: platform/tls, platform/registry
---
apiVersion: v1
kind: Secret
metadata:
  name: registry
  namespace: platform
  annotations:
    replicator.example.com/allow: shop, blog
type: kubernetes.io/basic-auth
data:
  username: cm9ib3Q=
  password: ZXhhbXBsZQ==
