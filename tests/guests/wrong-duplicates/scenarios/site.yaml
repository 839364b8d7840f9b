version: 1
name: a Site places one order
crds: [../../sites/crds]
settings: {fixed: false}
steps:
- apply: [../../sites/shop.yaml]
  expect:
    objects: {Site/shop: {status: {provisioned: true}}}
