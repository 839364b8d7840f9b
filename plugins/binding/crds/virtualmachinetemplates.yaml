apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: virtualmachinetemplates.hobbyfarm.io
spec:
  group: hobbyfarm.io
  scope: Namespaced
  names:
    kind: VirtualMachineTemplate
    listKind: VirtualMachineTemplateList
    plural: virtualmachinetemplates
    singular: virtualmachinetemplate
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: CPU, type: integer, jsonPath: .spec.resources.cpu}
    - {name: Memory, type: integer, jsonPath: .spec.resources.memory}
    - {name: Storage, type: integer, jsonPath: .spec.resources.storage}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A type of machine.
        properties:
          spec:
            type: object
            description: The image and its size.
            properties:
              id: {type: string, nullable: true, description: A second name by which slots and machines may refer to the template.}
              name: {type: string, nullable: true, description: The name shown to people.}
              image: {type: string, nullable: true, description: The machine image.}
              resources:
                type: object
                description: What one machine takes from an environment in raw mode.
                properties:
                  cpu: {type: integer, format: int64, description: Cores.}
                  memory: {type: integer, format: int64, description: Megabytes.}
                  storage: {type: integer, format: int64, description: Gigabytes.}
              count_map:
                type: object
                nullable: true
                description: Kept for HobbyFarm's other components.
                additionalProperties: {type: string, nullable: true}
