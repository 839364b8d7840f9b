version: 1
name: a provisioned Site has its ConfigMap
crds: [../../sites/crds]
settings: {fixed: false}
steps:
- apply: [../../sites/shop.yaml]
  expect:
    objects:
      Site/shop: {status: {provisioned: true}}
      ConfigMap/shop: {}
