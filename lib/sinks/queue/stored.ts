/**
 * Finished messages in a stored round. Each is, in little-endian:
 *
 *     topic's place in the plan (4) | dispatch number (8) | key length (4) | value length (4) | key | value
 *
 * A batch is such messages end to end, folded: see folding.ts.
 */
import type { ByteWriter } from "../../base/bytes.ts";
import type { Part } from "../sink.ts";

export const FORMAT = 2;
export const FOLDED_SINCE = 2;
const HEADER_BYTES = 20;

export interface QueuePlan {
  readonly format: number;
  readonly topics: readonly string[];
  /** Oversized messages, to be in their storage before anything points at them. */
  readonly claims: readonly Claim[];
  /** Each is acknowledged whole before the next is sent. */
  readonly batches: readonly Batch[];
}

/** The first of a plan's claims, batches and messages in that batch that is not acknowledged. */
export interface QueueMark {
  readonly claim: number;
  readonly batch: number;
  readonly message: number;
}

export interface Claim {
  readonly storage: string;
  readonly key: string;
  readonly part: Part;
}

export interface Batch {
  readonly to: "dispatched" | "first-partition" | "all-partitions";
  readonly part: Part;
}

export interface StoredMessage {
  readonly topic: number;
  readonly number: bigint;
  readonly key: Buffer | undefined;
  readonly value: Buffer;
}

/** Returns where the message starts. Its key and value are written next. */
export function beginMessage(out: ByteWriter): number {
  out.reserve(HEADER_BYTES);
  out.length += HEADER_BYTES;
  return out.length - HEADER_BYTES;
}

export function endMessage(
  { words }: ByteWriter,
  start: number,
  topic: number,
  number: bigint,
  keyBytes: number,
  valueBytes: number,
): void {
  words.setUint32(start, topic, true);
  words.setBigUint64(start + 4, number, true);
  words.setUint32(start + 12, keyBytes, true);
  words.setUint32(start + 16, valueBytes, true);
}

export function readMessages(bytes: Buffer): StoredMessage[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const messages: StoredMessage[] = [];
  for (let at = 0; at < bytes.length; ) {
    const keyEnd = at + HEADER_BYTES + view.getUint32(at + 12, true);
    const end = keyEnd + view.getUint32(at + 16, true);
    const key = keyEnd > at + HEADER_BYTES ? bytes.subarray(at + HEADER_BYTES, keyEnd) : undefined;
    messages.push({
      topic: view.getUint32(at, true),
      number: view.getBigUint64(at + 4, true),
      key,
      value: bytes.subarray(keyEnd, end),
    });
    at = end;
  }
  return messages;
}
