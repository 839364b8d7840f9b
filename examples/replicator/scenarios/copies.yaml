version: 1
name: copies follow their source, and go with it even if the host was down
steps:
- apply: [../examples/registry.yaml]
  expect:
    objects:
      Secret/shop/registry:
        metadata: {annotations: {replicator.example.com/from: platform/registry, replicator.example.com/allow: null}}
        type: kubernetes.io/basic-auth
        data: {$exact: {username: {$base64: robot}, password: {$base64: example}}}
      Secret/blog/registry: {data: {password: {$base64: example}}}
- name: the password is rotated, and the user name dropped
  patch: {Secret/platform/registry: {data: {username: null, password: bmV3}}}
  expect:
    objects:
      Secret/shop/registry: {data: {$exact: {password: {$base64: new}}}}
      Secret/blog/registry: {data: {$exact: {password: {$base64: new}}}}
- name: one copy is deleted, and the other edited and frozen
  patch: {Secret/blog/registry: {immutable: true, data: {password: b2xk}}}
  delete: Secret/shop/registry
  expect:
    objects:
      Secret/shop/registry: {data: {password: {$base64: new}}}
      Secret/blog/registry: {data: {password: {$base64: new}}}
- delete: Secret/platform/registry
  restart: true
  expect:
    absent: [Secret/platform/registry, Secret/shop/registry, Secret/blog/registry]
---
version: 1
name: a Secret that is already there is left alone, and holds up no other namespace
steps:
- apply:
  - ../examples/registry.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: blog}, data: {own: eWVz}}
  expect:
    failing: {Secret/platform/registry: {$contains: the name is taken}}
    objects:
      Secret/blog/registry: {data: {$exact: {own: eWVz}}}
      Secret/shop/registry: {data: {password: {$base64: example}}}
- name: nor does it hold up a withdrawal
  patch: {Secret/platform/registry: {metadata: {annotations: {replicator.example.com/allow: blog}}}}
  expect:
    failing: [Secret/platform/registry]
    absent: [Secret/shop/registry]
- delete: Secret/platform/registry
  expect:
    absent: [Secret/platform/registry]
    objects: {Secret/blog/registry: {data: {$exact: {own: eWVz}}}}
