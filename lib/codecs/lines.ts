import type { ByteWriter } from "../base/bytes.ts";
import type { RowEvent, Transaction } from "../schema/events.ts";

/** Turns the rows of one table version into the lines of a text file. */
export interface LineEncoder {
  /** What each file starts with. */
  readonly header?: Buffer;
  /** Appends whole lines. After a `Refusal`, the caller winds `out` back. */
  row(event: RowEvent, seq: number, out: ByteWriter): void;
}

let lastTransaction: Transaction | undefined;
let lastDigits = "";

/** Printing a bigint is slow, and a transaction's rows come together. */
export function commitTsText(transaction: Transaction): string {
  if (transaction !== lastTransaction) {
    lastTransaction = transaction;
    lastDigits = String(transaction.commitTs);
  }
  return lastDigits;
}
