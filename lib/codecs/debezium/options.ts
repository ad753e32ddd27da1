/** Options of the `debezium` protocol, which file sinks and queue sinks share. */
import * as z from "zod";
import { flag } from "../../config/values.ts";

export interface DebeziumOptions {
  /** The first part of every schema name, and `source.name`. */
  readonly clusterId: string;
  readonly includeSchema: boolean;
  readonly outputOldValue: boolean;
  readonly tidbExtension: boolean;
  readonly decimalHandling: "precise" | "string" | "double";
  readonly bigintUnsignedHandling: "precise" | "string" | "long";
  /** The payload is base64 either way; this is whether the schema calls it `bytes` or `string`. */
  readonly binaryHandling: "bytes" | "base64";
}

/** Sinks spread its `shape` into their own options. */
export const debeziumOptions = z.object({
  "cluster-id": z.string().min(1).default("default"),
  "debezium-disable-schema": flag.default(false),
  // No default here: CSV has an option of this name whose default is the opposite.
  "output-old-value": flag.optional(),
  "enable-tidb-extension": flag.default(false),
  "decimal-handling": z.enum(["precise", "string", "double"]).default("precise"),
  "bigint-unsigned-handling": z.enum(["precise", "string", "long", "double"]).optional(),
  "binary-handling": z.enum(["bytes", "base64"]).optional(),
});

/** The other two handlings follow `decimal-handling` unless set, so that `double` alone gives TiCDC's form. */
export function debeziumConfig(options: z.output<typeof debeziumOptions>): DebeziumOptions {
  const decimalHandling = options["decimal-handling"];
  const bigint = options["bigint-unsigned-handling"] ?? decimalHandling;
  return {
    clusterId: options["cluster-id"],
    includeSchema: !options["debezium-disable-schema"],
    outputOldValue: options["output-old-value"] ?? true,
    tidbExtension: options["enable-tidb-extension"],
    decimalHandling,
    bigintUnsignedHandling: bigint === "double" ? "long" : bigint,
    binaryHandling: options["binary-handling"] ?? (decimalHandling === "double" ? "base64" : "bytes"),
  };
}
