apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: subnets.ocicore.oracle.com
spec:
  group: ocicore.oracle.com
  scope: Namespaced
  names:
    kind: Subnet
    listKind: SubnetList
    plural: subnets
    singular: subnet
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: CIDR, type: string, jsonPath: .spec.cidrBlock}
    - {name: Lifecycle, type: string, jsonPath: .status.resource.lifecycleState}
    - {name: Domain, type: string, jsonPath: .status.resource.availabilityDomain}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A cloud subnet, which another controller builds. Its fields that are not listed here are kept.
        properties:
          spec:
            type: object
            description: The subnet to build.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              compartmentRef: {type: string, description: The Compartment to build it in.}
              vcnRef: {type: string, description: The network that it is part of.}
              availabilityDomain: {type: string, description: The availability domain to build it in.}
              cidrBlock: {type: string, description: Its address range.}
              dnsLabel: {type: string, description: Its part of its machines' host names.}
              routetableRef: {type: string, description: Its route table.}
              securityrulesetRefs:
                type: array
                description: Its security rule sets.
                items: {type: string}
          status:
            type: object
            description: Written by the controller that builds the subnet.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              resource:
                type: object
                nullable: true
                description: The subnet, as the cloud describes it.
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  id: {type: string, nullable: true, description: Its identifier in the cloud.}
                  lifecycleState: {type: string, description: AVAILABLE once machines can attach.}
                  availabilityDomain: {type: string, nullable: true, description: Where it was built.}
