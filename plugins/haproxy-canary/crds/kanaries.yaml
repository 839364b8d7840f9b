apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kanaries.kanary.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, the group is the one that the original controller used
spec:
  group: kanary.k8s.io
  scope: Namespaced
  names:
    kind: Kanary
    listKind: KanaryList
    plural: kanaries
    singular: kanary
    shortNames: [ky]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Destination, type: string, jsonPath: .spec.destination}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: Splits the TCP connections to one Service among several others, by percentage.
        properties:
          spec:
            type: object
            description: A spec that breaks a rule is reported in the Ready condition, and the proxy keeps its last config.
            properties:
              destination:
                type: string
                description: The Service that clients connect to, on port 80. The plugin creates it.
              routes:
                type: array
                description: The backends. Their weights add up to 100.
                items:
                  type: object
                  properties:
                    weight:
                      type: integer
                      format: int64
                      description: The percentage of connections, 0 to 100. Absent means 0.
                    backend:
                      type: object
                      description: The Service whose ready pods get the connections.
                      properties:
                        serviceName:
                          type: string
                          description: A Service in this namespace.
                        servicePort:
                          x-kubernetes-int-or-string: true
                          description: One of that Service's TCP ports, by number or by name. A number may also be a target port.
                        servicename:
                          type: string
                          description: The original controller's spelling of serviceName, used when that is absent.
                        serviceport:
                          x-kubernetes-int-or-string: true
                          description: The original controller's spelling of servicePort, used when that is absent.
          status:
            type: object
            description: What the proxy was last configured with.
            properties:
              observedGeneration:
                type: integer
                format: int64
                description: The generation that this status describes.
              destinationStatus:
                type: object
                description: The objects that run the proxy.
                properties:
                  configName: {type: string, description: The ConfigMap with haproxy.cfg.}
                  proxyName: {type: string, description: The Deployment.}
                  serviceName: {type: string, description: The destination Service.}
              endpointStatuses:
                type: array
                description: One entry for each route, in order.
                items:
                  type: object
                  properties:
                    ServiceName: {type: string, description: The backend Service.}
                    Weight: {type: integer, format: int64, description: The route's percentage.}
                    Ips:
                      type: array
                      description: The address and port of each ready pod.
                      items: {type: string}
              conditions:
                type: array
                description: Ready is True once every weighted route has a pod and the proxy runs the current config.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {type: string, description: What the condition is about.}
                    status: {type: string, enum: ["True", "False", Unknown], description: Whether it holds.}
                    reason: {type: string, description: "The cause, in one word."}
                    message: {type: string, description: The field or object at fault.}
                    observedGeneration: {type: integer, format: int64, description: The generation that it describes.}
                    lastTransitionTime: {type: string, format: date-time, description: When its status last changed.}
