version: 1
name: a change of content rolls the Deployment, and nothing else does
steps:
- apply: [../examples/web.yaml]
  expect:
    objects:
      Deployment/web: {spec: {template: {metadata: {annotations: {example.com/config-hash: {$capture: first}}}}}}
- name: a label or another ConfigMap is no change
  apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: other}, data: {a: b}}]
  patch: {ConfigMap/site: {metadata: {labels: {team: web}}}}
  expect: {writes: []}
- patch: {ConfigMap/site: {data: {index.html: Goodbye}}}
  expect:
    writes: [update Deployment/web]
    objects:
      Deployment/web: {spec: {template: {metadata: {annotations: {example.com/config-hash: {$not: {$same: first}}}}}}}
- name: a missing ConfigMap holds the rollout
  delete: ConfigMap/site
  expect:
    writes: []
    events: [{regarding: Deployment/web, type: Warning, reason: ConfigMapMissing}]
---
version: 1
name: projected volumes and environment variables count, even optional ones
steps:
- apply: [../examples/web.yaml]
  patch:
    Deployment/web:
      spec:
        template:
          spec:
            initContainers:
            - name: setup
              image: busybox
              envFrom: [configMapRef: {name: all, optional: true}]
              env: [{name: A, valueFrom: {configMapKeyRef: {name: one, key: a, optional: true}}}]
            volumes: [{name: site, projected: {sources: [configMap: {name: part, optional: true}]}}]
  expect: {writes: []}
- apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: all}, data: {a: b}}]
  expect: {writes: [update Deployment/web]}
- apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {a: b}}]
  expect: {writes: [update Deployment/web]}
- apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: part}, binaryData: {a: AA==}}]
  expect: {writes: [update Deployment/web]}
---
version: 1
name: a Deployment without the label is left alone
steps:
- apply: [../examples/web.yaml]
  patch: {Deployment/web: {metadata: {labels: null}}}
  expect: {writes: []}
---
version: 1
name: the hash of version 0.1.0 still stands, so an upgrade rolls nothing
steps:
- apply: [../examples/web.yaml]
  patch:
    Deployment/web:
      spec:
        template:
          metadata:
            annotations:
              example.com/config-hash: 7f003cc01885e0476df54656ffb77a1c319e405448a781418a9814ecb7bafe83
  expect: {writes: []}
---
version: 1
name: a roll keeps what the plugin does not see, and dropping the last ConfigMap rolls once more
steps:
- apply: [../examples/web.yaml]
  patch: {Deployment/web: {spec: {replicas: 3, template: {metadata: {annotations: {team: web}}}}}}
  expect:
    objects:
      Deployment/web:
        spec:
          replicas: 3
          template:
            metadata: {annotations: {team: web, example.com/config-hash: {$capture: first}}}
            spec: {containers: [image: "nginx:1.29"]}
- name: an edit that the plugin does not see is no obstacle to the next roll
  patch: {Deployment/web: {spec: {replicas: 4}}}
  expect: {writes: []}
- patch: {Deployment/web: {spec: {template: {spec: {volumes: [{name: site, emptyDir: {}}]}}}}}
  expect:
    writes: [update Deployment/web]
    objects:
      Deployment/web: {spec: {replicas: 4, template: {metadata: {annotations: {example.com/config-hash: {$not: {$same: first}}}}}}}
