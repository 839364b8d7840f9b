apiVersion: windlass.dev/v1alpha1
kind: PluginStatus
metadata: {namespace: default, name: sample}
status:
  phase: Staging
  reason: Staging
  message: in stage 2 of 3, the version reconciles some primaries
  conditions: []
  candidate: sha256:2f28bdfd80f19100f382b1ba6368ef6310659c2c23fade0cf8b61dcb519cf246
  counts: {primaries: 200, failing: 0, throttled: 0, unreconciled: 3}
  stage:
    number: 2
    of: 3
    since: "2026-12-23T04:29:50.000000Z"
    ends: "2026-12-23T04:34:51Z"
    manual: false
    staged: {primaries: 21, watched: 20, worse: 1}
    control: {primaries: 179, watched: 179, worse: 0}
    unhealthy:
    - {object: Deployment staging/web, reason: Unhealthy, message: availableReplicas is 0 of 1}
