version: 1
name: a Team gets its Namespace, quota and binding, and they follow it
steps:
- apply: [../examples/payments.yaml]
  expect:
    writes:
    - create Namespace/team-payments
    - create ResourceQuota/team-payments/team
    - create RoleBinding/team-payments/team-edit
    - status Team/payments
    objects:
      ResourceQuota/team-payments/team: {spec: {hard: {requests.cpu: "16", requests.memory: 64Gi}}}
      RoleBinding/team-payments/team-edit: {roleRef: {name: edit}, subjects: [{kind: Group, name: payments-developers}]}
      Team/payments: {status: {namespace: team-payments, conditions: [{type: Ready, status: "True"}]}}
- name: a quota raised by hand is put back
  patch: {ResourceQuota/team-payments/team: {spec: {hard: {requests.cpu: "999"}}}}
  expect:
    objects: {ResourceQuota/team-payments/team: {spec: {hard: {requests.cpu: "16"}}}}
- name: a group that leaves loses its rights
  patch: {Team/payments: {spec: {groups: [successors]}}}
  expect:
    objects: {RoleBinding/team-payments/team-edit: {subjects: {$ordered: [name: successors]}}}
- name: another role replaces the binding
  settings: {role: view}
  expect:
    objects: {RoleBinding/team-payments/team-view: {roleRef: {name: view}}}
    absent: [RoleBinding/team-payments/team-edit]
---
version: 1
name: a Namespace that is somebody else's is not handed to the Team
steps:
- apply:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-payments}}
  - ../examples/payments.yaml
  expect:
    failing: [Team/payments]
    absent: [ResourceQuota/team-payments/team, RoleBinding/team-payments/team-edit]
    objects: {Team/payments: {status: {conditions: [{type: Ready, status: "False", reason: NameConflict}]}}}
