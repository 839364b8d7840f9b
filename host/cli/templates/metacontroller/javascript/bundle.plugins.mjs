// How `windlass build` bundles hooks that were written for Node.js.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const folder = fileURLToPath(new URL(".", import.meta.url));
const hooks = join(folder, "hooks/");
const adapter = (file) => join(folder, "src/adapter", file);
const PROJECT = "metacontroller:project";
const TIMERS = ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "setImmediate"];

/** controller.json, schemas.json, and a function that loads each of the hook's files. */
function projectModule() {
  const read = (file) => JSON.parse(readFileSync(join(folder, file), "utf8"));
  const description = read("controller.json");
  const loaders = Object.entries(description.hook.routes).map(
    ([route, file]) => `[${JSON.stringify(route)}, () => require(${JSON.stringify(hooks + file)})]`,
  );
  return `export const description = ${JSON.stringify(description)};
export const schemas = ${JSON.stringify(read("schemas.json"))};
export const loaders = [${loaders}];`;
}

/** The variables that are assigned to anywhere in a syntax tree. */
function assignedNames(node, names = new Set()) {
  if (/^(AssignmentExpression|ForInStatement|ForOfStatement)$/.test(node.type)) {
    for (const target of node.left.elements ?? [node.left]) {
      if (target?.type === "Identifier") names.add(target.name);
    }
  }
  for (const part of Object.values(node)) {
    if (part && typeof part === "object") assignedNames(part, names);
  }
  return names;
}

export default [
  {
    name: "metacontroller-hooks",
    // The engine cannot run its own promises during a call. This target turns `async` functions
    // into generators, which run on the promises of event-loop.ts.
    options: (options) => ({
      ...options,
      transform: {
        ...options.transform,
        target: "es2016",
        inject: {
          ...options.transform.inject,
          ...Object.fromEntries(
            [...TIMERS, "queueMicrotask"].map((name) => [name, [adapter("event-loop.ts"), name]]),
          ),
        },
      },
    }),
    // It warns of bigints, which the engine has whatever the target.
    onLog: (_, log) => log.code !== "TOLERATED_TRANSFORM",
    resolveId(id) {
      if (id === PROJECT) return `\0${PROJECT}`;
      return id === "http" || id === "node:http" ? adapter("http.ts") : null;
    },
    load: (id) => (id === `\0${PROJECT}` ? projectModule() : null),
    // A bundle is in strict mode, where `x = 1` fails unless `x` exists. Node.js makes it a global.
    // This shares the first line, so that no line number moves.
    transform(code, id) {
      if (!id.startsWith(hooks) || !/\.c?js$/.test(id) || id.includes("/node_modules/"))
        return null;
      const names = JSON.stringify([...assignedNames(this.parse(code))]);
      const globals = `${names}.forEach((name) => name in globalThis || (globalThis[name] = undefined));`;
      return { code: globals + code.replace(/^\uFEFF?#!/, "//"), map: null };
    },
  },
];
