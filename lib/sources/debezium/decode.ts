/** Debezium's JSON, with or without Connect schemas, as its MySQL connector, TiCDC and Tailrace write it. */

import { Refusal } from "../../base/errors.ts";
import type { LoadPart, Operation, Shape } from "../../model/change.ts";
import { Position, UNNUMBERED } from "../../model/position.ts";
import { qualifiedName } from "../../schema/table.ts";
import { connectorName, OtherConnector } from "../connectors.ts";
import { ddlChange, internShape } from "../decoding/changes.ts";
import { keyOnly } from "../decoding/claim-check.ts";
import { commitMsIn } from "../decoding/commit-time.ts";
import { fieldOf, isObject, meaningOf, requiredField, requiredText, serverIdOf, textOf } from "../decoding/envelope.ts";
import { gtidIn } from "../decoding/gtids.ts";
import { Pairings } from "../decoding/pairs.ts";
import { NO_CHANGES, oneRowPlan, type Plan, type ProvenanceReader, withRecipe } from "../decoding/plan.ts";
import { binlogNumber, tsoPositionIn } from "../decoding/positions.ts";
import { DEBEZIUM, DEBEZIUM_WITH_TSO } from "../decoding/recipe-words.ts";
import { watermarkChanges } from "../decoding/watermarks.ts";
import type { Envelope, Members } from "../json/templates.ts";
import type { DecoderConfig, Decoding } from "../producer.ts";
import { connectColumns } from "./connect-schema.ts";
import { isConnectorTime, justBefore, mayDescribe } from "./descriptions.ts";
import { isReport, reportPlan } from "./reports.ts";
import { stepReader } from "./steps.ts";

const OPERATIONS: Record<string, Operation> = { c: "insert", r: "insert", u: "update", d: "delete" };
const DIALECTS = new Map<string, Shape["dialect"]>([
  ["TiCDC", "ticdc"],
  ["tailrace", "tailrace"],
]);
const MYSQL_CONNECTORS = new Set(["mysql", "mariadb", ""]);

/** By `source.snapshot`. The rows of an incremental snapshot mark neither its ends nor a condition. */
const LOAD_ROLES = new Map<string, LoadPart["role"]>([
  ["first", "begin"],
  ["first_in_data_collection", "begin"],
  ["true", "within"],
  ["last_in_data_collection", "end"],
  ["last", "end-of-all"],
]);

const PAYLOAD: Members = {
  before: "images",
  after: "images",
  op: "fixed",
  status: "fixed",
  type: "fixed",
  aggregate_type: "fixed",
  databaseName: "fixed",
  transaction: {},
  source: {
    version: "fixed",
    connector: "fixed",
    name: "fixed",
    snapshot: "fixed",
    db: "fixed",
    table: "fixed",
    server_id: "fixed",
    file: "fixed",
    cluster_id: "fixed",
  },
};

export const decoding: Decoding = {
  members: { ...PAYLOAD, payload: PAYLOAD, schema: "fixed" },
  recognises(envelope) {
    const payload = payloadOf(envelope);
    if (!payload || isHeartbeat(payload) || isReport(payload)) return true;
    return isObject(payload.source) && ("op" in payload || "ddl" in payload);
  },
  plan(envelope, config) {
    const payload = payloadOf(envelope);
    // A report does not say whose it is.
    if (payload && isReport(payload)) return config.connector === undefined ? reportPlan(payload) : NO_CHANGES;
    if (!payload || !isObject(payload.source)) return NO_CHANGES;
    const { source } = payload;
    const other = otherConnector(source, config);
    if (other) {
      return () => {
        throw other;
      };
    }
    if (payload.op === "m") return watermarkPlan(payload, source);
    if (payload.op !== "t" && "op" in payload) return rowPlan(payload, source, envelope.schema);

    const provenance = provenanceReader(payload, source, 0);
    const [database, table] = [textOf(payload, "databaseName") || textOf(source, "db"), textOf(source, "table")];
    if (payload.op === "t") {
      const sql = `TRUNCATE TABLE ${qualifiedName({ database, name: requiredText(source, "table") })}`;
      return () => [ddlChange(database, table, sql, provenance())];
    }
    const [ddl, nanos] = [requiredField(payload, "ddl"), fieldOf(source, "ts_ns")];
    const isPlain = dialectOf(source) !== undefined || isSnapshot(payload, source);
    const inSnapshot = provenanceReader(payload, { ...source, snapshot: "true" }, 0);
    return () => {
      const sql = ddl.text();
      if (isPlain || !sql || !mayDescribe(sql)) return [ddlChange(database, table, sql, provenance())];
      const from = isConnectorTime(nanos?.bigint()) ? inSnapshot() : justBefore(provenance(), sql);
      return [ddlChange(database, table, sql, from)];
    };
  },
};

/** `undefined` for a tombstone with a schema. */
function payloadOf(envelope: Envelope): Envelope | undefined {
  if (envelope.payload === null) return undefined;
  return isObject(envelope.payload) ? envelope.payload : envelope;
}

/** TSOs are times, so the records of several TiCDCs need not be kept apart unless that is asked for. */
function otherConnector(source: Envelope, { connector, keeps }: DecoderConfig): OtherConnector | undefined {
  const name = textOf(source, "name");
  if (connector !== undefined && name === "")
    throw new Refusal("The record has no source.name, so it is not known to be of the source's `connector`.");
  if (connector !== undefined) return name === connector ? undefined : new OtherConnector(connectorName(name));
  if (keeps === undefined || name === "" || DIALECTS.has(textOf(source, "connector"))) return undefined;
  return keeps(connectorName(name)) ? undefined : new OtherConnector(connectorName(name));
}

function isHeartbeat(payload: Envelope): boolean {
  return Object.keys(payload).join() === "ts_ms";
}

function watermarkPlan(payload: Envelope, source: Envelope): Plan {
  const [tso, load] = [fieldOf(source, "commit_ts"), fieldOf(payload, "load")];
  return () => {
    const position = tsoPositionIn(tso, UNNUMBERED);
    if (!position) return [];
    const from = { position, tso: true, transaction: undefined, commitMs: position.high, serverId: 0, snapshot: false };
    return watermarkChanges("debezium", from, load);
  };
}

function isSnapshot(payload: Envelope, source: Envelope): boolean {
  return payload.op === "r" || String(source.snapshot ?? false) !== "false";
}

function dialectOf(source: Envelope): Shape["dialect"] {
  const connector = textOf(source, "connector");
  if (DIALECTS.has(connector) || MYSQL_CONNECTORS.has(connector)) return DIALECTS.get(connector);
  throw new Refusal("The record is from a Debezium connector for another database than MySQL.");
}

function provenanceReader(payload: Envelope, source: Envelope, half: 0 | 1): ProvenanceReader {
  const dialect = dialectOf(source);
  const [time, offset, row] = [fieldOf(source, "ts_ms"), fieldOf(source, "pos"), fieldOf(source, "row")];
  const snapshot = isSnapshot(payload, source);
  if (dialect) {
    const [tso, step] = [fieldOf(source, "commit_ts"), dialect === "tailrace" ? row : undefined];
    return withRecipe(snapshot ? undefined : { style: DEBEZIUM_WITH_TSO, fields: { place: tso, step, time } }, () => {
      const position = tsoPositionIn(tso, step?.integer() ?? UNNUMBERED);
      const commitMs = position?.high ?? commitMsIn(time);
      // Tailrace has given its snapshot rows a place in the order already.
      return { position, tso: true, transaction: undefined, commitMs, serverId: 0, snapshot: snapshot && !position };
    });
  }

  const file = textOf(source, "file");
  const high = file === "" ? undefined : binlogNumber(file);
  const id = isObject(payload.transaction) ? fieldOf(payload.transaction, "id") : undefined;
  const gtid = fieldOf(source, "gtid");
  const serverId = serverIdOf(source);
  if (snapshot) {
    // A snapshot without rows marks its last DDL as the last record.
    const role = (payload.after !== undefined && LOAD_ROLES.get(String(source.snapshot))) || "partial";
    const made = fieldOf(payload, "ts_us");
    return () => {
      const [low, commitMs] = [offset?.integer(), time?.integer() ?? 0];
      const load = {
        role,
        readAt: high !== undefined && low ? new Position(high, low, 0) : undefined,
        readMs: commitMs,
        serial: serialOf(made?.integer()),
      };
      return { position: undefined, tso: false, transaction: undefined, commitMs, serverId, snapshot, load };
    };
  }
  const { stepOf, stepFields } = stepReader(payload, source, half);
  const recipe = {
    style: DEBEZIUM,
    fields: { time, place: offset, gtid, transaction: id, ...stepFields },
    serverId,
    half,
    file: high,
  };
  return withRecipe(recipe, () => {
    const low = offset?.integer();
    const parsed = gtidIn(gtid);
    const { step, numbering } = stepOf(parsed !== undefined);
    const position = high === undefined || low === undefined ? undefined : new Position(high, low, step);
    const transaction = parsed ?? gtid?.hash() ?? id?.hash();
    return { position, tso: false, transaction, commitMs: commitMsIn(time), serverId, snapshot, numbering };
  });
}

/** No two records are made in one microsecond, unless the clock counts only milliseconds. */
function serialOf(micros: number | undefined): number | undefined {
  return micros !== undefined && micros % 1000 !== 0 ? micros : undefined;
}

function rowPlan(payload: Envelope, source: Envelope, schema: unknown): Plan {
  if ("claim_check_location" in source) throw keyOnly();
  const kind = meaningOf(OPERATIONS, payload, "op");
  const main = requiredField(payload, kind === "delete" ? "before" : "after");
  const old = kind === "update" ? fieldOf(payload, "before") : undefined;
  const provenance = provenanceReader(payload, source, kind === "insert" ? 1 : 0);
  const dialect = dialectOf(source);
  const table = { database: requiredText(source, "db"), table: requiredText(source, "table") };
  const described = connectColumns(schema, dialect ? "dialect" : isSnapshot(payload, source) ? "snapshot" : "binlog");
  const pairings = Pairings.of({ kind }, (names) => {
    const sent = new Set(names);
    const columns = [
      ...[...described.values()].filter(({ name }) => sent.has(name)),
      ...names.filter((name) => !described.has(name)).map((name) => ({ name })),
    ];
    return internShape({ format: "debezium", ...(dialect && { dialect }), ...table, columns });
  });
  return oneRowPlan({ kind, main, old, pairing: (image, oldImage) => pairings.get(image, oldImage) }, provenance);
}
