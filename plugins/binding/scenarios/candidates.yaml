version: 1
name: a restricted claim uses the configuration reserved for it
steps:
- apply: [fixtures/base.yaml, fixtures/reserved.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {restricted_bind: true, restricted_bind_value: xyz}}
  expect:
    writes: [create VirtualMachine/ev-a29f7f45, status DynamicBindRequest/r1]
    objects:
      VirtualMachine/ev-a29f7f45: {metadata: {labels: {restrictedbind: "true", restrictedbindvalue: xyz}}}
      DynamicBindRequest/r1: {status: {fulfilled: true, dynamic_bind_configuration_id: d2}}
---
version: 1
name: a restricted claim uses no other reservation, whatever its value holds
steps:
- apply: [fixtures/base.yaml, fixtures/reserved.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {restricted_bind: true, restricted_bind_value: abc}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
- patch:
    VirtualMachineClaim/c1: {spec: {restricted_bind_value: "xyz,restrictedbind=true"}}
  expect: {writes: []}
---
version: 1
name: a configuration whose spec disagrees with its labels is skipped
steps:
- apply: [fixtures/base.yaml]
  patch:
    DynamicBindConfiguration/d1: {spec: {restricted_bind: true}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: an environment that cannot burst is skipped, and its provisioner with it
steps:
- apply: [fixtures/base.yaml, fixtures/earlier.yaml]
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
      VirtualMachine/dyn-a29f7f45:
        metadata: {labels: {hobbyfarm.io/provisioner: null}}
        spec: {provision: true}
---
version: 1
name: a missing environment does not hide later configurations
steps:
- apply: [fixtures/base.yaml, fixtures/earlier.yaml]
  delete: Environment/e0
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
---
version: 1
name: the chosen environment's provisioner takes over the building
steps:
- apply: [fixtures/base.yaml, fixtures/earlier.yaml]
  patch:
    Environment/e1: {metadata: {annotations: {hobbyfarm.io/provisioner: ec2}}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
      VirtualMachine/dyn-a29f7f45:
        metadata: {labels: {hobbyfarm.io/provisioner: ec2}}
        spec: {provision: false}
---
version: 1
name: a base name that makes no valid machine name is skipped, and an event names it
steps:
- apply: [fixtures/base.yaml]
  patch:
    DynamicBindConfiguration/d1: {spec: {base_name: Not_A_Name}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
    events: [{regarding: DynamicBindRequest/r1, type: Warning, reason: InvalidConfiguration, note: {$contains: [d1, spec.base_name]}}]
---
version: 1
name: a provisioner that is no valid label value is skipped, and an event names it
steps:
- apply: [fixtures/base.yaml]
  patch:
    Environment/e1: {metadata: {annotations: {hobbyfarm.io/provisioner: two words}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
    events: [{type: Warning, reason: InvalidConfiguration, note: {$contains: hobbyfarm.io/provisioner}}]
---
version: 1
name: a name that someone else's machine holds is left to it
steps:
- apply:
  - fixtures/base.yaml
  - {apiVersion: hobbyfarm.io/v1, kind: VirtualMachine, metadata: {name: dyn-a29f7f45}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: an event names the field behind each invalid label
steps:
- apply: [fixtures/base.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {a: {template: very small}}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
    events: [{type: Warning, reason: InvalidConfiguration, note: {$contains: [spec.vm, very small]}}]
- patch:
    VirtualMachineClaim/c1: {spec: {vm: {a: {template: small}}}}
    DynamicBindConfiguration/d1: {spec: {id: first floor}}
  expect:
    writes: []
    events: [{type: Warning, reason: InvalidConfiguration, note: {$contains: [spec.id, first floor]}}]
---
version: 1
name: a configuration with no restrictedbind label is never a candidate
steps:
- apply: [fixtures/base.yaml]
  patch:
    DynamicBindConfiguration/d1: {metadata: {labels: {restrictedbind: null}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: false, expired: false, current_attempts: 1}}
    requeue: 5s
---
version: 1
name: the first configuration by name wins, however roomy a later one is
steps:
- apply: [fixtures/base.yaml, fixtures/earlier.yaml]
  patch:
    Environment/e0:
      metadata: {annotations: {hobbyfarm.io/provisioner: ""}}
      spec: {burst_capable: true, burst_count_capacity: {small: 1}}
    DynamicBindConfiguration/d0: {metadata: {labels: {hobbyfarm.io/scheduledevent: null}}, spec: {id: null}}
  expect:
    writes: [create VirtualMachine/early-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, dynamic_bind_configuration_id: d0}}
      VirtualMachine/early-a29f7f45:
        metadata: {labels: {dynamicbindconfiguration: d0, hobbyfarm.io/provisioner: "", hobbyfarm.io/scheduledevent: ""}}
        spec: {provision: false, ssh_username: ""}
