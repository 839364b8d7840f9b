apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: puppets.test.windlass.dev
spec:
  group: test.windlass.dev
  names: {kind: Puppet, plural: puppets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
