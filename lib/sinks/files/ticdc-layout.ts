/** TiCDC's layout: a folder for each table version and date, numbered files, an index, and schema files. */

import { dataFolder, dataName, indexKey, tableFolder } from "../lake/layout.ts";
import { loadFile } from "../lake/load-file.ts";
import type { NewRound } from "../sink.ts";
import { extensionOf, type FileFormat } from "./formats.ts";
import type { FileSinkConfig } from "./options.ts";
import type { Layout, PlannedFile } from "./plan.ts";
import { type SchemaVersion, schemaFile } from "./schema-file.ts";

/** The version whose schema file is out, and the last file of its latest date. */
type Written = readonly [version: string, date: string, number: number];
/** In place of a number: a load has opened the version, and its schema file goes out with its first row. */
const UNDESCRIBED = -1;

export function ticdcLayout(
  config: FileSinkConfig,
  format: FileFormat,
  { addPart }: NewRound<unknown>,
  date: string,
  stored: unknown,
): Layout {
  const written = new Map(stored as Iterable<[string, Written]> | undefined);
  const schemas: PlannedFile[] = [];

  function describe(version: SchemaVersion): void {
    const { key, body } = schemaFile(version, config.outputColumnId);
    schemas.push({ key, parts: [addPart(body)] });
    written.set(tableFolder(version.subject), [String(version.version), date, 0]);
  }

  return {
    series(table) {
      const subject = table.table;
      const id = tableFolder(subject);
      const [open = "0", , count] = written.get(id) ?? [];
      const version = BigInt(open) > table.version ? BigInt(open) : table.version;
      if (open !== String(version) || count === UNDESCRIBED) describe({ subject, version, table: subject });
      const [, lastDate, lastNumber] = written.get(id) as Written;
      const folder = dataFolder(subject, version, date);
      let number = lastDate === date ? lastNumber : 0;
      return {
        index: indexKey(folder),
        open: format.builders(table),
        nextKey() {
          written.set(id, [String(version), date, ++number]);
          return `${folder}/${dataName(number, config.fileIndexDigits, extensionOf(config))}`;
        },
      };
    },

    ddl(event) {
      const { subject, commitTs, before, after, renamedFrom } = event;
      describe({ subject, version: commitTs, table: after ?? before, ddl: event });
      if (renamedFrom) written.delete(tableFolder(renamedFrom));
      if (!after) written.delete(tableFolder(subject));
      const message = config.protocol === "debezium" ? format.codec?.ddl(event) : undefined;
      if (!message) return;
      const parts = [addPart(Buffer.from(message.value + config.terminator))];
      schemas.push({ key: `${tableFolder(subject)}/meta/ddl_${commitTs}.json`, parts });
    },

    redefine: ({ table, version }) => describe({ subject: table, version, table }),

    load(event) {
      const { key, body } = loadFile(event);
      schemas.push({ key, parts: [addPart(body)] });
      // With a version of their own, the rows since the beginning can be told even where they have no commit-ts.
      if (event.phase === "begin") written.set(tableFolder(event.table), [String(event.commitTs), date, UNDESCRIBED]);
    },

    finish: () => ({ schemas, descriptions: [], tables: [...written] }),
  };
}
