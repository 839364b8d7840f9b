apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadregistrations.scheduler.kalypso.io
spec:
  group: scheduler.kalypso.io
  names: {kind: WorkloadRegistration, plural: workloadregistrations, singular: workloadregistration}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Workspace, type: string, jsonPath: .spec.workspace}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: Says where a team's Workloads come from, and which workspace they are in.
        type: object
        properties:
          spec:
            type: object
            required: [workload]
            properties:
              workspace: {type: string}
              workload:
                type: object
                required: [repo, branch, path]
                properties:
                  repo: {type: string}
                  branch: {type: string}
                  path: {type: string}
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
