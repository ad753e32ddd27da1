/** What a changefeed knows of its sources' tables, for an erasure to go by. */
import { loadFormer } from "../../delivery/catalogs.ts";
import type { ChangefeedState } from "../../delivery/state.ts";

/** `key` is the last round's. Until a replay has stored its own catalogs, those from before it tell what the sink has. */
export function lastTables<Loaded>(
  state: ChangefeedState | undefined,
  key: string | undefined,
  load: (key: string | undefined) => Promise<Loaded>,
): Promise<Loaded> {
  return key === undefined ? loadFormer(state, load) : load(key);
}
