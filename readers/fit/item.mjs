// Refuses an item that the table would not take, or that a reader would misread or could not restore.

import { Buffer } from "node:buffer";

import { internals } from "../riffle-reader.mjs";
import { FitError, about } from "./error.mjs";
import { itemSize, measure, nameSize, sum, untag } from "./values.mjs";

/** @import { Value } from "../riffle-reader.mjs" */
/** @import { Attribute } from "./plan.mjs" */
/** @import { Key, Schema } from "./schema.mjs" */
/** @import { Sizes } from "./values.mjs" */

const { DELETED, MAX_BYTES, PART, storedType } = internals;

export const MAX_ITEM_BYTES = 409_600;
/** The Rust reader parses at most this many JSON values in one payload. */
const MAX_JSON_VALUES = 5_000_000;
const RESERVED_PREFIX = "~riffle#";
/** A tombstone has its version, its TTL and its mark. */
const TOMBSTONE_ATTRIBUTES_BESIDE_KEY = 3;
const TOMBSTONE_WITH_DATA = `attribute "${DELETED}" marks a deleted item, so readers would skip this data; remove it`;
const PAST_READERS_LIMIT = `the item's large values together pass the ${MAX_BYTES >> 20} MiB that a reader restores`;

/**
 * Gives the size of each value, and the payload's length for each that is in a stored form already.
 * @type {(item: Map<string, Value>, schema: Schema) => { sizes: Sizes, storedBefore: Map<string, number> }}
 */
export function checkItem(item, schema) {
  const sizes = new Map();
  const storedBefore = new Map();
  for (const [name, value] of item) {
    try {
      nameSize(name);
      sizes.set(name, measure(value));
      if (!storedType(name, value)) continue;
      if (schema.readByDynamoDB.has(name)) {
        throw new FitError("is read by DynamoDB, but looks like a value that Riffle stored");
      }
      storedBefore.set(name, payloadBytes(value));
    } catch (error) {
      throw about(name, error);
    }
  }
  for (const { name } of schema.tableKeys) {
    if (!item.has(name)) throw new FitError(`the key ${JSON.stringify(name)} is missing`);
  }
  for (const key of [...schema.tableKeys, ...schema.indexKeys]) {
    if (item.has(key.name)) checkKey(key, untag(item.get(key.name))[0], sizes.get(key.name));
  }
  checkReserved(item, schema);
  if (sum(storedBefore.values(), Number) > MAX_BYTES) throw new FitError(PAST_READERS_LIMIT);
  return { sizes, storedBefore };
}

/**
 * Refuses an item over the limit before any time goes into compressing it.
 * @type {(sizes: Sizes) => void}
 */
export function checkMayChange(sizes) {
  if (sizes.has(DELETED)) throw new FitError(TOMBSTONE_WITH_DATA);
  if (itemSize(sizes) > MAX_BYTES + MAX_ITEM_BYTES) throw new FitError(PAST_READERS_LIMIT);
}

/** @type {(changed: Attribute[], storedBefore: Map<string, number>) => Promise<void>} */
export async function checkPayloads(changed, storedBefore) {
  let total = sum(storedBefore.values(), Number);
  for (const attribute of changed) {
    total += (await attribute.packed()).payloadBytes;
    if (total > MAX_BYTES) throw new FitError(PAST_READERS_LIMIT);
    if (jsonValues(attribute.value) > MAX_JSON_VALUES) {
      throw about(attribute.name, new FitError("holds too many values for a reader; store it as text"));
    }
  }
}

/** @type {(form: Value) => number} */
function payloadBytes(form) {
  // A gzip member ends with the length of its content.
  return form.M ? Number(form.M.bytes.N) : Buffer.from(form.B.subarray(-4)).readUInt32LE();
}

/**
 * In DynamoDB JSON each value is two: its content, and the object that names its type.
 * @type {(value: Value) => number}
 */
function jsonValues(value) {
  if (value.L) return 2 + sum(value.L, jsonValues);
  if (value.M) return 2 + sum(Object.values(value.M), jsonValues);
  const members = value.SS ?? value.NS ?? value.BS ?? [];
  return 2 + members.length;
}

/** @type {(key: Key, kind: string, size: number) => void} */
function checkKey(key, kind, size) {
  const subject = `the key ${JSON.stringify(key.name)}`;
  if (kind !== key.kind) {
    const cure = kind === "M" ? "; give a DynamoDB client's typed item to fit" : "";
    throw new FitError(`${subject} has type ${kind}, and the table needs ${key.kind}${cure}`);
  }
  if (size < 1 || size > key.maxBytes) {
    throw new FitError(`${subject} is ${size} bytes long, and DynamoDB allows 1 to ${key.maxBytes}`);
  }
}

/** @type {(item: Map<string, Value>, schema: Schema) => void} */
function checkReserved(item, { tableKeys }) {
  if (item.has(DELETED) && item.size > tableKeys.length + TOMBSTONE_ATTRIBUTES_BESIDE_KEY) {
    throw new FitError(TOMBSTONE_WITH_DATA);
  }
  const sortKey = tableKeys.length === 2 ? item.get(tableKeys[1].name) : undefined;
  const sortText = sortKey?.S ?? Buffer.from(sortKey?.B ?? []).toString("latin1");
  if (item.has(PART) || sortText.startsWith(RESERVED_PREFIX)) {
    throw new FitError(
      `a sort key that starts with ${RESERVED_PREFIX}, or an attribute ${PART}, marks the parts of split values`,
    );
  }
}
