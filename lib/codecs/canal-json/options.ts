/** Options of the `canal-json` protocol, which file sinks and queue sinks share. */
import * as z from "zod";
import { flag } from "../../config/values.ts";

export interface CanalJsonOptions {
  readonly tidbExtension: boolean;
  readonly onlyUpdatedColumns: boolean;
  /** `mysqlType` carries lengths and labels. */
  readonly fullTypeText: boolean;
  readonly deleteOnlyKey: boolean;
  readonly includeSeq: boolean;
}

/** Sinks spread its `shape` into their own options. */
export const canalJsonOptions = z.object({
  "enable-tidb-extension": flag.default(false),
  "only-output-updated-columns": flag.default(false),
  "content-compatible": flag.default(false),
  "delete-only-output-handle-key-columns": flag.default(false),
  "include-seq": flag.default(false),
});

export function canalJsonConfig(options: z.output<typeof canalJsonOptions>): CanalJsonOptions {
  return {
    tidbExtension: options["enable-tidb-extension"],
    onlyUpdatedColumns: options["only-output-updated-columns"] || options["content-compatible"],
    fullTypeText: options["content-compatible"],
    deleteOnlyKey: options["delete-only-output-handle-key-columns"],
    includeSeq: options["include-seq"],
  };
}
