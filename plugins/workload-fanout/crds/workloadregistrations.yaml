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
            description: The team and its repository.
            type: object
            required: [workload]
            properties:
              workspace: {type: string, description: Becomes the workspace label of its Workloads' targets.}
              workload:
                description: Where Flux finds the Workloads. The plugin does not read it.
                type: object
                required: [repo, branch, path]
                properties:
                  repo: {type: string, description: The Git repository's URL.}
                  branch: {type: string, description: The branch to follow.}
                  path: {type: string, description: The folder in it.}
          status:
            type: object
            description: Written by Kalypso's own controller, never by the plugin.
            properties:
              conditions:
                type: array
                description: How far that controller has come.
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
