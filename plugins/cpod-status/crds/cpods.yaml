apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cpods.cloud.k8s.io
  annotations:
    api-approved.kubernetes.io: unapproved, the group is the one that the original controller used
spec:
  group: cloud.k8s.io
  scope: Namespaced
  names:
    kind: Cpod
    listKind: CpodList
    plural: cpods
    singular: cpod
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: State, type: string, jsonPath: .status.state}
    - {name: Phase, type: string, jsonPath: .status.PodStatus.phase}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Instance")].reason'}
    - {name: IP, type: string, jsonPath: .status.PodStatus.podIP}
    - {name: Drift, type: string, jsonPath: '.status.conditions[?(@.type=="SpecDrift")].reason', priority: 1}
    - {name: Message, type: string, jsonPath: .status.message, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: >-
          A pod that runs on an Oracle Cloud machine of its own. The annotation
          oci.oracle.com.subnet names its Subnet.
        properties:
          spec:
            type: object
            description: >-
              A PodSpec, plus sshKeys. Fields not listed here are kept and ignored, except that
              initContainers and volumes are reported as InvalidSpec.
            x-kubernetes-preserve-unknown-fields: true
            properties:
              sshKeys:
                type: array
                description: Public keys that may log in to the machine.
                items: {type: string}
              containers:
                type: array
                description: What to run. Its command, args, env and workingDir work as in a pod. A valueFrom, envFrom or volumeMounts is reported as InvalidSpec.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    name: {type: string, description: "A DNS label, unique in the Cpod."}
                    image: {type: string, description: The image to run.}
                    ports:
                      type: array
                      description: The ports to publish on the machine.
                      items:
                        type: object
                        properties:
                          name: {type: string, description: Kept and ignored.}
                          hostIP: {type: string, description: Kept and ignored.}
                          containerPort: {type: integer, description: The port in the container.}
                          hostPort:
                            type: integer
                            description: The port on the machine. Defaults to 80 for a container's first port, and to containerPort for its others.
                          protocol: {type: string, description: "TCP, the default, or UDP."}
                    resources:
                      type: object
                      description: The cpu and memory limits of all containers choose the machine's shape.
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        limits:
                          type: object
                          description: Kubernetes quantities, by resource.
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            description: The machine's progress.
            properties:
              state: {type: string, description: "Pending, Created or Error."}
              message: {type: string, description: The field or object at fault.}
              conditions:
                type: array
                description: Instance says why the Cpod is not running. SpecDrift says that the machine no longer matches the spec.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required: [type]
                  properties:
                    type: {type: string, description: What the condition is about.}
                    reason: {type: string, description: "The cause, in one word."}
                    lastTransitionTime: {type: string, format: date-time, description: When its reason last changed.}
              PodStatus:
                type: object
                description: The same, in the form of a pod's status. It follows the machine, so a crashed container does not show here.
                properties:
                  phase: {type: string, description: "Pending, Running or Unknown."}
                  message: {type: string, description: The Instance's message.}
                  podIP: {type: string, description: "The machine's public address, or else its private one."}
                  hostIP: {type: string, description: The same as podIP.}
                  conditions:
                    type: array
                    description: Ready, PodScheduled and Initialized.
                    items:
                      type: object
                      properties:
                        type: {type: string, description: What the condition is about.}
                        status: {type: string, description: Whether it holds.}
                  containerStatuses:
                    type: array
                    description: One entry for each container of the spec.
                    items:
                      type: object
                      properties:
                        name: {type: string, description: The container's name.}
                        image: {type: string, description: Its image.}
                        imageID: {type: string, description: Always empty.}
                        restartCount: {type: integer, description: Always 0.}
                        ready: {type: boolean, description: The machine is up.}
                        state:
                          type: object
                          description: Either running or waiting.
                          properties:
                            running:
                              type: object
                              description: The machine is up.
                              properties:
                                startedAt: {type: string, format: date-time, description: When the Instance was created.}
                            waiting:
                              type: object
                              description: The machine is not up.
                              properties:
                                reason: {type: string, description: The reason of the Instance condition.}
