# yaml-language-server: $schema=../windlass/schemas/scenario.schema.json
version: 1
name: the hook settles on the examples
inheritChildren: true
steps:
# This fails if the hook does, or keeps writing. Say what it should make, too:
#   expect: {objects: {ConfigMap/hello: {data: {message: Hello}}}}
- apply: [../examples]

# No other controller runs here. If the hook waits for a child's status, give it one:
# - status: {ReplicaSet/hello: {replicas: 1, readyReplicas: 1}}

- name: a restart writes nothing
  restart: true
  expect: {writes: []}
