version: 1
name: the example is delivered once it is planned, into a namespace that outlives it
namespace: shop
members: {on-premises: null, cloud: null}
steps:
- apply: [../examples]
  expect: {writes: []}
- patch:
    Deployment/storefront:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"on-premises":{"MinReplicas":12,"MaxReplicas":12}}}'
  expect:
    in:
      on-premises: {objects: {Namespace/shop: {}, Deployment/storefront: {spec: {replicas: 12, paused: {$not: true}}}}}
      cloud: {absent: [Deployment/storefront]}
- in: {on-premises: {patch: {Deployment/storefront: {status: {replicas: 12, readyReplicas: 11}}}}}
  expect:
    writes: [update Deployment/storefront]
    objects: {Deployment/storefront: {metadata: {labels: {n6s.io/ready-replicas: "11"}}}}
- restart: true
  expect: {writes: []}
- delete: Deployment/storefront
  expect:
    absent: [Deployment/storefront]
    in: {on-premises: {absent: [Deployment/storefront], objects: {Namespace/shop: {metadata: {deletionTimestamp: null}}}}}
---
version: 1
name: a copy has nothing that is the hub's alone, follows the original, and is repaired
members: {eu: null}
steps:
- apply: [fixtures/web.yaml]
  expect:
    in:
      eu:
        objects:
          Deployment/web:
            metadata:
              labels: {team: shop, n6s.io/federated: null, n6s.io/ready-replicas: null}
              annotations:
                example.com/pager: shop-oncall
                federation.kubernetes.io/deployment-preferences: null
                federation.alpha.kubernetes.io/cluster-selector: null
                deployment.kubernetes.io/revision: null
            spec: {replicas: 3, template: {$capture: template}}
- name: more replicas leave the pod template as it is
  patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"eu":{"MinReplicas":4,"MaxReplicas":4}}}'
  expect:
    writes: [update Deployment/web in eu]
    in: {eu: {objects: {Deployment/web: {spec: {replicas: 4, template: {$same: template}}}}}}
- name: the hub's own controller causes no write
  patch: {Deployment/web: {metadata: {annotations: {deployment.kubernetes.io/revision: "8"}}, status: {observedGeneration: 1}}}
  expect: {writes: []}
- in: {eu: {patch: {Deployment/web: {spec: {replicas: 9, paused: true}}}}}
  expect: {in: {eu: {objects: {Deployment/web: {spec: {replicas: 4, paused: {$not: true}}}}}}}
- in: {eu: {delete: Deployment/web}}
  expect: {writes: [create Deployment/web in eu]}
- patch: {Deployment/web: {spec: {template: {spec: {containers: [{name: app, image: "nginx:1.28"}]}}}}}
  expect:
    in: {eu: {objects: {Deployment/web: {spec: {template: {spec: {containers: [{image: "nginx:1.28"}]}}}}}}}
- name: it is no longer federated
  patch: {Deployment/web: {metadata: {labels: {n6s.io/federated: null}}}}
  expect: {in: {eu: {absent: [Deployment/web]}}}
---
version: 1
name: copies stay when the plan is missing or unreadable, and go when it is empty
members: {eu: null}
steps:
- apply: [fixtures/web.yaml]
- patch: {Deployment/web: {metadata: {annotations: {federation.kubernetes.io/deployment-preferences: null}}}}
  expect: {writes: []}
- patch: {Deployment/web: {metadata: {annotations: {federation.kubernetes.io/deployment-preferences: "{}"}}}}
  expect:
    writes: []
    events: [{type: Warning, reason: InvalidPreferences, note: {$contains: Clusters}}]
    in: {eu: {objects: {Deployment/web: {spec: {replicas: 3}}}}}
- patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{}}'
  expect: {in: {eu: {absent: [Deployment/web]}}}
---
version: 1
name: a copy that was written through another name of the same cluster counts once
members: {eu: null, alias: null}
steps:
- apply: [fixtures/web.yaml]
  patch:
    Deployment/web:
      metadata:
        annotations:
          federation.kubernetes.io/deployment-preferences: '{"Clusters":{"eu":{"MinReplicas":3,"MaxReplicas":3},"alias":{"MinReplicas":3,"MaxReplicas":3}}}'
- name: a scenario's members are apart, so this one is made to show what eu has
  apply: [fixtures/web.yaml]
  in:
    eu: {patch: {Deployment/web: {status: {replicas: 3, readyReplicas: 3}}}}
    alias:
      patch:
        Deployment/web:
          metadata: {annotations: {windlass.dev/in-member: eu}}
          status: {replicas: 3, readyReplicas: 3}
  expect:
    objects: {Deployment/web: {metadata: {labels: {n6s.io/ready-replicas: "3"}}}}
    in: {alias: {objects: {Deployment/web: {}}}}
