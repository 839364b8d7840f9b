apiVersion: v2
name: windlass
description: Runs Kubernetes controllers as sandboxed WebAssembly components.
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"
