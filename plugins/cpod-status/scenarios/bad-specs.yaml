version: 1
name: a spec that cannot be run as written is reported by field, and makes nothing
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: "a/b/c; reboot"}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[0].image"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, ports: [{containerPort: 8080}]}
        - {name: api, image: nginx, ports: [{containerPort: 9090}]}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[1].ports[0]"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, env: [{name: MODE, valueFrom: {secretKeyRef: {name: s, key: k}}}]}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[0].env[0].valueFrom"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx}
        - {name: web, image: nginx}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[1].name"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, ports: [{containerPort: 80, protocol: SCTP}]}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[0].ports[0].protocol"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, ports: [{containerPort: 65536}]}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[0].ports[0].containerPort"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, resources: {limits: {memory: 4GB}}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[0].resources.limits.memory"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, resources: {limits: {cpu: [1]}}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[0].resources.limits.cpu"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx, command: sleep}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers[0].command"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo:
      spec:
        containers:
        - {name: web, image: nginx}
        sshKeys: ["k1\nk2"]
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.sshKeys[0]"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: null}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "spec.containers"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
---
version: 1
name: a Cpod must name its subnet
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {metadata: {annotations: null}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {state: Error, message: {$contains: "oci.oracle.com.subnet"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
---
version: 1
name: nothing that the machine would have to drop is accepted
steps:
- apply: [fixtures/base.yaml]
  patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, args: [-p, 80]}]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {message: {$contains: "[0].args[1] must be a string"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, env: [{name: A=B}]}]}}
  expect:
    objects:
      Cpod/demo: {status: {message: {$contains: "[0].env[0].name"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, env: [{name: PORT, value: 80}]}]}}
  expect:
    objects:
      Cpod/demo: {status: {message: {$contains: "[0].env[0].value must be a string"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, command: [""]}]}}
  expect:
    objects:
      Cpod/demo: {status: {message: {$contains: "[0].command[0]"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, envFrom: [{secretRef: {name: s}}]}]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {message: {$contains: "[0].envFrom"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, volumeMounts: [{name: v}]}]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {message: {$contains: "[0].volumeMounts"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, ports: [{containerPort: 80, hostPort: -1}]}]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {message: {$contains: "hostPort"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {containers: [{name: web, image: nginx, resources: {limits: {cpu: -1}}}]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {message: {$contains: "limits.cpu"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- patch:
    Cpod/demo: {spec: {initContainers: [{name: first}]}}
  expect:
    writes: [status Cpod/demo]
    objects:
      Cpod/demo: {status: {message: {$contains: "spec.initContainers"}, conditions: [{type: Instance, reason: InvalidSpec}]}}
- name: empty lists drop nothing, and TCP and UDP may share a port
  patch:
    Cpod/demo:
      spec:
        initContainers: []
        containers:
        - {name: web, image: nginx, env: [], ports: [{containerPort: 53, hostPort: 53}, {containerPort: 53, protocol: UDP}]}
  expect:
    writes: [create Instance/demo, status Cpod/demo]
