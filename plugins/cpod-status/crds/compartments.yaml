apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compartments.ociidentity.oracle.com
spec:
  group: ociidentity.oracle.com
  scope: Namespaced
  names:
    kind: Compartment
    listKind: CompartmentList
    plural: compartments
    singular: compartment
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Description, type: string, jsonPath: .spec.description}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A cloud compartment. Cpods use the one named after their namespace.
        properties:
          spec:
            type: object
            description: The compartment to build.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              description: {type: string, description: What it is for.}
          status:
            type: object
            description: What the compartment offers, as listed by the controller that manages it.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              images:
                type: object
                nullable: true
                description: The identifier of each machine image, by name.
                additionalProperties: {type: string}
              shapes:
                type: array
                nullable: true
                description: The machine shapes.
                items: {type: string}
