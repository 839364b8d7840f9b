apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: instances.ocicore.oracle.com
spec:
  group: ocicore.oracle.com
  scope: Namespaced
  names:
    kind: Instance
    listKind: InstanceList
    plural: instances
    singular: instance
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Shape, type: string, jsonPath: .spec.shape}
    - {name: State, type: string, jsonPath: .status.state}
    - {name: Lifecycle, type: string, jsonPath: .status.resource.lifecycleState}
    - {name: Public IP, type: string, jsonPath: .status.primaryVnic.publicIp}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A compute instance, which another controller builds. Its fields that are not listed here are kept.
        properties:
          spec:
            type: object
            description: The machine to build.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              compartmentRef: {type: string, description: The Compartment to build it in.}
              subnetRef: {type: string, description: The Subnet to attach it to.}
              availabilityDomain: {type: string, description: The Subnet's availability domain.}
              image: {type: string, description: The name of an image that the Compartment offers.}
              shape: {type: string, description: A shape that the Compartment offers.}
              shapeConfig:
                type: object
                description: The size of a machine of a flexible shape.
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  ocpus: {type: number, description: Its OCPUs.}
                  memoryInGBs: {type: number, description: Its memory.}
              metadata:
                type: object
                description: Instance metadata, such as user_data (the boot script, in base64) and ssh_authorized_keys.
                additionalProperties: {type: string}
          status:
            type: object
            description: Written by the controller that builds the machine.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              state: {type: string, description: "Pending, Created, Processed or Error."}
              message: {type: string, description: The last word from the cloud.}
              resource:
                type: object
                nullable: true
                description: The machine, as the cloud describes it.
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  id: {type: string, nullable: true, description: Its identifier in the cloud.}
                  lifecycleState: {type: string, description: "Such as PROVISIONING, RUNNING or STOPPED."}
              primaryVnic:
                type: object
                nullable: true
                description: Its first network card.
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  publicIp: {type: string, nullable: true, description: Its public address.}
                  privateIp: {type: string, nullable: true, description: Its private address.}
