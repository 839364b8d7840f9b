apiVersion: v1
kind: ConfigMap
metadata: {name: logging}
data: {LEVEL: info}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
  labels: {example.com/roll-on-config: "true"}
spec:
  serviceName: cache
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers:
      - name: redis
        image: redis:8
        envFrom: [configMapRef: {name: logging}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  labels: {example.com/roll-on-config: "true"}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers:
      - name: agent
        image: busybox:1.37
        command: [sleep, infinity]
        env: [{name: LEVEL, valueFrom: {configMapKeyRef: {name: logging, key: LEVEL}}}]
