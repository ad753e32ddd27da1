/** Column types to and from the text that MySQL uses for them, such as `decimal(10,2) unsigned`. */
import { type ColumnType, familyOf, isTypeName, type TypeName, UNKNOWN_TYPE } from "../model/column-type.ts";
import { quoteString, type Token, tokenize, unquoted } from "./sql-tokens.ts";

const SPELLINGS: Partial<Record<TypeName, string>> = {
  tinyint: "BOOL,BOOLEAN,INT1",
  smallint: "INT2",
  mediumint: "INT3,MIDDLEINT",
  int: "INTEGER,INT4",
  bigint: "INT8,SERIAL",
  float: "FLOAT4",
  double: "REAL,DOUBLE PRECISION,FLOAT8",
  decimal: "NUMERIC,DEC,FIXED",
  char: "CHARACTER,NCHAR,NATIONAL CHAR,NATIONAL CHARACTER",
  varchar:
    "CHAR VARYING,CHARACTER VARYING,VARCHARACTER,NVARCHAR,NCHAR VARCHAR,NCHAR VARYING," +
    "NATIONAL VARCHAR,NATIONAL CHAR VARYING,NATIONAL CHARACTER VARYING",
  mediumtext: "LONG,LONG VARCHAR",
  mediumblob: "LONG VARBINARY",
  geometry: "POINT,LINESTRING,POLYGON,MULTIPOINT,MULTILINESTRING,MULTIPOLYGON,GEOMETRYCOLLECTION,GEOMCOLLECTION",
  // MariaDB's. Producers disagree on whether their values are bytes or text.
  unknown: "UUID,INET4,INET6",
};
const ALIASES = new Map(
  Object.entries(SPELLINGS).flatMap(([name, aliases]) => aliases.split(",").map((alias) => [alias, name as TypeName])),
);
const LONGEST_ALIAS_WORDS = 3;
/** FLOAT(p) is a DOUBLE above this many bits. */
const FLOAT_BITS = 24;

/** Takes either letter case and every alias. What the text does not say is left out; what is no type is `unknown`. */
export function parseTypeText(text: string): ColumnType {
  return readType([...tokenize(text)]);
}

export function readType(tokens: readonly Token[]): ColumnType {
  const keys = tokens.map(({ key }) => key);
  const type = namedType(keys);
  const family = familyOf(type);
  const list = tokens.slice(keys.indexOf("(") + 1, Math.max(keys.indexOf(")"), 0));
  if (family === "enum" || family === "set") {
    const labels = list
      .filter(({ kind }) => kind === "string")
      .map((label) => unquoted(label).replace(/(?<! ) +$/, ""));
    return labels.length > 0 ? { ...type, labels } : type;
  }

  const [length, scale] = list.filter(({ kind }) => kind === "number").map(({ text }) => Number(text));
  if (family === "time" || family === "datetime") return length === undefined ? type : { ...type, scale: length };
  const numeric = family === "integer" || family === "float" || family === "decimal";
  const zerofill = numeric && keys.includes("ZEROFILL");
  const isWideFloat = type.name === "float" && scale === undefined && (length ?? 0) > FLOAT_BITS;
  return {
    ...(isWideFloat ? { name: "double", alias: "FLOAT" } : type),
    ...((zerofill || type.alias === "SERIAL" || (numeric && keys.includes("UNSIGNED"))) && { unsigned: true }),
    ...(zerofill && { zerofill }),
    ...(type.alias?.startsWith("BOOL") && { length: 1 }),
    ...(length !== undefined && { length }),
    ...(length !== undefined && (scale !== undefined || family === "decimal") && { scale: scale ?? 0 }),
  };
}

function namedType(keys: readonly string[]): ColumnType {
  for (let words = LONGEST_ALIAS_WORDS; words > 0; words--) {
    const alias = keys.slice(0, words).join(" ");
    const name = ALIASES.get(alias);
    if (name) return { name, alias };
  }
  const name = keys[0]?.toLowerCase() ?? "";
  return isTypeName(name) ? { name } : UNKNOWN_TYPE;
}

/** In lower case and without aliases, as `information_schema.columns.column_type` has it. */
export function typeText(type: ColumnType): string {
  const isSubtype = type.name === "geometry" || type.name === "unknown";
  const name = (isSubtype && type.alias?.toLowerCase()) || type.name;
  const list = typeArguments(type).join(",");
  return `${name}${list && `(${list})`}${type.unsigned ? " unsigned" : ""}${type.zerofill ? " zerofill" : ""}`;
}

function typeArguments(type: ColumnType): readonly (string | number)[] {
  const { length, scale, labels } = type;
  const family = familyOf(type);
  if (labels) return labels.map(quoteString);
  if (family === "time" || family === "datetime") return scale ? [scale] : [];
  if (length === undefined) return [];
  if (scale !== undefined && (family === "float" || family === "decimal")) return [length, scale];
  return family === "float" ? [] : [length];
}
