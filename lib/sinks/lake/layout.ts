/** Where things are under a file sink's prefix, in both directions: for the writer, and for whatever reads it. */
import type { TableName } from "../../schema/table.ts";

export type FileProtocol = "csv" | "canal-json" | "debezium" | "parquet";
export type LayoutName = "ticdc" | "hive";
export type DateSeparator = "none" | "year" | "month" | "day";

export const METADATA_KEY = "metadata";

const INDEX_KEY = /^([^/]+)\/([^/]+)\/(\d+)(?:\/(\d+)(?=\/\d{4}))?(?:\/([\d-]+))?\/meta\/CDC(?:_([^/]+))?\.index$/;
const SCHEMA_KEY = /^([^/]+)\/(?:([^/]+)\/)?meta\/schema_(\d+)_(\d{10})\.json$/;
const DATA_NAME = /^CDC(?:_[^/]+_)?(\d+)\.([a-z.]+)$/;
const HIVE_DATA_KEY = /^[^/]+\/[^/]+\/dt=[\d-]+\/\d+-\d+\.([a-z.]+)$/;
const DATE_LENGTHS: Record<DateSeparator, number> = { none: 0, year: 4, month: 7, day: 10 };

/** What would leave the prefix, split a name in two, hide a folder, or break a key. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: control characters are what it looks for
const UNSAFE = /[%/\\\u0000-\u001f\u007f]|^\./g;
/** Engines read `=`, globs, spaces and percent signs in a path their own way, and skip what starts with `_` or `.`. */
const UNSAFE_IN_HIVE = /[^\w\-\u0080-\uffff]|^_/g;
/** Objects at the root, which a database's folder must not meet. */
const ROOT_NAMES = /^m(?=etadata$)|^_(?=catalog$)/;

const escaping = (mark: string) => (character: string) =>
  mark + character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");

/** `<db>/<table>`, or `<db>` for a database. Ordinary names are left as they are. */
export function tableFolder({ database, name }: TableName): string {
  const part = (text: string) => text.replace(UNSAFE, escaping("%"));
  const root = part(database).replace(ROOT_NAMES, escaping("%")) || "%00";
  return name === "" ? root : `${root}/${part(name)}`;
}

export function hiveFolder({ database, name }: TableName): string {
  const part = (text: string) => text.replace(UNSAFE_IN_HIVE, escaping("!")) || "!00";
  return `${part(database).replace(ROOT_NAMES, escaping("!"))}/${part(name)}`;
}

/** The name of the date folder for a clock reading, in UTC; `""` where there is none. */
export function dateFolder(nowMs: number, separator: DateSeparator): string {
  return new Date(nowMs).toISOString().slice(0, DATE_LENGTHS[separator]);
}

export function dataFolder(table: TableName, version: bigint, date: string): string {
  return `${tableFolder(table)}/${version}${date && `/${date}`}`;
}

export function dataName(number: number, digits: number, extension: string): string {
  return `CDC${String(number).padStart(digits, "0")}.${extension}`;
}

export function indexKey(folder: string): string {
  return `${folder}/meta/CDC.index`;
}

export function schemaKey(table: TableName, version: bigint, checksum: number): string {
  return `${tableFolder(table)}/meta/schema_${version}_${String(checksum).padStart(10, "0")}.json`;
}

export function metadataBody(checkpointTs: bigint): Buffer {
  return Buffer.from(`{"checkpoint-ts":${checkpointTs}}`);
}

/** `undefined` for a body that is not a checkpoint. */
export function parseMetadata(body: Buffer): bigint | undefined {
  const digits = /"checkpoint-ts"\s*:\s*(\d+)/.exec(body.toString())?.[1];
  return digits === undefined ? undefined : BigInt(digits);
}

/** Reads a data file's name, or the body of an index. */
export function parseDataName(name: string): { number: number; digits: number; extension: string } | undefined {
  const [, digits, extension] = DATA_NAME.exec(name.trim()) ?? [];
  return digits && extension ? { number: Number(digits), digits: digits.length, extension } : undefined;
}

/** For a data file of either layout. */
export function parseDataKey(key: string): { layout: LayoutName; extension: string } | undefined {
  const inHive = HIVE_DATA_KEY.exec(key)?.[1];
  const extension = inHive ?? parseDataName(key.slice(key.lastIndexOf("/") + 1))?.extension;
  return extension === undefined ? undefined : { layout: inHive ? "hive" : "ticdc", extension };
}

export interface IndexLocation {
  readonly table: TableName;
  readonly version: bigint;
  /** Only TiCDC writes these two: a partition's id, and the writer's where there are several. */
  readonly partition: string | undefined;
  readonly writer: string | undefined;
  /** The last folder, where there is one: a date, or a partition's id in a lake without dates. */
  readonly date: string;
  /** Holds the data files. */
  readonly folder: string;
}

export function parseIndexKey(key: string): IndexLocation | undefined {
  const [, database, name, version, partition, date = "", writer] = INDEX_KEY.exec(key) ?? [];
  if (!database || !name || !version) return undefined;
  const folder = key.slice(0, key.lastIndexOf("/meta/"));
  return { table: tableOf(database, name), version: BigInt(version), partition, writer, date, folder };
}

export function parseSchemaKey(key: string): { table: TableName; version: bigint; checksum: number } | undefined {
  const [, database, name = "", version, checksum] = SCHEMA_KEY.exec(key) ?? [];
  if (!database || !version) return undefined;
  return { table: tableOf(database, name), version: BigInt(version), checksum: Number(checksum) };
}

function tableOf(database: string, name: string): TableName {
  const unescaped = (part: string) =>
    part.replace(/%([0-7][0-9A-F])/g, (_, code) => (code === "00" ? "" : String.fromCharCode(Number(`0x${code}`))));
  return { database: unescaped(database), name: unescaped(name) };
}
