import type { ByteWriter } from "../../base/bytes.ts";
import { ABSENT, Cells, LITERAL, NULL, type Row } from "../../model/row.ts";
import type { RowEvent, TableVersion, Transaction } from "../../schema/events.ts";
import type { Column } from "../../schema/table.ts";
import type { RowEncoder } from "../codec.ts";
import { jsonKey, writeJsonCell } from "../json.ts";
import {
  closing,
  envelopeSchema,
  OPENING,
  type Schema,
  schemaName,
  sourceSchema,
  sourceStart,
  sourceTimes,
  struct,
} from "./connect.ts";
import { defaultOf, type Wire, wireOf } from "./fields.ts";
import type { DebeziumOptions } from "./options.ts";

const COMMA = 0x2c;
const OPERATIONS = { insert: "c", update: "u", delete: "d" } as const;

interface Field extends Wire {
  readonly cell: number;
  readonly key: Buffer;
  /** Of a column of unknown type, with no schema to contradict: a number stays a number. */
  readonly keepsLiterals: boolean;
}

/** Gives what follows the payload, by whether every required column had a value. */
type Closing = (complete: boolean) => Buffer;

const cells = new Cells();

export class DebeziumRowEncoder implements RowEncoder {
  private readonly outputOldValue: boolean;
  private readonly fields: readonly Field[];
  private readonly keyFields: readonly Field[];
  private readonly start: Buffer;
  /** From the end of `source` up to the value of `before`, by `op`. */
  private readonly middles: Record<"c" | "u" | "d" | "r", Buffer>;
  private readonly closeKey: Closing;
  private readonly closeValue: Closing;
  private readonly closeClaim: Closing;
  private transaction: Transaction | undefined;
  private times = Buffer.alloc(0);

  constructor({ table, columns, keyCells }: TableVersion, options: DebeziumOptions, nowMs: number) {
    const prefix = schemaName(options.clusterId, table.database, table.name);
    const middle = (op: string) => Buffer.from(`},"ts_ms":${nowMs},"transaction":null,"op":"${op}",`);
    const envelope = (source: Schema) => (fields: Schema[]) => {
      const images = ["before", "after"].map((field) => ({
        ...struct(`${prefix}.Value`, fields),
        optional: true,
        field,
      }));
      return envelopeSchema(prefix, images, source);
    };
    this.outputOldValue = options.outputOldValue;
    this.fields = columns.map((column, cell) => fieldOf(column, cell, options));
    this.keyFields = this.fields.filter(({ cell }) => keyCells.includes(cell));
    this.start = Buffer.from(OPENING + sourceStart(options, table.database, table.name));
    this.middles = { c: middle("c"), u: middle("u"), d: middle("d"), r: middle("r") };
    this.closeKey = closings(this.keyFields, options, (fields) => struct(`${prefix}.Key`, fields));
    this.closeValue = closings(this.fields, options, envelope(sourceSchema(options)));
    this.closeClaim = closings(
      this.keyFields,
      options,
      envelope(sourceSchema(options, { claim_check_location: "string" })),
    );
  }

  key({ before, after }: RowEvent, out: ByteWriter): void {
    out.text(OPENING);
    out.append(this.closeKey(writeImage(out, this.keyFields, after ?? before)));
  }

  value(event: RowEvent, seq: number, out: ByteWriter): void {
    this.openSource(event, seq, out);
    out.append(this.closeValue(this.finishPayload(event, this.fields, out)));
  }

  claimCheck(event: RowEvent, seq: number, location: string, out: ByteWriter): void {
    this.openSource(event, seq, out);
    out.text(`,"claim_check_location":${JSON.stringify(location)}`);
    out.append(this.closeClaim(this.finishPayload(event, this.keyFields, out)));
  }

  private openSource({ transaction }: RowEvent, seq: number, out: ByteWriter): void {
    if (transaction !== this.transaction) {
      this.transaction = transaction;
      this.times = Buffer.from(sourceTimes(transaction.commitTs, transaction.snapshot));
    }
    out.append(this.start);
    out.append(this.times);
    out.text(String(seq));
  }

  private finishPayload(
    { kind, transaction, before, after }: RowEvent,
    fields: readonly Field[],
    out: ByteWriter,
  ): boolean {
    out.append(this.middles[kind === "insert" && transaction.snapshot ? "r" : OPERATIONS[kind]]);
    let complete = true;
    if (kind !== "update" || this.outputOldValue) {
      out.text('"before":');
      complete = writeImage(out, fields, before);
      out.byte(COMMA);
    }
    out.text('"after":');
    complete = writeImage(out, fields, after) && complete;
    out.text("}");
    return complete;
  }
}

function fieldOf(column: Column, cell: number, options: DebeziumOptions): Field {
  const { name, type, nullable } = column;
  const wire = wireOf(column, options);
  const schema: Schema = {
    ...wire.schema,
    optional: nullable,
    default: defaultOf(column, wire),
    field: name,
    ...(options.tidbExtension && { tidb_type: type.unsigned ? `${type.name} unsigned` : type.name }),
  };
  const keepsLiterals = type.name === "unknown" && !options.includeSchema;
  return { schema, form: wire.form, cell, key: jsonKey(name), keepsLiterals };
}

/**
 * Kafka Connect refuses a message that lacks a required value, or makes one up from the default. So where a producer
 * has left out such a column, the message declares every column optional.
 */
function closings(fields: readonly Field[], options: DebeziumOptions, wrap: (fields: Schema[]) => Schema): Closing {
  const made: (Buffer | undefined)[] = [];
  const schemas = (complete: boolean) =>
    fields.map(({ schema }) => (complete ? schema : { ...schema, optional: true, default: undefined }));
  return (complete) => (made[Number(complete)] ??= Buffer.from(closing(wrap(schemas(complete)), options)));
}

/** Leaves out absent cells. Returns whether the image fits the table's own schema. */
function writeImage(out: ByteWriter, fields: readonly Field[], row: Row | undefined): boolean {
  if (!row) {
    out.text("null");
    return true;
  }
  cells.load(row);
  out.text("{");
  const first = out.length;
  let complete = true;
  for (const { cell, key, form, schema, keepsLiterals } of fields) {
    const tag = cells.tag(cell);
    if (tag === ABSENT || (tag === NULL && !schema.optional)) complete = false;
    if (tag === ABSENT) continue;
    if (out.length > first) out.byte(COMMA);
    out.range(key, 0, key.length);
    if (tag === NULL) out.text("null");
    else if (form === "bare" || (keepsLiterals && tag === LITERAL))
      out.range(cells.bytes, cells.start(cell), cells.end(cell));
    else if (form === "string") writeJsonCell(out, cells, cell);
    else out.text(form(cells.value(cell) as string));
  }
  out.text("}");
  return complete;
}
