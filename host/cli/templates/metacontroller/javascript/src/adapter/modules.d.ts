/** Made by bundle.plugins.mjs. */
declare module "metacontroller:project" {
  export const description: { hook: { env: Record<string, string> } };
  export const schemas: Record<string, object>;
  export const loaders: [route: string, load: () => unknown][];
}
