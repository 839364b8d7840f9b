version: 1
name: a Site is provisioned
crds: [../../sites/crds]
settings: {fixed: false}
steps:
- apply: [../../sites/shop.yaml]
  expect:
    objects: {Site/shop: {status: {provisioned: true}}}
