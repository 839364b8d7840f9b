/** Kept as the module loads, as lodash does. */
export const random = Math.random;
