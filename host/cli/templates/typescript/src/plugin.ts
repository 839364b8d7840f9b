// Keeps a ConfigMap for each Greeting.

import { type Condition, definePlugin, type Kind, type KubeObject } from "windlass";

// A type needs only the fields that the plugin uses.
interface Greeting extends KubeObject {
  spec: { who: string };
  status?: { conditions?: Condition[] };
}

interface ConfigMap extends KubeObject {
  data: Record<string, string>;
}

const Greetings: Kind<Greeting> = {
  apiVersion: "example.com/v1",
  kind: "Greeting",
  plural: "greetings",
};
const ConfigMaps: Kind<ConfigMap> = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };

export const reconciler = definePlugin({
  // The defaults of the `settings` in plugin.yaml.
  settings: { salutation: "Hello" },

  manifest: () => ({
    name: "{{name}}",
    version: "0.1.0",
    primary: { ...Greetings, access: ["status"] },
    uses: [{ ...ConfigMaps, access: ["own"] }],
  }),

  // Say what should exist. The host works out what to write, and retries what fails.
  reconcile(cx, { metadata, spec, status }: Greeting) {
    cx.apply(ConfigMaps, {
      metadata: { name: metadata.name },
      data: { message: `${cx.settings.salutation}, ${spec.who}!` },
    });

    const ready: Condition = { type: "Ready", status: "True", reason: "Greeted" };
    cx.setStatus({ conditions: cx.withCondition(status?.conditions, ready) });
  },
});
