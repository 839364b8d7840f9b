version: 1
name: a half-made set is completed
steps:
- apply: [fixtures/base.yaml, fixtures/own-a.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {b: {template: small}}}}
  expect:
    writes: [create VirtualMachine/dyn-b14ab953, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1:
        status:
          $exact: {current_attempts: 1, fulfilled: true, expired: false, dynamic_bind_configuration_id: d1, virtual_machines_id: {a: dyn-a29f7f45, b: dyn-b14ab953}}
---
version: 1
name: a complete set needs only its status
steps:
- apply: [fixtures/base.yaml, fixtures/own-a.yaml, fixtures/own-b.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {b: {template: small}}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1:
        status:
          $exact: {current_attempts: 1, fulfilled: true, expired: false, dynamic_bind_configuration_id: d1, virtual_machines_id: {a: dyn-a29f7f45, b: dyn-b14ab953}}
---
version: 1
name: a half-made set that loses its room is deleted on expiry
clock: 2026-01-01T00:00:05Z
steps:
- apply: [fixtures/base.yaml, fixtures/own-a.yaml, fixtures/foreign-1.yaml]
  patch:
    DynamicBindRequest/r1: {metadata: {creationTimestamp: "2026-01-01T00:00:00Z"}, status: {current_attempts: 1}}
    VirtualMachineClaim/c1: {spec: {vm: {b: {template: small}}}}
  expect:
    writes: [delete VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {expired: true, current_attempts: 2}}
    absent: [VirtualMachine/dyn-a29f7f45, VirtualMachine/dyn-b14ab953]
---
version: 1
name: a half-made set stays on its configuration
steps:
- apply: [fixtures/base.yaml, fixtures/earlier.yaml, fixtures/own-a.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {b: {template: small}}}}
    Environment/e0: {spec: {burst_capable: true}}
  expect:
    writes: [create VirtualMachine/dyn-b14ab953, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {dynamic_bind_configuration_id: d1}}
---
version: 1
name: a machine made for a slot that is gone is deleted
steps:
- apply: [fixtures/base.yaml, fixtures/own-a.yaml, fixtures/own-b.yaml]
  expect:
    writes: [delete VirtualMachine/dyn-b14ab953, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {virtual_machines_id: {$exact: {a: dyn-a29f7f45}}}}
---
version: 1
name: a terminating machine is waited out and replaced
steps:
- apply: [fixtures/base.yaml, fixtures/own-a.yaml]
  patch:
    VirtualMachine/dyn-a29f7f45: {metadata: {finalizers: [example.com/teardown]}}
  delete: VirtualMachine/dyn-a29f7f45
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
- patch:
    VirtualMachine/dyn-a29f7f45: {metadata: {finalizers: null}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
---
version: 1
name: two slots are bound in name order
steps:
- apply: [fixtures/base.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {b: {template: small}}}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, create VirtualMachine/dyn-b14ab953, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, virtual_machines_id: {$length: 2}}}
---
version: 1
name: expiry spares a machine that the claim has come to name
steps:
- apply: [fixtures/base.yaml, fixtures/own-a.yaml, fixtures/own-b.yaml]
  patch:
    DynamicBindRequest/r1: {spec: {attempts: 1}}
    VirtualMachineClaim/c1: {spec: {vm: {a: {vm_id: dyn-a29f7f45}, b: {template: small}, c: {template: small}}}}
  expect:
    writes: [delete VirtualMachine/dyn-b14ab953, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {expired: true, current_attempts: 1}}
      VirtualMachine/dyn-a29f7f45: {metadata: {deletionTimestamp: null}}
