version: 1
name: a Cpod gets an Instance, and runs once the Instance does
clock: 2024-01-01T00:00:00Z
steps:
- apply: [fixtures/base.yaml]
  expect:
    writes: [create Instance/demo, status Cpod/demo]
    events: []
    objects:
      Instance/demo:
        metadata: {labels: {cpod: demo}, finalizers: null}
        spec:
          $exact:
            compartmentRef: default
            subnetRef: example-subnet1
            availabilityDomain: yhkn:PHX-AD-1
            image: Oracle-Linux-7.5-2018.05.09-1
            shape: VM.Standard1.1
            metadata:
              user_data:
                $base64: {$sha256: 554099a6aef56e8da4dd75b841bda67ad9854f7761319edbf43dcb5a2ce1e75f}
      Cpod/demo:
        status:
          $exact:
            state: Pending
            conditions: [{type: Instance, reason: WaitingForInstance, lastTransitionTime: "2024-01-01T00:00:00Z"}]
            PodStatus:
              phase: Pending
              conditions: [{type: Ready, status: "False"}, {type: PodScheduled, status: "False"}]
              containerStatuses:
              - name: web
                image: docker.io/library/nginx:1.27
                imageID: ""
                restartCount: 0
                ready: false
                state: {waiting: {reason: WaitingForInstance}}
- advance: 2m
- status:
    Instance/demo: {state: Processed, message: OK, resource: {id: i1, lifecycleState: RUNNING}, primaryVnic: {publicIp: 203.0.113.7}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo:
        status:
          $exact:
            state: Created
            PodStatus:
              phase: Running
              message: OK
              podIP: 203.0.113.7
              hostIP: 203.0.113.7
              conditions:
              - {type: Ready, status: "True"}
              - {type: PodScheduled, status: "True"}
              - {type: Initialized, status: "True"}
              containerStatuses:
              - name: web
                image: docker.io/library/nginx:1.27
                imageID: ""
                restartCount: 0
                ready: true
                state: {running: {startedAt: "2024-01-01T00:00:00Z"}}
- name: a running Cpod needs neither its Compartment nor its Subnet
  delete: [Compartment/default, Subnet/example-subnet1]
  restart: true
  expect: {writes: []}
---
version: 1
name: the finalizer is taken before anything is made, beside the others
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {metadata: {finalizers: [other.io/x]}}
  expect:
    writes: [finalizer Cpod/demo, create Instance/demo, status Cpod/demo]
    objects:
      Cpod/demo: {metadata: {finalizers: [other.io/x, cloud.k8s.io]}}
---
version: 1
name: another provider's Cpod is left alone
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {metadata: {finalizers: [other.io/x], annotations: {cloud-provider: aws}}}
  expect: {writes: []}
---
version: 1
name: a deleted Cpod is held until its Instance is gone
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {metadata: {finalizers: [cloud.k8s.io, other.io/x]}}
- patch:
    Instance/demo: {metadata: {finalizers: [example.com/teardown]}}
  delete: Cpod/demo
  expect:
    writes: [delete Instance/demo, status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Pending, conditions: [{type: Instance, reason: Deleting}]}}
- restart: true
  expect: {writes: []}
- patch:
    Instance/demo: {metadata: {finalizers: null}}
  expect:
    writes: [finalizer Cpod/demo]
    objects:
      Cpod/demo: {metadata: {finalizers: [other.io/x]}}
    absent: [Instance/demo]
---
version: 1
name: a change of provider does not strand the finalizer
steps:
- apply: [fixtures/base.yaml]
- patch:
    Cpod/demo: {metadata: {annotations: {cloud-provider: aws}}}
  delete: Cpod/demo
  expect: {absent: [Cpod/demo, Instance/demo]}
---
version: 1
name: a deleted Instance is replaced once it is gone
steps:
- apply: [fixtures/base.yaml]
- status:
    Instance/demo: {state: Processed, message: OK, resource: {id: i1, lifecycleState: RUNNING}, primaryVnic: {publicIp: 203.0.113.7}}
- patch:
    Instance/demo: {metadata: {finalizers: [example.com/teardown]}}
  delete: Instance/demo
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Pending, conditions: [{type: Instance, reason: WaitingForInstance}]}}
- patch:
    Instance/demo: {metadata: {finalizers: null}}
  expect:
    objects:
      Instance/demo: {metadata: {deletionTimestamp: null}, status: null}
---
version: 1
name: someone else's Instance is neither used nor deleted
steps:
- apply:
  - fixtures/base.yaml
  - {apiVersion: ocicore.oracle.com/v1alpha1, kind: Instance, metadata: {name: demo}, spec: {shape: VM.Standard2.4}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: demo}, conditions: [{type: Instance, reason: NameConflict}]}}
- delete: Cpod/demo
  expect:
    writes: [finalizer Cpod/demo]
    absent: [Cpod/demo]
    objects:
      Instance/demo: {spec: {shape: VM.Standard2.4}}
---
version: 1
name: a refused create shows as an error until the retry succeeds
steps:
- apply: [fixtures/base.yaml]
  fail: {write: Instance/demo, reason: Forbidden, message: exceeded quota, times: always}
  expect:
    failing: [Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: exceeded quota}}}
- fail: {write: Instance/demo, times: 0}
  advance: 10m
  expect:
    objects:
      Cpod/demo: {status: {state: Pending, message: null}}
---
version: 1
name: the example gets an Instance
steps:
- apply: [../examples]
  expect:
    objects:
      Instance/web: {spec: {shape: VM.Standard2.2}}
---
version: 1
name: an Instance that the original controller made is kept, shown as drift, and deleted with its Cpod
steps:
- apply:
  - fixtures/base.yaml
  - apiVersion: ocicore.oracle.com/v1alpha1
    kind: Instance
    metadata:
      name: demo
      # The original wrote the kind into the version.
      ownerReferences: [{apiVersion: "cloud.k8s.io/v1alpha1, Kind=Cpod", kind: Cpod, name: demo, uid: u1, controller: true}]
    spec: {subnetRef: example-subnet1, shape: VM.Standard1.1, metadata: {user_data: b2xk}}
    status: {state: Processed, resource: {id: i1, lifecycleState: RUNNING}, primaryVnic: {publicIp: 203.0.113.7}}
  patch:
    Cpod/demo: {metadata: {uid: u1}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Created, conditions: [{type: SpecDrift}]}}
- delete: Cpod/demo
  expect:
    writes: [delete Instance/demo, status Cpod/demo, finalizer Cpod/demo]
    absent: [Cpod/demo, Instance/demo]
