# Made from deploy/chart by scripts/render-manifests. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: windlass-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pluginstatuses.windlass.dev
spec:
  group: windlass.dev
  names:
    kind: PluginStatus
    categories:
    - windlass
    listKind: PluginStatusList
    plural: pluginstatuses
    singular: pluginstatus
  scope: Namespaced
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Ready
      jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
      type: string
    - name: Up-to-date
      jsonPath: ".status.conditions[?(@.type==\"UpToDate\")].status"
      type: string
    - name: Phase
      jsonPath: ".status.phase"
      type: string
    - name: Version
      jsonPath: ".status.active.version"
      type: string
    - name: Objects
      jsonPath: ".status.counts.primaries"
      type: integer
    - name: Failing
      jsonPath: ".status.counts.failing"
      type: integer
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    - name: Stage
      jsonPath: ".status.stage.number"
      priority: 1
      type: integer
    - name: Digest
      jsonPath: ".status.active.digest"
      priority: 1
      type: string
    - name: Message
      jsonPath: ".status.message"
      priority: 1
      type: string
    schema:
      openAPIV3Schema:
        description: The state of one Windlass plugin. Only the host writes it.
        properties:
          status:
            description: What the host says about the plugin ConfigMap of the same name.
            properties:
              active:
                description: The version that is reconciling.
                properties:
                  absentKinds:
                    description: The `optional` kinds of its manifest that the cluster does not serve.
                    items:
                      type: string
                    type: array
                  component:
                    description: The digest of the component alone.
                    type: string
                  digest:
                    description: The digest that names the version. It covers the component, its settings and its namespaces.
                    type: string
                  manifest:
                    description: "Its manifest: the kinds that it uses, and how."
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  namespaceSelector:
                    description: The labels of the namespaces that it works in, if `plugin.yaml` picks them that way.
                    type: string
                  namespaces:
                    description: The namespaces that it works in, if `plugin.yaml` lists them.
                    items:
                      type: string
                    type: array
                  since:
                    description: When it took over.
                    type: string
                  version:
                    description: The version that the manifest states, such as `0.1.0`.
                    type: string
                type: object
              candidate:
                description: The digest of the ConfigMap's version while it is being tried, blocked, held or staged.
                type: string
              conditions:
                description: |-
                  `Ready` is true while some version is reconciling. `UpToDate` is true while that is the
                  version in the ConfigMap.
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: The cause in full.
                      type: string
                    reason:
                      description: The cause in one word, such as `Paused`.
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      description: "`Ready` or `UpToDate`."
                      type: string
                  type: object
                type: array
              counts:
                description: How many primaries the plugin has, and how many are in trouble.
                properties:
                  failing:
                    description: How many primaries failed in their last reconcile.
                    minimum: 0
                    type: integer
                  members:
                    description: How many member clusters the plugin has. Absent if its manifest uses none.
                    minimum: 0
                    type: integer
                  paused:
                    description: How many primaries have the annotation `windlass.dev/paused`. Absent if none has.
                    minimum: 0
                    type: integer
                  primaries:
                    description: How many objects the active version reconciles.
                    minimum: 0
                    type: integer
                  readyMembers:
                    description: How many of the members are ready.
                    minimum: 0
                    type: integer
                  throttled:
                    description: |-
                      How many primaries the host has slowed down, because the plugin never stops writing for
                      them.
                    minimum: 0
                    type: integer
                  unreconciled:
                    description: |-
                      How many primaries the plugin has yet to be called for. Present only after a first install,
                      until one primary has been reconciled.
                    minimum: 0
                    type: integer
                type: object
              failures:
                description: The first primaries that fail or are throttled. `counts` has the totals.
                items:
                  properties:
                    message:
                      description: The details.
                      type: string
                    object:
                      description: The object's kind, namespace and name.
                      type: string
                    reason:
                      description: What happens to it, in one word.
                      type: string
                  type: object
                type: array
              leftover:
                description: "After the plugin was removed: its finalizer, which objects still hold."
                properties:
                  finalizer:
                    description: The finalizer's name.
                    type: string
                  holders:
                    description: How many objects hold it. Absent if they cannot be listed.
                    minimum: 0
                    type: integer
                type: object
              members:
                description: The plugin's member clusters, with those that are not ready first. At most 200 are listed.
                items:
                  description: One member cluster.
                  properties:
                    name:
                      description: The member's name.
                      type: string
                    message:
                      description: Why it is not ready.
                      type: string
                    since:
                      description: When it last became ready, or stopped being ready.
                      type: string
                    state:
                      description: Ready, Connecting, Unreachable or Refused.
                      type: string
                  type: object
                type: array
              message:
                description: The cause of `phase` in full.
                type: string
              nextStep:
                description: What a person should do next, if anything.
                type: string
              observed:
                description: |-
                  The revision of the plugin's ConfigMap that `phase` is about. If it is not the current one,
                  the host has yet to see your edit. Absent once the ConfigMap is gone.
                properties:
                  resourceVersion:
                    description: The ConfigMap's resourceVersion.
                    type: string
                  uid:
                    description: The ConfigMap's uid.
                    type: string
                type: object
              pausedObjects:
                description: |-
                  The first primaries that are not reconciled because they have the annotation
                  `windlass.dev/paused`.
                items:
                  type: string
                type: array
              phase:
                description: |-
                  How far the ConfigMap's version has got: Loading, Shadowing, Blocked, Held, Rejected,
                  Staging, Probation, Active, RolledBack, Failing or Removed.
                type: string
              probationEnds:
                description: When the active version's probation ends. Until then, the host rolls it back if it fails.
                type: string
              reason:
                description: The cause of `phase` in one word, such as `InvalidComponent`.
                type: string
              rejected:
                description: The digest of the ConfigMap's version if it was rejected or rolled back.
                type: string
              services:
                description: The HTTP services that the active version calls.
                items:
                  description: One outside service, as far as the host's requests show.
                  properties:
                    name:
                      description: The service's name in the manifest.
                      type: string
                    message:
                      description: Why it is not ready.
                      type: string
                    since:
                      description: When it got into that state.
                      type: string
                    state:
                      description: Idle, Ready, Slow, Throttled, Failing, Unreachable or Refused.
                      type: string
                  type: object
                type: array
              shadow:
                description: |-
                  What the ConfigMap's version did in its shadow, when the host tried it on live objects
                  without writing.
                properties:
                  against:
                    description: The digest of the old version that the new one was compared with. Absent on a first install.
                    type: string
                  broken:
                    description: How many primaries it fails on although the old version does not.
                    minimum: 0
                    type: integer
                  changed:
                    description: How many objects it would create, change or delete beyond what the old version would.
                    minimum: 0
                    type: integer
                  changes:
                    description: The first of the objects that it would change, with deletions first.
                    items:
                      properties:
                        message:
                          description: The details.
                          type: string
                        object:
                          description: The object's kind, namespace and name.
                          type: string
                        reason:
                          description: What happens to it, in one word.
                          type: string
                      type: object
                    type: array
                  compared:
                    description: How many primaries it was called on.
                    minimum: 0
                    type: integer
                  deleted:
                    description: How many of the objects in `changed` it would delete.
                    minimum: 0
                    type: integer
                  dryRuns:
                    description: How many of its writes the API server checked in dry runs.
                    minimum: 0
                    type: integer
                  failures:
                    description: The first of the primaries that it fails on.
                    items:
                      properties:
                        message:
                          description: The details.
                          type: string
                        object:
                          description: The object's kind, namespace and name.
                          type: string
                        reason:
                          description: What happens to it, in one word.
                          type: string
                      type: object
                    type: array
                  inconclusive:
                    description: |-
                      How many more writes the server could not check, because they depend on an earlier step or
                      it gave no clear answer.
                    minimum: 0
                    type: integer
                  objections:
                    description: |-
                      The first existing objects that its webhooks would refuse or alter although the old version's
                      do not, or that its conversions would damage.
                    items:
                      properties:
                        message:
                          description: The details.
                          type: string
                        object:
                          description: The object's kind, namespace and name.
                          type: string
                        reason:
                          description: What happens to it, in one word.
                          type: string
                      type: object
                    type: array
                  removals:
                    description: The first of the objects that would lose someone else's fields, with those fields.
                    items:
                      properties:
                        message:
                          description: The details.
                          type: string
                        object:
                          description: The object's kind, namespace and name.
                          type: string
                        reason:
                          description: What happens to it, in one word.
                          type: string
                      type: object
                    type: array
                  stripped:
                    description: |-
                      How many objects it would take over and remove someone else's fields from. They count
                      against `maxDeleted` too.
                    minimum: 0
                    type: integer
                type: object
              shards:
                description: |-
                  Which replica reconciles which share of the primaries. Absent unless the host runs with
                  shards.
                properties:
                  count:
                    description: How many buckets the primaries are divided into. They are numbered from 0.
                    minimum: 0
                    type: integer
                  replicas:
                    description: The replicas that hold a bucket, in order of name.
                    items:
                      properties:
                        name:
                          description: Its Pod's name, and a suffix that tells restarts apart.
                          type: string
                        buckets:
                          description: The numbers of the buckets that it reconciles.
                          items:
                            minimum: 0
                            type: integer
                          type: array
                        primaries:
                          description: How many primaries are in its buckets.
                          minimum: 0
                          type: integer
                      type: object
                    type: array
                type: object
              stage:
                description: How far the ConfigMap's version has got through `rollout.stages`.
                properties:
                  control:
                    description: The health of the primaries that the active version still reconciles, for comparison.
                    properties:
                      primaries:
                        description: How many primaries are in the group.
                        minimum: 0
                        type: integer
                      watched:
                        description: How many of them were healthy, or had a healthy child, when the stage began.
                        minimum: 0
                        type: integer
                      worse:
                        description: For how many of those something that was healthy then is not healthy now.
                        minimum: 0
                        type: integer
                    type: object
                  ends:
                    description: When the stage's time is up. Absent until the version has reconciled each of its primaries.
                    type: string
                  manual:
                    description: Whether the stage then waits for `windlass promote`.
                    type: boolean
                  number:
                    description: Which of `rollout.stages` is under way, counted from 1.
                    minimum: 0
                    type: integer
                  of:
                    description: How many stages there are.
                    minimum: 0
                    type: integer
                  since:
                    description: When the stage began.
                    type: string
                  staged:
                    description: The health of the primaries that the new version reconciles.
                    properties:
                      primaries:
                        description: How many primaries are in the group.
                        minimum: 0
                        type: integer
                      watched:
                        description: How many of them were healthy, or had a healthy child, when the stage began.
                        minimum: 0
                        type: integer
                      worse:
                        description: For how many of those something that was healthy then is not healthy now.
                        minimum: 0
                        type: integer
                    type: object
                  unhealthy:
                    description: The first objects that were healthy before the new version wrote, and are not now.
                    items:
                      properties:
                        message:
                          description: The details.
                          type: string
                        object:
                          description: The object's kind, namespace and name.
                          type: string
                        reason:
                          description: What happens to it, in one word.
                          type: string
                      type: object
                    type: array
                type: object
              webhooks:
                description: The plugin's webhooks, and whether each is in force.
                items:
                  description: One webhook for one kind.
                  properties:
                    kind:
                      description: The kind that the webhook is for.
                      type: string
                    message:
                      description: Why it is not registered, or how the registration differs from what the manifest asks for.
                      type: string
                    state:
                      description: Registered, Pending, NotGranted or Failed.
                      type: string
                    type:
                      description: validate, mutate or convert.
                      type: string
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/version: 0.2.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/version: 0.2.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/version: 0.2.0
rules:
  # Plugins are read from ConfigMaps; saved versions are created and deleted, never edited.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, delete]
  # Pull secrets that a plugin.yaml names.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # Everything that a plugin reads or writes goes through its own account.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [windlass.dev]
    resources: [pluginstatuses]
    verbs: [get, list, create, update, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [windlass]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/version: 0.2.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: windlass
subjects:
  - kind: ServiceAccount
    name: windlass
    namespace: "windlass-system"
---
apiVersion: v1
kind: Service
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/version: 0.2.0
spec:
  # It exists so that each replica is found and scraped, ready or not.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: windlass
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass
  namespace: "windlass-system"
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
  template:
    metadata:
      labels:
        app.kubernetes.io/name: windlass
    spec:
      serviceAccountName: windlass
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: windlass
          image: "windlass:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --namespace=windlass-system
            - --log-format=json
            - "--log-level=info"
            - --compiled-cache=/var/cache/windlass/compiled
          env:
            # Every address, IPv4 and IPv6, so that `kubectl port-forward` works too.
            - name: WINDLASS_LISTEN
              value: ":8080"
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: compiled
              mountPath: /var/cache/windlass
      volumes:
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
        - name: compiled
          emptyDir:
            sizeLimit: 2Gi
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: windlass
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
