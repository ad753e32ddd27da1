/** What the rows that a table already has are given when a column is added. */
import { familyOf } from "../model/column-type.ts";
import { columnDefault } from "./ddl/defaults.ts";
import { keysOf } from "./ddl/syntax.ts";
import { tokenize } from "./sql-tokens.ts";
import type { Column, ColumnDefault } from "./table.ts";

/** JSON that MySQL prints as it is written. */
const PLAIN_JSON = ["[]", "{}", "null", "true", "false"];
const EMPTY_JSON = new Map([
  ["JSON_ARRAY ( )", "[]"],
  ["JSON_OBJECT ( )", "{}"],
]);

/** In canonical text, or `undefined` where the statement does not tell. */
export function addedValue(column: Column): string | null | undefined {
  const { type, nullable } = column;
  if (column.autoIncrement || column.generated) return undefined;
  const value = column.default?.kind === "expression" ? constantIn(column.default, column) : column.default;
  if (!value) return nullable ? null : implicitValue(column);
  if (value.kind !== "literal" || value.unsure) return undefined;
  // It is written in the time zone of the session.
  if (type.name === "timestamp") return value.text.startsWith("0000") ? value.text : undefined;
  return type.name !== "json" || PLAIN_JSON.includes(value.text) ? value.text : undefined;
}

/** MySQL takes the default of a TEXT, BLOB or JSON column only as an expression. */
function constantIn(expression: ColumnDefault, column: Column): ColumnDefault | undefined {
  const tokens = [...tokenize(expression.text)];
  const empty = EMPTY_JSON.get(keysOf(tokens));
  if (empty) return { kind: "literal", text: empty };
  const [first, ...rest] = tokens;
  const operand = first?.key === "-" || /^_UTF8/.test(first?.key ?? "") ? rest : tokens;
  return operand.length === 1 ? columnDefault(tokens, column) : expression;
}

function implicitValue({ type }: Column): string | undefined {
  const fraction = type.scale ? `.${"0".repeat(type.scale)}` : "";
  switch (familyOf(type)) {
    case "text":
    case "set":
      return "";
    case "binary":
      return type.name === "binary" ? "\0".repeat(type.length ?? 1) : "";
    case "enum":
      return type.labels?.[0];
    case "decimal":
      return `0${fraction}`;
    case "date":
      return "0000-00-00";
    case "time":
      return `00:00:00${fraction}`;
    // Without explicit_defaults_for_timestamp, a TIMESTAMP gets the present time.
    case "datetime":
      return type.name === "datetime" ? `0000-00-00 00:00:00${fraction}` : undefined;
    // MySQL gives JSON's null and MariaDB the empty string, and a statement does not say which of them ran it.
    case "json":
    case "vector":
    case "unknown":
      return undefined;
    default:
      return "0";
  }
}
