// Clients that have only `send`. The SDK's packages are stand-ins, installed beside a copy of the sources.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { URL, pathToFileURL } from "node:url";

import { NumberValue, memoryClients, unmarshall } from "./memory.mjs";
import { toBytes } from "./wire.mjs";

const vectors = JSON.parse(readFileSync(new URL("vectors.json", import.meta.url), "utf8"), toBytes);
const split = vectors.cases["split inside characters, into more than nine parts"];

/** The source of a command's class. A command remembers which of the client's methods does its work. */
function command(operation, method) {
  return `export class ${operation}Command { method = "${method}"; constructor(input) { this.input = input; } }`;
}

const SDK = {
  "client-dynamodb": [
    command("DescribeTable", "describeTable"),
    command("DescribeTimeToLive", "describeTimeToLive"),
    command("GetItem", "getItem"),
  ],
  "client-s3": [command("GetObject", "getObject"), command("PutObject", "putObject")],
  "lib-dynamodb": [`export { NumberValue } from "${new URL("memory.mjs", import.meta.url)}";`],
};

function importWith(context, packages) {
  const folder = mkdtempSync(join(tmpdir(), "riffle-"));
  context.after(() => rmSync(folder, { recursive: true }));
  for (const source of ["index.mjs", "riffle-reader.mjs", "riffle-writer.mjs", "fit"]) {
    cpSync(new URL(`../${source}`, import.meta.url), join(folder, source), { recursive: true });
  }
  for (const [name, lines] of Object.entries(packages)) {
    const root = join(folder, "node_modules", "@aws-sdk", name);
    mkdirSync(root, { recursive: true });
    writeFileSync(join(root, "package.json"), JSON.stringify({ exports: "./index.mjs" }));
    writeFileSync(join(root, "index.mjs"), lines.join("\n"));
  }
  return import(pathToFileURL(join(folder, "index.mjs")));
}

function bareClients() {
  const options = memoryClients(vectors);
  const bare = (client) => ({ send: ({ method, input }) => client[method](input) });
  return { ...options, dynamodb: bare(options.dynamodb), s3: bare(options.s3) };
}

test("the reader and the writer send commands", async (context) => {
  const { Writer, restore } = await importWith(context, SDK);
  const options = bareClients();
  assert.deepEqual(await restore(split.stored, options), split.restored);

  const item = { pk: { S: "a" }, sk: { S: "b" }, image: { B: randomBytes(450_000) } };
  const fitted = await new Writer(options).fit(item);
  assert.ok(fitted.image.M.s3);
  assert.deepEqual(await restore(fitted, options), item);
});

test("a document client's wrapNumbers gives the SDK's own NumberValue", async (context) => {
  const { restorePlain } = await importWith(context, SDK);
  const options = bareClients();
  options.dynamodb.config = { translateConfig: { unmarshallOptions: { wrapNumbers: true } } };
  const { stored, restored } = vectors.cases["split and gzipped"];
  const plain = await restorePlain(unmarshall(stored, NumberValue.from), options);
  assert.deepEqual(plain, unmarshall(restored, NumberValue.from));
});

test("a package that is needed and absent is named", async (context) => {
  const { restore } = await importWith(context, {});
  await assert.rejects(restore(split.stored, bareClients()), /cannot import @aws-sdk\/client-dynamodb; install it/);
});
