import type { z } from "zod";
import type { SinkConfig } from "../config/config.ts";

/** What a sink takes from its URI and its changefeed file. This is loaded by every command, so it imports no driver. */
export interface SinkKind<Config extends SinkConfig = SinkConfig, Options extends z.ZodRawShape = z.ZodRawShape> {
  readonly schemes: readonly string[];
  /** Set where it takes its schemes only for this `protocol`, and leaves the others to a kind that is listed later. */
  readonly protocol?: string;
  /** A value comes as text from the URI's query, or typed from the file. */
  readonly options: Options;
  /** The tables of TiCDC's file that are meant for this sink. Those of other sinks are ignored with a warning. */
  readonly ticdcTables?: readonly string[];
  /** TiCDC's options for such a sink that have no meaning here: a warning, not an error. */
  readonly ignored?: readonly string[];
  /** The default of `flush-interval`, if not a second. */
  readonly flushIntervalMs?: number;
  /** The default of `max-round-bytes`, if not 32 MiB. */
  readonly maxRoundBytes?: number;
  /** It acts on the `shard` of a load and of a DDL, as `merge = true` needs. */
  readonly merges?: boolean;
  /** Its `Sink` has `laneWork`. */
  readonly takesLanes?: boolean;
  /** Refuses options that do not go together. */
  build(uri: URL, options: z.output<z.ZodObject<Options>>): Config;
}

/** Gives `build` the types of its options. */
export function sinkKind<const Config extends SinkConfig, Options extends z.ZodRawShape>(
  kind: SinkKind<Config, Options>,
): SinkKind<Config> {
  return kind;
}
