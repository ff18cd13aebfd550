// A value as the bytes that are stored for it.

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gzip } from "node:zlib";

import { internals } from "../riffle-reader.mjs";
import { base64, untag } from "./values.mjs";

/** @import { Value } from "../riffle-reader.mjs" */
/**
 * @typedef {object} Packed A value's payload, gzipped if that makes it smaller.
 * @property {string} kind
 * @property {number} payloadBytes
 * @property {string} sha256
 * @property {boolean} gzipped
 * @property {Uint8Array} body
 */

const { MARK } = internals;
const GZIP_LEVEL = 6;
/** A comment follows. There is no time, there are no extra flags, and the operating system is unknown. */
const GZIP_HEADER = Buffer.from([0x1f, 0x8b, 0x08, 0x10, 0, 0, 0, 0, 0, 0xff]);

/** @type {(value: Value) => Promise<Packed>} */
export async function pack(value) {
  const [kind, content] = untag(value);
  const payload = Buffer.from(kind === "S" || kind === "B" ? content : valueJson(value));
  // Node writes no comment, so its header is replaced.
  const bare = await promisify(gzip)(payload, { level: GZIP_LEVEL });
  const member = Buffer.concat([GZIP_HEADER, Buffer.from(`riffle:1:${kind}\0`), bare.subarray(GZIP_HEADER.length)]);
  const gzipped = member.length < payload.length;
  const sha256 = createHash("sha256").update(payload).digest("hex");
  return { kind, payloadBytes: payload.length, sha256, gzipped, body: gzipped ? member : payload };
}

/** @type {(packed: Packed) => string} */
export function contentType({ gzipped, kind }) {
  if (gzipped) return "application/gzip";
  if (kind === "S") return "text/plain; charset=utf-8";
  return kind === "B" ? "application/octet-stream" : "application/json";
}

/** @type {(packed: Packed, address: string) => Value} */
export function pointer(packed, address) {
  const fields = {
    [MARK]: { N: "1" },
    type: { S: packed.kind },
    encoding: { S: packed.gzipped ? "gzip" : "identity" },
    bytes: { N: String(packed.payloadBytes) },
    sha256: { S: packed.sha256 },
    s3: { S: address },
  };
  return { M: fields };
}

/**
 * Attributes in DynamoDB JSON, as a load writes them: compact, and in the order of `compareNames`.
 * `JSON.stringify` would put names that are whole numbers first.
 * @type {(entries: [string, Value][]) => string}
 */
export function entriesJson(entries) {
  const sorted = [...entries].sort(([a], [b]) => compareNames(a, b));
  return `{${sorted.map(([name, value]) => `${JSON.stringify(name)}:${valueJson(value)}`).join(",")}}`;
}

/**
 * Orders names by their UTF-8 bytes, which is by code point. JavaScript's own order differs past U+FFFF.
 * @type {(a: string, b: string) => number}
 */
export function compareNames(a, b) {
  let index = 0;
  while (index < a.length && a[index] === b[index]) index++;
  return (a.codePointAt(index) ?? -1) - (b.codePointAt(index) ?? -1);
}

/** @type {(value: Value) => string} */
function valueJson(value) {
  const [kind, content] = untag(value);
  return `{"${kind}":${contentJson(kind, content)}}`;
}

/** @type {(kind: string, content: any) => string} */
function contentJson(kind, content) {
  if (kind === "M") return entriesJson(Object.entries(content));
  if (kind === "L") return `[${content.map(valueJson).join(",")}]`;
  if (kind === "B") return JSON.stringify(base64(content));
  return JSON.stringify(kind === "BS" ? content.map(base64) : content);
}
