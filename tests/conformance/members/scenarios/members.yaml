version: 1
name: each member is listed with its labels, and has reads and children of its own
settings: {greeting: members}
members: {us: null, eu: {labels: {zone: west}}}
steps:
- apply:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {text: from the hub}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {}}
  in:
    eu: {apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {text: bonjour}}]}
  expect:
    absent: [ConfigMap/copy]
    objects:
      Probe/p:
        status:
          $exact:
            members:
            - {name: eu, state: ready, zone: west, owned: 1}
            - {name: us, state: ready, zone: "", owned: 1}
    in:
      eu: {objects: {ConfigMap/copy: {metadata: {ownerReferences: null}, data: {$exact: {member: eu, text: bonjour}}}}}
      us: {objects: {ConfigMap/copy: {data: {$exact: {member: us, text: ""}}}}}
- name: a read in a member subscribes
  in: {eu: {patch: {ConfigMap/source: {data: {text: salut}}}}}
  expect:
    writes: [update ConfigMap/copy in eu]
    in: {eu: {objects: {ConfigMap/copy: {data: {text: salut}}}}}
- restart: true
  expect: {writes: []}
- delete: Probe/p
  expect:
    absent: [Probe/p]
    in:
      eu: {absent: [ConfigMap/copy], objects: {ConfigMap/source: {}}}
      us: {absent: [ConfigMap/copy]}
---
version: 1
name: a member that is unreachable says so, and prune spares its children
settings: {greeting: members}
members: {eu: null, us: null}
steps:
- apply: [{apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {}}]
  expect: {in: {eu: {objects: {ConfigMap/copy: {metadata: {uid: {$capture: first}}}}}}}
- members: {eu: unreachable}
  in:
    us: {apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {text: howdy}}]}
  expect:
    objects:
      Probe/p:
        status:
          members:
            $ordered: [{name: eu, state: unreachable, owned: 0}, {name: us, state: ready, owned: 1}]
    in: {us: {objects: {ConfigMap/copy: {data: {text: howdy}}}}}
- members: {eu: ready}
  expect:
    writes: [status Probe/p]
    objects: {Probe/p: {status: {members: [{name: eu, state: ready, owned: 1}]}}}
    in: {eu: {objects: {ConfigMap/copy: {metadata: {uid: {$same: first}}}}}}
- members: {us: removed}
  expect:
    objects: {Probe/p: {status: {members: {$ordered: [{name: eu}]}}}}
