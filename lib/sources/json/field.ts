import { Refusal } from "../../base/errors.ts";
import { hashBytes } from "../../base/hash.ts";
import { OPEN_BRACE, QUOTE } from "../syntax.ts";
import { wholeDigits } from "../values/numbers.ts";
import type { Dictionary } from "./dictionaries.ts";
import type { Image } from "./images.ts";
import type { Knowledge } from "./knowledge.ts";
import type { Scanner } from "./scanner.ts";

export type FieldKind = "value" | "images" | "dictionary";

const UNSIGNED_64_BITS = /^\d{1,20}$/;
const KERNEL_KINDS = { value: "VALUE", images: "IMAGES", dictionary: "DICTIONARY" } as const;
/** The words of `Field` in assembly/records/templates.ts. */
const START = 0;
const END = 1;
const CONTENT = 2;
const COUNT = 3;
const WHOLE_LOW = 4;
const WHOLE_HIGH = 5;
const SAFE_HIGH_BITS = 21;

/** A member whose value differs from record to record. Its methods read the value in the current record. */
export class Field {
  readonly address: number;
  readonly scanner: Scanner;
  readonly known: Knowledge;
  private readonly name: string;
  private readonly kind: FieldKind;
  private readonly words: Int32Array;

  constructor(name: string, kind: FieldKind, known: Knowledge) {
    const { kernel, words } = known.scanner;
    this.address = kernel.newField(kernel[KERNEL_KINDS[kind]].value);
    this.scanner = known.scanner;
    this.name = name;
    this.kind = kind;
    this.known = known;
    this.words = words.subarray(this.address >> 2);
  }

  get start(): number {
    return this.words[START] as number;
  }

  get end(): number {
    return this.words[END] as number;
  }

  /** `undefined` unless it is an object of strings, in a field of that kind. */
  get dictionary(): Dictionary | undefined {
    return this.kind === "dictionary" ? this.known.dictionaries.all[this.words[CONTENT] as number] : undefined;
  }

  isNull(): boolean {
    return this.scanner.isNull(this.start);
  }

  isObject(): boolean {
    return this.scanner.bytes[this.start] === OPEN_BRACE;
  }

  isText(): boolean {
    return this.scanner.bytes[this.start] === QUOTE;
  }

  /** `null` holds none, and an object one. */
  images(): Image[] {
    const count = this.countImages();
    const images = count > 0 ? [this.firstImage()] : [];
    while (images.length < count) images.push(this.known.layouts.imageAfter(images.at(-1) as Image));
    return images;
  }

  image(): Image | undefined {
    const count = this.countImages();
    if (count > 1) throw this.isNot("one row");
    return count === 0 ? undefined : this.firstImage();
  }

  /** A whole number from 0 up that a double holds, or `undefined` for `null`. */
  integer(): number | undefined {
    const value = this.wholeAbove(0);
    if (value !== undefined) return value;
    const exact = this.bigint();
    if (exact !== undefined && exact > Number.MAX_SAFE_INTEGER) throw this.isNot("a number of a possible size");
    return exact === undefined ? undefined : Number(exact);
  }

  /** A value of digits alone without its lowest `bits`, of which there are at most 20, if a double holds that. */
  wholeAbove(bits: number): number | undefined {
    const high = this.words[WHOLE_HIGH] as number;
    if (high >>> SAFE_HIGH_BITS >= 1 << bits || high === -1) return undefined;
    return ((high >>> 0) * 2 ** 32) / (1 << bits) + ((this.words[WHOLE_LOW] as number) >>> bits);
  }

  /** The lowest `bits` that `wholeAbove` has left out. */
  wholeBelow(bits: number): number {
    return (this.words[WHOLE_LOW] as number) & ((1 << bits) - 1);
  }

  /** The digits may be quoted, as tools do to protect them, or respelt as `7.0`. */
  bigint(): bigint | undefined {
    if (this.isNull()) return undefined;
    const quotes = this.isText() ? 1 : 0;
    const digits = wholeDigits(this.scanner.bytes.toString("latin1", this.start + quotes, this.end - quotes));
    if (!UNSIGNED_64_BITS.test(digits)) throw this.isNot("a whole number with all its digits");
    return BigInt(digits);
  }

  text(): string | undefined {
    if (this.isNull()) return undefined;
    if (!this.isText()) throw this.isNot("text");
    return this.json() as string;
  }

  json(): unknown {
    return this.scanner.parse(this.start, this.end);
  }

  /** 52 bits that stand for the value, or `undefined` for `null` and `""`. */
  hash(): number | undefined {
    const { scanner, start, end } = this;
    if (this.isNull() || (this.isText() && end - start === 2)) return undefined;
    const low = hashBytes(scanner.bytes, start, end);
    return (hashBytes(scanner.bytes, Math.max(start, end - 12), end) >>> 12) * 2 ** 32 + (low >>> 0);
  }

  isNot(expected: string): Refusal {
    return new Refusal(`The record's "${this.name}" is not ${expected}.`);
  }

  private countImages(): number {
    if (this.kind !== "images") this.scanner.kernel.fillImages(this.address);
    const count = this.words[COUNT] as number;
    if (count < 0) throw this.isNot("a row or a list of rows");
    return count;
  }

  private firstImage(): Image {
    return this.known.layouts.imageAt(this.words[CONTENT] as number);
  }
}
