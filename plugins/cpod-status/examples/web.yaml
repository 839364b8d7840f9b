# The Compartment is named after the namespace, so apply this in `default`.
# The two statuses stand in for the controller that manages the cloud.
apiVersion: ociidentity.oracle.com/v1alpha1
kind: Compartment
metadata:
  name: default
spec:
  description: Machines for the default namespace
status:
  images:
    Oracle-Linux-7.5-2018.05.09-1: ocid1.image.example
  shapes: [VM.Standard1.1, VM.Standard2.2]
---
apiVersion: ocicore.oracle.com/v1alpha1
kind: Subnet
metadata:
  name: public
spec:
  compartmentRef: default
  cidrBlock: 10.0.20.0/24
status:
  resource:
    id: ocid1.subnet.example
    lifecycleState: AVAILABLE
    availabilityDomain: example:PHX-AD-1
---
apiVersion: cloud.k8s.io/v1alpha1
kind: Cpod
metadata:
  name: web
  annotations:
    oci.oracle.com.subnet: public
spec:
  containers:
  - name: nginx
    image: docker.io/library/nginx:1.27
    ports:
    - containerPort: 80
    resources:
      limits: {cpu: 2, memory: 8Gi}
