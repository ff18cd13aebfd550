// Stand-ins for the SDK's clients that keep everything in memory, and for its conversion to plain values.

import { Buffer } from "node:buffer";
import { Readable } from "node:stream";
import { isDeepStrictEqual } from "node:util";

/** Clients of the table "things", which holds `parts`. `calls` lists the operations that were called. */
export function memoryClients({ parts = [], objects = {}, description = {} } = {}) {
  const bodies = new Map(Object.entries(objects).map(([path, body]) => [path, Buffer.from(body, "base64")]));
  const table = {
    AttributeDefinitions: ["pk", "sk"].map((name) => ({ AttributeName: name, AttributeType: "S" })),
    KeySchema: [
      { AttributeName: "pk", KeyType: "HASH" },
      { AttributeName: "sk", KeyType: "RANGE" },
    ],
    ...description,
  };
  const calls = [];
  const noted = (name, answer) => async (input) => {
    calls.push(name);
    return answer(input);
  };
  const findPart = (key) => parts.find(({ pk, sk }) => isDeepStrictEqual({ pk, sk }, key));
  const ttl = { TimeToLiveStatus: "DISABLING", AttributeName: "expires" };
  const dynamodb = {
    describeTable: noted("DescribeTable", () => ({ Table: table })),
    describeTimeToLive: noted("DescribeTimeToLive", () => ({ TimeToLiveDescription: ttl })),
    getItem: noted("GetItem", ({ Key }) => ({ Item: findPart(Key) })),
  };
  const s3 = {
    getObject: noted("GetObject", ({ Bucket, Key }) => ({ Body: Readable.from([bodies.get(`${Bucket}/${Key}`)]) })),
    putObject: noted("PutObject", ({ Bucket, Key, Body }) => bodies.set(`${Bucket}/${Key}`, Body)),
  };
  return { dynamodb, s3, calls, table: "things", keyNames: ["pk", "sk"], bucket: "work", buckets: ["work"] };
}

/** Like the SDK's class of this name. */
export class NumberValue {
  constructor(value) {
    this.value = value;
  }

  static from(value) {
    return new NumberValue(value);
  }

  toAttributeValue() {
    return { N: this.value };
  }
}

export function unmarshall(item, toNumber) {
  const plain = (value) => {
    if ("NULL" in value) return null;
    if ("N" in value) return toNumber(value.N);
    if ("NS" in value) return new Set(value.NS.map(toNumber));
    if ("SS" in value || "BS" in value) return new Set(value.SS ?? value.BS);
    if ("L" in value) return value.L.map(plain);
    return "M" in value ? unmarshall(value.M, toNumber) : Object.values(value)[0];
  };
  return Object.fromEntries(Object.entries(item).map(([name, value]) => [name, plain(value)]));
}
