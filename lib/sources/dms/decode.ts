/** The JSON of AWS DMS's Kinesis target. */

import { Refusal } from "../../base/errors.ts";
import type { Change, LoadPart, Operation, Shape, ShapeColumn } from "../../model/change.ts";
import { Position } from "../../model/position.ts";
import { unixMsOf } from "../../model/temporal.ts";
import { internShape, loadMarker } from "../decoding/changes.ts";
import { fieldOf, isObject, meaningOf, requiredField, requiredText, textOf } from "../decoding/envelope.ts";
import { following, Pairing, Pairings, requiredImage, union } from "../decoding/pairs.ts";
import { NO_CHANGES, type Plan, type ProvenanceReader, withRecipe } from "../decoding/plan.ts";
import { DMS } from "../decoding/recipe-words.ts";
import { Field } from "../json/field.ts";
import type { Image } from "../json/images.ts";
import type { Envelope } from "../json/templates.ts";
import type { DecoderConfig, Decoding } from "../producer.ts";
import { definedColumns } from "./definition.ts";

const OPERATIONS: Record<string, Operation> = { insert: "insert", update: "update", delete: "delete", load: "insert" };
/** Whether the record can describe a table. DMS "drops" every table when a task starts, so no drop is believed. */
const CONTROL_OPERATIONS: Record<string, boolean> = {
  "create-table": true,
  "change-columns": true,
  "add-column": true,
  "drop-column": true,
  "rename-column": true,
  "column-type-change": true,
  "drop-table": false,
};
const RENAMED =
  "DMS has renamed a table, and its rows cannot follow it. Load it under its new name, and discard this record.";
const HOUSEKEEPING_PREFIX = "awsdms_";
/** A MySQL source's transaction id is the binlog's number times this, plus an offset. */
const BINLOG_RANGE = 2 ** 32;

export const decoding: Decoding = {
  members: {
    data: "images",
    metadata: {
      "record-type": "fixed",
      operation: "fixed",
      "partition-key-type": "fixed",
      "schema-name": "fixed",
      "table-name": "fixed",
    },
  },
  recognises: ({ metadata }) => isObject(metadata) && "record-type" in metadata,
  plan(envelope, config) {
    const metadata = envelope.metadata as Envelope;
    const [database, table] = [textOf(metadata, "schema-name"), requiredText(metadata, "table-name")];
    if (table.startsWith(HOUSEKEEPING_PREFIX)) return NO_CHANGES;
    if (database === "") throw new Refusal('The record has no "schema-name".');
    const shapeOf = (columns: ShapeColumn[], primaryKey?: string[]) =>
      internShape({ format: "dms", database, table, columns, ...(primaryKey && { primaryKey }) });
    if (metadata["record-type"] !== "control") return rowPlan(envelope, metadata, config, shapeOf);

    if (metadata.operation === "rename-table") throw new Refusal(RENAMED);
    const control = fieldOf(envelope, "control");
    if (!meaningOf(CONTROL_OPERATIONS, metadata, "operation")) return NO_CHANGES;
    const provenance = provenanceReader(metadata);
    // A full load follows a "create-table", though so may nothing.
    const beginning = metadata.operation === "create-table" ? provenanceReader(metadata, "begin") : undefined;
    const bare: Shape = { format: "dms", database, table, columns: [] };
    return () => {
      const { columns = [], primaryKey } = control ? definedColumns(control) : {};
      const changes: Change[] = [];
      if (columns.length > 0)
        changes.push({ kind: "definition", shape: shapeOf(columns, primaryKey), ...provenance() });
      if (beginning) changes.push(loadMarker(bare, beginning()));
      return changes;
    };
  },
};

function provenanceReader(metadata: Envelope, role?: LoadPart["role"]): ProvenanceReader {
  const [id, record] = [fieldOf(metadata, "transaction-id"), fieldOf(metadata, "transaction-record-id")];
  const time = fieldOf(metadata, "commit-timestamp");
  const sent = fieldOf(metadata, "timestamp");
  const previousTransaction = fieldOf(metadata, "prev-transaction-id");
  const previousStep = fieldOf(metadata, "prev-transaction-record-id");
  const followsPrevious = predecessorCheck(previousTransaction, previousStep);
  const fields = { transaction: id, step: record, time, previousTransaction, previousStep };
  let last = { time: 0, ms: 0 };
  return withRecipe(role ? undefined : { style: DMS, fields }, () => {
    const transaction = id?.integer();
    const step = record?.integer();
    const position =
      transaction === undefined || step === undefined
        ? undefined
        : new Position(Math.floor(transaction / BINLOG_RANGE), transaction % BINLOG_RANGE, step);
    const stamp = time?.hash() ?? 0;
    if (stamp !== last.time) last = { time: stamp, ms: unixMsOf(time?.text() ?? "") };
    const load = role && { role, readAt: undefined, readMs: unixMsOf(sent?.text() ?? "") };
    const numbering = position && {
      hasGtid: false,
      hasPrevious: followsPrevious(transaction, position.step),
      hasNext: false,
    };
    return { position, tso: false, transaction, commitMs: last.ms, serverId: 0, snapshot: !!load, load, numbering };
  });
}

/** Record ids need not be dense, so a hole counts only if the record after it names what is missing. */
function predecessorCheck(id: Field | undefined, record: Field | undefined) {
  return (transaction: number | undefined, step: number) =>
    step > 1 && id?.integer() === transaction && record?.integer() === step - 1;
}

function rowPlan(
  envelope: Envelope,
  metadata: Envelope,
  { dms: { beforeImageField, beforeImagePrefix } }: DecoderConfig,
  shapeOf: (columns: ShapeColumn[]) => Shape,
): Plan {
  const kind = meaningOf(OPERATIONS, metadata, "operation");
  const data = requiredField(envelope, "data");
  const provenance = provenanceReader(metadata, metadata.operation === "load" ? "within" : undefined);
  const candidates = Object.entries(envelope)
    .filter(([name]) => kind === "update" && (beforeImageField ? name === beforeImageField : name !== "data"))
    .flatMap(([, member]) => (member instanceof Field ? [member] : []));
  const pairings = new Pairings((names, apart) => {
    const { main, old: inline } = splitByPrefix(names, beforeImagePrefix);
    const old = apart ? following(main, apart) : kind === "update" ? inline : [];
    const columns = union(main.filter(isName), old.filter(isName)).map((name) => ({ name }));
    return new Pairing(shapeOf(columns), { kind }, main, old.some(isName) ? old : undefined);
  });
  const pairing = (image: Image, oldImage: Image | undefined) => pairings.get(image, oldImage);
  const recipe = provenance.recipe && { kind, main: data, old: candidates[0], pairing, provenance: provenance.recipe };

  return withRecipe(candidates.length <= 1 ? recipe : undefined, () => {
    const image = requiredImage(data);
    const oldImage = beforeImageAmong(candidates)?.image();
    return [pairing(image, oldImage).change(image, oldImage, provenance())];
  });
}

function beforeImageAmong(fields: readonly Field[]): Field | undefined {
  if (fields.length === 0) return undefined;
  const objects = fields.filter((field) => field.isObject());
  if (objects.length <= 1) return objects[0];
  throw new Refusal(
    "The record has several objects that could be its before image. Set before-image-field under [source.dms].",
  );
}

/**
 * The column that each cell is a new or an old value of. A real column may bear the prefix too: it is told by
 * an old value of its own, or by the row having no column in both forms.
 */
function splitByPrefix(names: readonly string[], prefix: string) {
  const all = new Set(names);
  const hasOldValues = prefix !== "" && names.some((name) => all.has(prefix + name));
  const isOld = (name: string) => hasOldValues && name.startsWith(prefix) && !all.has(prefix + name);
  return {
    main: names.map((name) => (isOld(name) ? undefined : name)),
    old: names.map((name) => (isOld(name) ? name.slice(prefix.length) : undefined)),
  };
}

function isName(name: string | undefined): name is string {
  return name !== undefined;
}
