import type { ChangefeedState } from "../delivery/state.ts";
import type { StaleTable } from "../ops/stale.ts";
import { counted } from "./tables.ts";

const SHOWN_TABLES = 30;

export const STALE_EXIT_CODE = 4;

/** What `run` and `status` say of tables that may differ from their source. */
export function describeDoubts(state: ChangefeedState, stale: readonly StaleTable[]): string[] {
  const shown = stale.slice(0, SHOWN_TABLES);
  return [
    ...(state.warning ? [`Warning: ${state.warning}`] : []),
    ...shown.map(({ table, since, reason }) => `Stale: ${table}, since ${since}. ${reason}`),
    ...(stale.length > shown.length ? [`and ${counted(stale.length - shown.length, "more stale table")}`] : []),
    ...new Set(shown.map(({ cure }) => cure)),
  ];
}
