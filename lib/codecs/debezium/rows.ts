import type { ByteWriter } from "../../base/bytes.ts";
import { Snippet } from "../../base/words.ts";
import { ABSENT, Cells, LITERAL, NULL, type Row } from "../../model/row.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import type { Column } from "../../schema/table.ts";
import type { RowEncoder } from "../codec.ts";
import { JSON_NULL, JsonKey, writeJsonCell } from "../json.ts";
import { TransactionText } from "../lines.ts";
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
import { writeInteger } from "./direct.ts";
import { defaultOf, type Wire, wireOf } from "./fields.ts";
import type { DebeziumOptions } from "./options.ts";

const COMMA = 0x2c;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
const BEFORE = new Snippet('"before":');
const AFTER = new Snippet('"after":');

interface Field extends Wire {
  readonly cell: number;
  readonly key: JsonKey;
  readonly required: boolean;
  /** Of a column of unknown type, with no schema to contradict: a number stays a number. */
  readonly keepsLiterals: boolean;
}

/** Gives what follows the payload, by whether every required column had a value. */
type Closing = (complete: boolean) => Buffer;

const cells = new Cells();
const times = new TransactionText(({ commitTs, snapshot }) => sourceTimes(commitTs, snapshot));

export class DebeziumRowEncoder implements RowEncoder {
  private readonly outputOldValue: boolean;
  private readonly fields: readonly Field[];
  private readonly keyFields: readonly Field[];
  private readonly start: Buffer;
  /** From the end of `source` up to the value of `before`, by `op`. */
  private readonly middles: Record<"c" | "u" | "d" | "r", Snippet>;
  private readonly closeKey: Closing;
  private readonly closeValue: Closing;
  private readonly closeClaim: Closing;

  constructor({ table, columns, keyCells }: TableVersion, options: DebeziumOptions, nowMs: number) {
    const prefix = schemaName(options.clusterId, table.database, table.name);
    const middle = (op: string) => new Snippet(`},"ts_ms":${nowMs},"transaction":null,"op":"${op}",`);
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
    out.repeat(this.closeKey(writeImage(out, this.keyFields, after ?? before)));
  }

  value(event: RowEvent, seq: number, out: ByteWriter): void {
    this.openSource(event, seq, out);
    out.repeat(this.closeValue(this.finishPayload(event, this.fields, out)));
  }

  claimCheck(event: RowEvent, seq: number, location: string, out: ByteWriter): void {
    this.openSource(event, seq, out);
    out.text(`,"claim_check_location":${JSON.stringify(location)}`);
    out.repeat(this.closeClaim(this.finishPayload(event, this.keyFields, out)));
  }

  private openSource({ transaction }: RowEvent, seq: number, out: ByteWriter): void {
    out.repeat(this.start);
    times.write(transaction, out);
    writeInteger(out, seq);
  }

  private finishPayload(
    { kind, transaction, before, after }: RowEvent,
    fields: readonly Field[],
    out: ByteWriter,
  ): boolean {
    const { c, u, d, r } = this.middles;
    out.put(kind === "update" ? u : kind === "delete" ? d : transaction.snapshot ? r : c);
    let complete = true;
    if (kind !== "update" || this.outputOldValue) {
      out.put(BEFORE);
      complete = writeImage(out, fields, before);
      out.byte(COMMA);
    }
    out.put(AFTER);
    complete = writeImage(out, fields, after) && complete;
    out.byte(CLOSE_BRACE);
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
  return {
    schema,
    form: wire.form,
    direct: wire.direct,
    cell,
    key: new JsonKey(name),
    required: !schema.optional,
    keepsLiterals,
  };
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
    out.put(JSON_NULL);
    return true;
  }
  cells.load(row);
  out.byte(OPEN_BRACE);
  const first = out.length;
  let complete = true;
  for (let at = 0; at < fields.length; at++) {
    const { cell, key, form, direct, required, keepsLiterals } = fields[at] as Field;
    const tag = cells.tag(cell);
    if (tag === ABSENT || (tag === NULL && required)) complete = false;
    if (tag === ABSENT) continue;
    key.write(out, first);
    if (tag === NULL) out.put(JSON_NULL);
    else if (form === "bare" || (keepsLiterals && tag === LITERAL))
      out.copy(cells.words, cells.start(cell), cells.end(cell));
    else if (form === "string") writeJsonCell(out, cells, cell);
    else if (!direct?.(cells.bytes, cells.start(cell), cells.end(cell), out))
      out.text(form(cells.value(cell) as string));
  }
  out.byte(CLOSE_BRACE);
  return complete;
}
