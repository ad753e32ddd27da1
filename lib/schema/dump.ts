/** Reads the output of `mysqldump --no-data`, or any script of DDL. */
import { UsageError } from "../base/errors.ts";
import type { Log } from "../base/runtime.ts";
import { Catalog } from "./catalog.ts";
import { follow } from "./ddl/follow.ts";
import { parseScript } from "./ddl/parse.ts";

/** A dump of one database has no USE, and names the database only in its heading. */
const HEADING = /^[ \t]*-- Host: .*? Database: (.*)$/m;

export async function loadSchemaDump(sql: string, log?: Log): Promise<Catalog> {
  if (sql.slice(0, 16).includes("\0")) {
    throw new UsageError("The schema dump is not UTF-8 text. Write it with mysqldump's --result-file, uncompressed.");
  }
  const catalog = Catalog.empty();
  for await (const statement of parseScript(sql, HEADING.exec(sql)?.[1]?.trim() ?? "")) {
    const where = `line ${statement.line} of the schema dump`;
    if (statement.kind === "unparsed") log?.warn(`The statement on ${where} cannot be parsed, and is skipped.`);
    if (follow(catalog, statement).some(({ after }) => after?.table.database === "")) {
      throw new UsageError(
        `The table on ${where} belongs to no database. Dump with --databases, or begin the file with "USE <database>;".`,
      );
    }
  }
  if (catalog.tables().length === 0) log?.warn("The schema dump defines no table.");
  return catalog;
}
