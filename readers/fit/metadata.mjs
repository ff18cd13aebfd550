// The S3 metadata that leads from an offloaded object back to its item. It must match a load's, byte for byte.

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";

import { internals } from "../riffle-reader.mjs";
import { entriesJson } from "./packed.mjs";

/** @import { Value } from "../riffle-reader.mjs" */

const { canonical } = internals;
/** S3 allows 2 KB for names and values together. This leaves room for the `x-amz-meta-` prefixes. */
const MAX_BYTES = 1950;
/** All but visible ASCII, and three more. That includes the space, as request signing collapses runs of spaces. */
const ESCAPED = /[^!-~]|[%+?]/gu;

/** @type {(table: string, key: [string, Value][]) => Record<string, string>} */
export function namingParent(table, key) {
  const json = entriesJson(key.map(([name, value]) => [name, value.N ? { N: canonical(value.N) } : value]));
  const escaped = json.replace(ESCAPED, (character) => encodeURIComponent(character));
  if (table.length + escaped.length <= MAX_BYTES) return { "riffle-table": table, "riffle-key": escaped };
  return { "riffle-table": table, "riffle-key-sha256": createHash("sha256").update(Buffer.from(json)).digest("hex") };
}
