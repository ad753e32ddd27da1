/** What a changefeed knows of its sources' tables, for an erasure to go by. */
import { Stop } from "../../base/errors.ts";
import { loadAllTables } from "../../delivery/catalogs.ts";
import { manifestAt } from "../../delivery/lag.ts";
import type { ChangefeedState } from "../../delivery/state.ts";
import type { Storage } from "../../log/log.ts";

/** By source, as `loadAllTables` gives them. Until a replay has stored its own, those from before it tell what the sink has. */
export async function lastTables(
  storage: Storage,
  state: ChangefeedState | undefined,
  sources: readonly string[] = [],
) {
  const load = (key: string | undefined) => loadAllTables(storage, key, sources);
  const key = (await manifestAt(storage, state?.round))?.progress.tablesKey;
  if (key !== undefined) return load(key);
  // A replay is also the cure for a damaged catalog.
  return load(state?.former?.tablesKey).catch((error) =>
    error instanceof Stop ? load(undefined) : Promise.reject(error),
  );
}
