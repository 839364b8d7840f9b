version: 1
name: a Site gets a token
crds: [../../sites/crds]
settings: {fixed: false}
steps:
- apply: [../../sites/shop.yaml]
  expect:
    objects: {ConfigMap/shop: {data: {token: {$matches: "^[0-9a-f]{32}$"}}}}
