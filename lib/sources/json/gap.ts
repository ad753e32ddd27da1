import { Refusal } from "../../base/errors.ts";
import { hashBytes } from "../../base/hash.ts";
import { type Dictionary, DictionaryReader } from "./dictionaries.ts";
import { type Image, ImageReader } from "./images.ts";
import type { Memory } from "./phrases.ts";
import { input, isDigit, isNull, OPEN_BRACE, parse, QUOTE, skipSpace, skipValue, ZERO } from "./scanner.ts";

export type GapKind = "value" | "images" | "dictionary";

const SAFE_DIGITS = 15;
const UNSIGNED_64_BITS = /^\d{1,20}$/;

/** The gaps of one decoder, and what they share. */
export class GapReaders {
  readonly images: ImageReader;
  readonly dictionaries: DictionaryReader;
  private readonly gaps = new Map<string, Gap>();

  constructor(memory: Memory) {
    this.images = new ImageReader(memory);
    this.dictionaries = new DictionaryReader(memory);
  }

  /** A gap holds only what the current record put in it, so stencils share theirs. `index` is its place in them. */
  gap(name: string, kind: GapKind, index: number): Gap {
    const key = `${index} ${kind} ${name}`;
    const gap = this.gaps.get(key) ?? new Gap(name, kind, this);
    this.gaps.set(key, gap);
    return gap;
  }
}

/** A member whose value differs from record to record. Its methods read the value in the current record. */
export class Gap {
  start = 0;
  end = 0;
  dictionary: Dictionary | undefined;
  private readonly name: string;
  private readonly kind: GapKind;
  private rows: Image[] | undefined;
  private readonly readers: GapReaders;

  constructor(name: string, kind: GapKind, readers: GapReaders) {
    this.name = name;
    this.kind = kind;

    this.readers = readers;
  }

  /** Takes in the value at `at`, and returns where it ends. */
  fill(at: number): number {
    const { kind, readers } = this;
    this.start = skipSpace(at);
    if (kind === "value") {
      this.end = skipValue(this.start, 1);
    } else if (kind === "images") {
      this.rows = readers.images.read(this.start);
      this.end = readers.images.end;
    } else {
      this.dictionary = readers.dictionaries.read(this.start);
      this.end = readers.dictionaries.end;
    }
    return this.end;
  }

  isNull(): boolean {
    return isNull(this.start);
  }

  isObject(): boolean {
    return input[this.start] === OPEN_BRACE;
  }

  isText(): boolean {
    return input[this.start] === QUOTE;
  }

  images(): Image[] {
    const images = this.kind === "images" ? this.rows : this.readers.images.read(this.start);
    if (!images) throw this.isNot("a row or a list of rows");
    return images;
  }

  /** A whole number from 0 up that a double holds, or `undefined` for `null`. */
  integer(): number | undefined {
    const { start, end } = this;
    let value = 0;
    let at = start;
    for (; isDigit(input[at]); at++) value = value * 10 + ((input[at] as number) - ZERO);
    if (at === end && end - start <= SAFE_DIGITS) return value;
    const exact = this.bigint();
    if (exact !== undefined && exact > Number.MAX_SAFE_INTEGER) throw this.isNot("a number of a possible size");
    return exact === undefined ? undefined : Number(exact);
  }

  /** The digits may be quoted, as tools do to protect them. */
  bigint(): bigint | undefined {
    if (this.isNull()) return undefined;
    const quotes = this.isText() ? 1 : 0;
    const digits = input.toString("latin1", this.start + quotes, this.end - quotes);
    if (!UNSIGNED_64_BITS.test(digits)) throw this.isNot("a whole number with all its digits");
    return BigInt(digits);
  }

  text(): string | undefined {
    if (this.isNull()) return undefined;
    if (!this.isText()) throw this.isNot("text");
    return this.json() as string;
  }

  json(): unknown {
    return parse(this.start, this.end);
  }

  /** 52 bits that stand for the value, or `undefined` for `null` and `""`. */
  hash(): number | undefined {
    const { start, end } = this;
    if (this.isNull() || (this.isText() && end - start === 2)) return undefined;
    const low = hashBytes(input, start, end);
    return (hashBytes(input, Math.max(start, end - 12), end) >>> 12) * 2 ** 32 + (low >>> 0);
  }

  isNot(expected: string): Refusal {
    return new Refusal(`The record's "${this.name}" is not ${expected}.`);
  }
}
