/**
 * A change and a statement that have passed each other can leave a table wrong in a way that no later change mends:
 * a row whose table has since been renamed, or a statement that comes after newer rows or DDL of its table.
 * Such a table is in doubt under every name that it has had since.
 */
import type { LoggedChange } from "../../log/logged-change.ts";
import type { DdlReach } from "../../schema/ddl/reach.ts";
import { DdlType } from "../../schema/events.ts";
import type { LateStatement } from "./ddl.ts";
import { type Doubt, doubtsAfterRow, doubtsAfterStatement } from "./doubts.ts";
import type { Verdict } from "./verdict.ts";

interface Delivered {
  readonly change: LoggedChange;
  readonly reach: DdlReach;
}

export class Crossings {
  private readonly rows: readonly Verdict[];
  private readonly statements: readonly LateStatement[];
  private readonly alterations: readonly LateStatement[];
  private readonly passedByRows = new Set<Verdict>();
  private readonly delivered: Delivered[] = [];

  constructor(rows: readonly Verdict[], statements: readonly LateStatement[]) {
    this.rows = rows;
    this.statements = statements;
    // Rows teach a table all that its late CREATE would have. But that CREATE would undo a newer statement.
    this.alterations = statements.filter(({ reach }) => reach.types.some((type) => type !== DdlType.createTable));
  }

  considerRow(row: LoggedChange): void {
    for (const { verdict, reach } of this.alterations)
      if (reach.touches(row.shape) && verdict.isOlderThan("before", row, "after")) this.passedByRows.add(verdict);
  }

  considerDdl(change: LoggedChange, reach: DdlReach): void {
    this.delivered.push({ change, reach });
  }

  /** Call it once all that was delivered has been considered, which is in no particular order. */
  finish(): void {
    const { delivered } = this;
    for (const { verdict } of this.alterations) if (verdict.behindWrap) this.passedByRows.add(verdict);
    delivered.sort(({ change: a }, { change: b }) => a.compare(b) || a.firstArrivalMs - b.firstArrivalMs);
    const those = (isNewer: (change: LoggedChange) => boolean) =>
      delivered.filter(({ change }) => isNewer(change)).map(({ reach }) => reach);

    for (const { verdict, reach } of this.statements) {
      const newer = those((change) => verdict.isOlderThan("before", change, "after"));
      doubt(verdict, doubtsAfterStatement(reach, newer, this.passedByRows.has(verdict)));
    }
    for (const verdict of delivered.some(({ reach }) => reach.moves.length > 0) ? this.rows : []) {
      const { database, table: name } = verdict.change.shape;
      const newer = those((change) => verdict.isOlderThan("after", change, "before"));
      doubt(verdict, doubtsAfterRow({ database, name }, newer));
    }
  }
}

function doubt(verdict: Verdict, doubts: readonly Doubt[]): void {
  if (doubts.length > 0) verdict.tablesInDoubt = doubts;
}
