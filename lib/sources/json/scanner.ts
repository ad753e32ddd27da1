import { isUtf8 } from "node:buffer";
import { Refusal } from "../../base/errors.ts";
import { SPACE } from "../syntax.ts";
import { type Kernel, type Learner, startKernel } from "./kernel.ts";

/** Kinesis allows 10 MiB. */
export const MAX_RECORD_BYTES = 16 * 1024 * 1024;
/** Records are copied this much at a time, which stays in the processor's cache. */
const COPY_BYTES = 64 * 1024;
const LETTER_N = 0x6e;

/** Puts records where the kernel can scan them, and words its refusals. */
export class Scanner {
  readonly kernel: Kernel;
  /** All of the kernel's memory. */
  readonly bytes: Buffer;
  readonly words: Int32Array;
  readonly view: DataView;
  /** Of the current record, in `bytes`. */
  start = 0;
  end = 0;
  private readonly base: number;
  private source: Buffer = Buffer.alloc(0);
  private isText = false;
  /** The range of the source that has been copied, and not yet passed. */
  private copiedFrom = 0;
  private copiedTo = 0;
  /** From a place in that range to its copy. */
  private shift = 0;

  constructor(learner: Learner) {
    const { exports, memory } = startKernel({
      ...learner,
      malformed: (at) => this.malformed(at),
      tooDeep: () => refuse(`The record's JSON is nested more than ${this.kernel.MAX_DEPTH.value} levels deep.`),
      halfSurrogate: (at) => refuse(`The text at byte ${this.byteNumber(at)} holds half of a surrogate pair.`),
      outOfMemory: () => refuse("The record has too many different names."),
    });
    this.kernel = exports;
    this.bytes = Buffer.from(memory);
    this.words = new Int32Array(memory);
    this.view = new DataView(memory);
    this.base = this.kernel.RECORDS.value;
  }

  /** `isText` says that all of `source` is known to be UTF-8. */
  open(source: Buffer, isText: boolean): void {
    this.source = source;
    this.isText = isText;
    this.copiedTo = -1;
  }

  /** Makes a range of the source the current record, and returns where its value starts. */
  load(from: number, to: number): number {
    const { source, bytes } = this;
    if (to - from > MAX_RECORD_BYTES) refuse(`The record is over the limit of ${MAX_RECORD_BYTES / 2 ** 20} MiB.`);
    const isKnownText = this.isText && beginsCharacter(source, from) && beginsCharacter(source, to);
    if (!isKnownText && !isUtf8(source.subarray(from, to))) {
      refuse("The record is not UTF-8 text. Have the producer send uncompressed JSON.");
    }
    if (to > this.copiedTo || from < this.copiedFrom) {
      this.copiedTo = from + source.copy(bytes, this.base, from, Math.max(to, from + COPY_BYTES));
      this.shift = this.base - from;
    }
    this.copiedFrom = to;
    const start = from + this.shift;
    this.start = start;
    this.end = to + this.shift;
    // The kernel needs a zero after each record, which may take the place of the next one's first byte.
    if (from < to) bytes[start] = source[from] as number;
    bytes[this.end] = 0;
    const hasByteOrderMark = bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf;
    const first = hasByteOrderMark ? start + 3 : start;
    return (bytes[first] as number) > SPACE ? first : this.kernel.skipSpace(first);
  }

  /** Whether the record, whose value starts here, is empty or `null`. */
  isTombstone(start: number): boolean {
    if (this.bytes[start] !== LETTER_N) return start === this.end;
    return this.kernel.skipSpace(this.kernel.skipValue(start, 0)) === this.end;
  }

  /** Of a value that has been scanned. */
  isNull(at: number): boolean {
    return this.bytes[at] === LETTER_N;
  }

  /** For text that has been scanned, and in which numbers need not be exact. */
  parse(start: number, end: number): unknown {
    return JSON.parse(this.bytes.toString("utf8", start, end));
  }

  /** As people count it: from 1, in the current record. */
  byteNumber(at: number): number {
    return at - this.start + 1;
  }

  malformed(at: number): never {
    if (at >= this.end) refuse(`The record's JSON is cut short after ${this.end - this.start} bytes.`);
    refuse(`The record is not valid JSON at byte ${this.byteNumber(at)}.`);
  }
}

function refuse(reason: string): never {
  throw new Refusal(reason);
}

function beginsCharacter(text: Buffer, at: number): boolean {
  return at === text.length || ((text[at] as number) & 0xc0) !== 0x80;
}
