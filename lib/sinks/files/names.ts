/** MySQL's names have at most 64 characters and always fit a path. A record can name anything. */
import { Refusal } from "../../base/errors.ts";
import type { TableName } from "../../schema/table.ts";
import { hiveFolder, tableFolder } from "../lake/layout.ts";
import type { FileSinkConfig } from "./options.ts";

/** What file systems take for one name, less the `.json` of a description. */
const MAX_FILE_NAME_BYTES = 250;
/** S3's 1,024 bytes for a key, less the longest ending. */
const MAX_FOLDER_BYTES = 920;

export function fitsPath(table: TableName, { location, layout }: FileSinkConfig): boolean {
  const folder = layout === "hive" ? hiveFolder(table) : tableFolder(table);
  return location.startsWith("file:")
    ? folder.split("/").every((part) => Buffer.byteLength(part) <= MAX_FILE_NAME_BYTES)
    : Buffer.byteLength(location + folder) <= MAX_FOLDER_BYTES;
}

export function tooLong({ database, name }: TableName): Refusal {
  return new Refusal(
    `The name of the table that begins ${JSON.stringify(`${database}.${name}`.slice(0, 40))} is too long for a path. ` +
      "Check the producer, or leave the table out with filter.rules.",
  );
}
