import type { ByteWriter } from "../base/bytes.ts";
import type { DdlEvent, LoadEvent, RowEvent, TableVersion } from "../schema/events.ts";
import type { LineTemplate } from "./lines.ts";

/** A JSON protocol that files and queues share. One is made for each round, with that round's clock reading. */
export interface MessageCodec {
  /** Does the per-table work once. */
  forTable(table: TableVersion): RowEncoder;
  /** `undefined` where the protocol has no message for this DDL. */
  ddl(event: DdlEvent): Message | undefined;
  /** `undefined` unless watermarks are turned on. A load's boundary is one more member, so that any consumer copes. */
  watermark(checkpointTs: bigint, load?: LoadEvent): Message | undefined;
}

/** Each method appends one line of JSON, without a terminator. After a `Refusal`, the caller winds `out` back. */
export interface RowEncoder {
  /** Left out by protocols whose messages have no key. */
  key?(event: RowEvent, out: ByteWriter): void;
  value(event: RowEvent, seq: number, out: ByteWriter): void;
  /** What `value` writes, for the kernel, with no closings. Only for messages without a key, and only for some. */
  template?(): LineTemplate | undefined;
  /** The value cut down to the row key, pointing at where the whole message is kept. */
  claimCheck(event: RowEvent, seq: number, location: string, out: ByteWriter): void;
}

export interface Message {
  readonly key?: string;
  readonly value: string;
}
