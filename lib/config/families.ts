/** Which options each kind of sink takes, by the scheme of its URI. */
import type { z } from "zod";
import type { SinkConfig } from "./config.ts";
import { QUEUE_FAMILIES } from "./sinks/brokers.ts";
import { fileSinkConfig, fileSinkOptions, IGNORED_OPTIONS as IGNORED_BY_FILES } from "./sinks/files.ts";
import { mysqlSinkConfig, mysqlSinkOptions } from "./sinks/mysql.ts";

export interface Family {
  readonly schemes: readonly string[];
  readonly options: z.ZodRawShape;
  readonly ignored: readonly string[];
  /** Takes what `options` gave. */
  build(uri: URL, options: never): SinkConfig;
}

export const FAMILIES: readonly Family[] = [
  { schemes: ["s3", "file"], options: fileSinkOptions, ignored: IGNORED_BY_FILES, build: fileSinkConfig },
  {
    schemes: ["mysql", "mysql+ssl", "tidb", "tidb+ssl"],
    options: mysqlSinkOptions,
    ignored: [],
    build: mysqlSinkConfig,
  },
  ...QUEUE_FAMILIES,
];
