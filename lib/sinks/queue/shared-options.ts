/** What all queue sinks take: a protocol, dispatchers, and a rule for oversized messages. */
import * as z from "zod";
import { canalJsonConfig, canalJsonOptions } from "../../codecs/canal-json/options.ts";
import { debeziumConfig, debeziumOptions } from "../../codecs/debezium/options.ts";
import { table } from "../../config/check.ts";
import { optionalText } from "../../config/credentials.ts";
import { refuse } from "../../config/refuse.ts";
import { integer } from "../../config/values.ts";
import type { BrokerConfig, Dispatcher, QueueSinkConfig } from "./config.ts";

const TOPIC = /^(?:persistent:\/\/[\w.-]+\/[\w.-]+\/)?[\w.-]*(?:\{schema\})?[\w.-]*(?:\{table\})?[\w.-]*$/;
const RULES = {
  default: "table",
  table: "table",
  ts: "ts",
  "index-value": "index-value",
  rowid: "index-value",
  columns: "columns",
} as const;

const partitionRule = z
  .string()
  .toLowerCase()
  .pipe(z.enum(Object.keys(RULES) as (keyof typeof RULES)[]))
  .optional();

const dispatcher = table({
  matcher: z.array(z.string()).min(1),
  topic: z
    .string()
    .max(400)
    .regex(TOPIC, { error: "expected letters, digits, . _ and -, with {schema} before {table}" })
    .optional(),
  partition: partitionRule,
  dispatcher: partitionRule,
  index: z.string().optional(),
  columns: z.array(z.string()).optional(),
})
  .refine((entry) => !(entry.partition && entry.dispatcher), {
    error: "dispatcher is an old name for partition. Keep one.",
  })
  .transform(
    ({ dispatcher: old, ...entry }): Dispatcher => ({
      ...entry,
      partition: RULES[entry.partition ?? old ?? "default"],
    }),
  )
  .refine((entry) => entry.partition !== "columns" || entry.columns?.length, {
    error: 'partition = "columns" needs columns',
  });

export const queueOptions = {
  ...debeziumOptions.shape,
  ...canalJsonOptions.shape,
  protocol: z
    .string({ error: "a queue sink needs one, such as ?protocol=canal-json" })
    .toLowerCase()
    .pipe(z.enum(["canal-json", "debezium"])),
  dispatchers: z.array(dispatcher).default([]),
  "case-sensitive": z.union([z.boolean(), z.stringbool()]).default(false),
  "partition-num": integer.pipe(z.number().min(1).max(100_000)).optional(),
  "max-message-bytes": integer.pipe(z.number().min(1)).optional(),
  "large-message-handle-option": z.enum(["none", "claim-check"]).optional(),
  "claim-check-storage-uri": optionalText.pipe(
    z
      .string()
      .regex(/^(?:s3:\/\/[^/]|file:\/\/\/)/, { error: "expected s3://bucket/prefix or file:///directory" })
      .optional(),
  ),
  "load-boundaries": z.enum(["none", "repairs", "all"]).optional(),
  "claim-check-raw-value": z.union([z.boolean(), z.stringbool()]).default(false),
};

export type QueueOptions = z.output<z.ZodObject<typeof queueOptions>>;

export function queueSinkConfig(
  options: QueueOptions,
  broker: BrokerConfig,
  defaultTopic: string,
  maxBytes: number,
): QueueSinkConfig {
  const handling = options["large-message-handle-option"];
  const claimCheckStorage =
    handling === "none" ? undefined : options["claim-check-storage-uri"]?.replace(/\/*(?:\?.*)?$/, "");
  if (handling === "claim-check" && !claimCheckStorage) refuse("A claim check needs claim-check-storage-uri.");
  if (defaultTopic === "" || defaultTopic.includes("{") || !TOPIC.test(defaultTopic))
    refuse("The sink URI must name a stream or topic, in letters, digits, . _ and -.");
  const loadBoundaries = options["load-boundaries"];
  if (loadBoundaries && loadBoundaries !== "none" && !options["enable-tidb-extension"])
    refuse("load-boundaries needs enable-tidb-extension=true: they are watermarks, and are compared with commit-ts.");
  return {
    family: "queue",
    broker,
    protocol: options.protocol,
    defaultTopic,
    dispatchers: options.dispatchers,
    caseSensitive: options["case-sensitive"],
    maxMessageBytes: options["max-message-bytes"] ?? maxBytes,
    claimCheckStorage,
    claimCheckRawValue: options["claim-check-raw-value"],
    loadBoundaries: loadBoundaries ?? "repairs",
    canalJson: canalJsonConfig(options),
    debezium: debeziumConfig(options),
  };
}
