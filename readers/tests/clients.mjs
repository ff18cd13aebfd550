// Stand-ins for the SDK's clients at AWS_ENDPOINT_URL. `riffle local` checks no signature, so plain requests do.

import { env } from "node:process";

import { toBase64, toBytes } from "./wire.mjs";

async function request(path, options) {
  const answer = await globalThis.fetch(env.AWS_ENDPOINT_URL + path, options);
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

export async function call(operation, input) {
  const credential = "test/20260101/us-east-1/dynamodb/aws4_request";
  const headers = {
    "x-amz-target": `DynamoDB_20120810.${operation}`,
    "x-amz-date": "20260101T000000Z",
    "content-type": "application/x-amz-json-1.0",
    authorization: `AWS4-HMAC-SHA256 Credential=${credential}, SignedHeaders=host, Signature=0`,
  };
  const answer = await request("/", { method: "POST", headers, body: JSON.stringify(input, toBase64) });
  return JSON.parse(await answer.text(), toBytes);
}

export const dynamodb = {
  describeTable: (input) => call("DescribeTable", input),
  describeTimeToLive: (input) => call("DescribeTimeToLive", input),
  getItem: (input) => call("GetItem", input),
};

export const s3 = {
  getObject: async ({ Bucket, Key }) => ({ Body: (await request(`/${Bucket}/${Key}`)).body }),
  putObject: ({ Bucket, Key, Body, ContentType, Metadata }) => {
    const metadata = Object.entries(Metadata).map(([name, value]) => [`x-amz-meta-${name}`, value]);
    const headers = [["content-type", ContentType], ...metadata];
    return request(`/${Bucket}/${Key}`, { method: "PUT", headers, body: Body });
  },
};
