# Clients connect to Service shop. One connection in ten goes to the new version.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-stable
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop, track: stable}
  template:
    metadata:
      labels: {app: shop, track: stable}
    spec:
      containers:
      - name: web
        image: nginx:1.27
        ports:
        - {name: http, containerPort: 80}
---
apiVersion: v1
kind: Service
metadata:
  name: shop-stable
spec:
  selector: {app: shop, track: stable}
  ports:
  - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-canary
spec:
  replicas: 1
  selector:
    matchLabels: {app: shop, track: canary}
  template:
    metadata:
      labels: {app: shop, track: canary}
    spec:
      containers:
      - name: web
        image: nginx:1.28
        ports:
        - {name: http, containerPort: 80}
---
apiVersion: v1
kind: Service
metadata:
  name: shop-canary
spec:
  selector: {app: shop, track: canary}
  ports:
  - {name: http, port: 80, targetPort: http}
---
apiVersion: kanary.k8s.io/v1
kind: Kanary
metadata:
  name: shop
spec:
  destination: shop
  routes:
  - weight: 90
    backend: {serviceName: shop-stable, servicePort: http}
  - weight: 10
    backend: {serviceName: shop-canary, servicePort: 80}
