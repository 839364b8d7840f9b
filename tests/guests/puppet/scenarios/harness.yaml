# What the harness itself must do alike in memory and on a real server. The order matters: each
# scenario meets whatever the one before it left behind.
version: 1
name: a fixed identity reaches the plugin, its children and an inherited child
clock: 2030-01-01T00:00:00Z
settings:
  manifest:
    uses:
    - {apiVersion: test.windlass.dev/v1, kind: Prop, plural: props, access: [read, own]}
  script:
  - apply: {kind: Prop, metadata: {name: "${name}"}, spec: "${spec}"}
  - status: {uid: "${uid}", generation: "${generation}", born: "${primary.metadata.creationTimestamp}"}
steps:
- apply:
  - apiVersion: test.windlass.dev/v1
    kind: Puppet
    metadata: {name: p, uid: u1, generation: 5, creationTimestamp: "2020-02-02T00:00:00Z"}
    spec: {a: 1, b: 2}
  - apiVersion: test.windlass.dev/v1
    kind: Prop
    metadata:
      name: p
      uid: u2
      ownerReferences: [{apiVersion: test.windlass.dev/v1, kind: Puppet, name: p, controller: true}]
    spec: {earlier: operator}
  expect:
    writes: [update Prop/p, status Puppet/p]
    objects:
      Puppet/p: {status: {uid: u1, generation: 5, born: "2020-02-02T00:00:00Z"}}
      Prop/p:
        metadata: {uid: u2, creationTimestamp: "2030-01-01T00:00:00Z", ownerReferences: {$ordered: [{uid: u1}]}}
        spec: {$exact: {a: 1, b: 2}}
- patch: {Puppet/p: {spec: {b: null}}}
  expect:
    objects: {Prop/p: {spec: {$exact: {a: 1}}}, Puppet/p: {status: {generation: 6}}}
- restart: true
  expect: {writes: []}
- advance: 1h
- patch: {Prop/p: {metadata: {finalizers: [test.windlass.dev/hold]}}}
  delete: Puppet/p
  expect:
    absent: Puppet/p
    objects: {Prop/p: {metadata: {deletionTimestamp: "2030-01-01T01:00:00Z"}}}
---
version: 1
name: the cluster starts empty, and new settings bring their own rights
namespace: shop
namespaces: [shop, default]
settings:
  manifest:
    uses:
    - {apiVersion: test.windlass.dev/v1, kind: Prop, plural: props, access: [read]}
  script:
  - {count: Prop, as: props}
  - status: {props: "${props}"}
steps:
- apply: {apiVersion: test.windlass.dev/v1, kind: Puppet, metadata: {name: p}}
  expect:
    objects: {Puppet/p: {status: {props: 0}}}
    absent: Prop/default/p
- settings:
    manifest:
      uses:
      - {apiVersion: v1, kind: Secret, plural: secrets, access: [own]}
    script:
    - apply: {kind: Secret, metadata: {name: "${name}"}, stringData: {word: open}}
  expect:
    writes: [create Secret/p]
    objects: {Secret/p: {data: {word: {$base64: open}}}}
- settings: {describe: [{permanent: not these}]}
  delete: Secret/p
  expect:
    rejected: {$contains: not these}
    writes: [create Secret/p]
---
version: 1
name: a plugin that reads Namespaces sees none of another scenario's
settings:
  manifest:
    uses:
    - {apiVersion: v1, kind: Namespace, plural: namespaces, clusterScoped: true, access: [read]}
  script:
  - {find: Namespace, as: found}
  - status: {namespaces: "${found.*.metadata.name}"}
steps:
- apply:
  - {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {team: a}}}
  - {apiVersion: test.windlass.dev/v1, kind: Puppet, metadata: {name: p, namespace: lab}}
  expect:
    objects:
      Puppet/lab/p: {status: {namespaces: {$contains: lab, $not: {$contains: shop}}}}
