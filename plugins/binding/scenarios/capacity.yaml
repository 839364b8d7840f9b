version: 1
name: a configuration's own quota holds in a roomy environment
steps:
- apply: [fixtures/base.yaml, fixtures/foreign-1.yaml, fixtures/foreign-2.yaml]
  patch:
    Environment/e1: {spec: {burst_count_capacity: {small: 10}}}
    VirtualMachine/foreign-1: {metadata: {labels: {dynamicbindconfiguration: d1}}}
    VirtualMachine/foreign-2: {metadata: {labels: {dynamicbindconfiguration: d1}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: the last place goes to one request only
steps:
- apply: [fixtures/base.yaml, fixtures/foreign-1.yaml]
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
- apply:
  - apiVersion: hobbyfarm.io/v1
    kind: VirtualMachineClaim
    metadata: {name: c2}
    spec: {user: alice, vm: {a: {template: small}}}
  - apiVersion: hobbyfarm.io/v1
    kind: DynamicBindRequest
    metadata: {name: r2, uid: u2}
    spec: {vm_claim: c2, attempts: 2}
  expect:
    writes: [status DynamicBindRequest/r2]
    objects:
      DynamicBindRequest/r2: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    absent: [VirtualMachine/dyn-4701f21a]
---
version: 1
name: raw mode binds when every dimension fits
steps:
- apply: [fixtures/base.yaml, fixtures/template.yaml, fixtures/foreign-1.yaml]
  patch:
    Environment/e1: {spec: {capacity_mode: raw, burst_capacity: {cpu: 4, memory: 16384, storage: 100}}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
---
version: 1
name: raw mode waits when one dimension is full
steps:
- apply: [fixtures/base.yaml, fixtures/template.yaml, fixtures/foreign-1.yaml, fixtures/foreign-2.yaml]
  patch:
    Environment/e1: {spec: {capacity_mode: raw, burst_capacity: {cpu: 4, memory: 16384, storage: 100}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: raw mode ignores a dimension that the template does not use
steps:
- apply: [fixtures/base.yaml, fixtures/template.yaml]
  patch:
    Environment/e1: {spec: {capacity_mode: raw, burst_capacity: {cpu: 4, memory: 16384, storage: 100}}}
    VirtualMachineTemplate/small: {spec: {resources: {storage: 0}}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
---
version: 1
name: raw mode enforces a configuration's positive limits
steps:
- apply: [fixtures/base.yaml, fixtures/template.yaml, fixtures/foreign-1.yaml]
  patch:
    Environment/e1: {spec: {capacity_mode: raw, burst_capacity: {cpu: 4, memory: 16384, storage: 100}}}
    DynamicBindConfiguration/d1: {spec: {burst_capacity: {cpu: 3}}}
    VirtualMachine/foreign-1: {metadata: {labels: {dynamicbindconfiguration: d1}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
- patch:
    DynamicBindConfiguration/d1: {spec: {burst_capacity: {cpu: 4}}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
---
version: 1
name: raw mode counts machines that name a template by its id
steps:
- apply: [fixtures/base.yaml, fixtures/template.yaml, fixtures/foreign-1.yaml, fixtures/foreign-2.yaml]
  patch:
    Environment/e1: {spec: {capacity_mode: raw, burst_capacity: {cpu: 4, memory: 16384, storage: 100}}}
    VirtualMachineTemplate/small: {spec: {id: t-17}}
    VirtualMachine/foreign-2: {spec: {vm_template_id: t-17}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: raw mode needs the template to exist
steps:
- apply: [fixtures/base.yaml]
  patch:
    Environment/e1: {spec: {capacity_mode: raw, burst_capacity: {cpu: 4, memory: 16384, storage: 100}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: tainted and terminating machines take up room until they are gone
steps:
- apply: [fixtures/base.yaml, fixtures/foreign-1.yaml, fixtures/foreign-2.yaml]
  patch:
    VirtualMachine/foreign-1: {status: {tainted: true}}
    VirtualMachine/foreign-2: {metadata: {finalizers: [example.com/teardown]}}
  delete: VirtualMachine/foreign-2
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: a claim gets no machine unless every template has room
steps:
- apply: [fixtures/base.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {b: {template: large}}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: raw mode sizes each machine once, by its spec, and a template's name goes before another's id
steps:
- apply:
  - fixtures/base.yaml
  - fixtures/template.yaml
  - fixtures/foreign-1.yaml
  - fixtures/foreign-2.yaml
  - apiVersion: hobbyfarm.io/v1
    kind: VirtualMachineTemplate
    metadata: {name: large}
    spec: {id: small, resources: {cpu: 64}}
  patch:
    Environment/e1: {spec: {capacity_mode: raw, burst_capacity: {cpu: 4, memory: 16384, storage: 100}}}
    VirtualMachineTemplate/small: {spec: {id: small}}
  expect:
    writes: [status DynamicBindRequest/r1]
- name: a machine of an unknown template has no size
  patch: {VirtualMachine/foreign-2: {spec: {vm_template_id: gone}}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
