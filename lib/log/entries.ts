/**
 * The index of a segment: 64 bytes for each entry, holding all that ordering needs.
 * It is used just as it is stored, so a round can be merged, sorted and cut without looking at a row.
 */
import { Position } from "../model/position.ts";

export const ENTRY_BYTES = 64;

export const KINDS = [
  "insert",
  "update",
  "delete",
  "ddl",
  "definition",
  "watermark",
  "unreadable",
  "empty",
  "load-marker",
  "report",
  "notice",
] as const;
export type EntryKind = (typeof KINDS)[number];

const TAKES_EFFECT = KINDS.map((kind) => !["watermark", "unreadable", "empty", "report"].includes(kind));

export const Flag = {
  positioned: 1,
  tso: 2,
  snapshot: 4,
  /** The first entry of a Kinesis record. */
  opensRecord: 8,
  /** The first entry of a producer's message; an aggregate holds several. */
  opensMessage: 16,
  /** Brought back from quarantine. Without a position, `high` is when it first arrived. */
  redriven: 32,
  /** Was unreadable when it went into quarantine. */
  reread: 64,
  /** A snapshot whose `high` and `low` are the position at which it was read. */
  readAt: 128,
  sequenced: 1 << 16,
  continued: 1 << 17,
  /** A row whose values have been erased. Its body keeps the hash of its identity, after its origin. */
  erased: 1 << 23,
} as const;

/** A snapshot's role is kept in the three bits above the flags, the time of its read as `transaction`, and its serial as `step`. */
export const ROLES = ["partial", "begin", "within", "end", "end-of-all"] as const;
export const ROLE_SHIFT = 8;

/** Above the role. The last two say what the number is that ends the entry's body. */
export const NumberingFlag = {
  gtid: 1 << 11,
  previous: 1 << 12,
  next: 1 << 13,
  tableStep: 1 << 14,
  sentUs: 1 << 15,
} as const;

export interface EntryFields {
  kind: EntryKind;
  flags: number;
  arrivalMs: number;
  high: number;
  low: number;
  step: number;
  /** NaN where the producer names no transaction. */
  transaction: number;
  commitMs: number;
  serverId: number;
  shape: number;
  bodyBytes: number;
}

const DOUBLES = ENTRY_BYTES / 8;
const WORDS = ENTRY_BYTES / 4;

export function storedArrivalMs(index: DataView, entry: number): number {
  return index.getFloat64(entry * ENTRY_BYTES, true);
}

export class Entries {
  readonly bytes: Uint8Array;
  private readonly doubles: Float64Array;
  private readonly words: Uint32Array;

  constructor(capacity: number) {
    const memory = new ArrayBuffer(capacity * ENTRY_BYTES);
    this.bytes = new Uint8Array(memory);
    this.doubles = new Float64Array(memory);
    this.words = new Uint32Array(memory);
  }

  static copyOf(bytes: Uint8Array, capacity = bytes.length / ENTRY_BYTES): Entries {
    const entries = new Entries(capacity);
    entries.bytes.set(bytes);
    return entries;
  }

  get capacity(): number {
    return this.bytes.length / ENTRY_BYTES;
  }

  range(from: number, to: number): Uint8Array {
    return this.bytes.subarray(from * ENTRY_BYTES, to * ENTRY_BYTES);
  }

  set(entry: number, fields: EntryFields): void {
    const { doubles, words } = this;
    const double = entry * DOUBLES;
    const word = entry * WORDS;
    doubles[double] = fields.arrivalMs;
    doubles[double + 1] = fields.high;
    doubles[double + 2] = fields.low;
    doubles[double + 3] = fields.step;
    doubles[double + 4] = fields.transaction;
    doubles[double + 5] = fields.commitMs;
    words[word + 12] = fields.serverId;
    words[word + 13] = fields.shape;
    words[word + 14] = fields.bodyBytes;
    words[word + 15] = (fields.flags << 8) | KINDS.indexOf(fields.kind);
  }

  arrivalMs(entry: number): number {
    return this.doubles[entry * DOUBLES] as number;
  }

  high(entry: number): number {
    return this.doubles[entry * DOUBLES + 1] as number;
  }

  low(entry: number): number {
    return this.doubles[entry * DOUBLES + 2] as number;
  }

  setLow(entry: number, low: number): void {
    this.doubles[entry * DOUBLES + 2] = low;
  }

  step(entry: number): number {
    return this.doubles[entry * DOUBLES + 3] as number;
  }

  transaction(entry: number): number {
    return this.doubles[entry * DOUBLES + 4] as number;
  }

  commitMs(entry: number): number {
    return this.doubles[entry * DOUBLES + 5] as number;
  }

  serverId(entry: number): number {
    return this.words[entry * WORDS + 12] as number;
  }

  shape(entry: number): number {
    return this.words[entry * WORDS + 13] as number;
  }

  setShape(entry: number, shape: number): void {
    this.words[entry * WORDS + 13] = shape;
  }

  bodyBytes(entry: number): number {
    return this.words[entry * WORDS + 14] as number;
  }

  storedBytes(entry: number): number {
    return ENTRY_BYTES + this.bodyBytes(entry);
  }

  /** For a body that has been written anew. */
  setBody(entry: number, bodyBytes: number, moreFlags: number): void {
    this.words[entry * WORDS + 14] = bodyBytes;
    this.words[entry * WORDS + 15] = (this.words[entry * WORDS + 15] as number) | (moreFlags << 8);
  }

  kind(entry: number): EntryKind {
    return KINDS[this.kindNumber(entry)] as EntryKind;
  }

  /** Its place in `KINDS`. */
  kindNumber(entry: number): number {
    return (this.words[entry * WORDS + 15] as number) & 0xff;
  }

  isRow(entry: number): boolean {
    return this.kindNumber(entry) < 3;
  }

  takesEffect(entry: number): boolean {
    return TAKES_EFFECT[this.kindNumber(entry)] as boolean;
  }

  role(entry: number): (typeof ROLES)[number] {
    return ROLES[((this.words[entry * WORDS + 15] as number) >>> (8 + ROLE_SHIFT)) & 7] ?? "partial";
  }

  flags(entry: number): number {
    return (this.words[entry * WORDS + 15] as number) >>> 8;
  }

  has(entry: number, flag: number): boolean {
    return (((this.words[entry * WORDS + 15] as number) >>> 8) & flag) !== 0;
  }

  /** By position. */
  compare(entry: number, other: number): number {
    return this.compareEvents(entry, other) || this.step(entry) - this.step(other);
  }

  /** Leaves steps aside. */
  compareEvents(entry: number, other: number): number {
    return this.high(entry) - this.high(other) || this.low(entry) - this.low(other);
  }

  position(entry: number): Position {
    return new Position(this.high(entry), this.low(entry), this.step(entry));
  }
}
