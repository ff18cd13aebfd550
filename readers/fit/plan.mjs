// Decides which attributes to change, and how, so that as few as possible are. A load decides in the same way.

import { internals } from "../riffle-reader.mjs";
import { pack } from "./packed.mjs";
import { CONTAINER_BYTES, ELEMENT_BYTES, nameSize, sum } from "./values.mjs";

/** @import { Value } from "../riffle-reader.mjs" */
/** @import { Packed } from "./packed.mjs" */
/** @typedef {"plain" | "compressed" | "offloaded"} Form */
/**
 * @typedef {object} Rules
 * @property {Form[]} forms The forms that are allowed, in the order in which to try them.
 * @property {(packed: Packed) => number} pointerSize
 * @property {number | undefined} gatheredCopies How many times a gathered map would count toward the limit, or
 *   undefined if attributes may not be gathered.
 */

const { MARK } = internals;
/** Only a value of at least this size is compressed or offloaded by itself. Smaller ones can only be gathered. */
const LARGE_BYTES = 4 << 10;
/** A reader makes a request for each offloaded value, so any more than this are gathered. */
const MAX_OFFLOADED = 100;

/** An attribute that may be changed. */
export class Attribute {
  /** @type {Form} */
  form = "plain";
  /** @type {Promise<Packed> | undefined} */
  #packed;

  /**
   * @param {string} name
   * @param {Value} value
   * @param {number} size
   * @param {number} copies It counts toward the limit once, and once more for each local index that projects it.
   * @param {boolean} staysApart It is never gathered, as an index projects it by name.
   */
  constructor(name, value, size, copies, staysApart) {
    this.name = name;
    this.value = value;
    this.plainSize = size;
    this.size = size;
    this.copies = copies;
    this.staysApart = staysApart;
  }

  packed() {
    this.#packed ??= pack(this.value);
    return this.#packed;
  }

  weight() {
    return (nameSize(this.name) + this.size) * this.copies;
  }

  makePlain() {
    this.form = "plain";
    this.size = this.plainSize;
  }
}

/**
 * Chooses a form for each attribute. It gives undefined if they cannot be brought within `room` bytes.
 * @type {(attributes: Attribute[], room: number, rules: Rules) => Promise<Attribute[] | undefined>}
 */
export async function plan(attributes, room, rules) {
  if (await shrink(attributes, room, rules)) return attributes;
  if (rules.gatheredCopies === undefined) return undefined;
  for (const smallerThan of [LARGE_BYTES, Infinity]) {
    const gathered = gather(attributes, smallerThan, rules.gatheredCopies);
    if (!gathered) continue;
    if (await shrink(gathered, room, rules)) return gathered;
    attributes = gathered;
  }
  return undefined;
}

/** @type {(attributes: Attribute[], room: number, rules: Rules) => Promise<boolean>} */
async function shrink(attributes, room, rules) {
  for (const attribute of attributes) {
    attribute.makePlain();
    // Readers recognise the gathered map only in a stored form.
    if (attribute.name === MARK && !(await changeToAnyForm(attribute, rules))) return false;
  }
  let total = sum(attributes, (attribute) => attribute.weight());
  let offloaded = 0;
  for (const form of rules.forms) {
    attributes.sort((a, b) => b.size * b.copies - a.size * a.copies);
    for (const attribute of attributes.filter((it) => it.plainSize >= LARGE_BYTES || it.name === MARK)) {
      if (total <= room || offloaded === MAX_OFFLOADED) break;
      const before = attribute.weight();
      if (!(await change(attribute, form, attribute.size, rules))) continue;
      total -= before - attribute.weight();
      if (form === "offloaded") offloaded++;
    }
  }
  if (total > room) return false;
  undoNeedlessCompression(attributes, room - total);
  return true;
}

/** @type {(attribute: Attribute, rules: Rules) => Promise<boolean>} */
async function changeToAnyForm(attribute, rules) {
  for (const form of rules.forms) {
    if (await change(attribute, form, Infinity, rules)) return true;
  }
  return false;
}

/**
 * Gives the attribute this form, if that is possible and makes it smaller than `below`.
 * @type {(attribute: Attribute, form: Form, below: number, rules: Rules) => Promise<boolean>}
 */
async function change(attribute, form, below, { pointerSize }) {
  const packed = await attribute.packed();
  if (form === "compressed" && !packed.gzipped) return false;
  const size = form === "compressed" ? packed.body.length : pointerSize(packed);
  if (size >= below) return false;
  attribute.form = form;
  attribute.size = size;
  return true;
}

/**
 * Offloading one large value often leaves room for others to stay plain.
 * @type {(attributes: Attribute[], spare: number) => void}
 */
function undoNeedlessCompression(attributes, spare) {
  attributes.sort((a, b) => a.plainSize - b.plainSize);
  for (const attribute of attributes.filter((it) => it.form === "compressed" && it.name !== MARK)) {
    const growth = (attribute.plainSize - attribute.size) * attribute.copies;
    if (growth > spare) continue;
    attribute.makePlain();
    spare -= growth;
  }
}

/**
 * The attributes, with more of them moved into the gathered map. It gives undefined if there are none to move.
 * @type {(attributes: Attribute[], smallerThan: number, copies: number) => Attribute[] | undefined}
 */
function gather(attributes, smallerThan, copies) {
  const others = attributes.filter(({ name }) => name !== MARK);
  const joins = (/** @type {Attribute} */ it) => it.plainSize < smallerThan && !it.staysApart;
  const joining = others.filter(joins);
  if (joining.length === 0) return undefined;
  const before = attributes.find(({ name }) => name === MARK);
  const entries = { ...before?.value.M, ...Object.fromEntries(joining.map(({ name, value }) => [name, value])) };
  const sizeBefore = before?.plainSize ?? CONTAINER_BYTES;
  const size = sizeBefore + sum(joining, (it) => ELEMENT_BYTES + nameSize(it.name) + it.plainSize);
  return [...others.filter((it) => !joins(it)), new Attribute(MARK, { M: entries }, size, copies, false)];
}
