/**
 * The binlog holds an ENUM's or a SET's number, and Debezium sends its label as the DDL spelt it, with the escapes still
 * in: `a\\b` for `a\b`. A snapshot reads the label itself.
 */
import { PLAIN } from "../../model/row.ts";
import { tokenize, unquoted } from "../../schema/sql-tokens.ts";
import { AS_IT_IS, type Reading, type ValueReader } from "../values/reader.ts";

/** The `wire` parameters of a column whose cells are known to be spelt so. */
export const SPELT_AS_SQL = { labels: "sql" };

/** Whether a list of labels, with its commas escaped, shows that some are spelt with escapes. */
export function hasEscapes(allowed: string): boolean {
  return /\\(?!,)|\\\\|""/.test(allowed);
}

export function labelReader({ type, wire, refusal }: Reading): ValueReader {
  const known = new Set(type.labels);

  function labelOf(sent: string): string {
    const meant = unescaped(sent);
    const [match, rival] = [...new Set([sent, meant, meant.replaceAll('""', '"')])].filter((label) => known.has(label));
    if (match !== undefined && rival === undefined) return match;
    if (wire) return wire.parameters?.labels === SPELT_AS_SQL.labels ? meant : sent;
    if (match === undefined) return sent;
    throw refusal("could be either of two labels that differ by escapes", "Turn on schemas.enable in the connector.");
  }

  return {
    // Plain text holds no backslash and no quote.
    shortcut: { ...AS_IT_IS, tags: [PLAIN] },
    convert: (text) => (type.name === "set" ? text.split(",").map(labelOf).join(",") : labelOf(text)),
  };
}

/** Debezium has unescaped the single quotes already. */
function unescaped(spelt: string): string {
  const [token, rest] = tokenize(`'${spelt.replaceAll("'", "''")}'`);
  return token?.kind === "string" && !rest ? unquoted(token) : spelt;
}
