// Fits and puts the items on standard input with the Node writer. For each line it prints the refusal, or null.

import { stdin, stdout } from "node:process";
import { text } from "node:stream/consumers";

import { FitError, Writer } from "../riffle-writer.mjs";
import { call, dynamodb, s3 } from "./clients.mjs";
import { toBytes } from "./wire.mjs";

for (const line of (await text(stdin)).split("\n")) {
  const { table, bucket, keep, item } = JSON.parse(line, toBytes);
  try {
    const fitted = await new Writer({ dynamodb, s3, table, bucket }).fit(item, { keep });
    await call("PutItem", { TableName: table, Item: fitted });
    stdout.write("null\n");
  } catch (error) {
    if (!(error instanceof FitError)) throw error;
    stdout.write(`${JSON.stringify(error.message)}\n`);
  }
}
