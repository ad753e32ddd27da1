/**
 * A segment is one immutable object of the log. All numbers are little-endian.
 *
 *     "TRLG" | format | CRC-32 of what follows | entry count | bytes of shapes     five 32-bit words
 *     index    see entries.ts
 *     shapes   see shapes.ts
 *     bodies   see body.ts
 */

import { crc32 } from "node:zlib";
import { ByteReader, bufferOver } from "../base/bytes.ts";
import { damaged, requireFormat } from "../base/errors.ts";
import { wordsOf } from "../base/words.ts";
import type { Shape } from "../model/change.ts";
import { checksumOf } from "./checksum.ts";
import { ENTRY_BYTES, Entries, storedArrivalMs } from "./entries.ts";
import { type ChangeBatch, type ChangeId, type EntryStore, LoggedChange } from "./logged-change.ts";
import { packShapes, readShapes } from "./shapes.ts";

/**
 * Format 2 added what a snapshot says of its load, and how a change is numbered. Format 3 added erased rows, reports
 * and sequenced changes. Format 4 writes once what shapes have in common.
 */
const FORMAT = 4;
const MAGIC = "TRLG";
const CHECKED_FROM = 12;
const PREAMBLE_BYTES = 20;

/** Lines that this thread has packed need not be read. */
const packedShapes = new WeakMap<Uint8Array, readonly Shape[]>();

export function packSegment(index: Uint8Array, shapes: readonly Shape[], bodies: Uint8Array): Uint8Array[] {
  const { lines: shapeLines, read } = packShapes(shapes);
  packedShapes.set(shapeLines, read);
  const preamble = Buffer.alloc(PREAMBLE_BYTES);
  preamble.write(MAGIC, "latin1");
  preamble.writeUInt32LE(FORMAT, 4);
  preamble.writeUInt32LE(index.length / ENTRY_BYTES, 12);
  preamble.writeUInt32LE(shapeLines.length, 16);
  preamble.writeUInt32LE(checksumOf([preamble.subarray(CHECKED_FROM), index, shapeLines, bodies]), 8);
  return [preamble, index, shapeLines, bodies];
}

export class Segment implements ChangeBatch, EntryStore {
  readonly count: number;
  /** As it is stored, where it is not aligned. A round copies it straight into its window. */
  readonly index: Buffer;
  readonly shapes: readonly Shape[];
  readonly bodies: Buffer;
  private knownEntries: Entries | undefined;
  private knownOffsets: Uint32Array | undefined;

  /** For what `packSegment` has just given, which needs no check. */
  constructor(pieces: readonly Uint8Array[]) {
    const [, index, shapeLines, bodies] = pieces.map(bufferOver);
    this.index = index as Buffer;
    this.count = this.index.length / ENTRY_BYTES;
    this.shapes = packedShapes.get(pieces[2] as Uint8Array) ?? readShapes(shapeLines as Buffer);
    this.bodies = bodies as Buffer;
  }

  get entries(): Entries {
    this.knownEntries ??= Entries.copyOf(this.index);
    return this.knownEntries;
  }

  /** Where each entry's body starts, and then where the last one ends. */
  get offsets(): Uint32Array {
    this.knownOffsets ??= bodyOffsets(this.entries, this.count);
    return this.knownOffsets;
  }

  arrivalMs(entry: number): number {
    return storedArrivalMs(wordsOf(this.index), entry);
  }

  at(id: ChangeId): LoggedChange {
    return new LoggedChange(this, id);
  }

  shape(entry: number): Shape {
    return this.shapes[this.entries.shape(entry)] as Shape;
  }

  body(entry: number): ByteReader {
    return new ByteReader(this.bodies, this.offsets[entry]);
  }
}

export function readSegment(key: string, bytes: Buffer): Segment {
  if (bytes.length < PREAMBLE_BYTES || bytes.toString("latin1", 0, 4) !== MAGIC) throw damaged(key);
  requireFormat(key, bytes.readUInt32LE(4), FORMAT);
  if (bytes.readUInt32LE(8) !== crc32(bytes.subarray(CHECKED_FROM))) throw damaged(key);
  const shapesStart = PREAMBLE_BYTES + bytes.readUInt32LE(12) * ENTRY_BYTES;
  const cuts = [0, PREAMBLE_BYTES, shapesStart, shapesStart + bytes.readUInt32LE(16)];
  return new Segment(cuts.map((start, at) => bytes.subarray(start, cuts[at + 1])));
}

function bodyOffsets(entries: Entries, count: number): Uint32Array {
  const offsets = new Uint32Array(count + 1);
  for (let entry = 0; entry < count; entry++)
    offsets[entry + 1] = (offsets[entry] as number) + entries.bodyBytes(entry);
  return offsets;
}
