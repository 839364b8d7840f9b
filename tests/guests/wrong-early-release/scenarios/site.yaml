version: 1
name: a Site stays until its storage is gone
crds: [../../sites/crds]
settings: {fixed: false}
steps:
- apply: [../../sites/shop.yaml]
- name: another controller guards the storage
  patch: {ConfigMap/shop: {metadata: {finalizers: [example.com/wipe]}}}
- name: the Site waits for the wipe
  delete: Site/shop
  expect:
    objects: {Site/shop: {metadata: {finalizers: [test.windlass.dev/clean-up]}}}
- patch: {ConfigMap/shop: {metadata: {finalizers: null}}}
  expect:
    absent: [Site/shop, ConfigMap/shop]
