/** A checked configuration. Loading and checking are in `load.ts`. */
import type { InputFormat } from "../model/change.ts";
import type { RulesConfig } from "../rules/compile.ts";
import type { FileSinkConfig } from "./sinks/files.ts";
import type { MysqlSinkConfig } from "./sinks/mysql.ts";
import type { QueueSinkConfig } from "./sinks/queue.ts";

export interface DeploymentConfig {
  readonly source: SourceConfig;
  readonly changefeeds: readonly ChangefeedConfig[];
}

export interface SourceConfig {
  /** Without it, each record's shape names its producer. */
  readonly format?: InputFormat;
  /** The text of a `mysqldump --no-data` file. */
  readonly schemaSql?: string;
  /** The zone of canal-json's unlabelled TIMESTAMP text. */
  readonly timeZone: string;
  /** How a Debezium connector was set up, for records that carry no schema. */
  readonly debezium: {
    readonly decimalHandling?: "precise" | "string" | "double";
    readonly binaryHandling?: "base64" | "base64-url-safe" | "hex";
    readonly timePrecision?: "adaptive_time_microseconds" | "connect" | "isostring" | "microseconds" | "nanoseconds";
    readonly bigintUnsignedHandling?: "long" | "precise";
  };
  /** Where DMS puts old values: its `FieldName` (found by shape if unset), and the before-image column prefix. */
  readonly dms: { readonly beforeImageField?: string; readonly beforeImagePrefix: string };
  readonly settleMs: number;
  readonly logRetentionMs: number;
}

export interface ChangefeedConfig {
  readonly id: string;
  readonly sink: SinkConfig;
  readonly rules: RulesConfig;
  /** Changes that the source committed before this are filtered. */
  readonly startTs?: bigint;
  readonly flushIntervalMs: number;
  readonly maxRoundBytes: number;
  /** Past this many bytes of log, a transaction is cut, or stops the changefeed if `atomicTransactions`. */
  readonly maxTransactionBytes: number;
  /** `transaction-atomicity = "table"`. */
  readonly atomicTransactions: boolean;
  readonly onBadRecord: "quarantine" | "stop";
  readonly safeMode: boolean;
  readonly splitBeforeThreshold: boolean;
  readonly outputRawChangeEvent: boolean;
}

export type SinkConfig = FileSinkConfig | QueueSinkConfig | MysqlSinkConfig;
