// Prints every item of a table at AWS_ENDPOINT_URL, restored by the Node reader, as DynamoDB JSON.

import { argv, stdout } from "node:process";

import { isPart, restore } from "../riffle-reader.mjs";
import { call, dynamodb, s3 } from "./clients.mjs";
import { toBase64 } from "./wire.mjs";

const options = { dynamodb, s3, table: argv[2], keyNames: ["pk", "sk"], buckets: ["work"] };

let page;
do {
  page = await call("Scan", { TableName: options.table, ExclusiveStartKey: page?.LastEvaluatedKey });
  for (const item of page.Items.filter((it) => !isPart(it))) {
    stdout.write(`${JSON.stringify({ Item: await restore(item, options) }, toBase64)}\n`);
  }
} while (page.LastEvaluatedKey);
