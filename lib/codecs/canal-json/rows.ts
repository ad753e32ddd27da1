import type { ByteWriter } from "../../base/bytes.ts";
import { Snippet } from "../../base/words.ts";
import { tsoMs } from "../../model/position.ts";
import { ABSENT, Cells, NULL, type Row } from "../../model/row.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import type { RowEncoder } from "../codec.ts";
import { JsonKey, writeJsonCell } from "../json.ts";
import { commitTsText, type LineTemplate, TransactionText } from "../lines.ts";
import type { CanalJsonOptions } from "./options.ts";
import { canalTemplate } from "./template.ts";
import { labelNumbering, mysqlTypeOf, sqlTypeOf, type Widening, wideningOf } from "./types.ts";

const IMAGE_START = new Snippet("[{");
const IMAGE_END = new Snippet("}]");
const DATA = new Snippet(',"data":');
const NO_OLD_AND_DATA = new Snippet('null,"data":');
const CLOSE_BRACE = 0x7d;

interface Field {
  readonly cell: number;
  readonly key: JsonKey;
  readonly sqlType: number;
  readonly mysqlType: string;
  readonly widening: Widening | undefined;
  readonly numbering: ((text: string) => string) | undefined;
}

/** The columns that a message shows: all of them, or just the row key. */
interface Shown {
  readonly fields: readonly Field[];
  readonly unsigned: readonly Field[];
  /** From `ts` up to the value of `old`, for each combination of widened columns met so far. */
  readonly middles: Map<string, Buffer>;
  /** The same, where none is widened. */
  usualMiddle: Buffer | undefined;
}

const MAX_MIDDLES = 64;

const commitMs = new TransactionText(({ commitTs }) => String(tsoMs(commitTs)));
const extension = new TransactionText(({ commitTs }) => `,"_tidb":{"commitTs":${commitTs}}`);
const image = new Cells();
const oldImage = new Cells();

export class CanalRowEncoder implements RowEncoder {
  private readonly options: CanalJsonOptions;
  private readonly nowMs: number;
  /** Everything up to the value of `es`. */
  private readonly starts: Record<RowEvent["kind"], Buffer>;
  private readonly whole: Shown;
  private readonly keyOnly: Shown;

  constructor({ table, columns, keyCells }: TableVersion, options: CanalJsonOptions, nowMs: number) {
    const pkNames = columns.map(({ name }) => name).filter((name) => table.primaryKey.includes(name));
    const start = (type: string) => {
      const head = JSON.stringify({ id: 0, database: table.database, table: table.name, pkNames, isDdl: false, type });
      return Buffer.from(`${head.slice(0, -1)},"es":`);
    };
    const fields = columns.map((column, cell) => ({
      cell,
      key: new JsonKey(column.name),
      sqlType: sqlTypeOf(column.type),
      mysqlType: JSON.stringify(mysqlTypeOf(column.type, options.fullTypeText)),
      widening: wideningOf(column.type),
      numbering: labelNumbering(column),
    }));
    this.options = options;
    this.nowMs = nowMs;
    this.starts = { insert: start("INSERT"), update: start("UPDATE"), delete: start("DELETE") };
    this.whole = showing(fields);
    this.keyOnly = showing(fields.filter(({ cell }) => keyCells.includes(cell)));
  }

  value(event: RowEvent, seq: number, out: ByteWriter): void {
    // Without a key, only the whole row says which one was deleted.
    const cut = event.kind === "delete" && this.options.deleteOnlyKey && this.keyOnly.fields.length > 0;
    this.message(event, cut ? this.keyOnly : this.whole, out);
    if (this.options.tidbExtension) extension.write(event.transaction, out);
    this.end(seq, out);
  }

  claimCheck(event: RowEvent, seq: number, location: string, out: ByteWriter): void {
    this.message(event, this.keyOnly, out);
    const commitTs = commitTsText(event.transaction);
    out.text(`,"_tidb":{"commitTs":${commitTs},"claimCheckLocation":${JSON.stringify(location)}}`);
    this.end(seq, out);
  }

  template(): LineTemplate | undefined {
    const { fields } = this.whole;
    return canalTemplate(
      this.options,
      this.starts,
      this.middleText(fields, () => false),
      fields,
    );
  }

  private message({ kind, transaction, before, after }: RowEvent, shown: Shown, out: ByteWriter): void {
    image.load((after ?? before) as Row);
    const { starts } = this;
    out.repeat(kind === "insert" ? starts.insert : kind === "update" ? starts.update : starts.delete);
    commitMs.write(transaction, out);
    out.repeat(this.middle(shown));
    const old = kind === "update" ? before : undefined;
    if (old) writeImage(out, shown.fields, oldImage.load(old), this.options.onlyUpdatedColumns ? image : undefined);
    out.put(old ? DATA : NO_OLD_AND_DATA);
    writeImage(out, shown.fields, image, undefined);
  }

  private end(seq: number, out: ByteWriter): void {
    if (this.options.includeSeq) out.text(`,"_seq":${seq}`);
    out.byte(CLOSE_BRACE);
  }

  private middle(shown: Shown): Buffer {
    if (shown.unsigned.some(isWidened)) return this.middleFor(shown);
    shown.usualMiddle ??= this.middleFor(shown);
    return shown.usualMiddle;
  }

  private middleFor({ fields, unsigned, middles }: Shown): Buffer {
    let widened = "";
    for (const field of unsigned) if (isWidened(field)) widened += `${field.cell},`;
    let middle = middles.get(widened);
    if (!middle) {
      middle = this.middleText(fields, isWidened);
      if (middles.size < MAX_MIDDLES) middles.set(widened, middle);
    }
    return middle;
  }

  private middleText(fields: readonly Field[], isWide: (field: Field) => boolean): Buffer {
    const sqlTypes = fields.map((field) => `${field.key.text}${(isWide(field) ? field.widening : field)?.sqlType}`);
    const mysqlTypes = fields.map((field) => `${field.key.text}${field.mysqlType}`);
    return Buffer.from(`,"ts":${this.nowMs},"sql":"","sqlType":{${sqlTypes}},"mysqlType":{${mysqlTypes}},"old":`);
  }
}

function showing(fields: readonly Field[]): Shown {
  return { fields, unsigned: fields.filter((field) => field.widening), middles: new Map(), usualMiddle: undefined };
}

function isWidened({ cell, widening }: Field): boolean {
  if (!widening) return false;
  const { signedMax } = widening;
  const start = image.start(cell);
  const end = image.end(cell);
  return (end - start - signedMax.length || image.bytes.compare(signedMax, 0, signedMax.length, start, end)) > 0;
}

/** Leaves out absent cells, and those that are the same in `unchangedIn`. */
function writeImage(out: ByteWriter, fields: readonly Field[], cells: Cells, unchangedIn: Cells | undefined): void {
  out.put(IMAGE_START);
  const first = out.length;
  for (let at = 0; at < fields.length; at++) {
    const { cell, key, numbering } = fields[at] as Field;
    const tag = cells.tag(cell);
    if (tag === ABSENT || unchangedIn?.equals(cell, cells)) continue;
    key.write(out, first);
    if (numbering && tag !== NULL) out.text(`"${numbering(cells.value(cell) as string)}"`);
    else writeJsonCell(out, cells, cell);
  }
  out.put(IMAGE_END);
}
