# cluster-priority adds the annotation that says where its replicas go.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  labels:
    n6s.io/federated: "true"
spec:
  paused: true  # The hub only plans; the pods run on the members.
  replicas: 12
  strategy:
    rollingUpdate: {maxSurge: 1}
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
      - {name: web, image: "nginx:1.27"}
