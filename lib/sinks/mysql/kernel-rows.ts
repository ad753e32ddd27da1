/**
 * Rows that the row kernel projects. It writes a line for each:
 *
 *     form's number (4) | transaction's traits (1) | commit-ts (8) | an update's old row | the row
 */
import { ByteReader } from "../../base/bytes.ts";
import { wordsOf } from "../../base/words.ts";
import { COMMIT_TS_BYTES, OLD_PACKED, OLD_ROW_LENGTH, TRAITS } from "../../codecs/field-styles.ts";
import { forEachKind, type LineTemplate, NO_TEXT, packedTemplate } from "../../codecs/lines.ts";
import { readRow } from "../../model/row-bytes.ts";
import type { RowEvent, TableVersion, Transaction } from "../../schema/events.ts";
import { Trait, transactionWith } from "../../transform/deferred/backlog.ts";
import type { LineWriter } from "../../transform/deferred/express.ts";

const [TRAITS_AT, COMMIT_TS_AT, HEAD_BYTES] = [4, 5, 13];

type Form = Pick<RowEvent, "kind" | "table">;

/** The rows that `take` is given are only lent. */
export function kernelRows(take: (event: RowEvent) => void): LineWriter {
  const forms: Form[] = [];

  function templateOf(table: TableVersion): LineTemplate {
    const opening = (kind: Form["kind"]) => {
      const head = Buffer.alloc(TRAITS_AT);
      head.writeUInt32LE(forms.push({ kind, table }) - 1);
      return head;
    };
    const openings = { insert: opening("insert"), update: opening("update"), delete: opening("delete") };
    return packedTemplate(table, { openings, closings: forEachKind(NO_TEXT) }, [
      // A line does not say which rows are halves, and a replica must have them joined.
      { style: TRAITS, number: Trait.halves },
      { style: COMMIT_TS_BYTES },
      { style: OLD_ROW_LENGTH },
      ...table.columns.map((_, cell) => ({ style: OLD_PACKED, cell })),
    ]);
  }

  function read(lines: Buffer): void {
    const [reader, words] = [new ByteReader(lines), wordsOf(lines)];
    for (let transaction: Transaction | undefined; reader.offset < lines.length; ) {
      const start = reader.skip(HEAD_BYTES);
      const { kind, table } = forms[words.getUint32(start, true)] as Form;
      const commitTs = words.getBigUint64(start + COMMIT_TS_AT, true);
      if (commitTs !== transaction?.commitTs)
        transaction = transactionWith(commitTs, words.getUint8(start + TRAITS_AT));
      const oldRow = readRow(reader);
      const row = readRow(reader);
      const before = kind === "delete" ? row : oldRow;
      take({
        kind,
        table,
        transaction,
        before,
        after: kind === "delete" ? undefined : row,
        partial: false,
        split: false,
      });
    }
  }

  return { mixesTables: true, templateOf, roomFor: () => Infinity, lines: (_, { bytes }) => read(bytes) };
}
