apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dynamicbindrequests.hobbyfarm.io
spec:
  group: hobbyfarm.io
  scope: Namespaced
  names:
    kind: DynamicBindRequest
    listKind: DynamicBindRequestList
    plural: dynamicbindrequests
    singular: dynamicbindrequest
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Claim, type: string, jsonPath: .spec.vm_claim}
    - {name: Attempts, type: integer, jsonPath: .status.current_attempts}
    - {name: Fulfilled, type: boolean, jsonPath: .status.fulfilled}
    - {name: Expired, type: boolean, jsonPath: .status.expired}
    - {name: Configuration, type: string, jsonPath: .status.dynamic_bind_configuration_id}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: An order for one virtual machine in each of a claim's empty slots.
        properties:
          spec:
            type: object
            description: What to bind, and how long to keep trying.
            properties:
              id: {type: string, nullable: true, description: Kept for HobbyFarm's other components. The plugin goes by the object's name.}
              vm_claim: {type: string, nullable: true, description: The name of the VirtualMachineClaim.}
              attempts: {type: integer, format: int64, description: "Tries before the request expires, five seconds apart. Less than 1 means 1."}
          status:
            type: object
            description: The outcome. A fulfilled or expired request is never looked at again.
            properties:
              current_attempts: {type: integer, format: int64, description: Tries made so far.}
              fulfilled: {type: boolean, description: Every slot has a machine.}
              expired: {type: boolean, description: The last try found no room.}
              dynamic_bind_configuration_id: {type: string, nullable: true, description: The configuration that supplied the machines.}
              virtual_machines_id:
                type: object
                nullable: true
                description: The machine of each slot, once fulfilled.
                additionalProperties: {type: string, nullable: true}
