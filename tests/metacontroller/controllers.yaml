apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: fleet}
spec:
  parentResource: {apiVersion: hooks.example.com/v1, resource: fleets}
  childResources:
  - apiVersion: v1
    resource: pods
    updateStrategy:
      method: RollingRecreate
      statusChecks: {conditions: [{type: Ready, status: "True"}]}
  - {apiVersion: apps/v1, resource: deployments, updateStrategy: {method: RollingInPlace}}
  - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
  - {apiVersion: v1, resource: secrets, updateStrategy: {method: Recreate}}
  - {apiVersion: v1, resource: services}
  hooks:
    sync: {webhook: {url: "http://hooks.example/sync", timeout: 30s}}
    finalize: {webhook: {url: "http://hooks.example/finalize"}}
    customize: {webhook: {service: {name: hooks, namespace: example}, path: /customize}}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: spread}
spec:
  generateSelector: true
  parentResource:
    apiVersion: hooks.example.com/v1
    resource: spreads
    labelSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}
  childResources:
  - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
  hooks:
    sync: {webhook: {url: "http://hooks.example/sync"}}
    customize: {webhook: {url: "http://hooks.example/customize"}}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata: {name: survey}
spec:
  generateSelector: true
  parentResource: {apiVersion: hooks.example.com/v1, resource: surveys}
  childResources:
  - {apiVersion: v1, resource: configmaps}
  - {apiVersion: scheduling.k8s.io/v1, resource: priorityclasses}
  - {apiVersion: hooks.example.com/v1, resource: notes, updateStrategy: {method: Recreate}}
  hooks:
    sync: {version: v2, webhook: {url: "http://hooks.example/sync"}}
    customize: {version: v2, webhook: {url: "http://hooks.example/customize"}}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata: {name: badge}
spec:
  resources:
  - apiVersion: v1
    resource: serviceaccounts
    labelSelector: {matchExpressions: [{key: team, operator: In, values: [shop, search]}]}
    annotationSelector: {matchExpressions: [{key: badge, operator: Exists}]}
  - apiVersion: v1
    resource: persistentvolumeclaims
    annotationSelector: {matchAnnotations: {badge: gold}}
  attachments:
  - {apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}
  hooks:
    sync: {webhook: {url: "http://hooks.example/decorate"}}
    finalize: {webhook: {url: "http://hooks.example/decorate"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hooks, namespace: example}
spec:
  selector: {matchLabels: {app: hooks}}
  template:
    metadata: {labels: {app: hooks}}
    spec:
      containers:
      - name: hooks
        image: hooks
        env: [{name: REGION, value: north}]
---
apiVersion: v1
kind: Service
metadata: {name: hooks, namespace: example}
spec:
  selector: {app: hooks}
  ports: [{port: 80}]
