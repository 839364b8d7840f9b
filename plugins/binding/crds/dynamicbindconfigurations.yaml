apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dynamicbindconfigurations.hobbyfarm.io
spec:
  group: hobbyfarm.io
  scope: Namespaced
  names:
    kind: DynamicBindConfiguration
    listKind: DynamicBindConfigurationList
    plural: dynamicbindconfigurations
    singular: dynamicbindconfiguration
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Environment, type: string, jsonPath: .spec.environment}
    - {name: Restricted, type: boolean, jsonPath: .spec.restricted_bind}
    - {name: Base name, type: string, jsonPath: .spec.base_name}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: >-
          A quota of machines in one environment. It is considered only when its labels
          restrictedbind and restrictedbindvalue agree with its spec.
        properties:
          spec:
            type: object
            description: Where machines go, who may have them, and how many.
            properties:
              id: {type: string, nullable: true, description: Labels the machines that count against this quota. Defaults to the name.}
              environment: {type: string, nullable: true, description: The name of the Environment.}
              base_name: {type: string, nullable: true, description: The start of each machine's name.}
              restricted_bind: {type: boolean, description: Serve only claims restricted to restricted_bind_value.}
              restricted_bind_value: {type: string, nullable: true, description: The reservation that this configuration serves.}
              burst_count_capacity:
                type: object
                nullable: true
                description: Machines allowed for each template, in count mode. A missing template is allowed none.
                additionalProperties: {type: integer, format: int64}
              burst_capacity:
                type: object
                description: Resources allowed in raw mode. Zero means no limit.
                properties:
                  cpu: {type: integer, format: int64, description: Cores.}
                  memory: {type: integer, format: int64, description: Megabytes.}
                  storage: {type: integer, format: int64, description: Gigabytes.}
