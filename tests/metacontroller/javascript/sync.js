// Answers with what the parent's spec says. These files do the same as ../python/hook.py.
const { names } = require("./lib/shown");

module.exports = async function (context) {
  const { parent, children, related, controller } = context.request.body;
  // Undeclared on purpose: Node.js makes it a global.
  spec = parent.spec;
  console.log("syncing", parent.metadata.name);
  await new Promise((resolve) => setTimeout(resolve, 60_000));
  if (spec.fail === "crash") throw new Error("asked to crash");
  if (spec.fail === "/sync") return { status: 503, body: "asked to refuse" };
  const shown = await Promise.all([children, related].map(async (it) => names(await it)));
  const caller = `${controller.metadata.name} in ${process.env.REGION}`;
  const status = { children: shown[0], related: shown[1], caller };
  if (spec.copyStatusOf)
    status.note = children["Note.hooks.example.com/v1"][spec.copyStatusOf]?.status ?? {};
  return { status: 200, body: { status, children: spec.children, resyncAfterSeconds: spec.resync } };
};
