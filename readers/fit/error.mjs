// The writer's one error.

import { RestoreError } from "../riffle-reader.mjs";

/** The item was refused, and nothing was stored for it. The SDK's own errors pass through as they are. */
export class FitError extends Error {
  name = "FitError";
}

/**
 * Makes a sentence of an error that says what is wrong with an attribute. Other errors stay as they are.
 * @type {(name: string, error: unknown) => unknown}
 */
export function about(name, error) {
  const isRefusal = error instanceof FitError || error instanceof RestoreError;
  return isRefusal ? new FitError(`attribute ${JSON.stringify(name)} ${error.message}`) : error;
}
