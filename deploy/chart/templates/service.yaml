apiVersion: v1
kind: Service
metadata:
  {{- include "windlass.metadata" . | nindent 2 }}
spec:
  # It exists so that each replica is found and scraped, ready or not.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "windlass.selector" . | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
