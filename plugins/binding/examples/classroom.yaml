# An environment with room for four small machines, and a learner who needs two.
apiVersion: hobbyfarm.io/v1
kind: Environment
metadata:
  name: lab
spec:
  burst_capable: true
  capacity_mode: count
  burst_count_capacity: {small: 4}
  ws_endpoint: shell.lab.example.com
  template_mapping:
    small: {ssh_username: ubuntu}
---
apiVersion: hobbyfarm.io/v1
kind: DynamicBindConfiguration
metadata:
  name: walk-in
  labels:
    restrictedbind: "false"
spec:
  environment: lab
  base_name: lab
  burst_count_capacity: {small: 4}
---
apiVersion: hobbyfarm.io/v1
kind: VirtualMachineClaim
metadata:
  name: lesson-1
spec:
  user: learner-1
  vm:
    server: {template: small}
    worker: {template: small}
---
apiVersion: hobbyfarm.io/v1
kind: DynamicBindRequest
metadata:
  name: lesson-1
spec:
  vm_claim: lesson-1
  attempts: 3
