import { Refusal } from "../../base/errors.ts";
import { hashBytes } from "../../base/hash.ts";
import { isDigit, OPEN_BRACE, QUOTE, ZERO } from "../syntax.ts";
import { wholeDigits } from "../values/numbers.ts";
import { type Dictionary, DictionaryReader } from "./dictionaries.ts";
import { type Image, ImageReader } from "./images.ts";
import type { Scanner } from "./scanner.ts";
import type { TextPool } from "./text-trie.ts";

export type FieldKind = "value" | "images" | "dictionary";

const UNSIGNED_64_BITS = /^\d{1,20}$/;

/** The fields of one decoder, and what they share. */
export class FieldReaders {
  readonly images: ImageReader;
  readonly dictionaries: DictionaryReader;
  readonly scanner: Scanner;
  private readonly fields = new Map<string, Field>();

  constructor(scanner: Scanner, pool: TextPool) {
    this.scanner = scanner;
    this.images = new ImageReader(scanner, pool);
    this.dictionaries = new DictionaryReader(scanner, pool);
  }

  /** A field holds only what the current record put in it, so templates share theirs. `index` is its place in them. */
  field(name: string, kind: FieldKind, index: number): Field {
    const key = `${index} ${kind} ${name}`;
    const field = this.fields.get(key) ?? new Field(name, kind, this);
    this.fields.set(key, field);
    return field;
  }
}

/** A member whose value differs from record to record. Its methods read the value in the current record. */
export class Field {
  start = 0;
  end = 0;
  dictionary: Dictionary | undefined;
  readonly scanner: Scanner;
  private readonly name: string;
  private readonly kind: FieldKind;
  private rows: Image[] | undefined;
  private readonly readers: FieldReaders;

  constructor(name: string, kind: FieldKind, readers: FieldReaders) {
    this.name = name;
    this.kind = kind;
    this.readers = readers;
    this.scanner = readers.scanner;
  }

  /** Takes in the value at `at`, and returns where it ends. */
  fill(at: number): number {
    const { scanner, kind, readers } = this;
    this.start = scanner.skipSpace(at);
    if (kind === "value") {
      this.end = scanner.skipValue(this.start, 1);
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
    return this.scanner.isNull(this.start);
  }

  isObject(): boolean {
    return this.scanner.bytes[this.start] === OPEN_BRACE;
  }

  isText(): boolean {
    return this.scanner.bytes[this.start] === QUOTE;
  }

  images(): Image[] {
    const images = this.kind === "images" ? this.rows : this.readers.images.read(this.start);
    if (!images) throw this.isNot("a row or a list of rows");
    return images;
  }

  /** A whole number from 0 up that a double holds, or `undefined` for `null`. */
  integer(): number | undefined {
    const { start, end } = this;
    const { bytes } = this.scanner;
    let value = 0;
    let at = start;
    for (; isDigit(bytes[at]); at++) value = value * 10 + ((bytes[at] as number) - ZERO);
    if (at === end && value <= Number.MAX_SAFE_INTEGER) return value;
    const exact = this.bigint();
    if (exact !== undefined && exact > Number.MAX_SAFE_INTEGER) throw this.isNot("a number of a possible size");
    return exact === undefined ? undefined : Number(exact);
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
}
