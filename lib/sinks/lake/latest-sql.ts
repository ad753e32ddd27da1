/** The query that gives a table's current rows from its changes, in SQL that Athena and DuckDB both take. */
import { PERCENT_ESCAPES } from "../../codecs/hive.ts";
import type { LakeType } from "../../schema/lake-types.ts";
import type { Current, Source, Span } from "./history.ts";
import type { FileProtocol } from "./layout.ts";

export const VIEW_SUFFIX = "_latest";

export type Engine = "athena" | "duckdb";

export const identifier = (name: string) => `"${name.replaceAll('"', '""')}"`;
export const literal = (text: string) => `'${text.replaceAll("'", "''")}'`;

/** How each protocol's table gives a change's parts. */
interface Access {
  readonly isDelete: string;
  readonly ts: string;
  readonly seq: string;
  field(name: string): string;
}

export function viewType(type: LakeType, engine: Engine): string {
  if (type === "uint64") return "decimal(20,0)";
  if (type.includes("int")) return "bigint";
  const names = {
    float: "real",
    datetime: "timestamp",
    text: "varchar",
    binary: engine === "athena" ? "varbinary" : "blob",
  };
  return names[type as keyof typeof names] ?? type;
}

export function latestSql(current: Current, protocol: FileProtocol, engine: Engine, tableOf = identifier): string {
  const { columns, spans, keys } = current;
  const access = accessTo(protocol, engine);
  const places = columns.map((_, place) => `c${place + 1}`);
  const placeOf = (name: string) => places[columns.findIndex((column) => column.name === name)] as string;

  function valueFrom({ field, value, type }: Source, wanted: LakeType): string {
    const isTyped = field !== undefined && protocol === "parquet";
    const raw =
      field === undefined
        ? typeof value === "string"
          ? literal(value)
          : "CAST(NULL AS varchar)"
        : access.field(field);
    const text = protocol === "csv" && field !== undefined && type === "text" ? unescaped(raw) : raw;
    const own = isTyped ? fromParquet(raw, type, engine) : fromText(text, type, engine);
    return converted(own, type, wanted, engine);
  }

  function changesIn({ alias, fromTs, beforeTs, sources }: Span): string {
    const values = columns.map(({ type }, place) => {
      const cases = (sources[place] ?? []).map((source) => ({ until: source.beforeTs, sql: valueFrom(source, type) }));
      const last = cases.pop()?.sql;
      const whens = cases.map(({ until, sql }) => `WHEN ${access.ts} < ${until} THEN ${sql}`);
      return `${whens.length > 0 ? `CASE ${whens.join(" ")} ELSE ${last} END` : last} AS ${places[place]}`;
    });
    const meta = [`${access.isDelete} AS gone`, `${access.ts} AS ts`, `${access.seq} AS seq`];
    const period = `${access.ts} >= ${fromTs}${beforeTs ? ` AND ${access.ts} < ${beforeTs}` : ""}`;
    return `SELECT\n  ${[...meta, ...values].join(",\n  ")}\nFROM ${tableOf(alias)}\nWHERE ${period}`;
  }

  // Each key settles the changes of its own time, and leaves the later ones to the next.
  const rows = keys.reduce((changes, { columns: key, beforeTs }) => {
    const later = beforeTs ? [`ts >= ${beforeTs}`] : [];
    const group = [...(key.length > 0 ? key.map(placeOf) : places), ...later].join(", ");
    const [ranking, survives] =
      key.length > 0
        ? [`row_number() OVER (PARTITION BY ${group} ORDER BY ts DESC, seq DESC) AS place`, "place = 1"]
        : [
            `row_number() OVER (PARTITION BY ${group}, gone ORDER BY ts, seq) AS place, count_if(gone) OVER (PARTITION BY ${group}) AS deletes`,
            "place > deletes",
          ];
    const kept = [...later, `(${survives} AND NOT gone)`].join(" OR ");
    return `SELECT gone, ts, seq, ${places.join(", ")} FROM (SELECT *, ${ranking} FROM (\n${changes}\n)) WHERE ${kept}`;
  }, spans.map(changesIn).join("\nUNION ALL\n"));
  return `SELECT ${columns.map(({ name }, place) => `${places[place]} AS ${identifier(name)}`).join(", ")} FROM (\n${rows}\n)`;
}

function accessTo(protocol: FileProtocol, engine: Engine): Access {
  const entry = (map: string, key: string) =>
    engine === "athena" ? `element_at(${map}, ${literal(key)})` : `${map}[${literal(key)}]`;
  const number = (text: string) => `CAST(${text} AS bigint)`;
  if (protocol === "canal-json") {
    return {
      isDelete: `"type" = 'DELETE'`,
      ts: number(entry('"_tidb"', "commitTs")),
      seq: '"_seq"',
      field: (name) => entry('"data"[1]', name),
    };
  }
  if (protocol === "debezium") {
    const source = (name: string) => number(entry('"payload"."source"', name));
    const field = (name: string) => entry('coalesce("payload"."after", "payload"."before")', name);
    return { isDelete: `"payload"."op" = 'd'`, ts: source("commit_ts"), seq: source("row"), field };
  }
  return { isDelete: `"_op" = 'D'`, ts: '"_commit_ts"', seq: '"_seq"', field: identifier };
}

function unescaped(sql: string): string {
  return Object.entries(PERCENT_ESCAPES).reduce(
    (text, [character, code]) => `replace(${text}, '${code}', chr(${character.charCodeAt(0)}))`,
    sql,
  );
}

function fromText(sql: string, type: LakeType, engine: Engine): string {
  if (type === "text") return sql;
  if (type === "binary") return `from_base64(${sql})`;
  // A zero date becomes NULL. Any other failure should be seen.
  return `${/^(?:date|time)/.test(type) ? "TRY_CAST" : "CAST"}(${sql} AS ${viewType(type, engine)})`;
}

/** Athena has no unsigned types, and reads the upper half of the two widest as negative. */
function fromParquet(sql: string, type: LakeType, engine: Engine): string {
  const cast = `CAST(${sql} AS ${viewType(type, engine)})`;
  if (engine !== "athena" || (type !== "uint32" && type !== "uint64")) return cast;
  const range = type === "uint32" ? "4294967296" : "DECIMAL '18446744073709551616'";
  return `CAST(CASE WHEN ${sql} < 0 THEN ${cast} + ${range} ELSE ${cast} END AS ${viewType(type, engine)})`;
}

/** Follows an ALTER that changed a column's type. */
function converted(sql: string, from: LakeType, to: LakeType, engine: Engine): string {
  if (viewType(from, engine) === viewType(to, engine)) return sql;
  const [toBytes, toText] = engine === "athena" ? ["to_utf8", "from_utf8"] : ["encode", "decode"];
  if (to === "binary") return `${toBytes}(CAST(${sql} AS varchar))`;
  return `TRY_CAST(${from === "binary" ? `${toText}(${sql})` : sql} AS ${viewType(to, engine)})`;
}
