/** What a server makes of a statement's labels and values, beyond what its text says. */
import { familyOf } from "../../model/column-type.ts";
import { holdsAllOfUnicode, isAsciiText, readsAsUtf8 } from "../../schema/charsets.ts";
import { lobBytes } from "../../schema/ddl/columns.ts";
import type { Effect } from "../../schema/ddl/follow.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import { columnFinder } from "../../schema/table.ts";
import type { QueryEvent, Session } from "../../sources/mysql/binlog/events.ts";
import type { Server } from "../../sources/mysql/server.ts";
import { charsetOfCollation } from "../../sources/mysql/values/collations.ts";
import { holdsText } from "../../sources/mysql/values/repertoire.ts";

const SHOWN_LAYOUT = / \(\n {2}\S/;
const HIDES_OPTIONS = /\b(?:ANSI|DB2|MAXDB|MSSQL|MYSQL323|MYSQL40|NO_TABLE_OPTIONS|ORACLE|POSTGRESQL)\b/;

type Settings = Pick<QueryEvent, "sqlMode"> & Partial<Session>;

/** Whether the session or the server gives older rows other values than the statement's text would suggest. */
export function fillsOtherwise({ before, after, clauses = [] }: Effect, event: Settings, { flavor }: Server): boolean {
  const [formerly, now] = [columnFinder(before?.table.columns ?? []), columnFinder(after?.table.columns ?? [])];
  return clauses.some((clause) => {
    const column = clause.kind === "column" && now(clause.name);
    if (!column) return false;
    if (clause.replaces !== undefined) {
      const leavesChar = formerly(clause.replaces)?.type.name === "char" && column.type.name !== "char";
      return leavesChar && event.sqlMode.includes("PAD_CHAR_TO_FULL_LENGTH");
    }
    // Outside strict mode, MySQL ignores a BLOB's or a TEXT's `DEFAULT ''`.
    if (flavor === "mysql" && lobBytes(column.type) && column.nullable && column.default?.kind === "literal")
      return true;
    const written = clause.attributes.flatMap(({ defaultValue = [] }) => defaultValue);
    const takesBytes = familyOf(column.type) === "binary" || written.some(({ key }) => key.startsWith("_"));
    return takesBytes && !hasUtf8Client(event) && written.some(({ text }) => !isAsciiText(text));
  });
}

/** CONVERT TO keeps the bytes of ENUM and SET labels, and reads them in the new character set. */
export function garblesLabels({ before, after, clauses = [] }: Effect): boolean {
  if (!clauses.some(({ kind }) => kind === "convert")) return false;
  const formerly = columnFinder(before?.table.columns ?? []);
  const declared = columnFinder(clauses.filter((clause) => clause.kind === "column"));
  return (after?.table.columns ?? []).some(({ name, type, charset = "utf8mb4" }) => {
    const old = formerly(name)?.charset ?? "utf8mb4";
    const isKept = (label: string) => [old, charset].every((one) => readsAsUtf8(Buffer.from(label), one));
    return !declared(name) && charset !== old && type.labels?.some((label) => !isKept(label));
  });
}

/** A declared label gets `?` for each character that its column's character set lacks. */
export function losesLabels({ after }: Effect, statement: Statement): boolean {
  const find = columnFinder(after?.table.columns ?? []);
  return ("clauses" in statement ? statement.clauses : []).some((clause) => {
    const column = clause.kind === "column" ? find(clause.name) : undefined;
    return column?.type.labels?.some((label) => !holdsText(label, column.charset));
  });
}

/**
 * For CREATE … SELECT, or LIKE a temporary table, the server logs a definition of its own, much as it would show it. That is in
 * UTF-8 and has backslash escapes whatever the session uses, has `?` for an emoji, and can lack the table's character set.
 */
export function misstatesTable(
  { after }: Effect,
  { kind, sql }: Statement,
  event: Settings & Partial<Pick<QueryEvent, "isThreadSpecific">>,
): boolean {
  if (kind !== "create-table" || !SHOWN_LAYOUT.test(sql)) return false;
  if (!isAsciiText(sql) && !hasUtf8Client(event)) return true;
  if (sql.includes("\\") && event.sqlMode.includes("NO_BACKSLASH_ESCAPES")) return true;
  if (event.isThreadSpecific || HIDES_OPTIONS.test(event.sqlMode)) return true;
  return (after?.table.columns ?? []).some(
    ({ type, charset }) => holdsAllOfUnicode(charset) && type.labels?.some((label) => label.includes("?")),
  );
}

function hasUtf8Client({ clientCollation = 0 }: Settings): boolean {
  return (charsetOfCollation(clientCollation) ?? "utf8").startsWith("utf8");
}
