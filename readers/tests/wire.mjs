// DynamoDB JSON has base64 where the SDK has bytes. These two convert, for JSON.parse and JSON.stringify.

import { Buffer } from "node:buffer";

export function toBytes(name, value) {
  if (name === "B" && typeof value === "string") return Buffer.from(value, "base64");
  return name === "BS" && Array.isArray(value) ? value.map((member) => Buffer.from(member, "base64")) : value;
}

export function toBase64(name, value) {
  return this[name] instanceof Uint8Array ? Buffer.from(this[name]).toString("base64") : value;
}
