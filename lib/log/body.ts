/**
 * An entry's body: two fields, then where it came from.
 * The fields are the old and new image of a row, the JSON of a DDL, or the reason and bytes of an unreadable record.
 */
import { ByteReader, type ByteWriter } from "../base/bytes.ts";
import type { Row } from "../model/row.ts";

export interface Origin {
  /** The record's sequence number. */
  readonly sequence: string;
  /** The line of the file that it was read from, or 0. */
  readonly line: number;
  /** Its place in an aggregate, from 1, or 0. */
  readonly part: number;
}

export interface Fields {
  readonly first: Row | undefined;
  readonly second: Row | undefined;
}

export function writeBody(out: ByteWriter, first: Row | undefined, second: Row | undefined, origin: Origin): void {
  writeField(out, first);
  writeField(out, second);
  out.varint(origin.line);
  out.varint(origin.part);
  out.varint(origin.sequence.length);
  out.text(origin.sequence);
}

export function readFields(reader: ByteReader): Fields {
  return { first: readField(reader), second: readField(reader) };
}

export function readOrigin(bytes: Buffer, offset: number): Origin {
  const reader = new ByteReader(bytes, offset);
  readFields(reader);
  const line = reader.varint();
  const part = reader.varint();
  const start = reader.skip(reader.varint());
  return { sequence: bytes.toString("latin1", start, reader.offset), line, part };
}

export function fieldOf(bytes: Buffer): Row {
  return { bytes, start: 0, end: bytes.length };
}

export function bytesOf(field: Row | undefined): Buffer {
  return field ? field.bytes.subarray(field.start, field.end) : Buffer.alloc(0);
}

export function writeField(out: ByteWriter, field: Row | undefined): void {
  out.varint(field ? field.end - field.start + 1 : 0);
  if (field) out.range(field.bytes, field.start, field.end);
}

export function readField(reader: ByteReader): Row | undefined {
  const size = reader.varint();
  if (size === 0) return undefined;
  const start = reader.skip(size - 1);
  return { bytes: reader.bytes, start, end: reader.offset };
}
