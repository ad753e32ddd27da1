/**
 * A row image is a run of packed cells, so that a value can travel from the producer's record through the log to a
 * file without ever becoming a JavaScript string. A cell is `varint(length << 2 | tag)` and then UTF-8 text.
 * Cells missing from the end of a row are absent. This layout is part of the stored formats.
 */
import { copyRange, sameBytes, writeText, writeVarint } from "../base/bytes.ts";
import { copyWords, wordsOf } from "../base/words.ts";
import { ABSENT, LITERAL, NULL, PLAIN, TEXT } from "./cell-tags.ts";

export interface Row {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

/** `null` is SQL NULL; `undefined` is a column that the producer left out. */
export type Value = string | null | undefined;

export { ABSENT, LITERAL, NULL, PLAIN, TEXT };

// biome-ignore lint/suspicious/noControlCharactersInRegex: control characters are what it looks for
const NEEDS_ESCAPE = /["\\\u0000-\u001f]/;
const SLAB_BYTES = 64 * 1024;
const MAX_HEADER_BYTES = 5;
const LONGEST_WITH_ONE_HEADER_BYTE = 31;

/** Packs rows one after another into shared slabs. A finished row is never moved or overwritten. */
export class RowBuilder {
  bytes = Buffer.allocUnsafe(0);
  length = 0;
  private start = 0;
  private view = wordsOf(this.bytes);

  /** Makes room in the current row. Hot loops may then write cells into `bytes` and move `length`. */
  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.moveToNewSlab(count);
  }

  private moveToNewSlab(count: number): void {
    const used = this.length - this.start;
    const slab = Buffer.allocUnsafe(Math.max(Math.min(SLAB_BYTES, this.bytes.length * 4 + 256), (used + count) * 2));
    this.bytes.copy(slab, 0, this.start, this.length);
    this.bytes = slab;
    this.view = new DataView(slab.buffer, slab.byteOffset, slab.length);
    this.start = 0;
    this.length = used;
  }

  /** Adds a cell whose tag is known. For ABSENT and NULL the range is empty. */
  range(tag: number, source: Uint8Array, start: number, end: number): void {
    this.reserve(end - start + MAX_HEADER_BYTES);
    const offset = writeVarint(this.bytes, this.length, ((end - start) << 2) | tag);
    this.length = copyRange(source, start, end, this.bytes, offset);
  }

  /** Adds cells that are already packed. */
  cells(source: Uint8Array, start: number, end: number): void {
    this.words(wordsOf(source), start, end);
  }

  /** The same, where a view of them is at hand. */
  words(source: DataView, start: number, end: number): void {
    this.reserve(end - start);
    this.length = copyWords(source, start, end, this.view, this.length);
  }

  copy(cells: Cells, index: number, tag = cells.tag(index)): void {
    const start = cells.start(index);
    const end = cells.end(index);
    this.reserve(end - start + MAX_HEADER_BYTES);
    const offset = writeVarint(this.bytes, this.length, ((end - start) << 2) | tag);
    this.length = copyWords(cells.words, start, end, this.view, offset);
  }

  value(value: Value): void {
    if (typeof value !== "string") this.range(value === null ? NULL : ABSENT, this.bytes, 0, 0);
    else if (!this.addIfShortAndPlain(value)) this.text(NEEDS_ESCAPE.test(value) ? TEXT : PLAIN, value);
  }

  literal(json: string): void {
    this.text(LITERAL, json);
  }

  finish(): Row {
    const row = { bytes: this.bytes, start: this.start, end: this.length };
    this.start = this.length;
    return row;
  }

  /** Drops the cells of a row that could not be finished. */
  discard(): void {
    this.length = this.start;
  }

  /** Most converted values are numbers and times, which one loop can check and copy with no call into Node. */
  private addIfShortAndPlain(text: string): boolean {
    if (text.length > LONGEST_WITH_ONE_HEADER_BYTE) return false;
    this.reserve(text.length + 1);
    const { bytes, length } = this;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < 0x20 || code >= 0x80 || code === 0x22 || code === 0x5c) return false;
      bytes[length + 1 + index] = code;
    }
    bytes[length] = (text.length << 2) | PLAIN;
    this.length += text.length + 1;
    return true;
  }

  private text(tag: number, text: string): void {
    const size = Buffer.byteLength(text);
    this.reserve(size + MAX_HEADER_BYTES);
    this.length = writeText(this.bytes, writeVarint(this.bytes, this.length, (size << 2) | tag), text);
  }
}

/** Random access to the cells of one row at a time. Keep one and `load` each row into it. */
export class Cells {
  bytes: Buffer = Buffer.alloc(0);
  count = 0;
  /** Tag, start and end of each cell. */
  private spans = new Int32Array(48);
  private knownWords: DataView | undefined;

  /** A view of `bytes`. */
  get words(): DataView {
    this.knownWords ??= wordsOf(this.bytes);
    return this.knownWords;
  }

  load(row: Row): this {
    const { bytes, end } = row;
    let at = row.start;
    let slot = 0;
    while (at < end) {
      let header = bytes[at++] as number;
      if (header >= 0x80) {
        header &= 0x7f;
        for (let shift = 7, more = true; more; shift += 7) {
          const byte = bytes[at++] as number;
          header |= (byte & 0x7f) << shift;
          more = byte >= 0x80;
        }
      }
      if (slot === this.spans.length) this.grow();
      const tag = header & 3;
      this.spans[slot++] = tag === 0 ? header & NULL : tag;
      this.spans[slot++] = at;
      if (tag !== 0) at += header >>> 2;
      this.spans[slot++] = at;
    }
    if (at !== end) throw new RangeError("A stored row is malformed.");
    if (this.bytes !== bytes) {
      this.bytes = bytes;
      this.knownWords = undefined;
    }
    this.count = slot / 3;
    return this;
  }

  tag(index: number): number {
    return index < this.count ? (this.spans[index * 3] as number) : ABSENT;
  }

  start(index: number): number {
    return index < this.count ? (this.spans[index * 3 + 1] as number) : 0;
  }

  end(index: number): number {
    return index < this.count ? (this.spans[index * 3 + 2] as number) : 0;
  }

  value(index: number): Value {
    const tag = this.tag(index);
    if (tag === ABSENT) return undefined;
    return tag === NULL ? null : this.bytes.toString("utf8", this.start(index), this.end(index));
  }

  equals(index: number, other: Cells, otherIndex = index): boolean {
    const start = this.start(index);
    const otherStart = other.start(otherIndex);
    const length = this.end(index) - start;
    return (
      this.tag(index) === other.tag(otherIndex) &&
      length === other.end(otherIndex) - otherStart &&
      sameBytes(this.bytes, start, other.bytes, otherStart, length)
    );
  }

  private grow(): void {
    const larger = new Int32Array(this.spans.length * 2);
    larger.set(this.spans);
    this.spans = larger;
  }
}

const sharedBuilder = new RowBuilder();
const sharedCells = new Cells();

export function packRow(values: readonly Value[]): Row {
  for (const value of values) sharedBuilder.value(value);
  return sharedBuilder.finish();
}

export function unpackRow(row: Row): Value[] {
  const cells = sharedCells.load(row);
  const values: Value[] = [];
  for (let index = 0; index < cells.count; index++) values.push(cells.value(index));
  return values;
}

export function sameRow(a: Row, b: Row): boolean {
  const length = a.end - a.start;
  return length === b.end - b.start && sameBytes(a.bytes, a.start, b.bytes, b.start, length);
}
