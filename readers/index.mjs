// The API of the npm package.

export { RestoreError, isPart, isTombstone, restore, restorePlain } from "./riffle-reader.mjs";
export { FitError, Writer } from "./riffle-writer.mjs";
