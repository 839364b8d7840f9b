# The story that scripts/demo tells on the in-memory cluster. That script builds the second version.
version: 1
name: a Workload gets its targets, new logic relabels them, and bad settings are refused
crds: [../plugins/workload-fanout/crds]
steps:
- apply: [../plugins/workload-fanout/examples]
  expect:
    writes: [create DeploymentTarget/shop-web, create DeploymentTarget/shop-checkout, status Workload/shop]
- swap: ../target/guests/workload-fanout-v2.wasm
  expect:
    objects:
      DeploymentTarget/shop-web: {metadata: {labels: {rollout: canary}}}
      DeploymentTarget/shop-checkout: {metadata: {labels: {rollout: canary}}}
- settings: {colour: blue}
  expect:
    rejected: {$contains: colour}
    writes: []
- name: the last good version carries on
  delete: DeploymentTarget/shop-web
  expect:
    objects:
      DeploymentTarget/shop-web: {metadata: {labels: {rollout: canary}}}
