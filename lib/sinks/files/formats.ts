/** The file protocols. Each is loaded only by a changefeed that writes it. */
import type { MessageCodec } from "../../codecs/codec.ts";
import { csvEncoders } from "../../codecs/csv/encoder.ts";
import { csvTemplates } from "../../codecs/csv/template.ts";
import { messageCodec } from "../../codecs/open.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import type { Field } from "../../schema/lake-types.ts";
import type { LineWriter } from "../../transform/deferred/express.ts";
import { canSplit, splitUpdate } from "../../transform/split.ts";
import type { NewShare } from "../shares.ts";
import type { FileSinkConfig } from "./options.ts";
import type { FileBuilder } from "./plan.ts";
import { jsonLines, jsonTemplates, TextFile } from "./text-file.ts";

export interface FileFormat {
  /** `fields` is given by the hive layout, where files of many table versions must fit one table. */
  builders(table: TableVersion, fields?: readonly Field[]): () => FileBuilder;
  readonly codec?: MessageCodec;
  /** Throws a `Refusal` for a row that the format cannot hold, before any of it is written. */
  check?(event: RowEvent): void;
  /** Set where lines can follow a template. */
  readonly templateOf?: LineWriter["templateOf"] | undefined;
}

export function extensionOf({ protocol, compression }: FileSinkConfig): string {
  if (protocol === "parquet") return protocol;
  return `${protocol === "csv" ? "csv" : "json"}${compression === "gzip" ? ".gz" : ""}`;
}

export async function openFormat(config: FileSinkConfig, round: NewShare): Promise<FileFormat> {
  const { builders, templateOf, ...format } = await openProtocol(config, round);
  const splitsUpdates = (table: TableVersion) => config.layout === "hive" && table.keyCells.length === 0;
  return {
    ...format,
    templateOf: templateOf && ((table) => (splitsUpdates(table) ? undefined : templateOf(table))),
    builders(table, fields) {
      const open = builders(table, fields);
      return splitsUpdates(table) ? () => splitting(open()) : open;
    },
  };
}

/** Where no key is known, only the old row says which row an update replaces. */
function splitting(file: FileBuilder): FileBuilder {
  const write = file.row.bind(file);
  file.row = (event, seq) => {
    for (const half of canSplit(event) ? splitUpdate(event) : [event]) write(half, seq);
  };
  return file;
}

async function openProtocol(config: FileSinkConfig, { nowMs, addPart }: NewShare): Promise<FileFormat> {
  const { protocol, compression, terminator } = config;
  if (protocol === "parquet") {
    const { PARQUET_RANGES, ParquetFile, parquetTemplate } = await import("../../codecs/parquet/file.ts");
    const open = (table: TableVersion, fields: readonly Field[] | undefined): FileBuilder => {
      const file = new ParquetFile(table, fields, compression);
      return {
        get size() {
          return file.size;
        },
        bufferedBytes: 0,
        row: (event, seq) => file.row(event, seq),
        lines: (bytes) => file.lines(bytes),
        spill() {},
        finish: () => [addPart(file.encode())],
      };
    };
    return {
      templateOf: parquetTemplate,
      check: (event) => PARQUET_RANGES.check(event),
      builders: (table, fields) => () => open(table, fields),
    };
  }
  const codec = protocol === "csv" ? undefined : await messageCodec({ ...config, protocol }, nowMs);
  const hive = config.layout === "hive" ? await import("../../codecs/hive.ts") : undefined;
  const csv = csvEncoders(config.csv, terminator);
  const encoderFor = (table: TableVersion, fields: readonly Field[] = []) => {
    if (!codec) return hive ? hive.hiveCsv(table, fields) : csv(table);
    return jsonLines(hive ? hive.readableJson(codec, table) : codec.forTable(table), terminator);
  };
  return {
    codec,
    templateOf: hive ? undefined : codec ? jsonTemplates(codec, terminator) : csvTemplates(config.csv, terminator),
    builders(table, fields) {
      const encoder = encoderFor(table, fields);
      return () => new TextFile(encoder, compression === "gzip", addPart);
    },
  };
}
