/**
 * Judges the changes that cannot simply take their place in order: late ones, snapshot rows and redriven ones.
 * It is shown what earlier rounds read, and puts each piece of that to the rules in this folder.
 */

import type { ChangeBatch, ChangeId } from "../../log/logged-change.ts";
import type { Shape } from "../../model/change.ts";
import type { Catalog } from "../../schema/catalog.ts";
import { reachOf } from "../../schema/ddl/reach.ts";
import type { Epoch } from "../epoch.ts";
import type { Membership } from "../loads/assign.ts";
import type { LoadLedger } from "../loads/ledger.ts";
import { type Brink, isBehindWrap, isPastWrap, moveBrink } from "../wrap.ts";
import { Crossings } from "./crossings.ts";
import { judgeRowsByDdl, judgeWipes, type LateStatement, statementsAmong } from "./ddl.ts";
import { Duplicates } from "./duplicates.ts";
import { Outrunning } from "./outrunning.ts";
import { Parents } from "./parents.ts";
import { Scope } from "./scope.ts";
import { Supersession } from "./supersession.ts";
import { Verdict } from "./verdict.ts";

export type Verdicts = ReadonlyMap<ChangeId, Verdict>;

interface Known {
  readonly catalog: Catalog;
  readonly loads: LoadLedger;
}

export class LateJudge {
  private readonly verdicts: Verdicts;
  readonly scope: Scope;
  private readonly rowsByShape = new Map<Shape, Verdict[]>();
  private readonly statements: readonly LateStatement[];
  private readonly duplicates: Duplicates;
  private readonly supersession: Supersession;
  private readonly outrunning: Outrunning;
  private readonly crossings: Crossings;
  private readonly parents: Parents;
  private readonly ledger: LoadLedger;
  /** As the log shows them, since a change can be so late that its file's brink is no longer kept. */
  private readonly brinks = new Map<number, Brink>();
  /** Snapshot rows outdate only these, so a load is not compared with itself. */
  private readonly hasStreamed: boolean;

  static async of(
    changes: ChangeBatch,
    ids: readonly ChangeId[],
    memberships: ReadonlyMap<ChangeId, Membership>,
    known: Known,
    epoch: Epoch,
  ): Promise<LateJudge> {
    const verdicts = new Map(ids.map((id) => [id, new Verdict(changes.at(id), memberships.get(id))]));
    return new LateJudge(changes, verdicts, await statementsAmong(verdicts.values()), known, epoch);
  }

  private constructor(
    changes: ChangeBatch,
    verdicts: Verdicts,
    statements: LateStatement[],
    { catalog, loads }: Known,
    epoch: Epoch,
  ) {
    const rows = [...verdicts.values()].filter(({ change }) => change.isRow);
    for (const row of rows) {
      const others = this.rowsByShape.get(row.change.shape);
      if (others) others.push(row);
      else this.rowsByShape.set(row.change.shape, [row]);
    }
    if (epoch.wrappedFiles || epoch.brink?.wrapped)
      for (const verdict of verdicts.values()) {
        const place = verdict.membership?.rank.readAt ?? verdict.change.position;
        verdict.behindWrap = place !== undefined && isBehindWrap(epoch, place);
      }
    this.verdicts = verdicts;
    this.statements = statements;
    this.duplicates = new Duplicates(changes, verdicts, catalog);
    this.supersession = new Supersession(rows, catalog);
    this.outrunning = new Outrunning(verdicts.values());
    this.crossings = new Crossings(rows, statements);
    this.parents = new Parents(this.rowsByShape, statements, catalog);
    this.ledger = loads;
    this.hasStreamed = [...verdicts.values()].some(({ membership }) => !membership);
    const noticed = [...verdicts.values()]
      .filter(({ change }) => change.kind === "notice")
      .map(({ change }) => change.shape);
    const tables = [...this.rowsByShape.keys(), ...noticed, ...this.outrunning.shapes, ...this.parents.tables];
    this.scope = new Scope(epoch, statements.length > 0 ? "any" : tables);
    for (const verdict of verdicts.values()) this.scope.add(verdict);
  }

  /** Takes account of a run of changes that earlier rounds read. */
  async consider(batch: ChangeBatch, from: ChangeId, to: ChangeId): Promise<void> {
    for (let id = from; id < to; id++) {
      const earlier = batch.at(id);
      if (!this.scope.includes(earlier) || !this.duplicates.consider(earlier)) continue;
      if (earlier.isSnapshot && !this.hasStreamed) continue;
      moveBrink(this.brinks, earlier);
      if (earlier.isRow) {
        judgeWipes(this.statements, earlier);
        this.supersession.consider(earlier);
        this.outrunning.consider(earlier);
        this.crossings.considerRow(earlier);
        this.parents.consider(earlier);
      } else if (earlier.kind === "ddl") {
        const reach = await reachOf(earlier.ddl());
        judgeRowsByDdl(this.rowsByShape, earlier, reach, this.ledger);
        this.outrunning.considerDdl(earlier, reach);
        this.crossings.considerDdl(earlier, reach);
      }
    }
  }

  /** Takes account of the log having been swept up to an arrival time. */
  sweptThrough(arrivalMs: number): void {
    for (const verdict of this.verdicts.values()) verdict.tooOld = this.scope.newerSinceMs(verdict.change) <= arrivalMs;
  }

  finish(): Verdicts {
    this.crossings.finish();
    this.parents.finish();
    if (this.brinks.size > 0)
      for (const verdict of this.verdicts.values()) verdict.pastWrap = isPastWrap(verdict.change, this.brinks);
    return this.verdicts;
  }
}
