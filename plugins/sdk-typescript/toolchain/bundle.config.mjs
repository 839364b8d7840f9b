// How jco bundles a plugin. `windlass build` names the SDK's folder.
import { join } from "node:path";

const sdk = process.env.WINDLASS_SDK;
const modules = new Map([
  ["windlass", "index.ts"],
  // jco's own console needs a host interface that the sandbox does not offer.
  ["jco:console-host-globals", "globals.ts"],
]);

export default {
  external: [/^windlass:/],
  transform: { target: "es2023" },
  plugins: [
    {
      name: "windlass-sdk",
      resolveId: (id) => (modules.has(id) ? join(sdk, modules.get(id)) : null),
    },
  ],
  onLog(level, log, report) {
    report(log.code === "UNRESOLVED_IMPORT" ? "error" : level, log);
  },
};
