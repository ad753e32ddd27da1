/** What follows from a late change's verdict. */

import type { Fields } from "../log/body.ts";
import type { Shape } from "../model/change.ts";
import type { Catalog } from "../schema/catalog.ts";
import type { Half } from "./halves.ts";
import type { Verdict } from "./late.ts";

export const TOO_OLD = "It is older than the retained log, so a newer change to the same row cannot be ruled out.";
export const SUPERSEDED = "It was superseded: a newer change to the same key had already been delivered.";
const OUTGROWN = "It arrived after its table was altered, and has a column that the table no longer has.";

export interface Obstacle {
  readonly reason: string;
  /** Set where it stands in the way of just one half of an update. */
  readonly half?: Half;
}

export function obstacleTo(
  verdict: Verdict,
  shape: Shape,
  { first, second }: Fields,
  catalog: Catalog,
): Obstacle | undefined {
  if (verdict.tooOld) return { reason: TOO_OLD };
  const deletes = first !== undefined && !verdict.superseded.delete;
  const writes = second !== undefined && !verdict.superseded.write;
  if (!deletes && !writes) return { reason: SUPERSEDED };
  if (verdict.altered && hasUnknownColumns(shape, catalog)) return { reason: OUTGROWN };
  if (first && !deletes) return { reason: SUPERSEDED, half: "delete" };
  if (second && !writes) return { reason: SUPERSEDED, half: "write" };
  return undefined;
}

function hasUnknownColumns(shape: Shape, catalog: Catalog): boolean {
  const table = catalog.get(shape.database, shape.table);
  const known = new Set(table?.columns.map(({ name }) => name.toLowerCase()));
  return table !== undefined && shape.columns.some(({ name }) => !known.has(name.toLowerCase()));
}
