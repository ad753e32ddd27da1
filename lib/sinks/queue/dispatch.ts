/** Topics and partitions, to the very numbers that TiCDC gives. */
import { crc32 } from "node:zlib";
import { Stop } from "../../base/errors.ts";
import { QuickMap } from "../../base/quick-map.ts";
import { labelNumbering } from "../../codecs/canal-json/types.ts";
import { within } from "../../config/refuse.ts";
import { familyOf } from "../../model/column-type.ts";
import { ABSENT, Cells, NULL, type Row } from "../../model/row.ts";
import { tableMatcher } from "../../rules/matcher.ts";
import type { RowEvent, SourceName, TableVersion } from "../../schema/events.ts";
import { columnFinder, qualifiedName, quoteName, type TableName } from "../../schema/table.ts";
import type { Dispatcher, QueueSinkConfig } from "./config.ts";

const MAX_TOPIC_LENGTH = 249;
const cells = new Cells();

export interface TableRoute {
  readonly topic: string;
  /** Taken modulo the topic's partitions when the message is sent. */
  numberOf(event: RowEvent): bigint;
  /** The same from the row alone, unless the table is partitioned by `ts`. */
  numberOfRow(row: Row): bigint;
  /** An update whose two images go different ways would let the row's changes overtake each other. */
  moves(event: RowEvent): boolean;
}

export interface Dispatching {
  topicOf(table: TableName, source: SourceName | undefined): string;
  /** Unlike `routeOf`, it never stops the changefeed. */
  partitionedBy(version: TableVersion): Dispatcher["partition"];
  routeOf(version: TableVersion): TableRoute;
}

export function dispatching({ dispatchers, defaultTopic, caseSensitive }: QueueSinkConfig): Dispatching {
  const rules = dispatchers.map((dispatcher, at) => ({
    dispatcher,
    matches: within(`sink.dispatchers, entry ${at + 1}`, () => tableMatcher(dispatcher.matcher, caseSensitive)),
  }));
  const ruleFor = (table: TableName) => rules.find(({ matches }) => matches(table))?.dispatcher;

  function topicOf(target: TableName, source: SourceName | undefined): string {
    const table = dispatchedAs(target, source);
    const pattern = table.name === "" ? undefined : ruleFor(source ?? target)?.topic;
    if (!pattern) return defaultTopic;
    const safe = (name: string) => name.replace(/[^\w.-]/gu, "_");
    const topic = pattern.replace("{schema}", safe(table.database)).replace("{table}", safe(table.name));
    return /^\.\.?$/.test(topic) ? "_".repeat(topic.length) : topic.slice(0, MAX_TOPIC_LENGTH);
  }

  function newRoute(version: TableVersion): TableRoute {
    const { table, source } = version;
    const rule = ruleFor(source ?? table);
    const topic = topicOf(table, source);
    const { database, name } = dispatchedAs(table, source);
    const tableHash = crc32(database + name);
    const hashed = (rule ? dispatchCells(rule, version) : []).map((cell) => cellHasher(version, cell));
    const hashOf = (row: Row) => {
      cells.load(row);
      return hashed.reduce((hash, hashCell) => hash ^ hashCell(), tableHash) >>> 0;
    };
    const constant = BigInt(tableHash);
    const numberOfRow = (row: Row) => (hashed.length === 0 ? constant : BigInt(hashOf(row)));
    return {
      topic,
      numberOf: ({ transaction, before, after }) =>
        rule?.partition === "ts" ? transaction.commitTs : numberOfRow((after ?? before) as Row),
      numberOfRow,
      moves: ({ before, after }) =>
        rule?.partition === "columns" && !!before && !!after && hashOf(before) !== hashOf(after),
    };
  }

  const partitionings = new QuickMap<TableVersion, Dispatcher["partition"]>();
  function partitionedBy(version: TableVersion): Dispatcher["partition"] {
    if (!partitionings.get(version))
      partitionings.set(version, ruleFor(version.source ?? version.table)?.partition ?? "table");
    return partitionings.get(version) as Dispatcher["partition"];
  }

  const routes = new WeakMap<TableVersion, TableRoute>();
  function routeOf(version: TableVersion): TableRoute {
    if (!routes.has(version)) routes.set(version, newRoute(version));
    return routes.get(version) as TableRoute;
  }

  return { topicOf, partitionedBy, routeOf };
}

/** As in TiCDC, a target changes neither topic nor partition. A merged table has no one source name to go by. */
function dispatchedAs(target: TableName, source: SourceName | undefined): TableName {
  return source && !source.isMerged ? source : target;
}

function dispatchCells(
  { partition, index, columns: listed = [] }: Dispatcher,
  { table, columns, keyCells }: TableVersion,
) {
  if (partition === "table" || partition === "ts") return [];
  if (partition === "index-value" && !index) return keyCells;
  const refuse = (problem: string): never => {
    throw new Stop(
      "selector",
      `The dispatcher of ${qualifiedName(table)} ${problem}.`,
      "Mend the dispatcher or give a schema dump, and resume.",
    );
  };
  const indexes = [
    { name: "primary", unique: table.primaryKey.length > 0, columns: table.primaryKey },
    ...table.indexes,
  ];
  const chosen =
    partition === "index-value" ? columnFinder(indexes)(index as string) : { unique: true, columns: listed };
  const names = chosen?.unique
    ? chosen.columns
    : refuse(`needs a unique index ${quoteName(index as string)}, and none is known`);
  const find = columnFinder(columns);
  return names.map((name) =>
    columns.indexOf(find(name) ?? refuse(`names ${quoteName(name)}, which its rows do not have`)),
  );
}

/** Hashes the cell of the row that is loaded. TiCDC holds an ENUM or a SET as its number. */
function cellHasher({ columns }: TableVersion, cell: number): () => number {
  const column = columns[cell] as (typeof columns)[number];
  const nameHash = crc32(column.name);
  const numbering = labelNumbering(column);
  const isBinary = familyOf(column.type) === "binary";
  return () => {
    if (cells.tag(cell) === NULL || cells.tag(cell) === ABSENT) return 0;
    const text = cells.value(cell) as string;
    return crc32(isBinary ? Buffer.from(text, "latin1") : (numbering?.(text) ?? text), nameHash);
  };
}
