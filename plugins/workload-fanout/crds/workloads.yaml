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
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: An application, and the places where it should be deployed.
        type: object
        properties:
          spec:
            description: A spec that breaks a rule is reported in the Ready condition, and its targets stay as they were.
            type: object
            properties:
              configSchemas:
                description: Appended to each entry's own.
                type: array
                items: {type: string}
              deploymentTargets:
                description: The entries, for all environments.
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
                      description: Copied to the target, unless the Workload has the same key.
                      type: object
                      additionalProperties: {type: string}
                    configSchemas:
                      description: Copied to the target, unread.
                      type: array
                      items: {type: string}
          status:
            type: object
            description: Whether the targets match the spec.
            properties:
              conditions:
                type: array
                description: Ready is True once every entry for this namespace has its target.
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type: {type: string, maxLength: 316, description: What the condition is about.}
                    status: {type: string, enum: ["True", "False", Unknown], description: Whether it holds.}
                    reason: {type: string, minLength: 1, maxLength: 1024, description: "The cause, in one word."}
                    message: {type: string, maxLength: 32768, description: The field or object at fault.}
                    lastTransitionTime: {type: string, format: date-time, description: When its status last changed.}
                    observedGeneration: {type: integer, format: int64, minimum: 0, description: The generation that it describes.}
