apiVersion: v1
kind: ConfigMap
metadata: {name: site}
data: {index.html: Hello}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {example.com/roll-on-config: "true"}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: nginx
        image: nginx:1.29
        volumeMounts: [{name: site, mountPath: /usr/share/nginx/html}]
      volumes: [{name: site, configMap: {name: site}}]
