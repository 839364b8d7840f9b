version: 1
name: limits in the original's form name the shape that it would have picked
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 8080}], resources: {limits: {cpu: 2, memory: 4}}}]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {message: {$contains: [VM.Standard2.4, give memory a unit]}, conditions: [{type: Instance, reason: NoShape}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 8080}], resources: {limits: {cpu: 2, memory: 2}}}]}}
  expect:
    objects:
      Instance/demo: {spec: {shape: VM.Standard2.2}}
      Cpod/demo: {status: {conditions: {$unordered: [{type: Instance}]}}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 8080}], resources: {limits: {cpu: 2, memory: 4}}}]}}
  expect:
    objects:
      Cpod/demo: {status: {conditions: [{type: SpecDrift}]}}
---
version: 1
name: a flexible shape is sized to the limits, and drifts when they outgrow it
settings:
  shapes:
  - {name: VM.Standard1.1, ocpus: 1, gigabytes: 7}
  - {name: VM.Standard.E4.Flex, ocpus: 64, gigabytes: 1024, flexible: true}
steps:
- apply: [fixtures/base.yaml]
  patch:
    Compartment/default: {status: {shapes: [VM.Standard.E4.Flex, VM.Standard1.1, VM.Standard2.24]}}
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 8080}], resources: {limits: {cpu: 5, memory: 16Gi}}}]}}
  expect:
    objects:
      Instance/demo: {spec: {shape: VM.Standard.E4.Flex, shapeConfig: {ocpus: 3, memoryInGBs: 18}}}
      Cpod/demo: {status: {conditions: {$unordered: [{type: Instance}]}}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 8080}], resources: {limits: {cpu: 1, memory: 200G}}}]}}
  expect:
    objects:
      Cpod/demo: {status: {conditions: [{type: SpecDrift}]}}
- name: an OCPU takes at most 64 GB
  delete: Instance/demo
  expect:
    objects:
      Instance/demo: {spec: {shapeConfig: {ocpus: 4, memoryInGBs: 200}}}
---
version: 1
name: an Arm OCPU is one CPU, and has at least 1 GB
settings:
  shapes: [{name: VM.Standard.A1.Flex, ocpus: 16, gigabytes: 96, flexible: true, cpusPerOcpu: 1}]
steps:
- apply: [fixtures/base.yaml]
  patch:
    Compartment/default: {status: {shapes: [VM.Standard.A1.Flex, VM.Standard2.24]}}
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 8080}], resources: {limits: {cpu: 17}}}]}}
  expect:
    objects:
      Cpod/demo: {status: {message: {$contains: setting shapes}, conditions: [{type: Instance, reason: NoShape}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 8080}], resources: {limits: {cpu: 10}}}]}}
  expect:
    objects:
      Instance/demo: {spec: {shapeConfig: {ocpus: 10, memoryInGBs: 10}}}
---
version: 1
name: shapes that could never be chosen are refused
steps:
- settings: {shapes: []}
  expect:
    rejected: {$contains: at least one shape}
- settings: {shapes: [{name: a, ocpus: 1, gigabytes: 1, cpusPerOcpu: 0}]}
  expect:
    rejected: {$contains: "shapes[0]"}
---
version: 1
name: a fraction of a byte names no shape
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, resources: {limits: {cpu: 4, memory: 512m}}}]}}
  expect:
    objects:
      Instance/demo: {spec: {shape: VM.Standard1.2}}
