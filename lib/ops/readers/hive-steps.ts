/**
 * Reads a hive lake as steps for a replica. It keeps no DDL, only how each table is to be read now. So a table gets its
 * new changes for as long as that stays the same, and is otherwise emptied and filled again with its current rows.
 */
import type { DuckDBConnection } from "@duckdb/node-api";
import pMap from "p-map";
import { OVERLAP } from "../../log/log.ts";
import type { ColumnType } from "../../model/column-type.ts";
import { packRow } from "../../model/row.ts";
import { createTableSql } from "../../schema/create-table.ts";
import { DdlType, type RowEvent, tableVersion } from "../../schema/events.ts";
import type { LakeType } from "../../schema/lake-types.ts";
import { quoteName, type Table } from "../../schema/table.ts";
import { parseTypeText } from "../../schema/type-text.ts";
import { DUCKDB, identifier } from "../../sinks/lake/dialect.ts";
import type { Current, LakeTable } from "../../sinks/lake/history.ts";
import { changesSql, placesOf, survivorsSql } from "../../sinks/lake/latest-sql.ts";
import { hiveFolder, METADATA_KEY, parseMetadata } from "../../sinks/lake/layout.ts";
import { loadPast } from "../../sinks/lake/past.ts";
import type { Feed, Step } from "../../sinks/mysql/feed.ts";
import { digest } from "../../sinks/mysql/progress.ts";
import { readingAt } from "./as-of.ts";
import type { Lake } from "./lake.ts";
import type { Warehouse } from "./warehouse.ts";

export const HIVE_CHECKPOINT = "hive checkpoint";
const INTEGERS = { 8: "tinyint", 16: "smallint", 32: "int", 64: "bigint" };

export const hiveMark = (table: LakeTable) => `hive ${hiveFolder(table)}`;

interface Position {
  readonly reachedTs: bigint;
  /** Digests of the table's definition and of its history. Empty once it has been dropped. */
  readonly definedAs: string;
  readonly readAs: string;
  /** The checkpoint at which a table of this name was first consumed. An earlier release did not keep it. */
  readonly firstTs: bigint;
}

function parsePosition(text: string): Position {
  const [reached = "0", definedAs = "", readAs = "", first = reached] = text.split("/");
  return { reachedTs: BigInt(reached), definedAs, readAs, firstTs: BigInt(first) };
}

/** With `createsTables`, a table whose definition changes is made anew. Otherwise that is its owner's to do. */
export function hiveSteps(lake: Lake, warehouse: Warehouse, createsTables: boolean): Feed["steps"] {
  async function* stepsOf(
    lakeTable: LakeTable,
    positions: ReadonlyMap<string, Position>,
    passedTs: bigint,
    limitTs: bigint,
  ): AsyncGenerator<Step[]> {
    const { database, name, current, protocol } = lakeTable;
    const { reachedTs = 0n, definedAs, readAs, firstTs = limitTs } = positions.get(lakeTable.alias) ?? {};
    const at = (ts: bigint, definition = "", history = "") =>
      new Map([[hiveMark(lakeTable), [ts, definition, history, firstTs].join("/")]]);
    const ddl = (type: DdlType, sql: string, marks: Map<string, string>, after?: Table): Step[] => [
      { ddl: { type, subject: { database, name }, sql, after, commitTs: limitTs }, marks },
    ];
    const drop = ddl(DdlType.dropTable, `DROP TABLE IF EXISTS ${quoteName(name)}`, at(0n));
    if (!current) return yield definedAs ? drop : [];
    if (isAhead(current, limitTs)) return;

    const table = tableOf(lakeTable, current);
    const [definition, history] = [table, current].map((part) => digest(JSON.stringify(part)));
    const emptied = at(0n, definition, history);
    const consumed = current.spans.flatMap(({ alias, fromTs, beforeTs = "0" }) => {
      const position = positions.get(alias);
      return position ? { alias, fromTs: BigInt(fromTs), beforeTs: BigInt(beforeTs), firstTs: position.firstTs } : [];
    });
    // The replica's owner may have renamed it too, with the rows that it got under its former name.
    // A mark that was made after the rename is another table's.
    const inherits = consumed.some(
      (span) => span.alias !== lakeTable.alias && span.beforeTs > passedTs && span.beforeTs > span.firstTs,
    );
    const isCreated = createsTables && definedAs !== definition;
    const isEmptied = (Boolean(readAs) || inherits) && (isCreated || readAs !== history);
    // After a TRUNCATE or a load, no span reaches back that far, and the lake has every row.
    if (isEmptied && consumed.some((span) => span.fromTs <= span.firstTs))
      lake.log.warn(
        `${database}.${name} is emptied and filled again from the lake, so it loses any rows that only a dump had. ` +
          "If it began as a dump, load a snapshot of it into the lake.",
      );
    if (isCreated) {
      if (isEmptied) yield drop;
      yield ddl(DdlType.createTable, createTableSql(table), emptied, table);
    } else if (isEmptied) {
      yield ddl(DdlType.truncateTable, `TRUNCATE TABLE ${quoteName(name)}`, emptied);
    }

    const fromTs = readAs === history ? reachedTs : 0n;
    const all = changesSql({ current, protocol, dialect: DUCKDB, tableOf: identifier });
    const due = `SELECT * FROM (${all}) WHERE ts > ${fromTs} AND ts <= ${limitTs}`;
    const sources = [fromTs === 0n ? `(${survivorsSql(current, due)})` : `(${due}) ORDER BY ts, seq`];
    // Until it has been filled from the lake, it may have rows from a dump.
    if (fromTs === 0n && !isEmptied) sources.unshift(`(${lastingDeletesSql(current, due)})`);
    const transaction = { commitTs: limitTs, net: false, snapshot: false, late: false };
    let isEmpty = true;
    for (const source of sources) {
      for await (const rows of rowsOf(warehouse.connection, source, current, table, transaction)) {
        isEmpty = false;
        yield [{ transaction, rows, marks: undefined }];
      }
    }
    if (!isEmpty) yield [{ transaction, rows: [], marks: at(limitTs, definition, history) }];
  }

  return async function* (marks) {
    const metadata = await lake.store.get(METADATA_KEY);
    const limitTs = (metadata && parseMetadata(metadata)) ?? 0n;
    const passedTs = BigInt(marks.get(HIVE_CHECKPOINT) ?? 0);
    if (limitTs <= passedTs) return;
    // Descriptions are published one by one, ahead of the checkpoint, but after the history that leads back to it.
    const atCheckpoint = async (table: LakeTable) => ({
      ...table,
      current: readingAt(table, await loadPast(lake.store, table), limitTs),
    });
    const tables = await pMap(await warehouse.attach(lake), atCheckpoint, { concurrency: OVERLAP });
    const positions = new Map<string, Position>();
    for (const table of tables) {
      const text = marks.get(hiveMark(table));
      if (text) positions.set(table.alias, parsePosition(text));
    }
    for (const table of tables) if (lake.rules.includes(table)) yield* stepsOf(table, positions, passedTs, limitTs);
    const transaction = { commitTs: limitTs, net: false, snapshot: false, late: false };
    yield [{ transaction, rows: [], marks: new Map([[HIVE_CHECKPOINT, String(limitTs)]]) }];
  };
}

/** The deletes that may be of rows older than the lake. Under a former key, they do not tell which row went. */
function lastingDeletesSql({ columns, keys }: Current, changes: string): string {
  const key = keys.at(-1)?.columns ?? [];
  const group = columns.flatMap(({ name, type }, place) =>
    key.length === 0 || key.includes(name) ? placesOf(type, place) : [],
  );
  const lasts =
    key.length > 0
      ? `row_number() OVER (PARTITION BY ${group} ORDER BY ts DESC, seq DESC) = 1`
      : `row_number() OVER (PARTITION BY ${group}, gone ORDER BY ts, seq) > count_if(NOT gone) OVER (PARTITION BY ${group})`;
  return `SELECT * FROM (${changes}) WHERE ts >= ${keys.at(-2)?.beforeTs ?? 0} QUALIFY gone AND ${lasts}`;
}

/** New in a round that is still being published. */
function isAhead({ spans, keys }: Current, limitTs: bigint): boolean {
  const turns = [...spans.map(({ fromTs }) => fromTs), ...keys.map(({ beforeTs }) => beforeTs ?? "0")];
  return turns.some((ts) => BigInt(ts) > limitTs);
}

async function* rowsOf(
  connection: DuckDBConnection,
  source: string,
  { columns }: Current,
  table: Table,
  transaction: RowEvent["transaction"],
): AsyncGenerator<RowEvent[]> {
  const texts = columns.map(({ type }, place) => {
    const [value, unfit = "NULL"] = placesOf(type, place);
    return type === "binary" ? `base64(${value})` : `coalesce(${unfit}, CAST(${value} AS varchar))`;
  });
  const common = { table: tableVersion(table, 0n), transaction, before: undefined, after: undefined };
  const canonical = (text: unknown, at: number) =>
    text !== null && columns[at]?.type === "binary"
      ? Buffer.from(text as string, "base64").toString("latin1")
      : (text as string | null);
  for await (const rows of (await connection.stream(`SELECT gone, ${texts} FROM ${source}`)).yieldRows()) {
    yield rows.map(([gone, ...values]) => {
      const row = packRow(values.map(canonical));
      const image = gone ? ({ kind: "delete", before: row } as const) : ({ kind: "insert", after: row } as const);
      return { ...common, ...image, partial: false, split: false };
    });
  }
}

export function tableOf({ database, name }: LakeTable, { columns, keys }: Current): Table {
  const primaryKey = keys.at(-1)?.columns ?? [];
  const columnOf = (column: Current["columns"][number]) => ({
    name: column.name,
    type: mysqlType(column.type),
    nullable: !primaryKey.includes(column.name),
  });
  return { database, name, columns: columns.map(columnOf), primaryKey, indexes: [], origin: "rows" };
}

/** Without sizes, for which a replica takes the largest. */
function mysqlType(type: LakeType): ColumnType {
  const [, unsigned, bits] = /^(u?)int(\d+)$/.exec(type) ?? [];
  if (bits) return parseTypeText(`${INTEGERS[bits as "8"]}${unsigned ? " unsigned" : ""}`);
  if (type.startsWith("decimal")) return parseTypeText(type);
  return { name: type === "text" ? "varchar" : type === "binary" ? "varbinary" : (type as "date") };
}
