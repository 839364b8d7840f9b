# yaml-language-server: $schema=../windlass/schemas/scenario.schema.json
version: 1
name: the ConfigMap follows its Greeting
steps:
- apply: [../examples/hello.yaml]
  expect:
    writes: [create ConfigMap/hello, status Greeting/hello]
    objects:
      ConfigMap/hello: {data: {message: "Hello, world!"}}
      Greeting/hello: {status: {conditions: [{type: Ready, status: "True"}]}}

- name: an edit reaches the child
  patch: {Greeting/hello: {spec: {who: team}}}
  expect:
    objects: {ConfigMap/hello: {data: {message: "Hello, team!"}}}

- name: drift is repaired
  patch: {ConfigMap/hello: {data: {message: tampered}}}
  expect:
    writes: [update ConfigMap/hello]
    objects: {ConfigMap/hello: {data: {message: "Hello, team!"}}}

- name: the salutation is a setting
  settings: {salutation: Ahoy}
  expect:
    objects: {ConfigMap/hello: {data: {message: "Ahoy, team!"}}}

- name: the child goes with its owner
  delete: Greeting/hello
  expect:
    absent: [ConfigMap/hello]
