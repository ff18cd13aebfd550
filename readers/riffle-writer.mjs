// Brings an item under DynamoDB's size limit in stored format 1, as a load with `--oversize auto` does.
//
//     const writer = new Writer({ dynamodb, s3, table: "posts", bucket: "my-work-bucket" });
//     await dynamodb.putItem({ TableName: "posts", Item: await writer.fit(item) });
//
// SPDX-License-Identifier: MIT OR Apache-2.0

import { randomBytes } from "node:crypto";

import { FitError } from "./fit/error.mjs";
import { MAX_ITEM_BYTES, checkItem, checkMayChange, checkPayloads } from "./fit/item.mjs";
import { namingParent } from "./fit/metadata.mjs";
import { compareNames, contentType, pointer } from "./fit/packed.mjs";
import { plainForm, typedItem } from "./fit/plain.mjs";
import { Attribute, plan } from "./fit/plan.mjs";
import { Schema, ttlAttributeOf } from "./fit/schema.mjs";
import { itemSize, measure } from "./fit/values.mjs";
import { internals } from "./riffle-reader.mjs";

export { FitError };

/** @import { BareClient, Item, PlainItem, Value } from "./riffle-reader.mjs" */
/** @import { Sizes } from "./fit/values.mjs" */
/** @typedef {{ describeTable(input: any): Promise<any>, describeTimeToLive(input: any): Promise<any> }} DynamoDB */
/**
 * @typedef {object} WriterOptions
 * @property {DynamoDB | BareClient} dynamodb A document client will do.
 * @property {{ putObject(input: any): Promise<any> } | BareClient} [s3]
 * @property {string} table
 * @property {string} [bucket] Takes the offloaded values. With none, the writer only compresses.
 */
/** @typedef {{ keep?: Iterable<string> }} FitOptions The attributes named in `keep` are never changed. */

const { MARK, call } = internals;
const ID_BYTES = 16;

/**
 * Fits the items of one table. It stores objects in S3, and leaves putting the item to the caller.
 * It describes the table once, so make a new writer after a change to the table's indexes or TTL.
 */
export class Writer {
  #s3;
  #table;
  #bucket;
  #schema;
  #ttlAttribute;

  /** @param {WriterOptions} options */
  constructor({ dynamodb, s3, table, bucket }) {
    this.#s3 = s3;
    this.#table = table;
    this.#bucket = bucket;
    const ask = (/** @type {string} */ operation) => call(dynamodb, "client-dynamodb", operation, { TableName: table });
    this.#schema = once(async () => new Schema((await ask("DescribeTable")).Table));
    this.#ttlAttribute = once(async () => ttlAttributeOf(await ask("DescribeTimeToLive")));
  }

  /**
   * Takes and gives an item as the DynamoDB client does, with each value's type named.
   * @param {Item} item
   * @param {FitOptions} [options]
   * @returns {Promise<Item>}
   */
  async fit(item, { keep = [] } = {}) {
    const typed = new Map(Object.entries(item));
    const { untouched, stored } = await this.#fit(typed, keep);
    return Object.fromEntries([...untouched.map((name) => [name, typed.get(name)]), ...stored]);
  }

  /**
   * Takes and gives an item as a document client does. Attributes that need no change stay the same objects.
   * @param {PlainItem} item
   * @param {FitOptions} [options]
   * @returns {Promise<PlainItem>}
   */
  async fitPlain(item, { keep = [] } = {}) {
    const plain = new Map(Object.entries(item));
    const { untouched, stored } = await this.#fit(typedItem(plain), keep);
    const forms = [...stored].map(([name, form]) => [name, plainForm(form)]);
    return Object.fromEntries([...untouched.map((name) => [name, plain.get(name)]), ...forms]);
  }

  /**
   * The names of the attributes that stay as they are, and the stored forms that replace the others.
   * @param {Map<string, Value>} item
   * @param {Iterable<string>} keep
   * @returns {Promise<{ untouched: string[], stored: Map<string, Value> }>}
   */
  async #fit(item, keep) {
    if (typeof keep === "string") throw new TypeError("keep is a list of names");
    const schema = await this.#schema();
    const { sizes, storedBefore } = checkItem(item, schema);
    if (schema.limitedSize(sizes) <= MAX_ITEM_BYTES) return { untouched: [...item.keys()], stored: new Map() };
    checkMayChange(sizes);

    const fixed = new Set([...keep, ...storedBefore.keys(), ...schema.readByDynamoDB]);
    const ttlAttribute = await this.#ttlAttribute();
    if (ttlAttribute !== undefined) fixed.add(ttlAttribute);
    const planned = await this.#plan(item, sizes, fixed, schema);
    const changed = planned.filter(({ form }) => form !== "plain");
    await checkPayloads(changed, storedBefore);

    // Nothing is refused from here on, so a refused item leaves no object behind.
    const stored = new Map();
    for (const attribute of changed) stored.set(attribute.name, await this.#store(attribute, item, schema));
    const leftPlain = new Set(planned.filter(({ form }) => form === "plain").map(({ name }) => name));
    return { untouched: [...item.keys()].filter((name) => fixed.has(name) || leftPlain.has(name)), stored };
  }

  /** @type {(item: Map<string, Value>, sizes: Sizes, fixed: Set<string>, schema: Schema) => Promise<Attribute[]>} */
  async #plan(item, sizes, fixed, schema) {
    const room = MAX_ITEM_BYTES - schema.limitedSize(new Map([...sizes].filter(([name]) => fixed.has(name))));
    if (room < 0) throw tooLarge(sizes, schema, "the attributes that are never changed exceed that alone");
    const changeable = [...item].filter(([name]) => !fixed.has(name)).sort(([a], [b]) => compareNames(a, b));
    const attributes = changeable.map(([name, value]) => {
      return new Attribute(name, value, sizes.get(name) ?? 0, schema.copies(sizes, name), schema.included.has(name));
    });
    const address = this.#address(this.#newKey(schema));
    const planned = await plan(attributes, room, {
      forms: this.#bucket ? ["compressed", "offloaded"] : ["compressed"],
      pointerSize: (packed) => measure(pointer(packed, address)),
      gatheredCopies: item.has(MARK) ? undefined : schema.copies(sizes, MARK),
    });
    if (planned) return planned;
    if (!this.#bucket) {
      throw tooLarge(sizes, schema, "compression is not enough, so give the writer a bucket to offload to");
    }
    if (item.has(MARK)) throw tooLarge(sizes, schema, "it has gathered attributes already, so restore it first");
    throw tooLarge(sizes, schema, "the attributes that are never changed leave too little room");
  }

  /** @type {(attribute: Attribute, parent: Map<string, Value>, schema: Schema) => Promise<Value>} */
  async #store(attribute, parent, schema) {
    const packed = await attribute.packed();
    if (attribute.form === "compressed") return { B: packed.body };
    const key = this.#newKey(schema);
    const parentKey = [...parent].filter(([name]) => schema.tableKeys.some((it) => it.name === name));
    await call(this.#s3, "client-s3", "PutObject", {
      Bucket: this.#bucket,
      Key: key,
      Body: packed.body,
      ContentType: contentType(packed),
      Metadata: namingParent(this.#table, parentKey),
    });
    return pointer(packed, this.#address(key));
  }

  /**
   * A key that was never used: `riffle gc` could delete an object that is stored again under an orphan's key.
   * @param {Schema} schema
   */
  #newKey(schema) {
    const tableName = this.#table.split("/").at(-1);
    return `values/app/${tableName}/${schema.tableId || "none"}/${randomBytes(ID_BYTES).toString("hex")}`;
  }

  /** @param {string} key */
  #address(key) {
    return `s3://${this.#bucket}/${key}`;
  }
}

/** @type {(sizes: Sizes, schema: Schema, cause: string) => FitError} */
function tooLarge(sizes, schema, cause) {
  const size = itemSize(sizes);
  const limitedSize = schema.limitedSize(sizes);
  const withIndexes = limitedSize > size ? ` (${limitedSize} with its local indexes)` : "";
  return new FitError(`the item is ${size} bytes${withIndexes}, and DynamoDB allows ${MAX_ITEM_BYTES}; ${cause}`);
}

/**
 * Asks on the first call, and shares the answer with all later ones. After a failure it asks again.
 * @template Answer
 * @param {() => Promise<Answer>} ask
 * @returns {() => Promise<Answer>}
 */
function once(ask) {
  /** @type {Promise<Answer> | undefined} */
  let answer;
  return () => {
    answer ??= ask().catch((error) => {
      answer = undefined;
      throw error;
    });
    return answer;
  };
}
