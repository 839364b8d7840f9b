apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: virtualmachines.hobbyfarm.io
spec:
  group: hobbyfarm.io
  scope: Namespaced
  names:
    kind: VirtualMachine
    listKind: VirtualMachineList
    plural: virtualmachines
    singular: virtualmachine
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: User, type: string, jsonPath: .spec.user}
    - {name: Template, type: string, jsonPath: .spec.vm_template_id}
    - {name: Environment, type: string, jsonPath: .status.environment_id}
    - {name: Status, type: string, jsonPath: .status.status}
    - {name: Public IP, type: string, jsonPath: .status.public_ip, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: One machine. The plugin creates the object, and a provisioner builds the machine.
        properties:
          spec:
            type: object
            description: What to build, and for whom.
            properties:
              id: {type: string, nullable: true, description: The machine's name.}
              vm_template_id: {type: string, nullable: true, description: Its VirtualMachineTemplate.}
              vm_claim_id: {type: string, nullable: true, description: The claim that it was made for.}
              vm_set_id: {type: string, nullable: true, description: The set that it was made in. Empty for an on-demand machine.}
              user: {type: string, nullable: true, description: The learner.}
              ssh_username: {type: string, nullable: true, description: The account to log in to.}
              keypair_name: {type: string, nullable: true, description: The Secret with its SSH key. Filled in by the provisioner.}
              provision: {type: boolean, description: Whether HobbyFarm's own provisioner builds it.}
          status:
            type: object
            description: Set at creation, then kept by the provisioner.
            properties:
              status: {type: string, nullable: true, description: "The stage of provisioning, starting at readyforprovisioning."}
              allocated: {type: boolean, description: It belongs to a claim.}
              tainted: {type: boolean, description: It is finished with. It takes up room until it is deleted.}
              environment_id: {type: string, nullable: true, description: The Environment that it runs in.}
              ws_endpoint: {type: string, nullable: true, description: The web shell's address.}
              hostname: {type: string, nullable: true, description: Its host name.}
              public_ip: {type: string, nullable: true, description: Its public address.}
              private_ip: {type: string, nullable: true, description: Its private address.}
              tfstate: {type: string, nullable: true, description: The Terraform state that built it.}
