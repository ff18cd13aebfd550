// Measures typed values as DynamoDB does, and refuses those that it would.
//
// DynamoDB never sees a value inside a payload, so only this check keeps out one that a reader could not give back.
// Each error completes a sentence about an attribute.

import { Buffer } from "node:buffer";
import { types } from "node:util";

import { internals } from "../riffle-reader.mjs";
import { FitError } from "./error.mjs";

/** @typedef {Map<string, number>} Sizes The size of each of an item's values, by its attribute's name. */

const { canonical, significant } = internals;

export const CONTAINER_BYTES = 3;
export const ELEMENT_BYTES = 1;
const MAX_NAME_BYTES = 65_535;
/** The attribute itself is level 1. */
const MAX_LEVELS = 32;
const MAX_DIGITS = 38;
const NOT_TYPED =
  `is not a typed value such as { S: "text" } or { B: bytes }; give a document client's item to fitPlain`;

/** @type {(sizes: Iterable<[string, number]>) => number} */
export function itemSize(sizes) {
  return sum(sizes, ([name, size]) => nameSize(name) + size);
}

/** @type {(name: string) => number} */
export function nameSize(name) {
  const size = textSize(name);
  if (size < 1 || size > MAX_NAME_BYTES) {
    throw new FitError(`has a name that is empty or longer than ${MAX_NAME_BYTES} bytes, or holds one`);
  }
  return size;
}

/** @type {(level: number) => void} */
export function checkLevel(level) {
  if (level > MAX_LEVELS) throw new FitError(`is nested deeper than DynamoDB's ${MAX_LEVELS} levels`);
}

/**
 * Whether a value is an object literal, of this realm or another. The entries of any other object could be missed.
 * @type {(value: unknown) => boolean}
 */
export function isRecord(value) {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/**
 * A typed value's type and content. The SDK's types allow the other nine to be there as undefined.
 * @type {(value: any) => [string, any]}
 */
export function untag(value) {
  const entries = isRecord(value) ? Object.entries(value).filter(([, content]) => content !== undefined) : [];
  if (entries.length !== 1) throw new FitError(NOT_TYPED);
  return entries[0];
}

/** @type {(value: unknown, level?: number) => number} */
export function measure(value, level = 1) {
  checkLevel(level);
  const [kind, content] = untag(value);
  if (kind === "S" || kind === "N" || kind === "B") return scalarSize(kind, content);
  if ((kind === "BOOL" && typeof content === "boolean") || (kind === "NULL" && content === true)) return 1;
  if (kind === "M" && isRecord(content)) {
    const entries = Object.entries(content);
    return CONTAINER_BYTES + sum(entries, ([name, it]) => ELEMENT_BYTES + nameSize(name) + measure(it, level + 1));
  }
  if (kind === "L" && Array.isArray(content)) {
    return CONTAINER_BYTES + sum(content, (element) => ELEMENT_BYTES + measure(element, level + 1));
  }
  if (["SS", "NS", "BS"].includes(kind) && Array.isArray(content)) return setSize(kind[0], content);
  throw new FitError(NOT_TYPED);
}

/**
 * Unlike `reduce`, this visits the holes of a sparse array.
 * @type {<Element>(elements: Iterable<Element>, amountOf: (element: Element) => number) => number}
 */
export function sum(elements, amountOf) {
  let total = 0;
  for (const element of elements) total += amountOf(element);
  return total;
}

/** @type {(data: Uint8Array) => string} */
export function base64(data) {
  return Buffer.from(data).toString("base64");
}

/** @type {(kind: string, members: any[]) => number} */
function setSize(kind, members) {
  if (members.length === 0) throw new FitError("holds an empty set, which DynamoDB refuses");
  const size = sum(members, (member) => scalarSize(kind, member));
  const distinct = new Set(kind === "S" ? members : members.map(kind === "N" ? canonical : base64));
  if (distinct.size < members.length) throw new FitError("holds a set with a repeated member");
  return size;
}

/** @type {(kind: string, content: unknown) => number} */
function scalarSize(kind, content) {
  if (kind === "B" && types.isUint8Array(content)) return content.length;
  if (kind === "S" && typeof content === "string") return textSize(content);
  if (kind === "N" && typeof content === "string") return numberSize(content);
  throw new FitError(NOT_TYPED);
}

/** @type {(text: string) => number} */
function textSize(text) {
  // Encoding would turn a lone surrogate into U+FFFD without a word.
  if (!text.isWellFormed()) throw new FitError("holds text with a lone surrogate, which is not valid Unicode");
  return Buffer.byteLength(text);
}

/**
 * DynamoDB stores digits in pairs counted from the point, after one byte of exponent.
 * @type {(text: string) => number}
 */
function numberSize(text) {
  const number = significant(text);
  if (!number) throw new FitError("holds a number that is not a finite decimal");
  const { sign, digits, high, low } = number;
  if (!digits) return 1;
  if (high < -130 || high > 125) {
    throw new FitError("holds a number outside DynamoDB's range of 1E-130 to just under 1E+126");
  }
  if (digits.length > MAX_DIGITS) {
    throw new FitError(`holds a number of ${digits.length} significant digits, and DynamoDB keeps ${MAX_DIGITS}`);
  }
  const pairs = Math.floor(high / 2) - Math.floor(low / 2) + 1;
  return 1 + pairs + sign.length;
}
