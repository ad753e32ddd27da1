/** What Debezium says about its other records: the END of a transaction, and how incremental snapshots go. */
import { Refusal } from "../../base/errors.ts";
import { hashText } from "../../base/hash.ts";
import type { Report } from "../../model/change.ts";
import { Position, UNNUMBERED } from "../../model/position.ts";
import { type Row, unpackRow } from "../../model/row.ts";
import { tableShape } from "../decoding/changes.ts";
import { commitMsIn } from "../decoding/commit-time.ts";
import { fieldOf, requiredField } from "../decoding/envelope.ts";
import { gtidIn } from "../decoding/gtids.ts";
import { NO_CHANGES, type Plan } from "../decoding/plan.ts";
import type { Envelope } from "../json/templates.ts";
import type { ScanRequest } from "../producer.ts";

/** A transaction's id where there are no GTIDs. */
const START = /^file=.*\.(\d+),pos=(\d+)$/;
const WHOLE_SCANS = new Set(["SUCCEEDED", "EMPTY"]);
/** Any other member of a signal, such as a condition or a surrogate key, may keep rows from being read. */
const PLAIN_MEMBERS = new Set(["type", "data-collections"]);

export function isReport(payload: Envelope): boolean {
  return ("status" in payload && "event_count" in payload) || ("aggregate_type" in payload && "type" in payload);
}

export function reportPlan(payload: Envelope): Plan {
  if (payload.status === "END") return transactionEndPlan(payload);
  return payload.aggregate_type === "Incremental Snapshot" ? notificationPlan(payload) : NO_CHANGES;
}

function transactionEndPlan(payload: Envelope): Plan {
  const [id, counts, time] = ["id", "data_collections", "ts_ms"].map((name) => fieldOf(payload, name));
  return () => {
    const [gtid, tables] = [gtidIn(id), counts?.json()];
    if (!id?.isText() || !Array.isArray(tables)) return [];
    const [, file, offset] = (gtid === undefined && START.exec(id.text() as string)) || [];
    const position = file ? new Position(Number(file), Number(offset), UNNUMBERED) : undefined;
    const about = { position, transaction: gtid ?? id.hash(), commitMs: commitMsIn(time) };
    return tables.map((one) => report("transaction-ended", one?.data_collection, one?.event_count, about));
  };
}

function notificationPlan(payload: Envelope): Plan {
  const { type } = payload;
  if (type !== "STARTED" && type !== "TABLE_SCAN_COMPLETED" && type !== "ABORTED") return NO_CHANGES;
  const [id, details, time] = [
    requiredField(payload, "id"),
    requiredField(payload, "additional_data"),
    requiredField(payload, "timestamp"),
  ];
  return () => {
    const about = { position: undefined, transaction: hashText(id.text() ?? ""), commitMs: commitMsIn(time) };
    const { scanned_collection, status, total_rows_scanned, data_collections } = Object(details.json());
    if (type === "TABLE_SCAN_COMPLETED") {
      const says = WHOLE_SCANS.has(status) ? "scan-finished" : "scan-failed";
      return [report(says, scanned_collection, total_rows_scanned ?? 0, about)];
    }
    const names = String(data_collections ?? "").split(",");
    const says = type === "STARTED" ? "scan-started" : "scan-failed";
    return names.filter((name) => name.includes(".")).map((name) => report(says, name, 0, about));
  };
}

function report(
  says: Report["says"],
  name: unknown,
  count: unknown,
  { position, transaction, commitMs }: Pick<Report, "position" | "transaction" | "commitMs">,
): Report {
  const [dot, rows] = [typeof name === "string" ? name.indexOf(".") : -1, Number(count)];
  if (dot < 0 || !Number.isSafeInteger(rows) || rows < 0)
    throw new Refusal("The record reports on a table, without its name or its number of rows.");
  const shape = tableShape("debezium", String(name).slice(0, dot), String(name).slice(dot + 1));
  return {
    kind: "report",
    says,
    rows,
    shape,
    position,
    transaction,
    commitMs,
    tso: false,
    serverId: 0,
    snapshot: false,
  };
}

/** The signal table's columns are an id, a type and JSON, under any names. */
export function scanRequestIn(row: Row): ScanRequest | undefined {
  const [id, type, data, more] = unpackRow(row);
  if (type !== "execute-snapshot" || typeof id !== "string" || more !== undefined) return undefined;
  return { id: hashText(id), isWhole: isPlain(data ?? "") };
}

function isPlain(data: string): boolean {
  try {
    return Object.entries(JSON.parse(data)).every(
      ([name, value]) => PLAIN_MEMBERS.has(name) || JSON.stringify(value) === "[]",
    );
  } catch {
    return false;
  }
}
