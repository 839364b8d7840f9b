version: 1
name: a request that finds no room tries five seconds apart and then expires
steps:
- apply: [fixtures/base.yaml, fixtures/foreign-1.yaml, fixtures/foreign-2.yaml]
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1:
        status:
          $exact: {current_attempts: 1, fulfilled: false, expired: false, dynamic_bind_configuration_id: "", virtual_machines_id: {}}
    requeue: 5s
- advance: 1s
- name: an early call uses up no attempt
  restart: true
  expect: {writes: [], requeue: 4s}
- advance: 4s
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1:
        status:
          $exact: {current_attempts: 2, fulfilled: false, expired: true, dynamic_bind_configuration_id: "", virtual_machines_id: {}}
    requeue: none
- name: room that comes too late changes nothing
  delete: VirtualMachine/foreign-1
  expect: {writes: []}
---
version: 1
name: room that appears between attempts is taken at once
steps:
- apply: [fixtures/base.yaml, fixtures/foreign-1.yaml, fixtures/foreign-2.yaml]
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
- delete: VirtualMachine/foreign-1
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 2}}
---
version: 1
name: a request for a missing claim expires
steps:
- apply: [fixtures/base.yaml]
  delete: VirtualMachineClaim/c1
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
- advance: 5s
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {expired: true, current_attempts: 2}}
    events: [{type: Warning, reason: Expired, note: {$contains: spec.vm_claim}}]
---
version: 1
name: a tainted claim gets no machine
steps:
- apply: [fixtures/base.yaml]
  patch:
    VirtualMachineClaim/c1: {status: {tainted: true}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: a refused create uses up no attempt
steps:
- apply: [fixtures/base.yaml]
  fail: {write: VirtualMachine/dyn-a29f7f45, reason: Forbidden}
  expect:
    writes: []
    failing: [DynamicBindRequest/r1]
- advance: 1m
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
---
version: 1
name: extreme counters leave the request waiting or expire it, and never trap
steps:
- apply: [fixtures/base.yaml]
  patch:
    DynamicBindRequest/r1: {spec: {attempts: 9007199254740991}, status: {current_attempts: 9007199254740990}}
  delete: VirtualMachineClaim/c1
  expect: {writes: []}
- patch:
    DynamicBindRequest/r1: {spec: {attempts: -7}, status: {current_attempts: -3}}
  expect:
    objects:
      DynamicBindRequest/r1: {status: {expired: true, current_attempts: 1}}
---
version: 1
name: a claim that is being deleted gets no machine
steps:
- apply: [fixtures/base.yaml]
  patch:
    VirtualMachineClaim/c1: {metadata: {finalizers: [example.com/teardown]}}
  delete: VirtualMachineClaim/c1
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
