version: 1
name: targets that only carry the label are left alone until one is offered
namespace: dev
steps:
- apply:
  - fixtures/hello-world.yaml
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: DeploymentTarget
    metadata:
      name: hello-world-app-functional-test
      labels: {workload: hello-world-app}
    spec: {environment: dev, manifests: {by: hand}}
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: DeploymentTarget
    metadata:
      name: manual
      labels: {workload: hello-world-app}
    spec: {environment: dev, manifests: {by: hand}}
  expect:
    writes:
    - create DeploymentTarget/hello-world-app-performance-test
    - status Workload/hello-world-app
    objects:
      DeploymentTarget/hello-world-app-functional-test: {spec: {manifests: {$exact: {by: hand}}}}
      DeploymentTarget/manual: {}
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "False", reason: NameConflict, message: "not owned: hello-world-app-functional-test"}]}
- patch:
    DeploymentTarget/hello-world-app-functional-test: {metadata: {annotations: {windlass.dev/adopt: "true"}}}
  expect:
    objects:
      DeploymentTarget/hello-world-app-functional-test:
        metadata: {ownerReferences: [{name: hello-world-app, controller: true}]}
        spec: {manifests: {path: ./functional-test}}
      DeploymentTarget/manual: {metadata: {ownerReferences: null}}
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated}]}
