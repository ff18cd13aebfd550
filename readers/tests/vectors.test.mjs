import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { test } from "node:test";
import { URL } from "node:url";
import { isDeepStrictEqual } from "node:util";

import { RestoreError, isPart, isTombstone, restore } from "../riffle-reader.mjs";
import { toBytes } from "./wire.mjs";

const vectors = JSON.parse(readFileSync(new URL("vectors.json", import.meta.url), "utf8"), toBytes);

const options = {
  dynamodb: {
    getItem: async ({ Key }) => ({ Item: vectors.parts.find(({ pk, sk }) => isDeepStrictEqual({ pk, sk }, Key)) }),
  },
  s3: {
    getObject: async ({ Bucket, Key }) => ({
      Body: Readable.from([Buffer.from(vectors.objects[`${Bucket}/${Key}`], "base64")]),
    }),
  },
  table: "things",
  keyNames: ["pk", "sk"],
  buckets: ["work"],
  maxBytes: vectors.max_bytes,
};

for (const [name, { stored, restored, error }] of Object.entries(vectors.cases)) {
  test(name, async () => {
    assert.equal(isPart(stored), false);
    if (restored) return assert.deepEqual(await restore(stored, options), restored);
    await assert.rejects(restore(stored, options), (it) => it instanceof RestoreError && it.message.includes(error));
  });
}

test("parts are told from other items", () => assert.ok(vectors.parts.every(isPart)));

test("only a tombstone is taken for one", () => {
  const others = [...vectors.parts, ...Object.values(vectors.cases).map(({ stored }) => stored)];
  assert.ok(isTombstone(vectors.tombstone) && !others.some(isTombstone));
});
