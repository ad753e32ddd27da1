/** A lake table and its view, as Glue describes them for Athena. */
import type { Column, StorageDescriptor, TableInput } from "@aws-sdk/client-glue";
import type { LakeType } from "../../schema/lake-types.ts";
import { athena, identifier, isInstant, viewType } from "./dialect.ts";
import type { Current, LakeTable } from "./history.ts";
import { latestSql, MICROS_SUFFIX, VIEW_SUFFIX } from "./latest-sql.ts";
import { hiveFolder } from "./layout.ts";

const TEXT_FILES = {
  InputFormat: "org.apache.hadoop.mapred.TextInputFormat",
  OutputFormat: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
};
const PARQUET = "org.apache.hadoop.hive.ql.io.parquet";
const ROW = "map<string,string>";
const HIVE_NAMES: Record<string, string> = { varchar: "string", varbinary: "binary", real: "float" };

const columnsOf = (pairs: readonly (readonly [string, string])[]): Column[] =>
  pairs.map(([name, Type]) => ({ Name: name.toLowerCase(), Type }));

export function changesTable(table: LakeTable, location: string): TableInput {
  const Location = `${decodeURIComponent(location).replace(/\/+$/, "")}/${hiveFolder(table)}/`;
  return {
    Name: table.alias,
    Description: "Row changes, written by Tailrace.",
    TableType: "EXTERNAL_TABLE",
    PartitionKeys: [{ Name: "dt", Type: "string" }],
    StorageDescriptor: { Location, ...storageOf(table) },
    Parameters: {
      EXTERNAL: "TRUE",
      ...(table.protocol === "csv" && { "skip.header.line.count": "1" }),
      "projection.enabled": "true",
      "projection.dt.type": "date",
      "projection.dt.format": "yyyy-MM-dd",
      "projection.dt.range": `${table.firstDate},NOW+1DAY`,
      "projection.dt.interval": "1",
      "projection.dt.interval.unit": "DAYS",
    },
  };
}

/** The same files, with each time as its count of microseconds. */
export function microsTable(table: LakeTable, location: string): TableInput {
  const fields = table.fields.map((field) => (isInstant(field.type) ? { ...field, type: "int64" as const } : field));
  return {
    ...changesTable({ ...table, fields }, location),
    Name: table.alias + MICROS_SUFFIX,
    Description: "Row changes with times in microseconds, for Tailrace's views.",
  };
}

/** Athena keeps a view as Trino does: its definition in base64, inside a comment. */
export function latestView({ alias, protocol, micros }: LakeTable, current: Current, database: string): TableInput {
  const tableOf = (name: string) => `${identifier(database)}.${identifier(micros ? name + MICROS_SUFFIX : name)}`;
  const definition = {
    originalSql: latestSql({ current, protocol, dialect: athena(micros === true), tableOf }),
    catalog: "awsdatacatalog",
    schema: database,
    columns: current.columns.map(({ name, type }) => ({ name: name.toLowerCase(), type: viewType(type, "athena") })),
  };
  return {
    Name: alias + VIEW_SUFFIX,
    // No Description: Trino would take it for the comment by which it knows a view.
    // Trino runs no view that has no owner.
    Owner: "tailrace",
    TableType: "VIRTUAL_VIEW",
    ViewOriginalText: `/* Presto View: ${Buffer.from(JSON.stringify(definition)).toString("base64")} */`,
    ViewExpandedText: "/* Presto View */",
    PartitionKeys: [],
    StorageDescriptor: {
      Columns: columnsOf(definition.columns.map(({ name, type }) => [name, HIVE_NAMES[type] ?? type])),
      SerdeInfo: {},
    },
    Parameters: { presto_view: "true", comment: "Presto View" },
  };
}

function storageOf({ protocol, fields }: LakeTable): StorageDescriptor {
  const meta = [
    ["_op", "string"],
    ["_commit_ts", "bigint"],
    ["_seq", "int"],
  ] as const;
  if (protocol === "parquet") {
    const named = fields.filter(({ digest }) => digest === undefined);
    return {
      Columns: columnsOf([
        ...meta,
        ...named.map(({ name, type }) => [name, parquetColumnType(type)] as const),
        ["_unfit", "string"],
      ]),
      InputFormat: `${PARQUET}.MapredParquetInputFormat`,
      OutputFormat: `${PARQUET}.MapredParquetOutputFormat`,
      SerdeInfo: { SerializationLibrary: `${PARQUET}.serde.ParquetHiveSerDe` },
    };
  }
  if (protocol === "csv") {
    return {
      ...TEXT_FILES,
      Columns: columnsOf([...meta, ...fields.map(({ name }) => [name, "string"] as const)]),
      SerdeInfo: {
        SerializationLibrary: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
        Parameters: { "field.delim": "," },
      },
    };
  }
  const canal = [
    ["type", "string"],
    ["data", `array<${ROW}>`],
    ["old", `array<${ROW}>`],
    ["_tidb", ROW],
    ["_seq", "int"],
  ] as const;
  const debezium = [["payload", `struct<op:string,before:${ROW},after:${ROW},source:${ROW}>`]] as const;
  return {
    ...TEXT_FILES,
    Columns: columnsOf(protocol === "debezium" ? debezium : canal),
    SerdeInfo: {
      SerializationLibrary: "org.openx.data.jsonserde.JsonSerDe",
      Parameters: { "case.insensitive": "false" },
    },
  };
}

function parquetColumnType(type: LakeType): string {
  if (type.includes("int")) return type.endsWith("64") ? "bigint" : "int";
  const name = viewType(type, "athena");
  return HIVE_NAMES[name] ?? name;
}
