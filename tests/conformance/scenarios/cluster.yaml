version: 1
name: get, find and count answer from the cache, and subscribe
steps:
- apply:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: gold, labels: {tier: gold, probed: "yes"}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: bronze, labels: {tier: bronze, probed: "yes"}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: silver, labels: {tier: silver, probed: "yes"}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: plain, labels: {probed: "yes"}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: other, labels: {tier: gold}}}
  - {apiVersion: conformance.windlass.dev/v1, kind: Probe, metadata: {name: p}, spec: {exercise: read}}
  expect:
    objects:
      Probe/p:
        status:
          $exact:
            source: absent
            namespace: default
            oneOf: [gold, silver]
            noneOf: [bronze, plain]
            present: [bronze, gold, silver]
            absent: [plain]
            goldEverywhere: 2
- name: what was absent appears
  apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {text: 'naïve "☃" 🦀'}}]
  expect:
    objects: {Probe/p: {status: {source: 'naïve "☃" 🦀'}}}
- name: a match and a count change
  patch: {ConfigMap/bronze: {metadata: {labels: {tier: gold}}}}
  expect:
    objects: {Probe/p: {status: {oneOf: [bronze, gold, silver], noneOf: [plain], goldEverywhere: 3}}}
