/** One pass over a feed on one connection, from the replica's marks to the feed's end or the first failure. */
import type { Log } from "../../base/runtime.ts";
import { Cells, type Row } from "../../model/row.ts";
import type { RowEvent, TableVersion } from "../../schema/events.ts";
import { qualifiedName } from "../../schema/table.ts";
import { isNoSuchTable, type Session, SqlError } from "../../stores/mysql/session.ts";
import type { PublishResult } from "../sink.ts";
import { Batch, cascades } from "./batch.ts";
import { runDdl } from "./ddl.ts";
import type { DdlStep, Feed, LoadStep, RowsStep } from "./feed.ts";
import { type Destination, loadingDestination, writeLoading } from "./loading.ts";
import { type Load, Loads } from "./loads.ts";
import type { MysqlSinkConfig } from "./options.ts";
import { requireUnpadded } from "./padding.ts";
import type { Progress } from "./progress.ts";
import { LENIENT_MODE, STRICT_MODE } from "./session.ts";
import { shardEditSql } from "./shard-edit.ts";
import type { Packet } from "./statements.ts";
import type { Target, Targets } from "./target.ts";

const DUPLICATE_KEY = [1062, 1586];
const MEND_TABLE = "Bring the replica's table in line with the source's, and resume.";
const cells = new Cells();

/** A change found no row to apply to. An incremental snapshot leaves out the rows that change while it reads them. */
export class RowMissing extends Error {}

export interface PassParts {
  readonly config: MysqlSinkConfig;
  readonly session: Session;
  readonly progress: Progress;
  readonly targets: Targets;
  readonly feed: Feed;
  readonly log: Log;
}

export class Pass {
  private readonly parts: PassParts;
  private readonly batch = new Batch();
  private readonly loads: Loads;
  private readonly destinations = new Map<TableVersion, Destination>();
  /** Of the SQL transaction: whether there is one, and what it has written. */
  private isOpen = false;
  private rowCount = 0;
  private readonly touched = new Set<string>();
  private lastTs = 0n;
  /** The server works on one packet while the next is being written. */
  private sending: Promise<unknown> = Promise.resolve();

  constructor(parts: PassParts) {
    this.parts = parts;
    this.loads = new Loads(parts.session, parts.progress);
  }

  /** Asks for a restart at a duplicate key, with everything since the last commit rolled back. */
  async run(): Promise<PublishResult> {
    const { feed, progress, session } = this.parts;
    try {
      await this.loads.dropSpentShadows();
      for await (const steps of feed.steps(progress)) {
        for (const step of steps)
          await ("rows" in step ? this.rows(step) : "ddl" in step ? this.ddl(step) : this.load(step));
      }
      await this.commit();
      return { outcome: "flushed" };
    } catch (error) {
      if (!(error instanceof SqlError && DUPLICATE_KEY.includes(error.errno))) throw error;
      await session.rollBack();
      return { outcome: "restart", failedTs: this.lastTs };
    } finally {
      this.batch.close();
    }
  }

  private async rows({ transaction, rows, marks }: RowsStep): Promise<void> {
    const { batch } = this;
    const { feed, progress, config } = this.parts;
    if (!this.isOpen) await this.begin();
    this.lastTs = transaction.commitTs;
    const manner = feed.mannerOf(transaction);
    for (const event of rows) {
      if (batch.mustRelease(event)) await this.releaseHeld();
      const whole = this.destinations.get(event.table) ?? (await this.learn(event));
      const destination = whole.shards ? await this.forShard(event, whole) : whole;
      const { target } = destination;
      if (target.paddedCells.length > 0) requireUnpadded(event, target.paddedCells, target.name);
      const isCascade = feed.cascades && cascades(event, target);
      if (isCascade) for (const load of this.loads.missingCascades()) await this.settle(load);
      this.touched.add(target.name);
      if (destination.load) writeLoading(batch, event, destination, isCascade);
      else batch.add(event, target, manner, isCascade);
      if (batch.statements.packets.length > 0) await this.send();
    }
    this.rowCount += rows.length;
    if (!marks) return;
    if (batch.mustRelease(undefined)) await this.releaseHeld();
    progress.noteAll(marks);
    if (this.rowCount >= config.batchRows) await this.commit();
  }

  private async ddl({ ddl, marks }: DdlStep): Promise<void> {
    await this.commit();
    for (const load of this.loads.touchedBy(ddl))
      await this.changeLoad(load.table, () => this.loads.prepare(load, ddl));
    if (ddl.shard) return this.editShard({ ddl, marks });
    this.parts.targets.clear();
    this.destinations.clear();
    await runDdl(ddl, marks, this.parts);
  }

  /** It is no DDL to MySQL, and so commits with the progress. */
  private async editShard({ ddl, marks }: DdlStep): Promise<void> {
    const { session, progress } = this.parts;
    const sql = await shardEditSql(session, ddl);
    this.destinations.clear();
    await this.begin();
    await session
      .query(`SET sql_mode='${LENIENT_MODE}'; ${sql}`)
      .catch((error: SqlError) => {
        if (!isNoSuchTable(error)) throw error.sorted(`a shard's rows in ${qualifiedName(ddl.subject)}`, MEND_TABLE);
      })
      .finally(() => session.query(`SET sql_mode='${STRICT_MODE}'`));
    progress.noteAll(marks);
    await this.commit();
  }

  private async load({ load, marks }: LoadStep): Promise<void> {
    const { phase, table, commitTs, endless } = load;
    await this.commit();
    this.destinations.clear();
    await this.changeLoad(table, async () => {
      if (phase === "end") await this.loads.end(load);
      // With no end to wait for, its rows are written like any others.
      else if (endless) this.loads.abandon(load);
      else await this.loads.begin(load, commitTs);
      this.parts.progress.noteAll(marks);
    });
  }

  /** In an SQL transaction of its own. */
  private async changeLoad(table: Load["table"], change: () => Promise<void>): Promise<void> {
    await this.begin();
    await change().catch((error) => {
      throw error instanceof SqlError ? error.sorted(`a load of ${qualifiedName(table)}`, MEND_TABLE) : error;
    });
    await this.commit();
  }

  private async settle(load: Load): Promise<void> {
    await this.sendAll();
    await this.loads.settle(load);
  }

  private async learn({ table: version, transaction }: RowEvent): Promise<Destination> {
    const { session, targets, config } = this.parts;
    // An earlier version of the same table may have rows waiting.
    this.batch.flush();
    const loads = this.loads.into(version.table);
    const mayCreate = config.createTables || transaction.snapshot || loads.length > 0;
    const target = await targets.of(session, version, mayCreate);
    const destination = loads.some(({ shard }) => shard !== undefined)
      ? { target, shards: new Map() }
      : await this.destinationIn(version, target, loads[0]);
    this.destinations.set(version, destination);
    return destination;
  }

  private async forShard({ table: version, before, after }: RowEvent, { target, shards }: Destination) {
    const shard = cells.load((after ?? before) as Row).value(0) as string;
    const load = this.loads.of({ table: version.table, shard });
    const destination = shards?.get(shard) ?? (await this.destinationIn(version, target, load));
    shards?.set(shard, destination);
    return destination;
  }

  private async destinationIn(version: TableVersion, target: Target, load: Load | undefined): Promise<Destination> {
    const destination: Destination = load
      ? await loadingDestination(this.parts.session, version, target, load)
      : { target };
    if (load && !destination.shadow) await this.settle(load);
    return destination;
  }

  private async releaseHeld(): Promise<void> {
    const targetOf = (event: RowEvent) => (this.destinations.get(event.table) as Destination).target;
    for (const _ of this.batch.releaseHeld(targetOf)) if (this.batch.statements.packets.length > 0) await this.send();
  }

  private async begin(): Promise<void> {
    await this.parts.progress.begin();
    this.isOpen = true;
  }

  private async commit(): Promise<void> {
    if (!this.isOpen) return;
    await this.sendAll();
    await this.parts.progress.commit();
    this.parts.feed.onCommit?.(this.rowCount);
    this.isOpen = false;
    this.rowCount = 0;
    this.touched.clear();
    await this.loads.dropSpentShadows();
  }

  private async sendAll(): Promise<void> {
    this.batch.finish();
    await this.send();
    await this.sending;
  }

  private async send(): Promise<void> {
    for (const packet of this.batch.statements.packets.splice(0)) {
      await this.sending;
      this.sending = this.execute(packet);
      this.sending.catch(() => {});
    }
  }

  private async execute({ sql, needs }: Packet): Promise<void> {
    const answer = await this.parts.session.query<{ affectedRows: number }>(sql).catch((error: SqlError) => {
      if (DUPLICATE_KEY.includes(error.errno)) throw error;
      const tables = [...this.touched].slice(0, 5).join(", ");
      throw error.sorted(`rows of ${tables} up to commit-ts ${this.lastTs}`, MEND_TABLE);
    });
    // The answer to a lone statement is not in a list. Rows count as affected also where nothing about them changes.
    const results = [answer].flat();
    if (needs.some(([statement, rows]) => (results[statement]?.affectedRows ?? 0) < rows)) throw new RowMissing();
  }
}
