/**
 * DDL and rows that have passed each other. A late row is superseded by a newer statement that emptied its table.
 * A late statement that empties a table must not run once newer rows of that table have been delivered.
 */
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import { type DdlReach, reachOf } from "../../schema/ddl/reach.ts";
import { columnFinder } from "../../schema/table.ts";
import type { LoadLedger } from "../loads/ledger.ts";
import { mayHaveSeen, rankOf } from "../loads/rank.ts";
import type { Verdict } from "./verdict.ts";

export interface LateStatement {
  readonly verdict: Verdict;
  readonly reach: DdlReach;
}

export async function statementsAmong(verdicts: Iterable<Verdict>): Promise<LateStatement[]> {
  const statements: LateStatement[] = [];
  for (const verdict of verdicts) {
    const reach = verdict.change.kind === "ddl" ? await reachOf(verdict.change.ddl()) : undefined;
    if (reach) statements.push({ verdict, reach });
  }
  return statements;
}

export function judgeWipes(statements: readonly LateStatement[], row: LoggedChange): void {
  for (const { verdict, reach } of statements) {
    if (reach.empties(row.shape) && verdict.isOlderThan("before", row, "after")) verdict.wipesNewerRows = true;
  }
}

export function judgeRowsByDdl(
  rowsByShape: ReadonlyMap<Shape, Verdict[]>,
  ddl: LoggedChange,
  reach: DdlReach,
  ledger: LoadLedger,
): void {
  for (const [shape, rows] of rowsByShape) {
    if (!reach.touches(shape)) continue;
    const wasHarmless = ledger.ofShape(shape).harmlessAt?.some((position) => ddl.compareWith(position) === 0);
    const isInRows = columnFinder(shape.columns);
    const takesColumn = reach.subjects.some(({ freedNames }) => freedNames.some(isInRows));
    // A row from before the statement can have such a name only for another column.
    const reusesName = reach.subjects.some(({ givenNames }) => givenNames.some(isInRows));
    for (const verdict of rows) {
      if (!verdict.isOlderThan("after", ddl, "before")) continue;
      verdict.altered = true;
      verdict.lostColumn ||= takesColumn;
      const rank = verdict.membership?.rank;
      const isMisnamed = reusesName && !(rank && mayHaveSeen(rank, ddl));
      verdict.rewritten ||= !wasHarmless && (reach.rewrites(shape) || isMisnamed);
      if (!reach.empties(shape)) continue;
      Object.assign(verdict.superseded, { before: true, after: true });
      // The statement ranks above the whole read, but this row may have been read after it.
      if (rank && !rank.readAt) verdict.mayStillMatter ||= mayHaveSeen(rankOf(verdict.change), ddl);
    }
  }
}
