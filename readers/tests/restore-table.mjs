// Prints every item of a table at AWS_ENDPOINT_URL, restored by the Node reader, as DynamoDB JSON.
// `riffle local` checks no signature, so plain requests stand in for the SDK's clients.

import { env, argv, stdout } from "node:process";

import { isPart, restore } from "../riffle-reader.mjs";
import { toBase64, toBytes } from "./wire.mjs";

async function call(operation, input) {
  const headers = {
    "x-amz-target": `DynamoDB_20120810.${operation}`,
    "x-amz-date": "20260101T000000Z",
    "content-type": "application/x-amz-json-1.0",
    authorization: "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0",
  };
  const answer = await globalThis.fetch(env.AWS_ENDPOINT_URL, { method: "POST", headers, body: JSON.stringify(input, toBase64) });
  if (!answer.ok) throw new Error(await answer.text());
  return JSON.parse(await answer.text(), toBytes);
}

const options = {
  dynamodb: { getItem: (input) => call("GetItem", input) },
  s3: { getObject: async ({ Bucket, Key }) => ({ Body: (await globalThis.fetch(`${env.AWS_ENDPOINT_URL}/${Bucket}/${Key}`)).body }) },
  table: argv[2],
  keyNames: ["pk", "sk"],
  buckets: ["work"],
};

let page;
do {
  page = await call("Scan", { TableName: options.table, ExclusiveStartKey: page?.LastEvaluatedKey });
  for (const item of page.Items.filter((it) => !isPart(it))) {
    stdout.write(`${JSON.stringify({ Item: await restore(item, options) }, toBase64)}\n`);
  }
} while (page.LastEvaluatedKey);
