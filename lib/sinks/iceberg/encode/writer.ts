/** Turns a round's events into steps. Rows are stored as they come: where they go depends on the table as it is then. */
import { packRow, type Row } from "../../../model/row.ts";
import type { StaleMark } from "../../../model/stale.ts";

import {
  type DdlEvent,
  DdlType,
  type LoadEvent,
  type RowEvent,
  SHARD_COLUMN,
  type ShardEdit,
  type TableVersion,
  tableVersion,
} from "../../../schema/events.ts";
import { isSameName, type TableName } from "../../../schema/table.ts";
import type { LineWriter } from "../../../transform/deferred/express.ts";
import type { Adopter } from "../../shares.ts";
import type { NewRound, RoundWriter } from "../../sink.ts";
import type { IcebergSinkConfig } from "../options.ts";
import type { Action, IcebergPlan, IcebergState, Outline, Scope, Step, Subject } from "../plan.ts";
import {
  ChangeParts,
  lineWriterOf,
  spillIfLarge,
  type TableChanges,
  type TablePiece,
  writeEvent,
} from "./change-parts.ts";
import { changeOf, historyEntry } from "./changes-of.ts";
import { detailsOf, historyOutline, outlineOf } from "./outlines.ts";
import { type Details, digestOf, idOf, Planner } from "./planner.ts";

const EMPTIED = "T";

/** The changes that a step is still taking. */
interface Run {
  readonly step: Step & { kind: "change" };
  readonly changes: ChangeParts;
}

const scopeOf = (shard: string): Scope => ({ column: SHARD_COLUMN, value: shard });
const historyOfTable = ({ database, name }: TableName): Subject => ({ database, name, history: true });

export class IcebergWriter implements RoundWriter<IcebergPlan, IcebergState> {
  readonly lineWriter: LineWriter | undefined;
  private readonly config: IcebergSinkConfig;
  private readonly round: NewRound<IcebergState>;
  private readonly id: string;
  private readonly planner: Planner;
  private readonly runs = new Map<string, Run>();
  private readonly runsOfVersion = new Map<TableVersion, TableChanges>();
  /** The steps that empty the tables which the present statement has renamed. */
  private readonly vacated = new Map<string, Step>();
  /** The step of a rename, until anything else happens. */
  private copying: { readonly to: TableName; readonly step: Step } | undefined;
  private marks: readonly StaleMark[] | undefined;

  constructor(config: IcebergSinkConfig, round: NewRound<IcebergState>, state: IcebergState, id: string) {
    this.config = config;
    this.round = round;
    this.id = id;
    this.lineWriter = lineWriterOf(config, (table) => this.changesOf(table));
    this.planner = new Planner(config, state);
  }

  row(event: RowEvent, seq: number): void {
    const change = changeOf(event);
    writeEvent(this.changesOf(event.table), event, change, seq);
  }

  readonly adopter: Adopter<undefined, TablePiece> = {
    brief: () => undefined,
    adopt: ({ table, piece }) => {
      const { rows, history } = this.changesOf(table);
      rows.append(piece.rows);
      if (piece.history) history?.append(piece.history);
    },
  };

  ddl(event: DdlEvent): void {
    const { type, subject, after, renamedFrom, commitTs } = event;
    const { copying } = this;
    this.copying = undefined;
    if (!renamedFrom) this.vacated.clear();
    if (type === DdlType.dropDatabase)
      for (const table of this.planner.subjectsIn(subject.database)) if (!table.history) this.drop(table, commitTs);
    if (subject.name === "" || after?.view) return;
    const details = after && detailsOf(tableVersion(after, commitTs), event);
    if (event.shard) this.editShard(subject, event.shard, commitTs);
    else if (type === DdlType.dropTable) this.drop(subject, commitTs);
    // A copy would look current for ever, and outlive an erasure.
    else if (renamedFrom && event.leavesFilter) this.drop(renamedFrom, commitTs);
    else if (renamedFrom && this.planner.live(renamedFrom)) this.rename(renamedFrom, subject, commitTs, details);
    else if (type === DdlType.truncateTable && this.planner.live(subject)) {
      this.add(subject, { kind: "empty" }, commitTs, details);
      this.noteEmptied(subject, commitTs);
    } else if (details && copying && isSameName(copying.to, subject)) {
      // What the new name hides or masks is dropped by an ALTER that follows, and must not be copied first.
      this.planner.amend(copying.to, copying.step, commitTs, details);
    } else if (details) this.describe(subject, commitTs, details);
  }

  redefine(version: TableVersion): void {
    const details = { outline: outlineOf(version), hides: true };
    if (this.planner.live(version.table)) this.describe(version.table, version.version, details);
  }

  load({ phase, table, commitTs, beginTs, first, endless, shard }: LoadEvent): void {
    // A table's first rows replace nothing.
    if (first || !this.planner.live(table)) return;
    const kind = phase === "end" ? "end-load" : endless ? "abandon-load" : "begin-load";
    this.add(
      table,
      { kind, beginTs: String(beginTs), scope: shard === undefined ? undefined : scopeOf(shard) },
      commitTs,
    );
  }

  stale(marks: readonly StaleMark[]): void {
    this.marks = marks;
  }

  async drain(): Promise<void> {
    spillIfLarge([...this.runs.values()].map(({ changes }) => changes));
  }

  async finish(checkpointTs: bigint) {
    for (const id of this.runs.keys()) this.endRun(id);
    const { plan, state } = this.planner.finish(this.id, this.round.nowMs, this.marks);
    return {
      plan: { ...plan, afterTs: this.round.state?.checkpointTs },
      state: { ...state, checkpointTs: String(checkpointTs) },
    };
  }

  private describe(table: TableName, commitTs: bigint, details: Details & { outline: Outline }): void {
    const { outline, alteration } = details;
    const isReshuffled = alteration && alteration.renamed.length + alteration.replaced.length > 0;
    if (!isReshuffled && this.planner.live(table)?.digest === digestOf(outline)) return;
    this.add(table, { kind: "describe" }, commitTs, details);
    const history = historyOfTable(table);
    if (this.config.history || this.planner.live(history))
      this.add(history, { kind: "describe" }, commitTs, { ...details, outline: historyOutline(outline) });
  }

  private editShard(table: TableName, edit: ShardEdit, commitTs: bigint): void {
    if (!this.planner.live(table)) return;
    const scope = scopeOf(edit.name);
    if (edit.action === "remove") this.add(table, { kind: "empty", scope }, commitTs);
    else {
      const assignments = edit.action === "rename" ? [{ column: SHARD_COLUMN, value: edit.to }] : edit.assignments;
      this.add(table, { kind: "assign", scope, assignments }, commitTs);
    }
    if (edit.action !== "assign") this.noteEmptied(table, commitTs, packRow([edit.name]));
  }

  private drop(table: TableName, commitTs: bigint): Step | undefined {
    if (!this.planner.live(table)) return undefined;
    this.noteEmptied(table, commitTs);
    return this.add(table, { kind: "empty", dropped: true }, commitTs);
  }

  private rename(from: TableName, to: TableName, commitTs: bigint, details: Details | undefined): void {
    // In a swap, readers never find the name without its rows.
    const vacating = this.vacated.get(idOf(to));
    if (vacating) this.planner.withdraw(vacating);
    this.vacated.delete(idOf(to));
    const step = this.add(to, { kind: "copy", from: this.planner.place(from) }, commitTs, details);
    this.vacated.set(idOf(from), this.drop(from, commitTs) as Step);
    this.copying = { to, step };
  }

  private noteEmptied(table: TableName, commitTs: bigint, shard?: Row): void {
    const history = historyOfTable(table);
    if (!this.config.history || !this.planner.live(history)) return;
    const { changes } = this.runs.get(idOf(history)) ?? this.beginRun(history);
    changes.write(historyEntry(EMPTIED, commitTs, 0, shard), commitTs);
  }

  private add(subject: Subject, action: Action, commitTs: bigint, details?: Details): Step {
    this.endRun(idOf(subject));
    this.copying = undefined;
    return this.planner.add(subject, action, commitTs, details);
  }

  private changesOf(table: TableVersion): TableChanges {
    return this.runsOfVersion.get(table) ?? this.beginVersion(table);
  }

  private beginVersion(version: TableVersion): TableChanges {
    const runOf = (subject: Subject, outline: Outline) =>
      (this.planner.live(subject)?.digest === digestOf(outline) && this.runs.get(idOf(subject))) ||
      this.beginRun(subject, outline);
    const outline = outlineOf(version);
    this.vacated.clear();
    const rows = runOf(version.table, outline).changes;
    const history = this.config.history
      ? runOf(historyOfTable(version.table), historyOutline(outline)).changes
      : undefined;
    this.runsOfVersion.set(version, { rows, history });
    return { rows, history };
  }

  private beginRun(subject: Subject, outline?: Outline): Run {
    const step = this.add(subject, { kind: "change", parts: [] }, 0n, { outline }) as Run["step"];
    const run = { step, changes: new ChangeParts(this.round) };
    this.runs.set(idOf(subject), run);
    return run;
  }

  private endRun(id: string): void {
    const run = this.runs.get(id);
    if (!run) return;
    const { parts, lastTs } = run.changes.finish();
    run.step.parts.push(...parts);
    run.step.commitTs = String(lastTs);
    this.runs.delete(id);
    this.runsOfVersion.clear();
  }
}
