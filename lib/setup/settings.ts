/** The types of settings as they are written, for those who write them in TypeScript instead of TOML. */
import type { z } from "zod";
import type { sourceOptions } from "../config/source.ts";
import type { changefeedOptions } from "./changefeed.ts";

type Options = z.input<typeof changefeedOptions>;
type FilterKey = "rules" | "event-filters" | "keep-shadow-tables";
type SinkKey = "column-selectors" | "column-masks";
/** Each sink has keys of its own, which are checked at synth time. */
type MoreKeys = Record<string, unknown>;

/** The `[source]` table. The path of `schema` counts from the working directory. */
export type SourceSettings = z.input<typeof sourceOptions>;

/** A changefeed file: TiCDC's keys and Tailrace's own. */
export type ChangefeedSettings = Omit<Options, FilterKey | SinkKey> &
  MoreKeys & {
    filter?: Pick<Options, FilterKey> & MoreKeys;
    sink?: Pick<Options, SinkKey> & MoreKeys;
    consistent?: { storage?: string } & MoreKeys;
  };
