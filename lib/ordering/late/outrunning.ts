/**
 * A load's end removes the rows that nothing has written since its beginning. If a change that follows the load went
 * out before that beginning, its row would be among them. So would the rows of a table that has since taken its name.
 * Such a load is not let remove anything.
 */
import type { LoggedChange } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import type { DdlReach } from "../../schema/ddl/reach.ts";
import { tableId } from "../../schema/table.ts";
import type { Load } from "../loads/load.ts";
import { precedes } from "../loads/rank.ts";
import type { Verdict } from "./verdict.ts";

export class Outrunning {
  readonly shapes = new Set<Shape>();
  /** The loads that have yet to begin, by table. */
  private readonly loads = new Map<string, Set<Load>>();

  constructor(verdicts: Iterable<Verdict>) {
    const seen = new Set<Load>();
    for (const { change, membership } of verdicts) {
      const load = membership?.load;
      if (!load || load.told || seen.has(load)) continue;
      const id = tableId(change.shape.database, change.shape.table);
      seen.add(load);
      this.shapes.add(change.shape);
      this.loads.set(id, (this.loads.get(id) ?? new Set<Load>()).add(load));
    }
  }

  consider(delivered: LoggedChange): void {
    if (this.loads.size === 0 || delivered.isSnapshot) return;
    this.doubt(tableId(delivered.shape.database, delivered.shape.table), delivered);
  }

  considerDdl(delivered: LoggedChange, { movedTo }: DdlReach): void {
    for (const { database, name } of movedTo) this.doubt(tableId(database, name), delivered);
  }

  private doubt(table: string, delivered: LoggedChange): void {
    for (const load of this.loads.get(table) ?? []) load.doubtful ||= !precedes(delivered, load);
  }
}
