// What a table's keys and indexes ask of an item.

import { itemSize, sum } from "./values.mjs";

/** @import { Sizes } from "./values.mjs" */
/** @typedef {{ name: string, kind: string, maxBytes: number }} Key Part of the table's key or of an index's. */
/** @typedef {{ keyNames: string[], projects(name: string): boolean }} LocalIndex */

/** AWS sizes an index's entry with this overhead, and does not say whether the limit counts it. */
const ENTRY_OVERHEAD = 100;

export class Schema {
  /** @type {LocalIndex[]} */
  #localIndexes;

  /** @param {Record<string, any>} table What DescribeTable gives as `Table`. */
  constructor(table) {
    /** @type {any[]} */
    const local = table.LocalSecondaryIndexes ?? [];
    const indexes = [...(table.GlobalSecondaryIndexes ?? []), ...local];
    /** @type {string | undefined} */
    this.tableId = table.TableId;
    /** The partition key, and then any sort key. */
    this.tableKeys = keysOf(table, table);
    this.indexKeys = indexes.flatMap((index) => keysOf(index, table));
    /** The attributes that any index lists in its projection. */
    this.included = new Set(indexes.flatMap(listed));
    const keyNames = [...this.tableKeys, ...this.indexKeys].map(({ name }) => name);
    /** The keys, and the attributes of vector indexes. They must be stored as they are. */
    this.readByDynamoDB = new Set([...keyNames, ...vectorAttributes(table)]);
    this.#localIndexes = local.map((index) => localIndex(index, [...this.tableKeys, ...keysOf(index, table)]));
  }

  /**
   * What counts toward the size limit: the item, and its entry in each local index.
   * @param {Sizes} sizes
   */
  limitedSize(sizes) {
    /** @type {(index: LocalIndex) => number} */
    const entrySize = (index) => itemSize([...sizes].filter(([name]) => index.projects(name))) + ENTRY_OVERHEAD;
    return itemSize(sizes) + sum(this.#localIndexesOf(sizes), entrySize);
  }

  /**
   * How many times an attribute of the item counts in `limitedSize`.
   * @param {Sizes} sizes
   * @param {string} name
   */
  copies(sizes, name) {
    return 1 + this.#localIndexesOf(sizes).filter((index) => index.projects(name)).length;
  }

  /** @param {Sizes} sizes */
  #localIndexesOf(sizes) {
    return this.#localIndexes.filter(({ keyNames }) => keyNames.every((name) => sizes.has(name)));
  }
}

/**
 * Reads what DescribeTimeToLive gives.
 * @type {(answer: any) => string | undefined}
 */
export function ttlAttributeOf({ TimeToLiveDescription: description }) {
  const isOff = ["DISABLED", "DISABLING"].includes(description?.TimeToLiveStatus);
  return isOff ? undefined : description?.AttributeName;
}

/** @type {(owner: Record<string, any[]>, table: Record<string, any[]>) => Key[]} */
function keysOf(owner, table) {
  const kinds = new Map(table.AttributeDefinitions.map((it) => [it.AttributeName, it.AttributeType]));
  /** @type {(role: string, maxBytes: number) => Key[]} */
  const inRole = (role, maxBytes) => {
    const names = owner.KeySchema.filter((it) => it.KeyType === role).map((it) => it.AttributeName);
    return names.map((name) => ({ name, kind: kinds.get(name), maxBytes }));
  };
  return [...inRole("HASH", 2048), ...inRole("RANGE", 1024)];
}

/** @type {(index: any) => string[]} */
function listed(index) {
  return index.Projection?.NonKeyAttributes ?? [];
}

/** @type {(index: any, keys: Key[]) => LocalIndex} */
function localIndex(index, keys) {
  const keyNames = keys.map(({ name }) => name);
  const projectsAll = !index.Projection || index.Projection.ProjectionType === "ALL";
  const projected = new Set([...keyNames, ...listed(index)]);
  return { keyNames, projects: (name) => projectsAll || projected.has(name) };
}

/** @type {(table: Record<string, any[] | undefined>) => string[]} */
function vectorAttributes(table) {
  const indexes = table.VectorIndexes ?? [];
  const elements = indexes.flatMap((index) => [index.VectorAttribute, ...(index.SearchSchema ?? [])]);
  return elements.filter(Boolean).map((element) => element.AttributeName);
}
