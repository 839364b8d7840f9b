apiVersion: example.com/v1
kind: Team
metadata:
  name: payments
spec:
  groups: [payments-developers]
  quota: {requests.cpu: "16", requests.memory: 64Gi}
