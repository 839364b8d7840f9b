version: 1
name: replicas leave one member only as they become ready in the other
members: {eu: null, us: null}
steps:
- apply: [fixtures/web.yaml]
- in: {eu: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}}
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"us":{"MinReplicas":3,"MaxReplicas":3}}}'
  expect:
    in:
      eu: {objects: {Deployment/web: {spec: {replicas: 3}}}}
      us: {objects: {Deployment/web: {spec: {replicas: 3}}}}
- in: {us: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 2}}}}}
  expect: {in: {eu: {objects: {Deployment/web: {spec: {replicas: 1}}}}}}
- in: {us: {patch: {Deployment/web: {status: {readyReplicas: 3}}}}}
  expect:
    objects: {Deployment/web: {metadata: {labels: {n6s.io/ready-replicas: "3"}}}}
    in: {eu: {absent: [Deployment/web]}}
---
version: 1
name: replicas move away from an unreachable member, whose surplus goes when it returns
members: {eu: null, us: null}
steps:
- apply: [fixtures/web.yaml]
- in: {eu: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}}
- members: {eu: unreachable}
  patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"us":{"MinReplicas":3,"MaxReplicas":3}}}'
  expect:
    objects: {Deployment/web: {metadata: {labels: {n6s.io/ready-replicas: "0"}}}}
    in: {us: {objects: {Deployment/web: {spec: {replicas: 3}}}}}
- in: {us: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}}
- members: {eu: ready}
  expect:
    objects: {Deployment/web: {metadata: {labels: {n6s.io/ready-replicas: "3"}}}}
    in: {eu: {absent: [Deployment/web]}}
---
version: 1
name: a move to Pods that never became ready does not end when their member is lost
members: {eu: null, us: null}
steps:
- apply: [fixtures/web.yaml]
- in: {eu: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}}
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"us":{"MinReplicas":3,"MaxReplicas":3}}}'
- in: {us: {patch: {Deployment/web: {status: {replicas: 3}}}}}
  apply:
  - apiVersion: federation.n6s.io/v1beta1
    kind: Cluster
    metadata: {name: us}
    status: {deployments: [{namespace: default, name: web, replicas: 3}]}
- members: {us: unreachable}
  expect: {writes: []}
- restart: true
  expect: {writes: [], in: {eu: {objects: {Deployment/web: {spec: {replicas: 3}}}}}}
---
version: 1
name: an unreachable member holds back no more replicas than are planned for it
members: {eu: null, us: null}
steps:
- apply: [fixtures/web.yaml]
- in: {eu: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}}
- members: {us: unreachable}
  patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"eu":{"MinReplicas":1,"MaxReplicas":1},"us":{"MinReplicas":1,"MaxReplicas":1}}}'
  expect: {in: {eu: {objects: {Deployment/web: {spec: {replicas: 2}}}}}}
---
version: 1
name: a member that returns keeps the replicas that found no room elsewhere, while a plan is made
members: {eu: null, us: null}
steps:
- apply: [fixtures/web.yaml]
- in: {eu: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}}
- members: {eu: unreachable}
  patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"us":{"MinReplicas":1,"MaxReplicas":1}}}'
  advance: 5m
- in: {us: {patch: {Deployment/web: {status: {replicas: 1, readyReplicas: 1}}}}}
- members: {eu: ready}
  advance: 29s
  expect: {in: {eu: {objects: {Deployment/web: {spec: {replicas: 2}}}}}}
- name: the plan still leaves it out
  advance: 1s
  expect: {in: {eu: {absent: [Deployment/web]}}}
---
version: 1
name: replicas that are planned for a cluster with no member stay where they are
members: {eu: null}
steps:
- apply: [fixtures/web.yaml]
- in: {eu: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}}
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"mars":{"MinReplicas":3,"MaxReplicas":3}}}'
  expect:
    writes: []
    events: [{type: Warning, reason: NoSuchMember, note: {$contains: mars}}]
