// The Node reader, with the items of a document client.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { URL } from "node:url";

import { RestoreError, Writer, restore, restorePlain } from "../index.mjs";
import { NumberValue, memoryClients, unmarshall } from "./memory.mjs";
import { toBytes } from "./wire.mjs";

const vectors = JSON.parse(readFileSync(new URL("vectors.json", import.meta.url), "utf8"), toBytes);
const options = memoryClients(vectors);
const key = { pk: "a", sk: "b" };
const text = "lorem ipsum ".repeat(50_000);
const refusal = (words) => (error) => error instanceof RestoreError && error.message.includes(words);

for (const [name, { stored, restored, error }] of Object.entries(vectors.cases)) {
  test(`plain: ${name}`, async () => {
    const wrapping = { ...options, maxBytes: vectors.max_bytes, wrapNumbers: NumberValue.from };
    for (const call of [restore, restorePlain]) {
      const result = call(unmarshall(stored, NumberValue.from), wrapping);
      if (restored) assert.deepEqual(await result, unmarshall(restored, NumberValue.from));
      else await assert.rejects(result, refusal(error));
    }
  });
}

/** A plain item whose compressed attribute `v` is a list of text and these numbers. */
async function compressedNumbers(...numbers) {
  const list = [{ S: text }, ...numbers.map((N) => ({ N }))];
  const fitted = await new Writer(options).fit({ pk: { S: "a" }, sk: { S: "b" }, v: { L: list } });
  return { ...key, v: fitted.v.B };
}

test("a restored number is a number, or a bigint past the safe integers", async () => {
  const item = await compressedNumbers("0.1", "-1.50", "1E-130", "-0", "9007199254740991", "9007199254740993", "1E30");
  const { v } = await restorePlain(item, options);
  assert.deepEqual(v.slice(1), [0.1, -1.5, 1e-130, 0, 9007199254740991, 9007199254740993n, 10n ** 30n]);
});

test("a number that would lose digits is refused, unless numbers are wrapped", async () => {
  for (const number of ["0.1000000000000000055511", "9007199254740993.5", "1.00000000000000000001"]) {
    const item = await compressedNumbers(number);
    await assert.rejects(restorePlain(item, options), refusal('attribute "v" holds a number with more digits'));
    const config = { translateConfig: { unmarshallOptions: { wrapNumbers: String } } };
    assert.equal((await restorePlain(item, { ...options, dynamodb: { config } })).v[1], number);
  }
});

test("other attributes stay the same objects, even if they look typed", async () => {
  const { v } = await compressedNumbers();
  const others = { size: { S: "small" }, nested: { M: { _riffle: 1 } }, backup: { B: v }, none: null, at: new Date() };
  for (const call of [restore, restorePlain]) {
    const restored = await call({ ...key, ...others, v }, options);
    assert.deepEqual(restored.v, [text]);
    for (const name of Object.keys(others)) assert.equal(restored[name], others[name]);
  }
});

test("a pointer is followed however its numbers were converted", async () => {
  const { stored, restored } = vectors.cases["split inside characters, into more than nine parts"];
  for (const toNumber of [Number, BigInt, String, (value) => ({ value })]) {
    assert.equal((await restorePlain(unmarshall(stored, toNumber), options)).v, restored.v.S);
  }
});

test("restorePlain restores a typed item that has its key, and refuses one that has none", async () => {
  for (const name of ["offloaded as it is", "compressed binary"]) {
    const { stored, restored } = vectors.cases[name];
    assert.deepEqual(await restorePlain(stored, options), restored);
    await assert.rejects(restorePlain({ v: stored.v }, options), refusal("item to restore "));
  }
});

test("restore tells a plain item with no key by its stored form, and refuses a mix", async () => {
  const { v } = await compressedNumbers();
  assert.deepEqual(await restore({ v, size: { S: "small" } }, options), { v: [text], size: { S: "small" } });
  await assert.rejects(restore({ pk: { S: "a" }, v }, options), refusal("restorePlain"));
});
