/** Which tables a logged statement may have changed. A sink never gets one that changes none of its own, so none is waited for. */
import { mayName, reachOf } from "../../schema/ddl/reach.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import type { TableName } from "../../schema/table.ts";
import type { QueryEvent, StatementLoadEvent } from "../../sources/mysql/binlog/events.ts";
import { parsed, withPlainQuoting } from "../../sources/mysql/statement-text.ts";

const HARMLESS = /^(?:BEGIN|COMMIT|ROLLBACK|SAVEPOINT|XA|ANALYZE|OPTIMIZE|FLUSH|GRANT|REVOKE)\b/i;
const DEFINING = new Set(["CREATE", "ALTER", "DROP"]);

export async function changedBy<Item extends { readonly name: TableName }>(
  event: QueryEvent | StatementLoadEvent,
  items: readonly Item[],
): Promise<Item[]> {
  if (HARMLESS.test(event.sql)) return [];
  const named = items.filter(({ name }) => isNamedIn(event.sql, name));
  if (named.length === 0 || event.type === "statement-load") return named;
  const sql = withPlainQuoting(event.sql, event.sqlMode.split(","));
  const reach = await reachOf({ sql, database: event.database, table: "" });
  const writes = (await parsed(sql, event.database)).filter(mayWrite).map(mayName);
  return named.filter(
    ({ name }) => reach.touches({ database: name.database, table: name.name }) || writes.some((names) => names(name)),
  );
}

/** Defining a trigger or a routine changes no row. */
function mayWrite({ kind, tokens }: Statement): boolean {
  return kind === "irrelevant" && !DEFINING.has(tokens[0]?.key ?? "");
}

/** A first sieve, which spares parsing most statements. */
function isNamedIn(sql: string, { database, name }: TableName): boolean {
  const word = /\bDROP\s+(?:DATABASE|SCHEMA)\b/i.test(sql)
    ? `${literally(database)}|${literally(name)}`
    : literally(name);
  return new RegExp(`(?<![\\w$])(?:${word})(?![\\w$])`, "i").test(sql);
}

/** A quote in a name is doubled where the name is quoted. */
function literally(name: string): string {
  return name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/[`"]/g, "$&+");
}
