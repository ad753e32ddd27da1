import { Stop } from "../../base/errors.ts";
import type { Log } from "../../base/runtime.ts";
import type { SourceConfig } from "../../config/config.ts";
import type { Rules } from "../../rules/rules.ts";
import type { FileSinkConfig } from "../../sinks/files/options.ts";
import type { LayoutName } from "../../sinks/lake/layout.ts";
import type { ObjectStore } from "../../stores/stores.ts";

/** A lake to be read, with the options and the selectors that it was written under. */
export interface Lake {
  readonly location: string;
  readonly store: ObjectStore;
  readonly options: FileSinkConfig;
  readonly source: SourceConfig;
  readonly rules: Rules;
  readonly log: Log;
}

/** By what it holds, since its URI need not say. */
export async function layoutOf({ store }: Lake): Promise<LayoutName> {
  for await (const _ of store.list("_catalog/")) return "hive";
  return "ticdc";
}

export function unreadable(
  place: string,
  problem: string,
  cure = "Give the options and selectors that the lake was written with.",
): Stop {
  return new Stop("bad-record", `${place}: ${problem}`, cure);
}
