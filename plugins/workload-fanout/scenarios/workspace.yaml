version: 1
name: a changed workspace reaches every target without a status write
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
- restart: true
  expect:
    writes: []
- patch: {WorkloadRegistration/hello-world-app: {spec: {workspace: blue}}}
  expect:
    writes:
    - update DeploymentTarget/hello-world-app-functional-test
    - update DeploymentTarget/hello-world-app-performance-test
    objects:
      DeploymentTarget/hello-world-app-functional-test: {metadata: {labels: {workspace: blue}}}
      DeploymentTarget/hello-world-app-performance-test: {metadata: {labels: {workspace: blue}}}
---
version: 1
name: a dash in the namespace does not lead to another team's registration
namespace: dev-eu
steps:
- apply:
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: WorkloadRegistration
    metadata: {name: shop}
    spec: {workspace: retail, workload: {repo: r, branch: b, path: p}}
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: WorkloadRegistration
    metadata: {name: eu-shop}
    spec: {workspace: other, workload: {repo: r, branch: b, path: p}}
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: Workload
    metadata: {name: w, labels: {kustomize.toolkit.fluxcd.io/name: dev-eu-shop}}
    spec:
      deploymentTargets:
      - {name: a, environment: dev-eu, manifests: {}}
  expect:
    objects:
      DeploymentTarget/w-a: {metadata: {labels: {workspace: retail}}}
---
version: 1
name: the Flux label "apps" resolves to no workspace, but unwanted targets still go
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
  patch:
    Workload/hello-world-app:
      spec:
        deploymentTargets:
        - {name: old, environment: dev, manifests: {}}
- patch:
    Workload/hello-world-app:
      metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps}}
      spec: {deploymentTargets: [{name: new, environment: dev, manifests: {}}]}
  expect:
    writes:
    - delete DeploymentTarget/hello-world-app-old
    - status Workload/hello-world-app
    absent: [DeploymentTarget/hello-world-app-old, DeploymentTarget/hello-world-app-new]
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "False", reason: WorkspaceUnresolved, message: cannot resolve workspace for apps}]}
---
version: 1
name: the Flux label "dev-ghost" resolves to no workspace, but unwanted targets still go
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
  patch:
    Workload/hello-world-app:
      spec:
        deploymentTargets:
        - {name: old, environment: dev, manifests: {}}
- patch:
    Workload/hello-world-app:
      metadata: {labels: {kustomize.toolkit.fluxcd.io/name: dev-ghost}}
      spec: {deploymentTargets: [{name: new, environment: dev, manifests: {}}]}
  expect:
    writes:
    - delete DeploymentTarget/hello-world-app-old
    - status Workload/hello-world-app
    absent: [DeploymentTarget/hello-world-app-old, DeploymentTarget/hello-world-app-new]
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "False", reason: WorkspaceUnresolved, message: cannot resolve workspace for dev-ghost}]}
---
version: 1
name: wanted targets outlive their registration
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
- delete: WorkloadRegistration/hello-world-app
  expect:
    writes:
    - status Workload/hello-world-app
    objects:
      DeploymentTarget/hello-world-app-functional-test: {metadata: {labels: {workspace: kaizen-app-team}}}
      DeploymentTarget/hello-world-app-performance-test: {}
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "False", reason: WorkspaceUnresolved}]}
- apply: [fixtures/hello-world.yaml]
  expect:
    writes:
    - status Workload/hello-world-app
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated}]}
