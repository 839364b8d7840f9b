version: 1
name: small limits get the smallest shape
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, resources: {limits: {cpu: 500m, memory: 1Gi}}}
  expect:
    objects:
      Instance/demo: {spec: {shape: VM.Standard1.1}}
---
version: 1
name: the containers' limits are added up
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, ports: [{containerPort: 80}], resources: {limits: {cpu: 1500m, memory: 4Gi}}}
        - {name: api, image: nginx, ports: [{containerPort: 80, hostPort: 81}], resources: {limits: {cpu: 1500m, memory: 4Gi}}}
  expect:
    objects:
      Instance/demo: {spec: {shape: VM.Standard1.2}}
---
version: 1
name: memory alone can call for a larger shape
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, resources: {limits: {cpu: 1, memory: 16Gi}}}
  expect:
    objects:
      Instance/demo: {spec: {shape: VM.Standard2.2}}
---
version: 1
name: a limit may be a fraction, as in a pod
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, resources: {limits: {cpu: 2.5}}}
  expect:
    objects:
      Instance/demo: {spec: {shape: VM.Standard1.2}}
---
version: 1
name: limits that no offered shape meets make no Instance
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, resources: {limits: {cpu: 5}}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: limits}, conditions: [{type: Instance, reason: NoShape}]}}
---
version: 1
name: a container with no ports publishes none
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx}
  expect:
    objects:
      Instance/demo:
        spec:
          metadata:
            user_data:
              $base64: {$contains: "\ndocker run --detach --restart always --name 'web' 'nginx'\n"}
---
version: 1
name: every port is published, and SSH keys go one to a line
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, ports: [{containerPort: 8080, hostPort: 8000}, {containerPort: 53, protocol: UDP}]}
        sshKeys: [k1, k2]
  expect:
    objects:
      Instance/demo:
        spec:
          metadata:
            ssh_authorized_keys: "k1\nk2"
            user_data:
              $base64: {$contains: "'web' --publish 8000:8080/tcp --publish 53:53/udp 'nginx'\n"}
---
version: 1
name: the newest image that matches the setting is used
settings: {imageMatch: oracle-linux-8}
steps:
- apply: [fixtures/base.yaml]
  patch:
    Compartment/default: {status: {images: {Oracle-Linux-8.8: image-2, Oracle-Linux-8.9: image-3, Ubuntu: image-4}}}
  expect:
    objects:
      Instance/demo: {spec: {image: Oracle-Linux-8.9}}
- name: a setting that could never match is refused
  settings: {imageMatch: Oracle-Linux-8}
  expect:
    rejected: {$contains: [imageMatch, lower case]}
---
version: 1
name: nothing is made until the Compartment, an image and the Subnet are there
steps:
- apply: [fixtures/base.yaml]
  patch:
    Subnet/example-subnet1: {status: {resource: {lifecycleState: PROVISIONING}}}
  delete: Compartment/default
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Pending, conditions: [{type: Instance, reason: WaitingForCompartment}]}}
- apply:
  - apiVersion: ociidentity.oracle.com/v1alpha1
    kind: Compartment
    metadata: {name: default}
    status: {images: {Oracle-Linux-7.4-2018.02.21-1: image-0}, shapes: [VM.Standard1.1]}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: imageMatch}, conditions: [{type: Instance, reason: NoImage}]}}
- status:
    Compartment/default: {images: {Oracle-Linux-7.5-2018.05.09-1: image-1}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Pending, conditions: [{type: Instance, reason: WaitingForSubnet}]}}
- status:
    Subnet/example-subnet1: {resource: {lifecycleState: AVAILABLE}}
  expect:
    writes: [create Instance/demo, status Cpod/demo]
