apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environments.hobbyfarm.io
spec:
  group: hobbyfarm.io
  scope: Namespaced
  names:
    kind: Environment
    listKind: EnvironmentList
    plural: environments
    singular: environment
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Provider, type: string, jsonPath: .spec.provider}
    - {name: Burst, type: boolean, jsonPath: .spec.burst_capable}
    - {name: Mode, type: string, jsonPath: .spec.capacity_mode}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: >-
          A place where machines run. The annotation hobbyfarm.io/provisioner hands the building of
          its machines to an outside provisioner.
        properties:
          spec:
            type: object
            description: The provider and its capacity.
            properties:
              display_name: {type: string, nullable: true, description: The name shown to people.}
              provider: {type: string, nullable: true, description: The infrastructure provider.}
              dnssuffix: {type: string, nullable: true, description: The DNS suffix of its machines.}
              ws_endpoint: {type: string, nullable: true, description: The web shell's address. Copied to each new machine.}
              burst_capable: {type: boolean, description: Whether machines may be made on demand.}
              capacity_mode: {type: string, nullable: true, description: '"raw" adds up resources. Anything else counts machines.'}
              burst_count_capacity:
                type: object
                nullable: true
                description: On-demand machines allowed for each template, in count mode.
                additionalProperties: {type: integer, format: int64}
              burst_capacity:
                type: object
                description: Resources allowed for on-demand machines, in raw mode.
                properties:
                  cpu: {type: integer, format: int64, description: Cores.}
                  memory: {type: integer, format: int64, description: Megabytes.}
                  storage: {type: integer, format: int64, description: Gigabytes.}
              count_capacity:
                type: object
                nullable: true
                description: Machines allowed ahead of demand. The plugin does not use it.
                additionalProperties: {type: integer, format: int64}
              capacity:
                type: object
                description: Resources allowed ahead of demand. The plugin does not use it.
                properties:
                  cpu: {type: integer, format: int64, description: Cores.}
                  memory: {type: integer, format: int64, description: Megabytes.}
                  storage: {type: integer, format: int64, description: Gigabytes.}
              template_mapping:
                type: object
                nullable: true
                description: Provider settings for each template. The plugin reads ssh_username.
                additionalProperties:
                  type: object
                  nullable: true
                  additionalProperties: {type: string, nullable: true}
              environment_specifics:
                type: object
                nullable: true
                description: Provider settings for the whole environment.
                additionalProperties: {type: string, nullable: true}
              ip_translation_map:
                type: object
                nullable: true
                description: Private address prefixes and the public ones that they map to.
                additionalProperties: {type: string, nullable: true}
          status:
            type: object
            description: Written by HobbyFarm. The plugin counts machines for itself.
            properties:
              available_count:
                type: object
                nullable: true
                description: Idle machines of each template.
                additionalProperties: {type: integer, format: int64}
              used:
                type: object
                description: Resources in use.
                properties:
                  cpu: {type: integer, format: int64, description: Cores.}
                  memory: {type: integer, format: int64, description: Megabytes.}
                  storage: {type: integer, format: int64, description: Gigabytes.}
