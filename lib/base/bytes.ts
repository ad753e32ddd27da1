import { copyWords, type Snippet } from "./words.ts";

/** Below this length a loop beats the cost of calling into Node. */
const SHORT_COPY = 48;

/** A growing buffer. Hot loops may `reserve`, write into `bytes` directly, and then move `length`. */
export class ByteWriter {
  bytes: Buffer;
  length = 0;
  private knownWords: DataView | undefined;

  constructor(capacity = 1024) {
    this.bytes = Buffer.allocUnsafe(capacity);
  }

  /** A view of `bytes`. */
  get words(): DataView {
    this.knownWords ??= new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
    return this.knownWords;
  }

  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.grow(count);
  }

  private grow(count: number): void {
    const larger = Buffer.allocUnsafe(Math.max(this.length + count, this.bytes.length * 2));
    this.bytes.copy(larger, 0, 0, this.length);
    this.bytes = larger;
    this.knownWords = undefined;
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  /** An unsigned 32-bit integer, seven bits to a byte, lowest first. */
  varint(value: number): void {
    this.reserve(5);
    this.length = writeVarint(this.bytes, this.length, value);
  }

  range(source: Uint8Array, start: number, end: number): void {
    this.reserve(end - start);
    this.length = copyRange(source, start, end, this.bytes, this.length);
  }

  /** Quicker than `range`, where a view of the source is at hand. */
  copy(source: DataView, start: number, end: number): void {
    this.reserve(end - start);
    this.length = copyWords(source, start, end, this.words, this.length);
  }

  put(snippet: Snippet): void {
    this.reserve(snippet.room);
    this.length = snippet.writeTo(this.bytes, this.words, this.length);
  }

  append(source: Uint8Array): void {
    this.reserve(source.length);
    this.bytes.set(source, this.length);
    this.length += source.length;
  }

  /** For text that comes again and again as the same object, which never changes. A subclass may keep it only once. */
  repeat(text: Uint8Array): void {
    this.append(text);
  }

  text(value: string): void {
    this.reserve(value.length * 3);
    this.length = writeText(this.bytes, this.length, value);
  }

  /** What has been written so far, without a copy. */
  view(): Buffer {
    return this.bytes.subarray(0, this.length);
  }
}

/** Reads what a `ByteWriter` wrote. Running past the end throws a RangeError. */
export class ByteReader {
  readonly bytes: Buffer;
  offset: number;

  constructor(bytes: Buffer, offset = 0) {
    this.bytes = bytes;
    this.offset = offset;
  }

  byte(): number {
    return this.bytes[this.skip(1)] as number;
  }

  varint(): number {
    let value = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.byte();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value >>> 0;
    }
    throw new RangeError("A stored length is malformed.");
  }

  /** Steps over `count` bytes and returns where they start. */
  skip(count: number): number {
    const start = this.offset;
    if (start + count > this.bytes.length) throw new RangeError("Stored data ends early.");
    this.offset += count;
    return start;
  }
}

// These three return the offset after what they wrote. The caller has made room.

export function writeVarint(target: Uint8Array, offset: number, value: number): number {
  let at = offset;
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) target[at++] = (rest & 0x7f) | 0x80;
  target[at] = rest;
  return at + 1;
}

export function copyRange(source: Uint8Array, start: number, end: number, target: Uint8Array, offset: number): number {
  if (end - start > SHORT_COPY) {
    target.set(new Uint8Array(source.buffer, source.byteOffset + start, end - start), offset);
    return offset + end - start;
  }
  let at = offset;
  for (let from = start; from < end; from++) target[at++] = source[from] as number;
  return at;
}

export function writeText(target: Buffer, offset: number, text: string): number {
  if (text.length > SHORT_COPY) return offset + target.write(text, offset);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code >= 0x80) return offset + target.write(text, offset);
    target[offset + index] = code;
  }
  return offset + text.length;
}

export function sameBytes(a: Uint8Array, aStart: number, b: Uint8Array, bStart: number, length: number): boolean {
  for (let index = 0; index < length; index++) if (a[aStart + index] !== b[bStart + index]) return false;
  return true;
}

/** Without a copy. What has come from another thread is no longer a `Buffer`. */
export function bufferOver({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}
