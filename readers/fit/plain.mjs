// Converts between the values of a document client and typed ones.

import { types } from "node:util";

import { FitError, about } from "./error.mjs";
import { checkLevel, isRecord } from "./values.mjs";

/** @import { Value } from "../riffle-reader.mjs" */

/**
 * An attribute or a map's entry that is undefined counts as absent.
 * @type {(item: Map<string, unknown>) => Map<string, Value>}
 */
export function typedItem(item) {
  const result = new Map();
  for (const [name, value] of item) {
    try {
      if (value !== undefined) result.set(name, typed(value, 1));
    } catch (error) {
      throw about(name, error);
    }
  }
  return result;
}

/**
 * A compressed value or a pointer, as a document client takes it.
 * @type {(form: Value) => unknown}
 */
export function plainForm(form) {
  if (form.B) return form.B;
  return Object.fromEntries(Object.entries(form.M).map(([name, field]) => [name, field.S ?? Number(field.N)]));
}

/** @type {(value: any, level: number) => Value} */
function typed(value, level) {
  checkLevel(level);
  if (value === null) return { NULL: true };
  if (typeof value === "boolean") return { BOOL: value };
  if (typeof value === "string") return { S: value };
  if (typeof value === "number") return typedNumber(value);
  if (typeof value === "bigint") return { N: String(value) };
  if (types.isUint8Array(value)) return { B: value };
  if (Array.isArray(value)) return { L: Array.from(value, (element) => typed(element, level + 1)) };
  if (types.isSet(value)) return typedSet([...value], level);
  if (types.isMap(value)) return typedMap([...value], level);
  // The SDK's NumberValue is told by this method, so that the SDK need not be imported.
  if (typeof value?.toAttributeValue === "function") return value.toAttributeValue();
  if (isRecord(value)) return typedMap(Object.entries(value), level);
  const type = value?.constructor?.name ?? typeof value;
  throw new FitError(`holds a value of type ${type}, which DynamoDB has no type for`);
}

/** @type {(number: number) => Value} */
function typedNumber(number) {
  if (Number.isFinite(number) && Math.abs(number) > Number.MAX_SAFE_INTEGER) {
    throw new FitError("holds a number past the safe integers, which may have lost digits; use a bigint");
  }
  return { N: String(number) };
}

/** @type {(entries: [unknown, unknown][], level: number) => Value} */
function typedMap(entries, level) {
  if (entries.some(([name]) => typeof name !== "string")) throw new FitError("holds a name that is not a string");
  const present = entries.filter(([, entry]) => entry !== undefined);
  return { M: Object.fromEntries(present.map(([name, entry]) => [name, typed(entry, level + 1)])) };
}

/** @type {(plainMembers: unknown[], level: number) => Value} */
function typedSet(plainMembers, level) {
  // A set's members are on its own level, so a set inside itself would never reach the limit on nesting.
  const members = plainMembers.map((member) => (types.isSet(member) ? {} : typed(member, level)));
  const kind = ["S", "N", "B"].find((it) => members.every((member) => it in member));
  if (!kind) throw new FitError("holds a set that is not all strings, all numbers or all binaries");
  return { [`${kind}S`]: members.map((member) => member[kind]) };
}
