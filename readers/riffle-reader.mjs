// Reads back the values that Riffle compressed, offloaded, split or gathered (stored format 1).
//
// Copy this file into your application, and give it the AWS SDK's DynamoDB and S3 clients:
//
//     const options = { dynamodb, s3, table: "posts", keyNames: ["pk", "sk"], buckets: ["my-work-bucket"] };
//     const item = await restore((await dynamodb.getItem({ TableName: "posts", Key })).Item, options);
//
// SPDX-License-Identifier: MIT OR Apache-2.0

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { TextDecoder, promisify } from "node:util";
import { gunzip } from "node:zlib";

/** @typedef {Record<string, any>} Value An attribute's value with its type named, such as `{ S: "text" }`. */
/** @typedef {Record<string, Value>} Item */
/**
 * @typedef {object} Options
 * @property {{ getItem(input: any): Promise<{ Item?: Item }> }} dynamodb
 * @property {{ getObject(input: any): Promise<{ Body?: any }> }} s3
 * @property {string} table
 * @property {string[]} keyNames The partition key's name and any sort key's.
 * @property {string[]} [buckets] Whoever can write to the table can forge a pointer, so only these are read.
 * @property {number} [maxBytes] Bounds the restored payloads of one item, together. The default is 256 MiB.
 */

const MARK = "_riffle";
const PART = "_riffle_part";
const DELETED = "_riffle_deleted";
const TYPE = /^(S|N|B|BOOL|NULL|L|M|SS|NS|BS)$/;
const GZIP_WITH_COMMENT = "\x1f\x8b\x08\x10";
const COMMENT_START = 10;
const MAX_PARTS = 9999;
const MALFORMED = "is marked as a value that Riffle stored, but is malformed";
const UNKNOWN_VERSION = "is in a stored format that this reader does not know";
const MISMATCH = "is damaged: it does not match its length and checksum";

/** A stored value cannot be trusted or reached. The SDK's own errors pass through as they are. */
export class RestoreError extends Error {}

/**
 * Whether an item from a query or a scan is only a piece of another item's value.
 * @param {Record<string, unknown>} item
 * @returns {boolean}
 */
export function isPart(item) {
  return Object.hasOwn(item, PART);
}

/**
 * Whether an item only marks a delete, as `--tombstone` leaves it. Treat it as no item.
 * @param {Record<string, unknown>} item
 * @returns {boolean}
 */
export function isTombstone(item) {
  return Object.hasOwn(item, DELETED);
}

/**
 * Takes and gives an item as the DynamoDB client does, with each value's type named.
 * @param {Item} item
 * @param {Options} options
 * @returns {Promise<Item>}
 */
export async function restore(item, options) {
  let room = options.maxBytes ?? 256 * 2 ** 20;
  const restored = new Map(Object.entries(item));
  for (const [name, value] of Object.entries(item)) {
    try {
      const stored = await (value.M?.[MARK] ? follow(value.M, item, room, options) : decompress(value.B, room));
      if (name === MARK && stored?.kind !== "M") throw new RestoreError(MALFORMED);
      if (!stored) continue;
      restored.set(name, valueOf(stored.kind, stored.payload));
      room -= stored.payload.length;
    } catch (error) {
      if (error instanceof RestoreError) error.message = `attribute ${JSON.stringify(name)} ${error.message}`;
      throw error;
    }
  }
  const gathered = restored.get(MARK)?.M;
  restored.delete(MARK);
  return { ...gathered, ...Object.fromEntries(restored) };
}

/** @typedef {{ kind: string, payload: Buffer }} Stored The original's type and bytes. */

/** @type {(data: Uint8Array | undefined, room: number) => Promise<Stored | undefined>} */
async function decompress(data, room) {
  const head = Buffer.from(data?.subarray(0, 32) ?? []).toString("latin1");
  const [comment] = head.slice(COMMENT_START).split("\0");
  if (!data || !head.startsWith(GZIP_WITH_COMMENT) || !comment.startsWith("riffle:")) return undefined;
  if (!comment.startsWith("riffle:1:")) throw new RestoreError(UNKNOWN_VERSION);
  const kind = matching(comment.slice("riffle:1:".length), TYPE);
  return { kind, payload: await inflate(data, room, `inflates past the limit of ${room} bytes`) };
}

/** @type {(pointer: Item, parent: Item, room: number, options: Options) => Promise<Stored>} */
async function follow(pointer, parent, room, options) {
  if (count(pointer[MARK]) !== 1) throw new RestoreError(UNKNOWN_VERSION);
  const [kind, length] = [matching(pointer.type?.S, TYPE), count(pointer.bytes)];
  const encoding = matching(pointer.encoding?.S, /^(gzip|identity)$/);
  const sha256 = matching(pointer.sha256?.S, /^[0-9a-f]{64}$/);
  if (length > room) throw new RestoreError(`is ${length} bytes long, past the limit of ${room} bytes`);

  const chunks = [];
  // Gzip makes what it cannot shrink slightly longer.
  let allowed = length * 1.01 + 1024;
  for await (const chunk of pointer.s3 ? await object(pointer, options) : parts(pointer, parent, options)) {
    allowed -= chunk.length;
    if (allowed < 0) throw new RestoreError(MISMATCH);
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  const payload = encoding === "gzip" ? await inflate(body, length, MISMATCH) : body;
  if (payload.length !== length || createHash("sha256").update(payload).digest("hex") !== sha256) {
    throw new RestoreError(MISMATCH);
  }
  return { kind, payload };
}

/** @type {(pointer: Item, options: Options) => Promise<AsyncIterable<Uint8Array>>} */
async function object(pointer, { s3, buckets }) {
  const [bucket, ...key] = matching(pointer.s3.S, /^s3:\/\/[^/]*\//).slice("s3://".length).split("/");
  if (!buckets?.some((allowed) => allowed === bucket)) {
    throw new RestoreError(`points into bucket ${JSON.stringify(bucket)}, which was not named as a work bucket`);
  }
  return (await s3.getObject({ Bucket: bucket, Key: key.join("/") })).Body;
}

/** @type {(pointer: Item, parent: Item, options: Options) => AsyncIterable<Uint8Array>} */
async function* parts(pointer, parent, { dynamodb, table, keyNames: [partition, sort] }) {
  const [prefix, total] = [matching(pointer.prefix?.S, /^/), count(pointer.parts)];
  if (total < 1 || total > MAX_PARTS) throw new RestoreError(MALFORMED);
  if (!parent[partition] || !parent[sort]) {
    throw new RestoreError("is split, and its parts cannot be found without the item's key");
  }
  for (let number = 1; number <= total; number++) {
    const text = prefix + String(number).padStart(4, "0");
    const key = { [partition]: parent[partition], [sort]: parent[sort].B ? { B: Buffer.from(text) } : { S: text } };
    const data = (await dynamodb.getItem({ TableName: table, Key: key, ConsistentRead: true })).Item?.[PART]?.B;
    if (!data) throw new RestoreError("is split, and one of its parts is missing");
    yield data;
  }
}

/** @type {(text: unknown, pattern: RegExp) => string} */
function matching(text, pattern) {
  if (typeof text !== "string" || !pattern.test(text)) throw new RestoreError(MALFORMED);
  return text;
}

/** @type {(value: Value | undefined) => number} */
function count(value) {
  return Number(matching(value?.N, /^[0-9]{1,15}$/));
}

/** @type {(data: Uint8Array, limit: number, tooLong: string) => Promise<Buffer>} */
async function inflate(data, limit, tooLong) {
  const payload = await promisify(gunzip)(data, { maxOutputLength: limit + 1 }).catch((error) => {
    throw new RestoreError(error instanceof RangeError ? tooLong : "is damaged: it is not one whole gzip member");
  });
  if (payload.length > limit) throw new RestoreError(tooLong);
  return payload;
}

/** @type {(kind: string, payload: Buffer) => Value} */
function valueOf(kind, payload) {
  if (kind === "B") return { B: payload };
  try {
    // By default the decoder would drop a byte-order mark that is part of the value.
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(payload);
    const value = kind === "S" ? { S: text } : withBinaries(JSON.parse(text));
    if (kind in value) return value;
  } catch {
    // Reported below, as a value of another type is.
  }
  throw new RestoreError(`is damaged: it holds no value of type ${kind}`);
}

/**
 * DynamoDB JSON has base64 where the SDK has bytes.
 * @type {(value: Value) => Value}
 */
function withBinaries(value) {
  if ("B" in value) return { B: Buffer.from(value.B, "base64") };
  if ("BS" in value) return { BS: value.BS.map((/** @type {string} */ member) => Buffer.from(member, "base64")) };
  if ("L" in value) return { L: value.L.map(withBinaries) };
  if (!("M" in value)) return value;
  return { M: Object.fromEntries(Object.entries(value.M).map(([name, entry]) => [name, withBinaries(entry)])) };
}
