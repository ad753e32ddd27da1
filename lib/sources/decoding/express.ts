/** Hands a batch to the kernel a block at a time, for the messages that it has recipes for. */
import type { Shape } from "../../model/change.ts";
import type { RecordBatch } from "../../stores/record-batch.ts";
import type { Scanner } from "../json/scanner.ts";

/** It stays in the processor's cache. A larger message is a block by itself. */
const BLOCK_BYTES = 64 * 1024;
/** `Message` in assembly/records/body.ts. */
const MESSAGE_BYTES = 32;
const ENTRY_BYTES = 64;

/** Rows as the log stores them. Their bytes last until the kernel is called again. */
export interface LoggedRows {
  readonly entries: Uint8Array;
  readonly bodies: Uint8Array;
  /** By the numbers in the entries. */
  readonly shapes: readonly Shape[];
}

/** No other batch may be given to the thread's kernel meanwhile. */
export class ExpressBatch {
  /** The message after those that were last logged. */
  next = 0;
  private readonly scanner: Scanner;
  private readonly batch: RecordBatch;
  private readonly isAggregate: boolean;
  /** The messages that the kernel holds. */
  private from = 0;
  private to = 0;

  /** Its bytes must be UTF-8, and its arrivals must never fall. */
  constructor(scanner: Scanner, batch: RecordBatch, isAggregate: boolean) {
    this.scanner = scanner;
    this.batch = batch;
    this.isAggregate = isAggregate;
  }

  /** Whether the last call took all that it was given. */
  get isThrough(): boolean {
    return this.next === this.to && this.to > this.from;
  }

  /** Goes on from message `first` to the end of its block, or to a message that is not for the kernel. */
  log(first: number, templates: number, shapes: readonly Shape[]): LoggedRows {
    const { kernel, bytes } = this.scanner;
    if (first >= this.to) this.load(first);
    const { from, to } = this;
    try {
      kernel.logMessages(templates, first - from, to - from, this.isAggregate ? from + 1 : 0);
    } catch {
      // The message's plan will meet the same refusal, or our own fault, and log it. The zero that the kernel has left
      // after the message fits no template, so at worst it sends the next one to its plan too.
    }
    this.next = from + kernel.nextMessage.value;
    const entries = bytes.subarray(kernel.ENTRIES.value, kernel.ENTRIES.value + kernel.entryCount.value * ENTRY_BYTES);
    return { entries, bodies: bytes.subarray(kernel.BODIES.value, kernel.bodiesEnd.value), shapes };
  }

  private load(from: number): void {
    const { kernel, bytes, view } = this.scanner;
    const { starts, ends, lines, sequences, arrivalsMs } = this.batch;
    const first = starts[from] as number;
    const isSmall = (ends[from] as number) - first <= kernel.MAX_BLOCK_BYTES.value;
    const limit = isSmall ? Math.min(starts.length, from + kernel.MAX_MESSAGES.value) : from;
    const shift = kernel.BLOCK.value - first;
    let to = from;
    let digits = kernel.SEQUENCES.value;
    for (
      let at = kernel.MESSAGES.value;
      to < limit && (to === from || (ends[to] as number) - first <= BLOCK_BYTES);
      to++, at += MESSAGE_BYTES
    ) {
      const sequence = sequences[to] as string | number;
      const sequenceBytes = typeof sequence === "string" ? bytes.write(sequence, digits, "latin1") : -1;
      view.setFloat64(at, arrivalsMs[to] as number, true);
      view.setFloat64(at + 8, typeof sequence === "string" ? digits : sequence, true);
      view.setInt32(at + 16, sequenceBytes, true);
      view.setInt32(at + 20, (starts[to] as number) + shift, true);
      view.setInt32(at + 24, (ends[to] as number) + shift, true);
      view.setInt32(at + 28, lines[to] as number, true);
      digits += Math.max(sequenceBytes, 0);
    }
    if (to > from) this.batch.bytes.copy(bytes, first + shift, first, ends[to - 1]);
    this.from = from;
    this.to = to;
  }
}
