/**
 * The check of one table. A first look at both sides leaves the suspects. The binlog then clears those at which the
 * sink is merely not at the same moment as the source was. One that lag cannot explain at two looks running differs.
 */
import { columnFinder } from "../../schema/table.ts";
import { rankOf } from "./binlog.ts";
import { type Example, examplesOf, removeFiltered } from "./differences.ts";
import type { Trail, Watch } from "./history.ts";
import { type Leeway, leewayOf } from "./leeway.ts";
import { Narrowing } from "./narrowing.ts";
import { type Doubt, doubtOf, structureProblem, typeProblem } from "./obstacles.ts";
import { type ComparedColumn, projectionOf } from "./projection.ts";
import { asShard, type Pair } from "./routes.ts";
import type { Comparison, Setting } from "./setting.ts";
import { readProjected, type SinkTable, type SinkView } from "./sides.ts";
import { lastWriteMs, sourceNowMs } from "./source.ts";
import { Suspects } from "./suspects.ts";

const STRIKES = 2;
/** The examples are the first by key among so many rows that differ. */
const KEPT_ROWS = 10_000;

export class Inquiry {
  readonly name: Pair;
  readonly trail: Trail = { goalSecondMs: 0, opaqueMs: 0, cascadeMs: 0, isWrittenAfterGoal: false };
  /** Set once it is no longer worth going on with, and the table is to be checked afresh. */
  isVoid = false;
  private readonly setting: Setting;
  private first!: SinkView;
  private last!: SinkView;
  private suspects: Suspects | undefined;
  private leeway: Leeway | undefined;
  private times: readonly string[] = [];
  /** In the source's types, which a merged table need not have. */
  private ownColumns: readonly ComparedColumn[] = [];
  private problem: string | undefined;
  private doubt: Doubt | undefined;
  private isNarrowed = false;
  private readPlace = 0n;
  private looks = 0;
  private readonly found = { rows: 0, open: 0, accused: 0, differing: 0, filtered: 0, examples: [] as Example[] };

  constructor(name: Pair, setting: Setting) {
    this.name = name;
    this.setting = setting;
  }

  get isOpen(): boolean {
    return this.found.open > 0 && !this.isVoid;
  }

  /** Another look will settle something, whether or not the sink moves. */
  get isPressing(): boolean {
    return this.found.accused > 0 || (this.leeway !== undefined && this.looks === 1);
  }

  get isInSource(): boolean {
    return this.suspects !== undefined;
  }

  get sinceMs(): number {
    return this.first.reachedMs;
  }

  hopesFrom(reachedMs: number): boolean {
    return reachedMs > this.last.reachedMs && reachedMs >= this.trail.goalSecondMs;
  }

  async begin(): Promise<void> {
    const { source, sink, rules, connection, runtime } = this.setting;
    const whole = await source.describe(this.name);
    if (whole) {
      this.leeway = leewayOf(whole, rules);
      const selection = rules.select(whole);
      this.times = selection.table.columns.flatMap(({ name, type }) =>
        type.name === "time" && !selection.masks.has(name) ? name : [],
      );
      const own = projectionOf(whole, selection, sink.kind);
      this.ownColumns = own.columns;
      const merged = this.name.target.shard === undefined ? undefined : (await sink.view(this.name.target)).table;
      this.suspects = new Suspects(connection, merged ? asShard(own, merged.columns) : own, runtime);
      await this.suspects.open();
    }
    await this.look({ readsSource: true, keepsValues: false });
    this.first = this.last;
    this.found.open = this.problem ? 1 : ((await this.suspects?.count()) ?? 0);
  }

  watch(parents: ReadonlySet<string>): Watch {
    const { name, trail, suspects, problem } = this;
    const rows = suspects && !problem ? { projection: suspects.projection, stage: suspects.historyStage() } : undefined;
    const isInSink = this.first.table !== undefined;
    return {
      name,
      parents,
      trail,
      rows,
      get exists() {
        return isInSink && !trail.statement;
      },
    };
  }

  /** The last look also keeps what is needed to name the undecided. */
  async lookAgain(isLast: boolean): Promise<void> {
    const { suspects, trail, problem, setting } = this;
    const keepsValues = !problem && (isLast || this.isPressing || this.leeway !== undefined);
    // Where the binlog tells every state that a row has had, the source need not be asked again.
    const isTold = setting.binlog && suspects?.projection.key.length && trail.cascadeMs + trail.opaqueMs === 0;
    if (this.doubt?.isOver !== undefined && !keepsValues) this.last = await setting.sink.view(this.name.target);
    else {
      if (keepsValues) await suspects?.want(this.leeway ? undefined : Math.max(KEPT_ROWS, setting.shown));
      await this.look({ readsSource: problem ? this.isNarrowed : keepsValues || !isTold, keepsValues });
    }
    if (this.problem !== problem) this.isVoid = true;
    else if (suspects && this.leeway && !problem) this.found.filtered += await removeFiltered(suspects, this.leeway);
  }

  /** Call it after each look, once the history has caught up. `isTracked` says that it goes back to the sink's time. */
  async judge(goal: bigint, isTracked: boolean): Promise<void> {
    const { suspects, trail, found, readPlace, setting } = this;
    const { reachedMs } = this.last;
    if (!setting.binlog) trail.opaqueMs = await lastWriteMs(setting.source.session, this.name);
    this.doubt = doubtOf({ kind: setting.sink.kind, first: this.first, last: this.last, trail, isTracked });
    if (this.doubt?.isOver) this.isVoid = true;
    if (this.problem || !suspects) {
      found.accused = this.doubt ? 0 : found.accused + 1;
      if (found.accused === STRIKES) found.open = found.accused = 0;
      return;
    }
    const isBehind = trail.goalSecondMs > reachedMs || this.doubt?.isOver !== undefined;
    const timing = { goal, readPlace, reachedMs, isBehind, cascadeMs: trail.cascadeMs, isInDoubt: !!this.doubt };
    await suspects.judge(timing, this.leeway !== undefined);
    const differing = await suspects.count(STRIKES);
    if (differing > 0) {
      found.differing += differing;
      found.examples.push(...(await examplesOf(suspects, STRIKES, setting.sink.kind, setting.shown)));
      await suspects.remove(STRIKES);
    }
    [found.open, found.accused] = [await suspects.count(), await suspects.count(1)];
  }

  /** `undefined` if neither side has the table any more. */
  async conclude(): Promise<Comparison | undefined> {
    const { suspects, found, problem, setting } = this;
    const { rows, open, differing, filtered } = found;
    const { kind } = setting.sink;
    const table = `${this.name.database}.${this.name.name}`;
    const reason = this.isVoid
      ? "it was altered or loaded during the check"
      : (this.doubt?.reason ?? `the ${kind} lags`);
    const isUndecided = open > 0 || this.isVoid;
    const missing = !this.last?.table && differing > 0 ? "it is in the source only" : undefined;
    if (isUndecided && (problem || !suspects || this.isVoid))
      return {
        table,
        rows,
        differing,
        undecided: { rows, reason: problem ? `${problem}, but ${reason}` : reason },
        examples: [],
      };
    if (problem || missing) return { table, rows, problem: problem ?? missing, differing: 0, examples: [] };
    if (!suspects) return undefined;
    const examples =
      isUndecided && differing === 0 ? await examplesOf(suspects, 0, kind, setting.shown) : found.examples;
    const asides = { ...(filtered > 0 && { filtered }), ...(isUndecided && { undecided: { rows: open, reason } }) };
    return { table, rows, differing, ...asides, examples: examples.slice(0, setting.shown) };
  }

  async close(): Promise<void> {
    await this.suspects?.close();
  }

  /** The source first, so that the sink has had the time to catch up with it. */
  private async look({ readsSource, keepsValues }: { readsSource: boolean; keepsValues: boolean }): Promise<void> {
    const { suspects, leeway, setting } = this;
    const { source, binlog, sink, connection } = setting;
    const narrowing = new Narrowing(connection, suspects?.projection.columns ?? []);
    let sourceMs: number | undefined;
    if (suspects && readsSource) {
      if (binlog) this.readPlace = rankOf(await binlog.end());
      await readProjected(
        source,
        suspects.projection,
        connection,
        narrowing.watching(this.ownColumns, suspects.reader("source", keepsValues, !!leeway)),
        leeway,
      );
      sourceMs = await sourceNowMs(source.session);
    }
    this.last = await sink.view(this.name.target, this.times);
    const { table } = this.last;
    this.problem = table && (await this.problemWith(table));
    if (!suspects) return;
    if (!this.problem) await table?.read(narrowing.watching(table.columns, suspects.reader("sink", keepsValues)));
    this.isNarrowed = narrowing.columns.size > 0;
    this.problem ??= typeProblem(narrowing.columns, sink.kind);
    const rows = await suspects.compare(sourceMs);
    if (this.looks++ === 0) this.found.rows = rows;
  }

  /** Other shards can give a merged table columns, and take them away, at any time. */
  private async problemWith({ columns, shards }: SinkTable): Promise<string | undefined> {
    const [{ shard }, projection, { kind }] = [this.name.target, this.suspects?.projection, this.setting.sink];
    if (shard === undefined) return structureProblem(projection?.columns, columns, kind);
    if (!projection) return (await shards())?.includes(shard) ? structureProblem(undefined, columns, kind) : undefined;
    const [has, isCompared] = [columnFinder(columns), columnFinder(projection.columns)];
    if (projection.columns.slice(projection.read.length).some(({ name }) => !has(name))) this.isVoid = true;
    const compared = columns.filter(({ name }) => isCompared(name));
    return structureProblem(projection.columns, compared, kind);
  }
}
