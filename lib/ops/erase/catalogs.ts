/** What a changefeed knows of its sources' tables, for an erasure to go by. */
import { Stop } from "../../base/errors.ts";
import type { ChangefeedState } from "../../delivery/state.ts";

/** `key` is the last round's. Until a replay has stored its own catalogs, those from before it tell what the sink has. */
export function lastTables<Loaded>(
  state: ChangefeedState | undefined,
  key: string | undefined,
  load: (key: string | undefined) => Promise<Loaded>,
): Promise<Loaded> {
  if (key !== undefined) return load(key);
  // A replay is also the cure for a damaged catalog.
  return load(state?.former?.tablesKey).catch((error) =>
    error instanceof Stop ? load(undefined) : Promise.reject(error),
  );
}
