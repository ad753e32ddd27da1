/** Maxwell's JSON. */
import type { LoadPart, Operation } from "../../model/change.ts";
import { UNNUMBERED } from "../../model/position.ts";
import { ddlChange, internShape, loadMarker, tableShape } from "../decoding/changes.ts";
import { commitMsIn } from "../decoding/commit-time.ts";
import {
  byTable,
  fieldOf,
  meaningOf,
  namesOf,
  requiredField,
  requiredText,
  serverIdOf,
  textOf,
} from "../decoding/envelope.ts";
import { gtidIn } from "../decoding/gtids.ts";
import { Pairings } from "../decoding/pairs.ts";
import { NO_CHANGES, oneRowPlan, type Plan, type ProvenanceReader, withRecipe } from "../decoding/plan.ts";
import { binlogPositionIn } from "../decoding/positions.ts";
import { LAST_STEP, MAXWELL } from "../decoding/recipe-words.ts";
import type { Envelope } from "../json/templates.ts";
import type { Decoding } from "../producer.ts";

const OPERATIONS: Record<string, Operation> = {
  insert: "insert",
  update: "update",
  delete: "delete",
  "bootstrap-insert": "insert",
};
const DDL_TYPE = /^(?:table|database)-(?:create|alter|drop)$/;
const LOAD_ROLES = new Map<unknown, LoadPart["role"]>([
  ["bootstrap-start", "begin"],
  ["bootstrap-insert", "within"],
  ["bootstrap-complete", "end"],
]);

export const decoding: Decoding = {
  members: {
    database: "fixed",
    type: "fixed",
    commit: "fixed",
    server_id: "fixed",
    primary_key_columns: "fixed",
    data: "images",
    old: "images",
  },
  recognises: (envelope) => "database" in envelope && /^[a-z-]+$/.test(String(envelope.type ?? "")),
  plan(envelope) {
    const type = textOf(envelope, "type");
    if (type === "heartbeat") return NO_CHANGES;
    if (type === "bootstrap-start" || type === "bootstrap-complete") return markerPlan(envelope);
    if (!DDL_TYPE.test(type)) return rowPlan(envelope);
    const provenance = provenanceReader(envelope, 1);
    const [database, table, sql] = [textOf(envelope, "database"), fieldOf(envelope, "table"), fieldOf(envelope, "sql")];
    return () => [ddlChange(database, table?.text() ?? "", sql?.text(), provenance())];
  },
};

/** `ts` counts seconds on rows and milliseconds on DDL. */
function provenanceReader(envelope: Envelope, msPerTick: number): ProvenanceReader {
  const [time, xid, gtid] = [fieldOf(envelope, "ts"), fieldOf(envelope, "xid"), fieldOf(envelope, "gtid")];
  const [place, xoffset] = [fieldOf(envelope, "position"), fieldOf(envelope, "xoffset")];
  const role = LOAD_ROLES.get(envelope.type);
  const serverId = serverIdOf(envelope);
  const commits = envelope.commit === true;
  const recipe = { style: MAXWELL, fields: { time, transaction: xid, gtid, place, step: xoffset }, serverId, commits };
  return withRecipe(role ? undefined : recipe, () => {
    // Rows are counted after Maxwell's filter.
    const step = xoffset?.integer() ?? (commits ? LAST_STEP : UNNUMBERED);
    const position = binlogPositionIn(place, step);
    const commitMs = commitMsIn(time, msPerTick);
    const load = role && { role, readAt: undefined, readMs: commitMs };
    const parsed = gtidIn(gtid);
    const transaction = parsed ?? xid?.integer() ?? gtid?.hash();
    const hasNext = step >= 0 && !commits;
    const numbering = position && { hasGtid: parsed !== undefined, hasPrevious: step > 0 && step < LAST_STEP, hasNext };
    return { position, tso: false, transaction, commitMs, serverId, snapshot: !!load, load, numbering };
  });
}

function markerPlan(envelope: Envelope): Plan {
  const provenance = provenanceReader(envelope, 1000);
  const database = requiredText(envelope, "database");
  const shapes = byTable(envelope, (table) => tableShape("maxwell", database, table));
  return () => [loadMarker(shapes.get(), provenance())];
}

function rowPlan(envelope: Envelope): Plan {
  const kind = meaningOf(OPERATIONS, envelope, "type");
  const data = requiredField(envelope, "data");
  const old = kind === "update" ? fieldOf(envelope, "old") : undefined;
  const provenance = provenanceReader(envelope, 1000);
  const database = requiredText(envelope, "database");
  const primaryKey = namesOf(envelope, "primary_key_columns");
  // `output_nulls=false` leaves NULLs out of `data`.
  const tables = byTable(envelope, (table) =>
    Pairings.of({ kind, omitsNulls: true, omitsUnchanged: true }, (names) =>
      internShape({
        format: "maxwell",
        database,
        table,
        columns: names.map((name) => ({ name })),
        ...(primaryKey && { primaryKey }),
      }),
    ),
  );
  return oneRowPlan(
    { kind, main: data, old, table: tables.field, pairing: (image, oldImage) => tables.get().get(image, oldImage) },
    provenance,
  );
}
