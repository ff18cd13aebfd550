// What writer-vectors.json cannot say of the Node writer: plain items, its argument, and the calls that it makes.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { test } from "node:test";

import { FitError, Writer, restorePlain } from "../index.mjs";
import { NumberValue, memoryClients } from "./memory.mjs";

const key = { pk: "a", sk: "b" };
const text = "lorem ipsum ".repeat(50_000);
const image = randomBytes(450_000);
const refusal = (words) => (error) => error instanceof FitError && words.test(error.message);
const smallAttributes = (make) => Object.fromEntries(Array.from({ length: 150 }, (_, it) => [`f${it}`, make()]));

test("every plain type comes back from a payload, and other attributes stay the same objects", async () => {
  const options = memoryClients();
  const same = {
    text,
    numbers: [7, 0.1, -1e-7, 10n ** 100n],
    sets: [new Set(["b", "a"]), new Set([1, 2n ** 64n]), new Set([Buffer.from([0]), Buffer.from([1])])],
    others: [null, false, "", Buffer.from([255]), {}, [], JSON.parse('{"__proto__": 1, "constructor": 2}')],
  };
  const v = { ...same, map: new Map([["a", 1]]), wrapped: NumberValue.from("2.5"), absent: undefined };
  const item = Object.freeze({ ...key, v, image, small: new Set([1]) });
  const fitted = await new Writer(options).fitPlain(item);
  assert.ok(fitted.v instanceof Uint8Array);
  assert.equal(fitted.image.bytes, image.length);
  assert.equal(fitted.small, item.small);
  assert.deepEqual(await restorePlain(fitted, options), { ...item, v: { ...same, map: { a: 1 }, wrapped: 2.5 } });
});

test("a NumberValue keeps all of its digits", async () => {
  const options = { ...memoryClients(), wrapNumbers: NumberValue.from };
  const exact = NumberValue.from(`0.${"1".repeat(38)}`);
  const item = { ...key, v: [text, exact, new Set([exact])] };
  assert.deepEqual(await restorePlain(await new Writer(options).fitPlain(item), options), item);
});

test("a plain value that would change is refused, and nothing is stored", async () => {
  const options = memoryClients();
  const listInsideItself = [];
  listInsideItself.push(listInsideItself);
  const cases = [
    [2 ** 53, /safe integers/],
    [NaN, /not a finite decimal/],
    [BigInt("1".repeat(39)), /39 significant digits/],
    [undefined, /type undefined/],
    [new Array(1), /type undefined/],
    [new Date(), /type Date/],
    [new Float32Array(1), /type Float32Array/],
    [new Set(), /empty set/],
    [new Set([1, "1"]), /not all strings/],
    [new Set([1, 1n]), /repeated member/],
    [new Map([[1, "one"]]), /not a string/],
    [listInsideItself, /32 levels/],
    ["\ud800", /lone surrogate/],
  ];
  for (const [value, words] of cases) {
    await assert.rejects(new Writer(options).fitPlain({ ...key, image, v: [text, value] }), refusal(words));
  }
  assert.ok(!options.calls.includes("PutObject"));
});

test("an item of the other shape is refused with the cure", async () => {
  const writer = new Writer(memoryClients());
  await assert.rejects(writer.fit(key), refusal(/to fitPlain$/));
  await assert.rejects(writer.fitPlain({ pk: { S: "a" }, sk: { S: "b" } }), refusal(/to fit$/));
  await assert.rejects(writer.fitPlain(key, { keep: "title" }), TypeError);
});

test("gathering does not change the argument", async () => {
  const item = { pk: { S: "a" }, sk: { S: "b" }, ...smallAttributes(() => ({ L: [{ S: text.slice(0, 3000) }] })) };
  const before = JSON.stringify(item);
  assert.deepEqual(Object.keys(await new Writer(memoryClients()).fit(item)), ["pk", "sk", "_riffle"]);
  assert.equal(JSON.stringify(item), before);
});

test("a plain pointer stays, and a new object gets a new key", async () => {
  const writer = new Writer(memoryClients());
  const first = await writer.fitPlain({ ...key, image });
  const second = await writer.fitPlain({ ...key, image });
  assert.notEqual(first.image.s3, second.image.s3);
  assert.equal((await writer.fitPlain({ ...first, text })).image, first.image);
});

test("the table is described once and only when needed", async () => {
  const options = memoryClients();
  const writer = new Writer(options);
  assert.deepEqual(options.calls, []);
  await Promise.all([writer.fitPlain(key), writer.fitPlain(key)]);
  assert.deepEqual(options.calls, ["DescribeTable"]);
  await Promise.all([writer.fitPlain({ ...key, text }), writer.fitPlain({ ...key, text })]);
  assert.deepEqual(options.calls, ["DescribeTable", "DescribeTimeToLive"]);
});

test("a failure to describe the table is not remembered", async (context) => {
  const options = memoryClients();
  const describe = context.mock.method(options.dynamodb, "describeTable");
  describe.mock.mockImplementationOnce(() => Promise.reject(new Error("throttled")));
  const writer = new Writer(options);
  await assert.rejects(writer.fitPlain(key), /throttled/);
  assert.deepEqual(await writer.fitPlain(key), key);
});

test("a vector index, a disabled TTL, an ARN and no table id", async () => {
  const index = { VectorAttribute: { AttributeName: "embedding" }, SearchSchema: [{ AttributeName: "topic" }] };
  const options = memoryClients({ description: { VectorIndexes: [index] } });
  const writer = new Writer({ ...options, table: "arn:aws:dynamodb:us-east-1:123456789012:table/things" });
  const item = { ...key, embedding: [1, 2], topic: "t", expires: 1, ...smallAttributes(() => randomBytes(3000)) };
  const fitted = await writer.fitPlain(item);
  assert.deepEqual(Object.keys(fitted), ["pk", "sk", "embedding", "topic", "_riffle"]);
  assert.match(fitted._riffle.s3, /^s3:\/\/work\/values\/app\/things\/none\/[0-9a-f]{32}$/);
});
