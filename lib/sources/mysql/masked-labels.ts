/**
 * A server shows a definition in utf8mb3, with `?` for each character of an ENUM or SET label that is past it, such as an
 * emoji. Only the table's rows tell what such a label is.
 */
import { holdsAllOfUnicode } from "../../schema/charsets.ts";
import type { Clause, ColumnAction, Statement, TableAction } from "../../schema/ddl/statement.ts";
import { quoteString, sqlOf, type Token } from "../../schema/sql-tokens.ts";
import { qualifiedName, quoteName, type TableName } from "../../schema/table.ts";
import type { Session } from "../../stores/mysql/session.ts";

type Definition = Statement & TableAction;

const MAX_ROWS_SEARCHED = 1_000_000;

/** The definition with the labels that rows have. Those that none has are listed in their type's `maskedLabels`. */
export async function withTrueLabels(session: Session, table: TableName, shown: Definition): Promise<Definition> {
  const tableCharset = shown.clauses.flatMap(
    (clause) => (clause.kind === "options" && clause.options.charset) || [],
  )[0];
  const [tokens, clauses] = [[...shown.tokens], [] as Clause[]];
  for (const clause of shown.clauses) {
    const isWide = clause.kind === "column" && holdsAllOfUnicode(clause.encoding.charset ?? tableCharset);
    const masked = isWide
      ? (clause.columnType.labels ?? []).flatMap((label, at) => (label.includes("?") ? at : []))
      : [];
    if (clause.kind !== "column" || masked.length === 0) {
      clauses.push(clause);
      continue;
    }
    const found = await labelsInRows(session, table, clause, masked);
    const labels = clause.columnType.labels?.map((label, at) => found.get(at) ?? label);
    const maskedLabels = masked.filter((at) => !found.has(at));
    clauses.push({ ...clause, columnType: { ...clause.columnType, labels, maskedLabels } });
    for (const [at, label] of found) {
      // After the type's name and a parenthesis, labels and commas take turns.
      const place = clause.typeSpan.from + 2 + at * 2;
      tokens[place] = { ...(tokens[place] as Token), text: quoteString(label) };
    }
  }
  const isChanged = tokens.some(({ text }, at) => text !== shown.tokens[at]?.text);
  return { ...shown, clauses, ...(isChanged && { tokens, sql: sqlOf(tokens) }) };
}

async function labelsInRows(session: Session, table: TableName, column: ColumnAction, masked: readonly number[]) {
  const name = quoteName(column.name);
  const isSet = column.columnType.name === "set";
  const found = new Map<number, string>();
  for (const at of masked) {
    const [row] = await session.query<{ number: string; hex: string }>(
      `SELECT CONCAT(CAST(${name} AS UNSIGNED)) AS number, HEX(CONVERT(${name} USING utf8mb4)) AS hex
       FROM (SELECT ${name} FROM ${qualifiedName(table)} LIMIT ${MAX_ROWS_SEARCHED}) first
       WHERE CAST(${name} AS UNSIGNED) ${isSet ? `& ${1n << BigInt(at)}` : `= ${at + 1}`} LIMIT 1`,
    );
    if (!row) continue;
    const text = Buffer.from(row.hex, "hex").toString();
    const members = (BigInt(row.number) >> BigInt(at)).toString(2).replaceAll("0", "").length;
    found.set(at, isSet ? (text.split(",").at(-members) as string) : text);
  }
  return found;
}
