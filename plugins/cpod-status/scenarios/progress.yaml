version: 1
name: the pod's address follows the machine's
steps:
- apply: [fixtures/base.yaml]
- status:
    Instance/demo: {state: Processed, message: OK, resource: {id: i1, lifecycleState: RUNNING}, primaryVnic: {publicIp: 203.0.113.7}}
- status:
    Instance/demo: {primaryVnic: {publicIp: 203.0.113.8, privateIp: 10.0.10.5}}
  expect:
    objects:
      Cpod/demo: {status: {PodStatus: {podIP: 203.0.113.8, hostIP: 203.0.113.8}}}
- status:
    Instance/demo: {primaryVnic: {publicIp: null}}
  expect:
    objects:
      Cpod/demo: {status: {PodStatus: {podIP: 10.0.10.5, hostIP: 10.0.10.5}}}
- status:
    Instance/demo: {primaryVnic: null}
  expect:
    objects:
      Cpod/demo: {status: {state: Pending, conditions: [{type: Instance, reason: WaitingForAddress}]}}
---
version: 1
name: a machine that is not running is not ready
steps:
- apply: [fixtures/base.yaml]
- status:
    Instance/demo: {state: Processed, message: OK, resource: {id: i1, lifecycleState: RUNNING}, primaryVnic: {publicIp: 203.0.113.7}}
- status:
    Instance/demo: {resource: {lifecycleState: STOPPED}}
  expect:
    objects:
      Cpod/demo:
        status:
          conditions: [{type: Instance, reason: WaitingForInstance}]
          PodStatus: {phase: Pending, podIP: null, hostIP: null, containerStatuses: [{ready: false}]}
- advance: 1m
- status:
    Instance/demo: {resource: {lifecycleState: PROVISIONING}}
  expect:
    writes: []
- status:
    Instance/demo: {state: Error, message: quota}
  expect:
    objects:
      Cpod/demo:
        status:
          state: Error
          message: quota
          conditions: [{type: Instance, reason: InstanceError, lastTransitionTime: "2026-01-01T00:01:00Z"}]
          PodStatus: {phase: Unknown}
---
version: 1
name: an edit is reported as drift, and the Instance is never changed
steps:
- apply: [fixtures/base.yaml]
- status:
    Instance/demo: {state: Processed, message: OK, resource: {id: i1, lifecycleState: RUNNING}, primaryVnic: {publicIp: 203.0.113.7}}
  advance: 1h
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: "nginx:1.28", ports: [{containerPort: 8080}]}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo:
        status:
          state: Created
          conditions:
            $exact: [{type: SpecDrift, reason: RecreateRequired, lastTransitionTime: "2026-01-01T01:00:00Z"}]
- name: limits that the machine still meets are no drift
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: "docker.io/library/nginx:1.27", ports: [{containerPort: 8080}], resources: {limits: {cpu: 2}}}
  expect:
    objects:
      Cpod/demo: {status: {state: Created, conditions: null}}
- name: limits that it does not meet are
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: "docker.io/library/nginx:1.27", ports: [{containerPort: 8080}], resources: {limits: {cpu: 3}}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Created, conditions: [{type: SpecDrift, reason: RecreateRequired}]}}
---
version: 1
name: new keys, a new subnet and an invalid spec are each drift
steps:
- apply: [fixtures/base.yaml]
- status:
    Instance/demo: {state: Processed, message: OK, resource: {id: i1, lifecycleState: RUNNING}, primaryVnic: {publicIp: 203.0.113.7}}
- patch:
    Cpod/demo: {spec: {sshKeys: [k1]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Created, conditions: [{type: SpecDrift, reason: RecreateRequired}]}}
- patch:
    Cpod/demo: {metadata: {annotations: {oci.oracle.com.subnet: other}}, spec: {sshKeys: null}}
  expect: {writes: []}
- patch:
    Cpod/demo: {metadata: {annotations: {oci.oracle.com.subnet: example-subnet1}}, spec: {volumes: [{name: data}]}}
  expect: {writes: []}
---
version: 1
name: other controllers' conditions are kept, in front
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {status: {conditions: [{type: Billing, status: "True", account: a-17}]}}
  expect:
    objects:
      Cpod/demo:
        status:
          conditions:
            $ordered: [{$exact: {type: Billing, status: "True", account: a-17}}, {type: Instance}]
