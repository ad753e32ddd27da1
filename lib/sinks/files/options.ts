/** Options of the `s3://` and `file://` sinks. */
import * as z from "zod";
import { UsageError } from "../../base/errors.ts";
import { type CanalJsonOptions, canalJsonConfig, canalJsonOptions } from "../../codecs/canal-json/options.ts";
import type { CsvOptions } from "../../codecs/csv/options.ts";
import { type DebeziumOptions, debeziumConfig, debeziumOptions } from "../../codecs/debezium/options.ts";
import { flag, integer } from "../../config/values.ts";
import { sinkKind } from "../kind.ts";
import type { DateSeparator, FileProtocol, LayoutName } from "../lake/layout.ts";

export interface FileSinkConfig {
  readonly family: "files";
  /** `s3://bucket/prefix` or `file:///dir`, without a query. */
  readonly location: string;
  readonly protocol: FileProtocol;
  readonly layout: LayoutName;
  /** Of the whole file for text, of each page for Parquet. */
  readonly compression: "none" | "gzip" | "snappy";
  readonly terminator: string;
  readonly fileSizeBytes: number;
  readonly dateSeparator: DateSeparator;
  readonly fileIndexDigits: number;
  readonly outputColumnId: boolean;
  /** How many tables are published at once. */
  readonly workerCount: number;
  readonly glueDatabase?: string;
  readonly csv: CsvOptions;
  readonly canalJson: CanalJsonOptions;
  readonly debezium: DebeziumOptions;
}

/** TiCDC's options for storage sinks that have no meaning here. */
const IGNORED_OPTIONS: readonly string[] = [
  "enable-partition-separator",
  "enable-table-across-nodes",
  "file-cleanup-cron-spec",
  "file-expiration-days",
  "flush-concurrency",
  "output-handle-key",
  "output-row-key",
  "spool-disk-quota",
  "use-table-id-as-path",
];

const PROTOCOLS = ["csv", "canal-json", "debezium", "parquet"] as const;
const CSV_DEFAULTS = { delimiter: ",", quote: '"', null: "\\N" } as const;
/** Characters of the values that CSV leaves unquoted: numbers, `true` and `false`. */
const BARE_NUMBER_CHARACTER = /[\d.+-]/;
const BARE_VALUE = /^(?:-?\d+(?:\.\d+)?(?:e[+-]\d+)?|true|false)$/;
const LINE_BREAK = /[\r\n]/;

const clamped = (low: number, high: number) => integer.transform((value) => Math.min(Math.max(value, low), high));
const anyCase = <const Name extends string>(...names: [Name, ...Name[]]) =>
  z.string().toLowerCase().pipe(z.enum(names));

const fileSinkOptions = {
  ...debeziumOptions.shape,
  ...canalJsonOptions.shape,
  protocol: z
    .string({ error: "a file sink needs one, such as ?protocol=csv" })
    .toLowerCase()
    // Iceberg has a kind of its own, and is listed for whoever misspells it.
    .pipe(z.enum([...PROTOCOLS, "iceberg"]))
    .pipe(z.enum(PROTOCOLS)),
  layout: z.enum(["ticdc", "hive"]).default("ticdc"),
  compression: anyCase("none", "gzip", "snappy").optional(),
  terminator: z.string().min(1).default("\r\n"),
  "file-size": clamped(1024, 512 << 20).default(64 << 20),
  "date-separator": anyCase("none", "year", "month", "day").default("day"),
  "file-index-digit": integer.transform((digits) => (digits >= 6 && digits <= 20 ? digits : 20)).default(20),
  "output-column-id": flag.default(false),
  "worker-count": clamped(1, 512).default(32),
  "glue-database": z
    .string()
    .regex(/^[a-z0-9_]{1,255}$/, { error: "expected lower-case letters, digits and _" })
    .optional(),
  "output-raw-change-event": flag.default(false),
  delimiter: z.string().default(CSV_DEFAULTS.delimiter),
  quote: z.string().default(CSV_DEFAULTS.quote),
  null: z.string().default(CSV_DEFAULTS.null),
  "include-commit-ts": flag.default(false),
  "output-field-header": flag.default(false),
  "binary-encoding-method": z.enum(["base64", "hex"]).default("base64"),
};

type Options = z.output<z.ZodObject<typeof fileSinkOptions>>;

export const FILES = sinkKind({
  schemes: ["s3", "file"],
  options: fileSinkOptions,
  ticdcTables: ["sink.cloud-storage-config"],
  ignored: IGNORED_OPTIONS,
  flushIntervalMs: 60_000,
  // Each round costs every table a file and an index. This is about the most whose input and output stay in memory.
  maxRoundBytes: 40 << 20,
  merges: true,
  takesLanes: true,
  build: fileSinkConfig,
});

/** Throws a `UsageError` for options that do not go together. */
function fileSinkConfig(uri: URL, options: Options): FileSinkConfig {
  const { protocol, layout } = options;
  const hive = layout === "hive";
  const config: FileSinkConfig = {
    family: "files",
    location: `${uri.protocol}//${uri.host}${uri.pathname}`,
    protocol,
    layout,
    compression: options.compression ?? (protocol === "parquet" ? "snappy" : "none"),
    terminator: hive ? "\n" : options.terminator,
    fileSizeBytes: options["file-size"],
    dateSeparator: options["date-separator"],
    fileIndexDigits: options["file-index-digit"],
    outputColumnId: options["output-column-id"],
    workerCount: options["worker-count"],
    glueDatabase: options["glue-database"],
    csv: {
      delimiter: options.delimiter,
      quote: options.quote,
      nullMarker: options.null,
      includeCommitTs: options["include-commit-ts"],
      includeSeq: options["include-seq"],
      outputOldValue: options["output-old-value"] ?? false,
      header: options["output-field-header"],
      binaryEncoding: options["binary-encoding-method"],
    },
    // The views of a hive lake order changes by commit-ts and seq, and decode values in plain SQL.
    canalJson: canalJsonConfig(hive ? { ...options, "enable-tidb-extension": true, "include-seq": true } : options),
    debezium: debeziumConfig(hive ? readableDebezium(options) : options),
  };
  const problem =
    combinationProblem(config) ??
    (hive ? hiveProblem(config, options) : undefined) ??
    (protocol === "csv" ? csvProblem(config) : undefined);
  if (problem) throw new UsageError(problem);
  return config;
}

function readableDebezium(options: Options): Options {
  return {
    ...options,
    "debezium-disable-schema": true,
    "decimal-handling": "string",
    "bigint-unsigned-handling": "string",
  };
}

function combinationProblem(config: FileSinkConfig): string | undefined {
  const { protocol, location } = config;
  if (/^s3:\/\/(\/|$)/.test(location)) return "The sink URI names no bucket. Write s3://bucket/prefix.";
  if (config.compression === "snappy" && protocol !== "parquet")
    return `compression=snappy is for Parquet. Use gzip with ${protocol}.`;
  if (config.canalJson.deleteOnlyKey && protocol === "csv")
    return "delete-only-output-handle-key-columns does not go with CSV, whose rows hold every column.";
  if (config.glueDatabase && config.layout !== "hive")
    return "glue-database needs layout=hive: Athena would read the index and schema files of TiCDC's layout as rows.";
  if (config.glueDatabase && !location.startsWith("s3:")) return "glue-database needs an s3:// sink.";
  return undefined;
}

function hiveProblem({ protocol, dateSeparator }: FileSinkConfig, options: Options): string | undefined {
  if (dateSeparator !== "day") return "layout=hive has one partition a day. Remove date-separator.";
  if (options["output-raw-change-event"])
    return "output-raw-change-event does not go with layout=hive, whose latest-state views need key changes split.";
  if (protocol !== "csv") return undefined;
  const changed = (["delimiter", "quote", "null"] as const).find((name) => options[name] !== CSV_DEFAULTS[name]);
  const refused = changed ?? (options["output-old-value"] ? "output-old-value" : undefined);
  return refused && `layout=hive writes the one kind of CSV that Athena reads safely. Remove ${refused}.`;
}

function csvProblem({ csv: { delimiter, quote, nullMarker }, terminator }: FileSinkConfig): string | undefined {
  const delimiterBytes = Buffer.byteLength(delimiter);
  if (delimiterBytes < 1 || delimiterBytes > 3 || LINE_BREAK.test(delimiter))
    return "The CSV delimiter must be 1 to 3 bytes long, without a line break.";
  if (Buffer.byteLength(quote) > 1 || LINE_BREAK.test(quote))
    return "The CSV quote must be empty or one byte, and not a line break.";
  if (quote && delimiter.includes(quote)) return "The CSV delimiter must not contain the quote.";
  if (BARE_NUMBER_CHARACTER.test(delimiter + quote) || /^[aeflrstu]+$/.test(delimiter))
    return "The CSV delimiter or quote could be part of a number, true or false, which are never quoted. Choose another.";
  if (!quote && delimiter.includes("\\"))
    return "Without a quote, a backslash is the CSV escape and cannot be in the delimiter.";
  if (!quote && /[nr]/.test(delimiter))
    return "Without a quote, the CSV delimiter cannot hold n or r, since \\n and \\r stand for line breaks.";
  if (BARE_VALUE.test(nullMarker)) return "The CSV null marker looks like a value. Choose another, such as \\N.";
  if (LINE_BREAK.test(nullMarker) || nullMarker.includes(delimiter) || (quote && nullMarker.includes(quote)))
    return "The CSV null marker must not contain the delimiter, the quote or a line break.";
  if (!quote && nullMarker === "")
    return "Without a quote, an empty CSV null marker cannot be told from an empty string. Set one or the other.";
  if (!/^[\r\n]+$/.test(terminator) && (!quote || [...terminator].some((part) => (delimiter + quote).includes(part))))
    return "A terminator other than a line break needs a CSV quote, and must share no character with it or the delimiter.";
  return undefined;
}
