/** Copies the source to disk as a lake of its own, and a replica too, and lets DuckDB compare the two latest states. */
import { join } from "node:path";
import type { Log } from "../../base/runtime.ts";
import { familyOf } from "../../model/column-type.ts";
import type { Rules } from "../../rules/rules.ts";
import { columnFinder, type Table, type TableName, tableId } from "../../schema/table.ts";
import { identifier } from "../../sinks/lake/dialect.ts";
import type { Current, LakeTable } from "../../sinks/lake/history.ts";
import { VIEW_SUFFIX } from "../../sinks/lake/latest-sql.ts";
import type { MysqlSinkConfig } from "../../sinks/mysql/options.ts";
import { connect } from "../../sinks/mysql/session.ts";
import type { ReadSecret } from "../../stores/stores.ts";
import type { Lake } from "../readers/lake.ts";
import { writeLocalLake } from "../readers/local-lake.ts";
import { Warehouse } from "../readers/warehouse.ts";
import { type Differences, findDifferences } from "./differences.ts";
import { DROPPED, type Leeway, leewayOf } from "./leeway.ts";
import { type Copy, serverSteps, serverTables } from "./source-rows.ts";

/** DuckDB spills to disk beyond this. */
const MEMORY_LIMIT = "2GB";
const SOURCE = "tailrace source";
/** A replica's own, for its progress. */
const OWN_DATABASE = "tailrace";

export interface Verification {
  readonly sink: { readonly lake: Lake & { location: string } } | { readonly replica: MysqlSinkConfig };
  readonly source: MysqlSinkConfig;
  readonly rules: Rules;
  readonly readSecret: ReadSecret;
  readonly log: Log;
  readonly folder: string;
  readonly shown: number;
}

export interface Comparison extends Differences {
  readonly table: string;
  /** In the source. */
  readonly rows: number;
  /** Why rows could not be compared. */
  readonly problem?: string;
}

export async function* compareWithSource(verification: Verification): AsyncGenerator<Comparison> {
  const { sink, source, rules, readSecret, log, folder, shown } = verification;
  const warehouse = await Warehouse.open(folder, MEMORY_LIMIT);
  const sinkKind = "lake" in sink ? "lake" : "replica";
  const exact = (copy: Copy) => (sinkKind === "replica" ? withDatesAsText(copy) : copy);

  async function attachServer(
    server: MysqlSinkConfig,
    schema: string,
    wanted: (table: TableName) => boolean,
    copyOf: (table: Table) => Copy,
  ) {
    const session = await connect(server, readSecret);
    try {
      const names = (await serverTables(session)).filter(
        (table) => table.database !== OWN_DATABASE && rules.includes(table),
      );
      await writeLocalLake(
        join(folder, schema),
        "csv",
        serverSteps(session, names.filter(wanted), (table) => exact(copyOf(table))),
        log,
      );
      return { names, tables: await warehouse.attachFolder(join(folder, schema), schema) };
    } finally {
      session.close();
    }
  }

  const inSink =
    "lake" in sink
      ? (await warehouse.attach(sink.lake)).filter((table) => table.current && rules.includes(table))
      : (
          await attachServer(
            sink.replica,
            "main",
            () => true,
            (table) => ({ table, masks: new Map() }),
          )
        ).tables;
  const databases = new Set(inSink.map(({ database }) => database));
  const leeways = new Map<string, Leeway | undefined>();
  const { names, tables: inSource } = await attachServer(
    source,
    SOURCE,
    ({ database }) => databases.has(database),
    (table) => {
      const extra = leewayOf(table, rules);
      leeways.set(idOf(table), extra);
      return { ...rules.select(table), extra };
    },
  );
  const absent = [...new Set(names.map(({ database }) => database))].filter((database) => !databases.has(database));
  if (absent.length > 0) {
    const message = `The ${sinkKind} has no table of ${absent.join(", ")}, so nothing of that is compared.`;
    if (databases.size === 0) throw new Error(message);
    log.warn(message);
  }

  const twins = new Map(inSink.map((table) => [idOf(table), table]));
  const unmatched = (table: LakeTable, rows: number, problem: string) => ({
    table: `${table.database}.${table.name}`,
    rows,
    problem,
    differing: 0,
    examples: [],
  });
  for (const table of inSink.filter((one) => !leeways.has(idOf(one))))
    yield unmatched(table, 0, `it is in the ${sinkKind} only`);
  for (const theirs of inSource) {
    const [ours, current] = [twins.get(idOf(theirs)), theirs.current as Current];
    const view = viewOf(SOURCE, theirs);
    const rows = Number(
      (await warehouse.connection.runAndReadAll(`SELECT count(*) FROM ${view}`)).getRowsJson()[0]?.[0],
    );
    const problem = ours && columnProblem(ours.current as Current, current, sinkKind);
    if (problem) {
      yield unmatched(theirs, rows, problem);
      continue;
    }
    const sides = {
      current,
      source: view,
      sink: ours && viewOf("main", ours),
      sinkKind,
      leeway: leeways.get(idOf(theirs)),
    } as const;
    const differences = await findDifferences(warehouse.connection, sides, shown);
    yield !ours && differences.differing > 0
      ? unmatched(theirs, rows, "it is in the source only")
      : { table: `${theirs.database}.${theirs.name}`, rows, ...differences };
  }
}

const idOf = ({ database, name }: TableName) => tableId(database, name);
const viewOf = (schema: string, { alias }: LakeTable) => `${identifier(schema)}.${identifier(alias + VIEW_SUFFIX)}`;

function columnProblem(sink: Current, source: Current, sinkKind: string): string | undefined {
  const only = (one: Current, other: Current, side: string) =>
    one.columns
      .filter(({ name }) => name !== DROPPED.name && !columnFinder(other.columns)(name))
      .map(({ name }) => `column ${name} is in the ${side} only`);
  return [...only(source, sink, "source"), ...only(sink, source, sinkKind)].join(", ") || undefined;
}

/** To DuckDB a zero date is NULL, and a replica can hold both. Zeros that end a fraction are left out. */
function withDatesAsText({ table, masks, extra }: Copy): Copy {
  const dates = table.columns.filter(({ type }) => ["date", "datetime", "time"].includes(familyOf(type)));
  const trimmed = (text: string) => text.replace(/\.0*$|(\.\d*[1-9])0+$/, "$1");
  return {
    table: {
      ...table,
      columns: table.columns.map((column) => (dates.includes(column) ? { ...column, type: { name: "text" } } : column)),
    },
    masks: new Map([...dates.map(({ name }) => [name, trimmed] as const), ...masks]),
    extra,
  };
}
