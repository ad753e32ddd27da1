/** The columns that the generator declares, and values that sit at the edges of each type. */

const TEXTS = ["", "a", "A", "a ", "á", "ss", "ß", "it's", "back\\slash", "a,b\n", "\\N", "ü€😀", "12", "1.5x"];
/** In hex, so that it means the same under every sql_mode. */
const text = (value) => `_utf8mb4 x'${Buffer.from(value).toString("hex")}'`;
const quoted = (...values) => values.map((value) => `'${value}'`);

export const KEY_TYPES = [
  "INT",
  "INT",
  "BIGINT UNSIGNED",
  "VARCHAR(12)",
  "VARCHAR(12) COLLATE utf8mb4_bin",
  "VARCHAR(12) CHARACTER SET latin1",
  "CHAR(4) COLLATE utf8mb4_general_ci",
  "VARBINARY(6)",
  "BINARY(3)",
  "DECIMAL(8,2)",
  "DATETIME(6)",
];

export const TYPES = [
  ...KEY_TYPES,
  "TINYINT",
  "SMALLINT UNSIGNED",
  "BIGINT",
  "VARCHAR(3)",
  "VARCHAR(40)",
  "TEXT",
  "BLOB",
  "BINARY(5)",
  "DECIMAL(30,10)",
  "FLOAT",
  "DOUBLE",
  "BIT(1)",
  "BIT(12)",
  "YEAR",
  "DATE",
  "TIME(3)",
  "DATETIME",
  "TIMESTAMP(3)",
  "ENUM('a','b','12')",
  String.raw`ENUM('a','back\\slash','it''s')`,
  "SET('a','b','c')",
  "JSON",
  "POINT",
  "POINT SRID 4326",
];

const INTEGERS = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "127", "-1", "65535"];
const BYTES = ["x''", "x'00'", "x'61'", "x'41'", "x'6100'", "x'ff5c27'", "x'80'"];
const VALUES = {
  tinyint: INTEGERS,
  smallint: INTEGERS,
  int: [...INTEGERS, "-2147483648"],
  bigint: [...INTEGERS, "9007199254740993", "18446744073709551615"],
  char: TEXTS.map(text),
  varchar: TEXTS.map(text),
  text: TEXTS.map(text),
  binary: BYTES,
  varbinary: BYTES,
  blob: BYTES,
  decimal: ["0", "1", "2", "-1.5", "0.01", "123456.78", "0.0000000001"],
  float: ["0", "1.1", "-3.4e38", "16777217"],
  double: ["0", "0.1", "1e300", "-2.5e-9"],
  bit: ["0", "1", "2748"],
  year: ["0", "1901", "2024", "2155"],
  date: quoted("1000-01-01", "1969-12-31", "2024-02-29", "9999-12-31"),
  time: quoted("00:00:00", "12:34:56.789", "838:59:59", "-01:02:03"),
  datetime: quoted("1969-12-31 23:59:59.5", "2024-05-25 09:00:00.000001", "2024-05-25 09:00:00.000002", "2030-01-01"),
  timestamp: quoted("1970-01-01 00:00:01", "2024-05-25 09:00:00.125", "2038-01-19 03:14:07"),
  enum: ["1", "2", "3"],
  set: ["0", "1", "5", "7"],
  json: quoted("null", "[]", '"a"', '{"b": 1, "a": [1.5, true, {"ü": null}]}', "12345678901234567890"),
};

/** `column` is a row of information_schema.columns. The server may refuse the value, or cut it. */
export function valueFor(random, { type, nullable, srid }) {
  if (nullable && random.chance(0.15)) return "NULL";
  if (type === "point") return `ST_GeomFromText('POINT(${random.below(80)} -1.5)', ${srid ?? random.pick([0, 3857])})`;
  if (type === "timestamp" && !nullable && random.chance(0.3)) return "0";
  return random.pick(VALUES[type] ?? VALUES.text);
}
