import type { Command } from "commander";
import { withAwsOptions } from "../deployment.ts";
import { openLake } from "../lake.ts";
import { configOption } from "../options.ts";
import { say } from "../runtime.ts";
import { scratchFolder } from "../scratch.ts";
import { figure, textTable } from "../tables.ts";

const SHOWN_ROWS = 1000;

export function register(program: Command): void {
  withAwsOptions(program.command("query").description("run SQL on a lake's changes and latest state, through DuckDB"))
    .argument("<sql>", "over <db>_<table> for the changes, and <db>_<table>_latest for the current rows")
    .requiredOption("--lake <uri>", "s3://bucket/prefix, or a folder")
    .addOption(configOption())
    .option("--json", "print every row, each as a line of JSON")
    .action(query);
}

async function query(sql: string, flags: { lake: string; config?: string; json?: boolean }): Promise<void> {
  const lake = await openLake(flags.lake, flags.config);
  const { Warehouse } = await import("../../ops/readers/warehouse.ts");
  const warehouse = await Warehouse.open(scratchFolder());
  const { nameTables } = await import("../../ops/readers/table-names.ts");
  const { warnOfStale } = await import("../../ops/readers/stale.ts");
  const tables = await warehouse.attach(lake, (name) => sql.toLowerCase().includes(name.toLowerCase()));
  await warnOfStale(lake, ({ database, table }) => {
    const alias = tables.find((one) => one.database === database && one.name === table)?.alias;
    return mentions(sql, table) || (alias !== undefined && mentions(sql, alias));
  });
  const resolve = await nameTables(warehouse.connection, tables);
  const result = await warehouse.connection.stream(await resolve(sql));
  const names = result.deduplicatedColumnNames();
  const shown: string[][] = [];
  for await (const rows of result.yieldRowsJson()) {
    for (const row of rows) {
      if (flags.json) console.log(JSON.stringify(Object.fromEntries(names.map((name, at) => [name, row[at]]))));
      else
        shown.push(
          row.map((value) =>
            value === null ? "NULL" : typeof value === "object" ? JSON.stringify(value) : String(value),
          ),
        );
    }
    if (shown.length > SHOWN_ROWS) break;
  }
  if (!flags.json) console.log(textTable(names, shown.slice(0, SHOWN_ROWS)));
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
