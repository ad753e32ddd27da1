/** What a server makes of a statement's labels and values, beyond what its text says. */
import { familyOf } from "../../model/column-type.ts";
import { lobBytes } from "../../schema/ddl/columns.ts";
import type { Effect } from "../../schema/ddl/follow.ts";
import type { Statement } from "../../schema/ddl/statement.ts";
import { columnFinder } from "../../schema/table.ts";
import type { QueryEvent, Session } from "../../sources/mysql/binlog/events.ts";
import type { Server } from "../../sources/mysql/server.ts";
import { charsetOfCollation } from "../../sources/mysql/values/collations.ts";
import { holdsText } from "../../sources/mysql/values/repertoire.ts";

const NOT_ASCII = /[^\0-\x7f]/;

/** Whether the session or the server gives older rows other values than the statement's text would suggest. */
export function fillsOtherwise(
  { before, after, clauses = [] }: Effect,
  event: Pick<QueryEvent, "sqlMode"> & Partial<Session>,
  { flavor }: Server,
): boolean {
  const [formerly, now] = [columnFinder(before?.table.columns ?? []), columnFinder(after?.table.columns ?? [])];
  const isUtf8Client = (charsetOfCollation(event.clientCollation ?? 0) ?? "utf8").startsWith("utf8");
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
    return takesBytes && !isUtf8Client && written.some(({ text }) => NOT_ASCII.test(text));
  });
}

/** CONVERT TO keeps the bytes of ENUM and SET labels, and reads them in the new character set. */
export function garblesLabels({ before, after, clauses = [] }: Effect): boolean {
  if (!clauses.some(({ kind }) => kind === "convert")) return false;
  const formerly = columnFinder(before?.table.columns ?? []);
  const declared = columnFinder(clauses.filter((clause) => clause.kind === "column"));
  return (after?.table.columns ?? []).some(({ name, type, charset = "utf8mb4" }) => {
    const charsets = [charset, formerly(name)?.charset ?? "utf8mb4"];
    if (!type.labels || declared(name) || charset === charsets[1] || charsets.every((one) => /^utf8/.test(one)))
      return false;
    return (
      type.labels.some((label) => NOT_ASCII.test(label)) || charsets.some((one) => /^(?:ucs2|utf16|utf32)/.test(one))
    );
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
