version: 1
name: an open slot gets a machine, once
steps:
- apply: [fixtures/base.yaml]
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      VirtualMachine/dyn-a29f7f45:
        metadata:
          annotations: null
          ownerReferences:
            $exact: [{apiVersion: hobbyfarm.io/v1, kind: DynamicBindRequest, name: r1, uid: u1}]
          labels:
            $exact:
              dynamic: "true"
              bound: "true"
              ready: "false"
              dynamicbindrequest: r1
              dynamicbindconfiguration: d1
              environment: e1
              template: small
              hobbyfarm.io/vmtemplate: small
              hobbyfarm.io/scheduledevent: se1
              restrictedbind: "false"
        spec:
          $exact:
            id: dyn-a29f7f45
            vm_template_id: small
            vm_claim_id: c1
            user: alice
            ssh_username: ubuntu
            keypair_name: ""
            vm_set_id: ""
            provision: true
        status:
          $exact:
            status: readyforprovisioning
            allocated: true
            tainted: false
            environment_id: e1
            ws_endpoint: ws.e1
            public_ip: ""
            private_ip: ""
            hostname: ""
      DynamicBindRequest/r1:
        status:
          $exact: {current_attempts: 1, fulfilled: true, expired: false, dynamic_bind_configuration_id: d1, virtual_machines_id: {a: dyn-a29f7f45}}
    requeue: none
    events: []
- restart: true
  expect: {writes: []}
---
version: 1
name: a filled slot keeps its machine
steps:
- apply: [fixtures/base.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {a: {vm_id: old}, b: {template: small}}}}
  expect:
    writes: [create VirtualMachine/dyn-b14ab953, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1:
        status:
          $exact: {current_attempts: 1, fulfilled: true, expired: false, dynamic_bind_configuration_id: d1, virtual_machines_id: {a: old, b: dyn-b14ab953}}
---
version: 1
name: a claim with no open slot is fulfilled without a configuration
steps:
- apply: [fixtures/base.yaml]
  patch:
    VirtualMachineClaim/c1: {spec: {vm: {a: {vm_id: old}}}}
  expect:
    writes: [status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1:
        status:
          $exact: {current_attempts: 1, fulfilled: true, expired: false, dynamic_bind_configuration_id: "", virtual_machines_id: {a: old}}
---
version: 1
name: null fields read as empty
steps:
- apply:
  - fixtures/base.yaml
  - apiVersion: hobbyfarm.io/v1
    kind: VirtualMachineClaim
    metadata: {name: c2}
    spec: {user: null, restricted_bind_value: null, vm: {a: {template: small, vm_id: null}}}
  patch:
    DynamicBindRequest/r1: {spec: {vm_claim: c2}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true, current_attempts: 1, dynamic_bind_configuration_id: d1}}
---
version: 1
name: a request name too long for a label is left out of the labels
steps:
- apply:
  - fixtures/base.yaml
  - apiVersion: hobbyfarm.io/v1
    kind: DynamicBindRequest
    metadata: {name: a-request-whose-name-is-longer-than-the-63-characters-of-a-label-value, uid: u2}
    spec: {vm_claim: c1}
  delete: DynamicBindRequest/r1
  expect:
    objects:
      VirtualMachine/dyn-4701f21a: {metadata: {labels: {dynamic: "true", dynamicbindrequest: null}}}
---
version: 1
name: the example binds both of its slots
steps:
- apply: [../examples]
  expect:
    objects:
      DynamicBindRequest/lesson-1:
        status: {fulfilled: true, dynamic_bind_configuration_id: walk-in, virtual_machines_id: {$length: 2}}
---
version: 1
name: the status goes to the request itself, whatever its spec.id says
steps:
- apply: [fixtures/base.yaml]
  patch:
    DynamicBindRequest/r1: {spec: {id: r9}}
  expect:
    writes: [create VirtualMachine/dyn-a29f7f45, status DynamicBindRequest/r1]
    objects:
      DynamicBindRequest/r1: {status: {fulfilled: true}}
      VirtualMachine/dyn-a29f7f45: {metadata: {labels: {dynamicbindrequest: r1}}}
