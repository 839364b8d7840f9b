version: 1
name: the first pass makes a target for each entry of this namespace
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
  expect:
    writes:
    - create DeploymentTarget/hello-world-app-functional-test
    - create DeploymentTarget/hello-world-app-performance-test
    - status Workload/hello-world-app
    objects:
      DeploymentTarget/hello-world-app-functional-test:
        metadata:
          labels:
            $exact:
              purpose: functional-test
              edge: "true"
              type: application
              family: force
              workload: hello-world-app
              workspace: kaizen-app-team
              windlass.dev/managed-by: workload-fanout
        spec:
          $exact:
            environment: dev
            manifests: {repo: "https://github.com/microsoft/kalypso-app-gitops", branch: dev, path: ./functional-test}
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated, message: "", observedGeneration: 1}]}
    absent: [DeploymentTarget/hello-world-app-uat-test]
---
version: 1
name: a Workload in another namespace makes that environment's targets
namespace: stage
steps:
- apply: [fixtures/hello-world.yaml]
  patch:
    Workload/hello-world-app: {metadata: {labels: {kustomize.toolkit.fluxcd.io/name: null}}}
  expect:
    writes:
    - create DeploymentTarget/hello-world-app-uat-test
    - status Workload/hello-world-app
    objects:
      DeploymentTarget/hello-world-app-uat-test: {metadata: {labels: {workspace: ""}}}
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated}]}
---
version: 1
name: a Workload with no entry for its namespace is ready, even with a broken Flux label
namespace: prod
steps:
- apply: [fixtures/hello-world.yaml]
  patch:
    Workload/hello-world-app: {metadata: {labels: {kustomize.toolkit.fluxcd.io/name: apps}}}
  expect:
    writes:
    - status Workload/hello-world-app
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated}]}
---
version: 1
name: the Workload's labels beat the entry's, and the plugin's beat both
namespace: dev
steps:
- apply:
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: Workload
    metadata: {name: w, labels: {tier: gold, workspace: x}}
    spec:
      deploymentTargets:
      - {name: a, environment: dev, manifests: {}, labels: {tier: tin, zone: z, workload: "y"}}
  expect:
    objects:
      DeploymentTarget/w-a:
        metadata:
          labels:
            $exact: {tier: gold, zone: z, workload: w, workspace: "", windlass.dev/managed-by: workload-fanout}
---
version: 1
name: schemas are joined in order, repeats included
namespace: dev
steps:
- apply:
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: Workload
    metadata: {name: w}
    spec:
      configSchemas: [s2, s3]
      deploymentTargets:
      - {name: a, environment: dev, manifests: {}, configSchemas: [s1, s2]}
  expect:
    objects:
      DeploymentTarget/w-a: {spec: {configSchemas: [s1, s2, s2, s3]}}
- restart: true
  expect:
    writes: []
---
version: 1
name: drift is repaired in one write that keeps what others added
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
- patch:
    DeploymentTarget/hello-world-app-functional-test:
      metadata: {labels: {workload: null, extra: "1"}, annotations: {note: hi}}
      spec: {environment: x}
  expect:
    writes:
    - update DeploymentTarget/hello-world-app-functional-test
    objects:
      DeploymentTarget/hello-world-app-functional-test:
        metadata:
          annotations: {note: hi}
          labels:
            $exact:
              purpose: functional-test
              edge: "true"
              type: application
              family: force
              workload: hello-world-app
              workspace: kaizen-app-team
              windlass.dev/managed-by: workload-fanout
              extra: "1"
        spec:
          $exact:
            environment: dev
            manifests: {repo: "https://github.com/microsoft/kalypso-app-gitops", branch: dev, path: ./functional-test}
---
version: 1
name: a refused write shows in the condition until a retry succeeds
namespace: dev
steps:
- apply: [fixtures/hello-world.yaml]
  fail: {write: DeploymentTarget/hello-world-app-performance-test, reason: Forbidden, message: over quota, times: always}
  expect:
    failing: [Workload/hello-world-app]
    objects:
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "False", reason: UpdateFailed, message: {$contains: over quota}}]}
- fail: {write: DeploymentTarget/hello-world-app-performance-test, times: 0}
  advance: 10m
  expect:
    objects:
      DeploymentTarget/hello-world-app-performance-test: {}
      Workload/hello-world-app:
        status: {conditions: [{type: Ready, status: "True", reason: DeploymentTargetsCreated}]}
---
version: 1
name: what is taken out of an entry leaves its target, down to the last key
namespace: dev
steps:
- apply:
  - apiVersion: scheduler.kalypso.io/v1alpha1
    kind: Workload
    metadata: {name: w}
    spec:
      deploymentTargets:
      - {name: a, environment: dev, manifests: {path: p}, labels: {zone: z}, configSchemas: [s1]}
- patch:
    Workload/w: {spec: {deploymentTargets: [{name: a, environment: dev, manifests: {}}]}}
  expect:
    objects:
      DeploymentTarget/w-a:
        metadata: {labels: {zone: null}}
        spec: {$exact: {environment: dev, manifests: {}}}
      Workload/w:
        status: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]}
