/** What a Kafka Connect schema says about a table's columns. */
import type { ShapeColumn } from "../../model/change.ts";
import { type ColumnType, familyOf } from "../../model/column-type.ts";
import { parseTypeText } from "../../schema/type-text.ts";
import { isObject, requiredText, textOf } from "../decoding/envelope.ts";
import type { Envelope } from "../json/templates.ts";
import { hasEscapes, SPELT_AS_SQL } from "./labels.ts";

/** Where the connector read a row, or that another program wrote it. */
type Origin = "binlog" | "snapshot" | "dialect";
type Parameters = Readonly<Record<string, string>>;

const WIRE_TYPES = new Map<string, ColumnType>([
  ["int8", { name: "tinyint" }],
  ["int16", { name: "smallint" }],
  ["int32", { name: "int" }],
  ["int64", { name: "bigint" }],
  ["float", { name: "float" }],
  ["double", { name: "double" }],
  ["boolean", { name: "bit", length: 1 }],
  ["string", { name: "varchar" }],
  ["bytes", { name: "varbinary" }],
]);

const LOGICAL_TYPES: readonly (readonly [RegExp, ColumnType["name"]])[] = [
  [/\.data\.(?:VariableScale)?Decimal$/, "decimal"],
  [/\.(?:Iso)?Date$/, "date"],
  [/\.(?:Micro|Nano|Iso)?Time$/, "time"],
  [/\.ZonedTimestamp$/, "timestamp"],
  [/\.(?:Micro|Nano|Iso)?Timestamp$/, "datetime"],
  [/\.time\.Year$/, "year"],
  [/\.data\.Bits$/, "bit"],
  [/\.data\.Enum$/, "enum"],
  [/\.data\.EnumSet$/, "set"],
  [/\.data\.Json$/, "json"],
  [/\.data\.geometry\./, "geometry"],
  [/\.data\.(?:TiDBVectorFloat32|FloatVector)$/, "vector"],
];

/** The columns of an envelope's `after` or `before`, by name and in order. */
export function connectColumns(schema: unknown, origin: Origin): Map<string, ShapeColumn> {
  const row = fieldsOf(schema).find(({ field }) => field === "after" || field === "before");
  return new Map(fieldsOf(row).map((field) => [requiredText(field, "field"), columnOf(field, origin)]));
}

function fieldsOf(struct: unknown): Envelope[] {
  return isObject(struct) && Array.isArray(struct.fields) ? struct.fields.filter(isObject) : [];
}

function columnOf(field: Envelope, origin: Origin): ShapeColumn {
  const [wireType, logicalName] = [textOf(field, "type"), textOf(field, "name")];
  const parameters = (isObject(field.parameters) ? field.parameters : {}) as Parameters;
  // Releases differ in how they escape such a list once more, so its labels are left to the DDL.
  const isEscaped = origin !== "dialect" && hasEscapes(String(parameters.allowed ?? ""));
  const suggested = suggestedType(wireType, logicalName, parameters, isEscaped ? undefined : parameters.allowed);
  const declared = declaredType(textOf(field, "tidb_type"), parameters, suggested);
  const type = declared ?? suggested;
  const scale = countOf(parameters.scale);
  return {
    name: requiredText(field, "field"),
    ...(type && { type }),
    ...(type && !declared && { inferred: true }),
    nullable: field.optional !== false,
    wire: {
      type: wireType,
      ...(logicalName && { name: logicalName }),
      ...(scale !== undefined && { parameters: { scale: String(scale) } }),
      ...(isEscaped && origin === "binlog" && { parameters: SPELT_AS_SQL }),
    },
  };
}

function suggestedType(
  wireType: string,
  logicalName: string,
  parameters: Parameters,
  allowed: unknown,
): ColumnType | undefined {
  const name = LOGICAL_TYPES.find(([pattern]) => pattern.test(logicalName))?.[1];
  if (!name) return WIRE_TYPES.get(wireType);
  if (name === "decimal") return sized({ name }, parameters["connect.decimal.precision"], parameters.scale);
  if (name === "bit") return sized({ name }, parameters.length, undefined);
  if ((name !== "enum" && name !== "set") || typeof allowed !== "string") return { name };
  return { name, labels: allowed.split(/(?<!\\),/).map((label) => label.replaceAll("\\,", ",")) };
}

/** From TiCDC's `tidb_type`, or Debezium's `column.propagate.source.type`. */
function declaredType(tidbType: string, parameters: Parameters, suggested: ColumnType | undefined) {
  const type = parseTypeText(tidbType || String(parameters["__debezium.source.column.type"] ?? ""));
  if (type.name === "unknown") return undefined;
  const known = suggested?.name === type.name ? { ...suggested, ...type } : type;
  const [length, scale] = [parameters["__debezium.source.column.length"], parameters["__debezium.source.column.scale"]];
  const family = familyOf(type);
  if (family === "enum" || family === "set") return known;
  if (family === "time" || family === "datetime")
    return sized(known, undefined, tidbType ? undefined : (length ?? "0"));
  return sized(known, length, scale);
}

function sized(type: ColumnType, lengthText: string | undefined, scaleText: string | undefined): ColumnType {
  const [length, scale] = [countOf(lengthText), countOf(scaleText)];
  return { ...type, ...(length !== undefined && { length }), ...(scale !== undefined && scale <= 30 && { scale }) };
}

function countOf(text: unknown): number | undefined {
  return /^\d{1,10}$/.test(String(text)) ? Number(text) : undefined;
}
