import type { Command } from "commander";
import { tsoAt, tsoMs } from "../../model/position.ts";
import { withAwsOptions } from "../deployment.ts";
import { openLake } from "../lake.ts";
import { configOption, tso } from "../options.ts";
import { print, say } from "../runtime.ts";
import { scratchFolder } from "../scratch.ts";
import { figure, textTable } from "../tables.ts";

const SHOWN_ROWS = 1000;
const LOWEST_TSO = tsoAt(Date.UTC(1971, 0));

interface Flags {
  readonly lake: string;
  readonly config?: string;
  readonly asOf?: bigint;
  readonly json?: boolean;
}

export function register(program: Command): void {
  withAwsOptions(program.command("query").description("run SQL on a lake's changes and latest state, through DuckDB"))
    .argument("<sql>", "over <db>_<table>_latest for the current rows; in a lake of changes, <db>_<table> has those")
    .requiredOption("--lake <uri>", "the sink's URI, s3://bucket/prefix, or a folder")
    .addOption(configOption())
    .option("--as-of <time>", "show the tables as they were at this source time, or TSO", lastTsoOf)
    .option("--json", "print every row, each as a line of JSON")
    .action(query);
}

/** A time stands for all of its millisecond. */
function lastTsoOf(text: string): bigint {
  const ts = tso(text);
  if (!/^\d+$/.test(text)) return tsoAt(tsoMs(ts) + 1) - 1n;
  // Otherwise a year, or Unix time, would be a moment of 1970.
  return ts < LOWEST_TSO ? tso("") : ts;
}

async function query(sql: string, flags: Flags): Promise<void> {
  const lake = await openLake(flags.lake, flags.config);
  const { Warehouse } = await import("../../ops/readers/warehouse.ts");
  const warehouse = await Warehouse.open(scratchFolder());
  const { nameTables } = await import("../../ops/readers/table-names.ts");
  const { warnOfStale } = await import("../../ops/readers/stale.ts");
  const wanted = (name: string) => sql.toLowerCase().includes(name.toLowerCase());
  const tables = await warehouse.attach(lake, { wanted, asOfTs: flags.asOf });
  await warnOfStale(lake, ({ database, table }) => {
    const alias = tables.find((one) => one.database === database && one.name === table)?.alias;
    return mentions(sql, table) || (alias !== undefined && mentions(sql, alias));
  });
  const resolve = await nameTables(
    warehouse.connection,
    lake.catalog ? tables.filter(({ absence }) => !absence) : tables,
  );
  const result = await warehouse.connection.stream(await resolve(sql)).catch((error: Error) => {
    const isMeant = (name: string) => error.message.startsWith("Catalog Error") && mentions(sql, name);
    const absent = tables.find(({ absence, name, alias }) => absence && (isMeant(name) || isMeant(alias)));
    throw absent ? new Error(absent.absence) : error;
  });
  const names = result.deduplicatedColumnNames();
  const shown: string[][] = [];
  for await (const rows of result.yieldRowsJson()) {
    for (const row of rows) {
      if (flags.json) print(JSON.stringify(Object.fromEntries(names.map((name, at) => [name, row[at]]))));
      else
        shown.push(
          row.map((value) =>
            value === null ? "NULL" : typeof value === "object" ? JSON.stringify(value) : String(value),
          ),
        );
    }
    if (shown.length > SHOWN_ROWS) break;
  }
  if (!flags.json) print(textTable(names, shown.slice(0, SHOWN_ROWS)));
  if (shown.length > SHOWN_ROWS) say(`Only the first ${figure(SHOWN_ROWS)} rows are shown. --json prints them all.`);
}

/** As a word, or as the part of one that underscores set off. */
function mentions(sql: string, name: string): boolean {
  const words = (text: string) =>
    ` ${text
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, " ")
      .trim()} `;
  return words(sql).includes(words(name));
}
