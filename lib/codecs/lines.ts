import { ByteWriter } from "../base/bytes.ts";
import type { RowEvent, TableVersion, Transaction } from "../schema/events.ts";
import { PACKED, ROW_LENGTH } from "./field-styles.ts";

/** Turns the rows of one table version into the lines of a text file. */
export interface LineEncoder {
  /** What each file starts with. */
  readonly header?: Buffer;
  /** Appends whole lines. After a `Refusal`, the caller winds `out` back. */
  row(event: RowEvent, seq: number, out: ByteWriter): void;
}

type ForEachKind = Readonly<Record<RowEvent["kind"], Buffer>>;

/** All that a sink keeps of a row, in text or not. CSV's strings stand in double quotes. A delimiter goes before each field. */
export interface LineTemplate {
  readonly openings: ForEachKind;
  readonly fields: readonly TemplateField[];
  readonly closings: ForEachKind;
  readonly delimiter: Buffer;
  readonly nullMarker: Buffer;
}

/** field-styles.ts says what each style does with these. */
export interface TemplateField {
  readonly style: number;
  readonly cell?: number;
  readonly text?: Buffer;
  readonly number?: number;
  /** Of a `FIXED_TEXT` that is long enough to be worth a `ByteWriter.repeat`. */
  readonly isRepeated?: boolean;
}

export const NO_TEXT: Buffer = Buffer.alloc(0);

export function forEachKind(text: Buffer): ForEachKind {
  return { insert: text, update: text, delete: text };
}

/** For lines that end in a row as `writeRow` writes it, after the `leading` fields. */
export function packedTemplate(
  { columns }: TableVersion,
  frame: Pick<LineTemplate, "openings" | "closings">,
  leading: readonly TemplateField[] = [],
): LineTemplate {
  const cells = columns.map((_, cell) => ({ style: PACKED, cell }));
  const fields = [...leading, { style: ROW_LENGTH }, ...cells];
  return { ...frame, fields, delimiter: NO_TEXT, nullMarker: NO_TEXT };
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
