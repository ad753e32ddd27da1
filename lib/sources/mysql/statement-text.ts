/** Rewrites a logged statement so that it means the same without the session and the server that it ran on. */
import { parseScript } from "../../schema/ddl/parse.ts";
import type { Span, Statement } from "../../schema/ddl/statement.ts";
import { sqlOf, unquoted } from "../../schema/sql-tokens.ts";
import { quoteName } from "../../schema/table.ts";
import type { QueryEvent } from "./binlog/events.ts";
import type { Server } from "./server.ts";

const UNQUOTED = "`[^`]*`|/\\*(?![!M])[^]*?\\*/|(?:#|-- )[^\\n]*";
const quoted = (quote: string, hasEscapes: boolean) =>
  hasEscapes
    ? `${quote}[^${quote}\\\\]*(?:(?:\\\\[^]|${quote}${quote})[^${quote}\\\\]*)*${quote}`
    : `${quote}[^${quote}]*(?:${quote}${quote}[^${quote}]*)*${quote}`;

export async function statementsOf(event: Pick<QueryEvent, "sql" | "sqlMode" | "database">, server: Server) {
  const sql = withoutForeignComments(withPlainQuoting(event.sql, event.sqlMode.split(",")), server.flavor);
  const statements = await parsed(sql, event.database);
  const rewritten = statements.map((statement) => rewrite(statement, server));
  if (rewritten.every((text) => text === undefined)) return { sql, statements };
  const script = statements.map((statement, at) => rewritten[at] ?? statement.sql).join(";\n");
  return { sql: script, statements: await parsed(script, event.database) };
}

export async function parsed(sql: string, database: string): Promise<Statement[]> {
  const statements: Statement[] = [];
  for await (const statement of parseScript(sql, database)) statements.push(statement);
  return statements;
}

export function withPlainQuoting(sql: string, modes: readonly string[]): string {
  const [quotesNames, hasEscapes] = [modes.includes("ANSI_QUOTES"), !modes.includes("NO_BACKSLASH_ESCAPES")];
  if (!quotesNames && hasEscapes) return sql;
  const pattern = new RegExp(
    [UNQUOTED, quoted("'", hasEscapes), quoted('"', hasEscapes && !quotesNames)].join("|"),
    "g",
  );
  return sql.replace(pattern, (text) => {
    if (quotesNames && text.startsWith('"')) return quoteName(text.slice(1, -1).replaceAll('""', '"'));
    return hasEscapes || !/^['"]/.test(text) ? text : text.replaceAll("\\", "\\\\");
  });
}

/** What only TiDB or only MariaDB executes is a plain comment to any other server. */
function withoutForeignComments(sql: string, flavor: Server["flavor"]): string {
  const opening = flavor === "mariadb" ? "/\\*T!" : "/\\*[MT]!";
  if (!new RegExp(opening, "i").test(sql)) return sql;
  const pattern = new RegExp([`(${opening}[^]*?\\*/)`, UNQUOTED, quoted("'", true), quoted('"', true)].join("|"), "gi");
  return sql.replace(pattern, (text, foreign?: string) => (foreign ? " " : text));
}

function rewrite(statement: Statement, { foldsNames, collation }: Server): string | undefined {
  const lacksCollation =
    statement.kind === "create-database" && !statement.options.charset && !statement.options.collation;
  const names = foldsNames ? [...nameSpans(statement), ...parentSpans(statement)] : [];
  if (names.length === 0 && !lacksCollation) return undefined;
  const tokens = statement.tokens.map((token, at) =>
    names.some(({ from, to }) => at >= from && at < to) ? { ...token, text: token.text.toLowerCase() } : token,
  );
  return sqlOf(tokens) + (lacksCollation ? ` COLLATE ${collation}` : "");
}

/** A replica that minds letter case would take a foreign key to `Parent` for one to a table that is not there. */
function parentSpans({ tokens }: Statement): Span[] {
  return tokens.flatMap(({ key }, at) =>
    key === "REFERENCES" ? { from: at + 1, to: at + (tokens[at + 2]?.key === "." ? 4 : 2) } : [],
  );
}

function nameSpans(statement: Statement): readonly Span[] {
  if ("name" in statement)
    return statement.tokens.flatMap((token, at) =>
      unquoted(token) === statement.name ? { from: at, to: at + 1 } : [],
    );
  if (statement.kind === "rename") return statement.pairs.flat();
  if ("tables" in statement) return statement.tables;
  if (statement.kind === "create-like") return [statement.table, statement.like];
  const others = "clauses" in statement ? statement.clauses : [];
  const named = others.flatMap((clause) =>
    clause.kind === "rename-table" ? clause.table : (clause.kind === "partition" && clause.exchange) || [],
  );
  return "table" in statement ? [statement.table, ...named] : [];
}
