apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.scheduler.kalypso.io
spec:
  group: scheduler.kalypso.io
  names: {kind: Workload, plural: workloads, singular: workload}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: An application, and the places where it should be deployed.
        type: object
        properties:
          spec:
            type: object
            properties:
              configSchemas:
                description: Appended to each entry's own.
                type: array
                items: {type: string}
              deploymentTargets:
                type: array
                items:
                  type: object
                  required: [name, environment, manifests]
                  properties:
                    name:
                      description: The target is named after the Workload, a dash, and this.
                      type: string
                    environment:
                      description: The entry counts only in the namespace of this name.
                      type: string
                    manifests:
                      description: Where the manifests are; often repo, branch and path.
                      type: object
                      additionalProperties: {type: string}
                    labels:
                      type: object
                      additionalProperties: {type: string}
                    configSchemas:
                      type: array
                      items: {type: string}
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {type: string, maxLength: 316}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string, minLength: 1, maxLength: 1024}
                    message: {type: string, maxLength: 32768}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer, format: int64, minimum: 0}
