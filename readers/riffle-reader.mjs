// Reads back the values that Riffle compressed, offloaded, split or gathered (stored format 1).
//
// Install ddb-riffle, or copy this file into your application. Give it the AWS SDK's DynamoDB and S3 clients:
//
//     const options = { dynamodb, s3, table: "posts", keyNames: ["pk", "sk"], buckets: ["my-work-bucket"] };
//     const item = await restore((await dynamodb.getItem({ TableName: "posts", Key })).Item, options);
//
// For the items of a document client, call `restorePlain`.
//
// SPDX-License-Identifier: MIT OR Apache-2.0

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { TextDecoder, promisify, types } from "node:util";
import { gunzip } from "node:zlib";

/** @typedef {Record<string, any>} Value An attribute's value with its type named, such as `{ S: "text" }`. */
/** @typedef {Record<string, Value>} Item */
/** @typedef {Record<string, any>} PlainItem An item as a document client takes and gives it. */
/** @typedef {{ send(command: any): Promise<any> }} BareClient */
/**
 * @typedef {object} Options
 * @property {{ getItem(input: any): Promise<{ Item?: Item }> } | BareClient} dynamodb A document client will do.
 * @property {{ getObject(input: any): Promise<{ Body?: any }> } | BareClient} s3
 * @property {string} table
 * @property {string[]} keyNames The partition key's name and any sort key's.
 * @property {string[]} [buckets] Whoever can write to the table can forge a pointer, so only these are read.
 * @property {number} [maxBytes] Bounds the restored payloads of one item, together. The default is 256 MiB.
 * @property {boolean | ((text: string) => unknown)} [wrapNumbers] Gives each restored number of a plain item as the
 *   SDK's `NumberValue`, or as this function makes it. The default is the document client's own setting.
 */

const MARK = "_riffle";
const PART = "_riffle_part";
const DELETED = "_riffle_deleted";
const TYPE = /^(S|N|B|BOOL|NULL|L|M|SS|NS|BS)$/;
const GZIP_WITH_COMMENT = "\x1f\x8b\x08\x10";
const COMMENT_START = 10;
const MAX_PARTS = 9999;
const MAX_BYTES = 256 * 2 ** 20;
const MALFORMED = "is marked as a value that Riffle stored, but is malformed";
const UNKNOWN_VERSION = "is in a stored format that this reader does not know";
const MISMATCH = "is damaged: it does not match its length and checksum";
const UNCLEAR_SHAPE =
  "cannot tell whether this item is typed or plain; give a DynamoDB client's item to restore " +
  "and a document client's to restorePlain, or include the table's key in it";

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
 * An item that is clearly a document client's is restored as by `restorePlain`.
 * @param {Item} item
 * @param {Options} options
 * @returns {Promise<Item>}
 */
export async function restore(item, options) {
  const plain = isPlain(item, options, { expectsPlain: false });
  return plain ? restorePlainItem(item, options) : restoreTypedItem(item, options);
}

/**
 * Takes and gives an item as a document client does. Attributes that hold no stored form stay the same objects.
 * An item that is clearly the DynamoDB client's is restored as by `restore`.
 * @param {PlainItem} item
 * @param {Options} options
 * @returns {Promise<PlainItem>}
 */
export async function restorePlain(item, options) {
  const plain = isPlain(item, options, { expectsPlain: true });
  return plain ? restorePlainItem(item, options) : restoreTypedItem(item, options);
}

/** What the writer shares with this file. It is no part of the API, and can change in any release. */
export const internals = { DELETED, MARK, MAX_BYTES, PART, call, canonical, significant, storedType };

/**
 * Whether an item is a document client's. Its key tells: a plain map can look like a typed value, but no key is a map.
 * @type {(item: PlainItem, options: Options, caller: { expectsPlain: boolean }) => boolean}
 */
function isPlain(item, { keyNames }, { expectsPlain }) {
  const values = Object.values(item);
  const keyName = keyNames?.find((name) => Object.hasOwn(item, name));
  if (keyName !== undefined) {
    const isTyped = looksTyped(item[keyName]);
    if (isTyped && values.some(isMarked)) throw new RestoreError(UNCLEAR_SHAPE);
    return !isTyped;
  }
  if (!expectsPlain && values.every(looksTyped)) return false;
  if (values.filter(looksTyped).some((value) => isMarked(value.M ?? value.B))) throw new RestoreError(UNCLEAR_SHAPE);
  return true;
}

/** @type {(value: any) => boolean} */
function looksTyped(value) {
  if (typeof value !== "object" || value === null || types.isUint8Array(value)) return false;
  const tags = Object.keys(value).filter((tag) => value[tag] !== undefined && value[tag] !== null);
  return tags.length === 1 && TYPE.test(tags[0]);
}

/**
 * Whether a map has a pointer's mark, or a binary that of a compressed value.
 * @type {(content: any) => boolean}
 */
function isMarked(content) {
  return types.isUint8Array(content) ? commentOf(content).startsWith("riffle:") : content?.[MARK] !== undefined;
}

/** @type {(item: Item, options: Options) => Promise<Item>} */
async function restoreTypedItem(item, options) {
  let room = options.maxBytes ?? MAX_BYTES;
  const restored = new Map(Object.entries(item));
  for (const [name, value] of Object.entries(item)) {
    try {
      const kind = storedType(name, value);
      if (!kind) continue;
      const tooLong = `inflates past the limit of ${room} bytes`;
      const payload = await (value.M ? follow(value.M, item, room, options) : inflate(value.B, room, tooLong));
      restored.set(name, valueOf(kind, payload));
      room -= payload.length;
    } catch (error) {
      throw naming(name, error);
    }
  }
  const gathered = restored.get(MARK)?.M;
  restored.delete(MARK);
  return { ...gathered, ...Object.fromEntries(restored) };
}

/** @type {(item: PlainItem, options: Options) => Promise<PlainItem>} */
async function restorePlainItem(item, options) {
  const untouched = new Map();
  const needed = new Map();
  for (const [name, value] of Object.entries(item)) {
    const isStored = name === MARK || isMarked(value);
    if (!isStored) untouched.set(name, value);
    if (isStored || options.keyNames?.includes(name)) needed.set(name, typedFormOrKey(value));
  }
  const typed = await restoreTypedItem(Object.fromEntries(needed), options);
  const toNumber = await numberMaker(options);
  const restored = new Map();
  for (const [name, value] of Object.entries(typed)) {
    try {
      if (!untouched.has(name)) restored.set(name, toPlain(value, toNumber));
    } catch (error) {
      throw naming(name, error);
    }
  }
  return Object.fromEntries([...untouched, ...restored]);
}

/** @type {(attribute: string, error: unknown) => unknown} */
function naming(attribute, error) {
  if (error instanceof RestoreError) error.message = `attribute ${JSON.stringify(attribute)} ${error.message}`;
  return error;
}

/**
 * The original's type, or undefined for an ordinary value. It refuses a stored form that is not well formed.
 * @type {(name: string, value: Value) => string | undefined}
 */
function storedType(name, value) {
  let kind;
  if (value.M?.[MARK]) kind = pointerType(value.M);
  else if (value.B) kind = compressedType(value.B);
  if (name === MARK && kind !== "M") throw new RestoreError(MALFORMED);
  return kind;
}

/**
 * The start of a gzip member's comment, or "" for other bytes.
 * @type {(data: Uint8Array) => string}
 */
function commentOf(data) {
  const head = Buffer.from(data.subarray(0, 32)).toString("latin1");
  return head.startsWith(GZIP_WITH_COMMENT) ? head.slice(COMMENT_START).split("\0")[0] : "";
}

/** @type {(data: Uint8Array) => string | undefined} */
function compressedType(data) {
  const comment = commentOf(data);
  if (!comment.startsWith("riffle:")) return undefined;
  if (!comment.startsWith("riffle:1:")) throw new RestoreError(UNKNOWN_VERSION);
  return matching(comment.slice("riffle:1:".length), TYPE);
}

/**
 * Checks every field of a pointer, and gives the original's type.
 * @type {(pointer: Item) => string}
 */
function pointerType(pointer) {
  if (count(pointer[MARK]) !== 1) throw new RestoreError(UNKNOWN_VERSION);
  count(pointer.bytes);
  matching(pointer.encoding?.S, /^(gzip|identity)$/);
  matching(pointer.sha256?.S, /^[0-9a-f]{64}$/);
  if (pointer.s3) {
    matching(pointer.s3.S, /^s3:\/\/[^/]*\//);
  } else {
    matching(pointer.prefix?.S, /^/);
    const total = count(pointer.parts);
    if (total < 1 || total > MAX_PARTS) throw new RestoreError(MALFORMED);
  }
  return matching(pointer.type?.S, TYPE);
}

/** @type {(pointer: Item, parent: Item, room: number, options: Options) => Promise<Buffer>} */
async function follow(pointer, parent, room, options) {
  const length = count(pointer.bytes);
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
  const payload = pointer.encoding.S === "gzip" ? await inflate(body, length, MISMATCH) : body;
  if (payload.length !== length || createHash("sha256").update(payload).digest("hex") !== pointer.sha256.S) {
    throw new RestoreError(MISMATCH);
  }
  return payload;
}

/** @type {(pointer: Item, options: Options) => Promise<AsyncIterable<Uint8Array>>} */
async function object(pointer, { s3, buckets }) {
  const [bucket, ...key] = pointer.s3.S.slice("s3://".length).split("/");
  if (!buckets?.some((allowed) => allowed === bucket)) {
    throw new RestoreError(`points into bucket ${JSON.stringify(bucket)}, which was not named as a work bucket`);
  }
  return (await call(s3, "client-s3", "GetObject", { Bucket: bucket, Key: key.join("/") })).Body;
}

/** @type {(pointer: Item, parent: Item, options: Options) => AsyncIterable<Uint8Array>} */
async function* parts(pointer, parent, { dynamodb, table, keyNames: [partition, sort] }) {
  if (!parent[partition] || !parent[sort]) {
    throw new RestoreError("is split, and its parts cannot be found without the item's key");
  }
  const total = count(pointer.parts);
  for (let number = 1; number <= total; number++) {
    const text = pointer.prefix.S + String(number).padStart(4, "0");
    const key = { [partition]: parent[partition], [sort]: parent[sort].B ? { B: Buffer.from(text) } : { S: text } };
    const input = { TableName: table, Key: key, ConsistentRead: true };
    const data = (await call(dynamodb, "client-dynamodb", "GetItem", input)).Item?.[PART]?.B;
    if (!data) throw new RestoreError("is split, and one of its parts is missing");
    yield data;
  }
}

/** @typedef {"client-dynamodb" | "client-s3" | "lib-dynamodb"} SdkPackage */

/**
 * Calls an operation by the client's method, or else sends its command. A document client converts values only for
 * its own commands, so with these it takes and gives typed values like any other.
 * @type {(client: any, sdkPackage: SdkPackage, operation: string, input: object) => Promise<any>}
 */
async function call(client, sdkPackage, operation, input) {
  const method = operation[0].toLowerCase() + operation.slice(1);
  if (typeof client[method] === "function") return client[method](input);
  const Command = (await importSdk(sdkPackage))[`${operation}Command`];
  return client.send(new Command(input));
}

/** @type {(name: SdkPackage) => Promise<any>} */
async function importSdk(name) {
  // A bundler follows only a literal name, and the try tells it that the package may be absent.
  try {
    if (name === "client-dynamodb") return await import("@aws-sdk/client-dynamodb");
    if (name === "client-s3") return await import("@aws-sdk/client-s3");
    return await import("@aws-sdk/lib-dynamodb");
  } catch (cause) {
    throw new Error(`cannot import @aws-sdk/${name}; install it in this application`, { cause });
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

/**
 * Names the type of a plain compressed value, pointer or key.
 * @type {(plain: any) => Value}
 */
function typedFormOrKey(plain) {
  /** @type {(number: any) => Value} */
  const typedNumber = (number) => ({ N: String(number?.value ?? number) });
  if (typeof plain === "string") return { S: plain };
  if (types.isUint8Array(plain)) return { B: plain };
  if (!isMarked(plain)) return typedNumber(plain);
  const fields = Object.entries(plain).map(([name, field]) => {
    return [name, [MARK, "bytes", "parts"].includes(name) ? typedNumber(field) : { S: field }];
  });
  return { M: Object.fromEntries(fields) };
}

/** @type {(value: Value, toNumber: (text: string) => unknown) => unknown} */
function toPlain(value, toNumber) {
  const [[kind, content]] = Object.entries(value);
  if (kind === "NULL") return null;
  if (kind === "N") return toNumber(content);
  if (kind === "NS") return new Set(content.map((/** @type {string} */ member) => toNumber(member)));
  if (kind === "SS" || kind === "BS") return new Set(content);
  if (kind === "L") return content.map((/** @type {Value} */ element) => toPlain(element, toNumber));
  if (kind !== "M") return content;
  return Object.fromEntries(Object.entries(content).map(([name, entry]) => [name, toPlain(entry, toNumber)]));
}

/** @type {(options: { dynamodb: any, wrapNumbers?: Options["wrapNumbers"] }) => Promise<(text: string) => unknown>} */
async function numberMaker({ dynamodb, wrapNumbers }) {
  const wrap = wrapNumbers ?? dynamodb?.config?.translateConfig?.unmarshallOptions?.wrapNumbers;
  if (!wrap) return exactNumber;
  if (typeof wrap === "function") return (text) => wrap(canonical(text));
  // The SDK writes an object back as a number only if it is of the SDK's own class.
  const { NumberValue } = await importSdk("lib-dynamodb");
  return (text) => NumberValue.from(canonical(text));
}

/**
 * A number, or a bigint past the safe integers, as the SDK gives. Where the SDK would round, this throws.
 * @type {(text: string) => number | bigint}
 */
function exactNumber(text) {
  const decimal = canonical(text);
  const number = Number(decimal);
  const isSafe = Math.abs(number) <= Number.MAX_SAFE_INTEGER;
  if (isSafe && canonical(String(number)) === decimal) return number;
  if (!decimal.includes(".")) return BigInt(decimal);
  throw new RestoreError("holds a number with more digits than a JavaScript number keeps; set wrapNumbers");
}

/**
 * A number's digits from the first that is not zero to the last, and the powers of ten of those two. Zero has no
 * digits. Text that is no number gives undefined.
 * @type {(text: string) => { sign: string, digits: string, high: number, low: number } | undefined}
 */
function significant(text) {
  const match = /^([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))?$/.exec(text);
  if (!match) return undefined;
  const [, sign, whole, fraction = "", exponent = "0"] = match;
  const found = /[1-9](?:[0-9]*[1-9])?/.exec(whole + fraction);
  if (!found) return { sign: "", digits: "", high: 0, low: 0 };
  const high = Number(exponent) + whole.length - found.index - 1;
  return { sign: sign === "-" ? sign : "", digits: found[0], high, low: high - found[0].length + 1 };
}

/**
 * The one spelling that equal numbers share: plain decimal, as DynamoDB returns it.
 * @type {(text: string) => string}
 */
function canonical(text) {
  const number = significant(text);
  if (!number || number.high < -130 || number.high > 125) {
    throw new RestoreError("is damaged: it holds a number that DynamoDB cannot");
  }
  const { sign, digits, high, low } = number;
  if (!digits) return "0";
  if (low >= 0) return sign + digits + "0".repeat(low);
  if (high >= 0) return `${sign}${digits.slice(0, high + 1)}.${digits.slice(high + 1)}`;
  return `${sign}0.${"0".repeat(-high - 1)}${digits}`;
}
