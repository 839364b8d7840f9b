# yaml-language-server: $schema=windlass/schemas/plugin.schema.json
# Goes to the cluster with the component: windlass push plugin.wasm --config plugin.yaml
settings:
  salutation: Hello
