apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: virtualmachineclaims.hobbyfarm.io
spec:
  group: hobbyfarm.io
  scope: Namespaced
  names:
    kind: VirtualMachineClaim
    listKind: VirtualMachineClaimList
    plural: virtualmachineclaims
    singular: virtualmachineclaim
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: User, type: string, jsonPath: .spec.user}
    - {name: Bound, type: boolean, jsonPath: .status.bound}
    - {name: Ready, type: boolean, jsonPath: .status.ready}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: The machines that one learner needs. The plugin only reads it.
        properties:
          spec:
            type: object
            description: The learner and the slots.
            properties:
              id: {type: string, nullable: true, description: HobbyFarm's identifier for the claim.}
              user: {type: string, nullable: true, description: The learner. Copied to each new machine.}
              base_name: {type: string, nullable: true, description: The name prefix for machines that HobbyFarm makes itself.}
              dynamic_bind_capable: {type: boolean, description: Whether HobbyFarm may file a bind request for this claim.}
              restricted_bind: {type: boolean, description: Use only configurations reserved for restricted_bind_value.}
              restricted_bind_value: {type: string, nullable: true, description: The reservation to use.}
              vm:
                type: object
                nullable: true
                description: The slots, by name.
                additionalProperties:
                  type: object
                  properties:
                    template: {type: string, nullable: true, description: The VirtualMachineTemplate that the slot needs.}
                    vm_id: {type: string, nullable: true, description: The machine in the slot. Empty while the slot is open.}
          status:
            type: object
            description: Written by HobbyFarm's claim controller.
            properties:
              bind_mode: {type: string, nullable: true, description: Whether the claim is bound statically or dynamically.}
              static_bind_attempts: {type: integer, format: int64, description: Tries at binding machines that already exist.}
              dynamic_bind_request_id: {type: string, nullable: true, description: The bind request filed for this claim.}
              bound: {type: boolean, description: Every slot has a machine.}
              ready: {type: boolean, description: Every machine can be used.}
              tainted: {type: boolean, description: The claim is finished with and gets no more machines.}
