apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deploymenttargets.scheduler.kalypso.io
spec:
  group: scheduler.kalypso.io
  names: {kind: DeploymentTarget, plural: deploymenttargets, singular: deploymenttarget}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: Workload, type: string, jsonPath: .metadata.labels.workload}
    - {name: Workspace, type: string, jsonPath: .metadata.labels.workspace}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: One deployment of a Workload, for a scheduler to place.
        type: object
        properties:
          spec:
            description: Taken from one entry of the Workload. Edits to these values are undone.
            type: object
            required: [environment, manifests]
            properties:
              environment: {type: string, description: The same as the namespace.}
              manifests:
                description: Where the manifests are; often repo, branch and path.
                type: object
                additionalProperties: {type: string}
              configSchemas:
                description: The entry's schemas, then the Workload's.
                type: array
                items: {type: string}
          status: {type: object, description: Has no fields.}
