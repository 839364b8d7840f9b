version: 1
name: a removed entry loses its target
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
- patch:
    Workload/hello-world-app:
      spec:
        deploymentTargets:
        - name: functional-test
          environment: dev
          labels: {purpose: functional-test, edge: "true"}
          manifests: {repo: "https://github.com/microsoft/kalypso-app-gitops", branch: dev, path: ./functional-test}
  expect:
    writes:
    - delete DeploymentTarget/hello-world-app-performance-test
    - status Workload/hello-world-app
    absent: [DeploymentTarget/hello-world-app-performance-test]
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated, observedGeneration: 2}]}
---
version: 1
name: an entry that moves to another environment loses its target
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
- patch:
    Workload/hello-world-app:
      spec:
        deploymentTargets:
        - name: functional-test
          environment: dev
          labels: {purpose: functional-test, edge: "true"}
          manifests: {repo: "https://github.com/microsoft/kalypso-app-gitops", branch: dev, path: ./functional-test}
        - {name: performance-test, environment: stage, manifests: {}}
  expect:
    writes:
    - delete DeploymentTarget/hello-world-app-performance-test
    - status Workload/hello-world-app
    absent: [DeploymentTarget/hello-world-app-performance-test]
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated, observedGeneration: 2}]}
---
version: 1
name: a terminating Workload gets no writes, and takes its targets with it
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
  patch: {Workload/hello-world-app: {metadata: {finalizers: [example.com/hold]}}}
- delete: [Workload/hello-world-app, DeploymentTarget/hello-world-app-functional-test]
  expect:
    writes: []
    absent: [DeploymentTarget/hello-world-app-functional-test]
- patch: {Workload/hello-world-app: {metadata: {finalizers: null}}}
  expect:
    writes: []
    absent: [Workload/hello-world-app, DeploymentTarget/hello-world-app-performance-test]
---
version: 1
name: a terminating target is made again once it is gone
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
- patch: {DeploymentTarget/hello-world-app-functional-test: {metadata: {finalizers: [example.com/hold]}}}
- delete: DeploymentTarget/hello-world-app-functional-test
  expect:
    writes:
    - status Workload/hello-world-app
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "False", reason: TargetTerminating, message: "terminating: hello-world-app-functional-test"}]}
- patch: {DeploymentTarget/hello-world-app-functional-test: {metadata: {finalizers: null}}}
  expect:
    writes:
    - create DeploymentTarget/hello-world-app-functional-test
    - status Workload/hello-world-app
    objects:
      DeploymentTarget/hello-world-app-functional-test: {metadata: {deletionTimestamp: null}}
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated}]}
