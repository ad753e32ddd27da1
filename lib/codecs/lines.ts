import { ByteWriter } from "../base/bytes.ts";
import type { RowEvent, Transaction } from "../schema/events.ts";

/** Turns the rows of one table version into the lines of a text file. */
export interface LineEncoder {
  /** What each file starts with. */
  readonly header?: Buffer;
  /** Appends whole lines. After a `Refusal`, the caller winds `out` back. */
  row(event: RowEvent, seq: number, out: ByteWriter): void;
}

/** A CSV line, whose strings stand in double quotes. A delimiter goes before each field. */
export interface LineTemplate {
  readonly openings: Readonly<Record<RowEvent["kind"], Buffer>>;
  /** See csv/styles.ts. */
  readonly fields: readonly { readonly style: number; readonly cell?: number }[];
  readonly delimiter: Buffer;
  readonly nullMarker: Buffer;
  readonly terminator: Buffer;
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

/** Text that is the same for all of a transaction's rows, and is made once for them. */
export class TransactionText {
  private readonly make: (transaction: Transaction) => string;
  private readonly text = new ByteWriter();
  private transaction: Transaction | undefined;

  constructor(make: (transaction: Transaction) => string) {
    this.make = make;
  }

  write(transaction: Transaction, out: ByteWriter): void {
    const { text } = this;
    if (transaction !== this.transaction) {
      this.transaction = transaction;
      text.length = 0;
      text.text(this.make(transaction));
    }
    out.copy(text.words, 0, text.length);
  }
}
