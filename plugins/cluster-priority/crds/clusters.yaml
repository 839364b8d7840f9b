apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.federation.n6s.io
spec:
  group: federation.n6s.io
  scope: Cluster
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Priority, type: string, jsonPath: '.metadata.annotations.n6s\.io/cluster\.priority'}
    - {name: State, type: string, jsonPath: '.metadata.annotations.n6s\.io/cluster\.lifecycle\.state'}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Capacity, type: string, jsonPath: '.metadata.annotations.n6s\.io/cluster\.capacity\.total-capacity-pods'}
    - {name: Used, type: string, jsonPath: '.metadata.annotations.n6s\.io/cluster\.capacity\.used-pods'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A member cluster. Its priority, state and pod capacity are in n6s.io/cluster.* annotations.
        properties:
          spec:
            type: object
            description: How a collector reaches the member. The plugin never does.
            properties:
              serverAddressByClientCIDRs:
                type: array
                description: The member's API address for each client network.
                items:
                  type: object
                  required: [clientCIDR, serverAddress]
                  properties:
                    clientCIDR: {type: string, description: The clients that use this address.}
                    serverAddress: {type: string, description: "A host name or IP address, with an optional port."}
              secretRef:
                type: object
                description: The Secret with the member's kubeconfig.
                properties:
                  name: {type: string, description: The Secret's name.}
          status:
            type: object
            description: What the collector last saw.
            properties:
              conditions:
                type: array
                description: The member is ready while its Ready condition is True.
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string, description: What the condition is about.}
                    status: {type: string, enum: ["True", "False", Unknown], description: Whether it holds.}
                    reason: {type: string, description: "The cause, in one word."}
                    message: {type: string, description: "The cause, for people."}
                    lastProbeTime: {type: string, format: date-time, description: When it was last checked.}
                    lastTransitionTime: {type: string, format: date-time, description: When its status last changed.}
              region: {type: string, description: The member's region.}
              zones:
                type: array
                description: The zones that it has nodes in.
                items: {type: string}
              deployments:
                type: array
                description: The replicas that run on the member. An absent list means unknown, and an empty one means none.
                items:
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string, description: The Deployment's namespace.}
                    name: {type: string, description: The Deployment's name.}
                    replicas: {type: integer, format: int32, minimum: 0, description: Its replicas that exist on the member.}
