version: 1
name: a copy exists only while both sides consent
steps:
- apply:
  - ../examples/registry.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: sho, annotations: {replicator.example.com/want: platform/registry}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: platform}, data: {key: eWVz}}
  expect:
    objects: {Secret/shop/registry: {}, Secret/platform/tls: {metadata: {finalizers: null}}}
    absent: [Secret/sho/registry, Secret/blog/tls]
- name: a namespace stops asking
  patch: {Namespace/shop: {metadata: {annotations: {replicator.example.com/want: null}}}}
  expect:
    writes: [delete Secret/shop/registry]
- name: allowing all reaches only those that ask, and never the source's own
  patch:
    Secret/platform/registry: {metadata: {annotations: {replicator.example.com/allow: "*"}}}
    Namespace/platform: {metadata: {annotations: {replicator.example.com/want: platform/registry}}}
  expect:
    writes: [create Secret/sho/registry]
- name: the source stops allowing
  patch: {Secret/platform/registry: {metadata: {annotations: {replicator.example.com/allow: null}}}}
  expect:
    absent: [Secret/sho/registry, Secret/blog/registry]
    objects: {Secret/platform/registry: {metadata: {finalizers: null}}}
---
version: 1
name: a copy is never passed on
steps:
- apply:
  - ../examples/registry.yaml
  - {apiVersion: v1, kind: Namespace, metadata: {name: friend, annotations: {replicator.example.com/want: shop/registry}}}
- patch: {Secret/shop/registry: {metadata: {annotations: {replicator.example.com/allow: friend}}}}
  expect:
    absent: [Secret/friend/registry]
- name: not even with the plugin's annotation taken off
  patch: {Secret/shop/registry: {metadata: {annotations: {replicator.example.com/from: null}}}}
  expect:
    writes: [update Secret/shop/registry]
    absent: [Secret/friend/registry]
