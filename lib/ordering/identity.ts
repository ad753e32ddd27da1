/** A change's identity is its position, table, operation and both row images. Send times differ between resends. */
import { hashBytes } from "../base/hash.ts";
import { Flag } from "../log/entries.ts";
import type { EntryReader } from "../log/entry-reader.ts";
import { type Row, sameRow } from "../model/row.ts";

/** A set of one reader's entries, which any reader's entries can be looked up in. */
export class Identities {
  private readonly reader: EntryReader;
  /** Pairs of a hash and its entry plus one, by open addressing. A Map of a million takes three times the memory. */
  private slots = new Int32Array(2 * 16);
  private count = 0;

  constructor(reader: EntryReader) {
    this.reader = reader;
  }

  /** Returns the equal entry that was added before, or else adds this one. */
  add(entry: number): number | undefined {
    const hash = hashOf(this.reader, entry);
    const equal = this.findAt(hash, this.reader, entry);
    if (equal !== undefined) return equal;
    if (++this.count > this.slots.length / 3) this.grow();
    this.place(hash, entry + 1);
    return undefined;
  }

  find(reader: EntryReader, entry: number): number | undefined {
    return this.findAt(hashOf(reader, entry), reader, entry);
  }

  private findAt(hash: number, reader: EntryReader, entry: number): number | undefined {
    const { slots } = this;
    for (let at = this.firstSlot(hash); slots[at + 1] !== 0; at = (at + 2) % slots.length) {
      const candidate = (slots[at + 1] as number) - 1;
      if (slots[at] === hash && areIdentical(this.reader, candidate, reader, entry)) return candidate;
    }
    return undefined;
  }

  private place(hash: number, value: number): void {
    const { slots } = this;
    let at = this.firstSlot(hash);
    while (slots[at + 1] !== 0) at = (at + 2) % slots.length;
    slots[at] = hash;
    slots[at + 1] = value;
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(2 * old.length);
    for (let at = 0; at < old.length; at += 2) if (old[at + 1]) this.place(old[at] as number, old[at + 1] as number);
  }

  /** By Fibonacci hashing, which spreads hashes that differ in few bits. */
  private firstSlot(hash: number): number {
    return 2 * (Math.imul(hash, 0x9e3779b9) >>> Math.clz32(this.slots.length / 2 - 1));
  }
}

function hashOf(reader: EntryReader, entry: number): number {
  const { entries } = reader;
  const { first, second } = reader.fields(entry);
  let hash = entries.has(entry, Flag.positioned) ? entries.low(entry) ^ Math.imul(entries.high(entry), 31) : 0;
  if (entries.isRow(entry)) hash ^= Math.imul(hashOfName(reader.shape(entry).table), 131);
  if (first) hash = hashBytes(first.bytes, first.start, first.end, hash);
  if (second) hash = hashBytes(second.bytes, second.start, second.end, hash);
  // Small enough for the engine to keep unboxed.
  return hash >> 1;
}

function hashOfName(name: string): number {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = (Math.imul(hash, 31) + name.charCodeAt(index)) | 0;
  return hash;
}

function areIdentical(a: EntryReader, aEntry: number, b: EntryReader, bEntry: number): boolean {
  const positioned = a.entries.has(aEntry, Flag.positioned);
  if (a.entries.kind(aEntry) !== b.entries.kind(bEntry)) return false;
  if (positioned !== b.entries.has(bEntry, Flag.positioned)) return false;
  if (positioned && a.entries.compareWith(aEntry, b.entries.position(bEntry)) !== 0) return false;
  if (a.entries.kind(aEntry) !== "ddl") {
    const [aShape, bShape] = [a.shape(aEntry), b.shape(bEntry)];
    if (aShape.table !== bShape.table || aShape.database !== bShape.database) return false;
  }
  const [aFields, bFields] = [a.fields(aEntry), b.fields(bEntry)];
  return sameField(aFields.first, bFields.first) && sameField(aFields.second, bFields.second);
}

function sameField(a: Row | undefined, b: Row | undefined): boolean {
  return a && b ? sameRow(a, b) : a === b;
}
