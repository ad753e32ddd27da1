/** Kafka Connect schemas as its JsonConverter writes them, and the parts that all messages share. */

import { tsoMs } from "../../model/position.ts";
import type { TableName } from "../../schema/table.ts";
import type { DebeziumOptions } from "./options.ts";

export interface Schema {
  readonly type: string;
  readonly fields?: readonly Schema[];
  readonly items?: Schema;
  readonly optional?: boolean;
  readonly name?: string;
  readonly version?: number;
  readonly doc?: string;
  readonly parameters?: Record<string, string>;
  /** JSON text, since a number may not fit a double. */
  readonly default?: string;
  readonly field?: string;
  readonly tidb_type?: string;
}

/** The release whose envelope this is. */
const DEBEZIUM_VERSION = "2.4.0.Final";

/** Members by name, each a schema or just a type. A name that ends in `?` is optional. */
export function members(entries: Record<string, Schema | string>): Schema[] {
  return Object.entries(entries).map(([name, schema]) => ({
    ...(typeof schema === "string" ? { type: schema } : schema),
    optional: name.endsWith("?"),
    field: name.replace("?", ""),
  }));
}

export function struct(name: string, fields: readonly Schema[], version?: number): Schema {
  return { type: "struct", fields, name, version };
}

/** One of Debezium's semantic types. */
export function logical(type: string, name: string, parameters?: Record<string, string>): Schema {
  return { type, name: `io.debezium.${name}`, version: 1, parameters };
}

export function schemaJson({ type, fields, items, optional = false, default: value, ...rest }: Schema): string {
  return [
    `{"type":"${type}"`,
    fields && `,"fields":[${fields.map(schemaJson)}]`,
    items && `,"items":${schemaJson(items)}`,
    value !== undefined && `,"default":${value}`,
    `,${JSON.stringify({ optional, ...rest }).slice(1)}`,
  ]
    .filter(Boolean)
    .join("");
}

export const OPENING = '{"payload":';

/** What follows a payload. */
export function closing(schema: Schema, options: DebeziumOptions): string {
  return options.includeSchema ? `,"schema":${schemaJson(schema)}}` : "}";
}

/** Avro, which many consumers convert to, allows only letters, digits and `_`, and no leading digit. */
export function schemaName(...parts: string[]): string {
  return parts.map((part) => part.replace(/\W/gu, "_").replace(/^\d/, "_$&")).join(".");
}

export function envelopeSchema(prefix: string, images: readonly Schema[], source: Schema): Schema {
  const order = members({ id: "string", total_order: "int64", data_collection_order: "int64" });
  const rest = members({ source, op: "string", "ts_ms?": "int64", "transaction?": struct("event.block", order, 1) });
  return struct(`${prefix}.Envelope`, [...images, ...rest], 1);
}

export function sourceSchema(options: DebeziumOptions, extra: Record<string, string> = {}): Schema {
  const fields = members({
    version: "string",
    connector: "string",
    name: "string",
    ts_ms: "int64",
    "snapshot?": { ...logical("string", "data.Enum", { allowed: "true,last,false,incremental" }), default: '"false"' },
    db: "string",
    "sequence?": "string",
    "table?": "string",
    server_id: "int64",
    "gtid?": "string",
    file: "string",
    pos: "int64",
    row: "int32",
    "thread?": "int64",
    "query?": "string",
    ...(options.tidbExtension && { commit_ts: "int64", cluster_id: "string" }),
    ...extra,
  });
  return struct("io.debezium.connector.mysql.Source", fields);
}

/** A `source` block is this, then `sourceTimes`, then the number of the row, and then a closing brace. */
export function sourceStart({ clusterId }: DebeziumOptions, database: string, table: TableName["name"] | null): string {
  const source = {
    version: DEBEZIUM_VERSION,
    connector: "tailrace",
    name: clusterId,
    cluster_id: clusterId,
    db: database,
    table,
    server_id: 0,
    gtid: null,
    file: "",
    pos: 0,
    thread: 0,
    query: null,
  };
  return `{"source":${JSON.stringify(source).slice(0, -1)}`;
}

export function sourceTimes(commitTs: bigint, snapshot: boolean): string {
  return `,"snapshot":"${snapshot}","ts_ms":${tsoMs(commitTs)},"commit_ts":${commitTs},"row":`;
}
