version: 1
name: two entries of one name and environment are refused
namespace: dev
steps:
- apply:
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: Workload
    metadata: {name: w}
    spec:
      deploymentTargets:
      - {name: a, environment: dev, manifests: {}}
      - {name: a, environment: dev, manifests: {}}
  expect:
    writes:
    - status Workload/w
    objects:
      Workload/w:
        status: {conditions: [{type: Ready, status: "False", reason: InvalidSpec, message: {$contains: "deploymentTargets[1].name"}}]}
---
version: 1
name: an entry that makes a bad object name is refused before any write
namespace: dev
steps:
- apply:
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: Workload
    metadata: {name: w}
    spec:
      deploymentTargets:
      - {name: a, environment: dev, manifests: {}}
      - {name: Bad_Name, environment: dev, manifests: {}}
  expect:
    writes:
    - status Workload/w
    objects:
      Workload/w:
        status: {conditions: [{type: Ready, status: "False", reason: InvalidSpec, message: {$contains: "deploymentTargets[1].name"}}]}
---
version: 1
name: one name may be used once in each environment
namespace: dev
steps:
- apply:
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: Workload
    metadata: {name: w}
    spec:
      deploymentTargets:
      - {name: a, environment: dev, manifests: {}}
      - {name: a, environment: stage, manifests: {}}
  expect:
    writes:
    - create DeploymentTarget/w-a
    - status Workload/w
    objects:
      Workload/w:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated}]}
---
version: 1
name: the example works
namespace: default
steps:
- apply: [../examples]
  expect:
    writes:
    - create DeploymentTarget/shop-web
    - create DeploymentTarget/shop-checkout
    - status Workload/shop
    objects:
      DeploymentTarget/shop-web: {metadata: {labels: {workspace: retail}}}
