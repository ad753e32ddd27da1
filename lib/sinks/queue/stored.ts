/**
 * Finished messages in a stored round. Each is, in little-endian:
 *
 *     topic's place in the plan (4) | dispatch number (8) | key length (4) | value length (4) | key | value
 */
import type { ByteWriter } from "../../base/bytes.ts";
import type { Part } from "../sink.ts";

export const FORMAT = 1;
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

type Write = (out: ByteWriter) => void;

/** Returns the size of key and value together. After a throw, nothing has been written. */
export function writeMessage(
  out: ByteWriter,
  topic: number,
  number: bigint,
  key: Write | undefined,
  value: Write,
): number {
  const start = out.length;
  out.reserve(HEADER_BYTES);
  out.length += HEADER_BYTES;
  try {
    key?.(out);
    const keyEnd = out.length;
    value(out);
    out.bytes.writeUInt32LE(topic, start);
    out.bytes.writeBigUInt64LE(number, start + 4);
    out.bytes.writeUInt32LE(keyEnd - start - HEADER_BYTES, start + 12);
    out.bytes.writeUInt32LE(out.length - keyEnd, start + 16);
    return out.length - start - HEADER_BYTES;
  } catch (error) {
    out.length = start;
    throw error;
  }
}

export function readMessages(bytes: Buffer): StoredMessage[] {
  const messages: StoredMessage[] = [];
  for (let at = 0; at < bytes.length; ) {
    const keyEnd = at + HEADER_BYTES + bytes.readUInt32LE(at + 12);
    const end = keyEnd + bytes.readUInt32LE(at + 16);
    const key = keyEnd > at + HEADER_BYTES ? bytes.subarray(at + HEADER_BYTES, keyEnd) : undefined;
    messages.push({
      topic: bytes.readUInt32LE(at),
      number: bytes.readBigUInt64LE(at + 4),
      key,
      value: bytes.subarray(keyEnd, end),
    });
    at = end;
  }
  return messages;
}
