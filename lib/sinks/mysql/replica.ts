/** Applies a feed of transactions and DDL to MySQL, each exactly once. The sink, the redo log and the consumer all use it. */

import type { DdlEvent, RowEvent, TableVersion, Transaction } from "../../schema/events.ts";
import { qualifiedName } from "../../schema/table.ts";
import { withRetries } from "../retries.ts";
import type { PublishResult, SinkEnvironment } from "../sink.ts";
import { Batch, type Manner } from "./batch.ts";
import { runDdl } from "./ddl.ts";
import type { MysqlSinkConfig } from "./options.ts";
import { type Marks, Overtaken, Progress } from "./progress.ts";
import { connect, type Session, SqlError } from "./session.ts";
import { describeTarget, type Target, Undefined } from "./target.ts";

/** Some rows of a transaction, or a DDL. `marks` is given where a transaction ends, and says what is then applied. */
export type Step =
  | { readonly transaction: Transaction; readonly rows: readonly RowEvent[]; readonly marks: Marks | undefined }
  | { readonly ddl: DdlEvent; readonly marks: Marks };

export interface Feed {
  readonly name: string;
  /** Whatever follows the marks, in groups. It is asked again after every failure. */
  steps(marks: Pick<Progress, "get">): AsyncIterable<readonly Step[]>;
  mannerOf(transaction: Transaction): Manner;
  /** Whether a delete or a key change is one that the source's foreign keys acted on. */
  readonly cascades: boolean;
  onCommit?(rows: number): void;
}

const DUPLICATE_KEY = [1062, 1586];

export class Replica {
  private readonly config: MysqlSinkConfig;
  private readonly env: Pick<SinkEnvironment, "runtime" | "readSecret" | "signal">;
  private session: Session | undefined;
  private readonly targets = new Map<string, Target>();

  constructor(config: MysqlSinkConfig, env: Replica["env"]) {
    this.config = config;
    this.env = env;
  }

  /** Asks for a restart at a duplicate key, with everything since the last commit rolled back. */
  apply(feed: Feed): Promise<PublishResult> {
    const attempt = async () => {
      for (;;) {
        this.session ??= await connect(this.config, this.env.readSecret, this.env.signal);
        try {
          return await this.pass(this.session, feed);
        } catch (error) {
          if (error instanceof Undefined && this.config.createTables) await this.define(this.session, error.version);
          else if (error instanceof SqlError)
            throw error.sorted("recording progress", "Grant all rights on database `tailrace`, and resume.");
          else if (!(error instanceof Overtaken)) throw error;
        }
      }
    };
    return withRetries(attempt, async () => this.close(), this.env);
  }

  close(): void {
    this.session?.close();
    this.session = undefined;
    this.targets.clear();
  }

  /** Outside the transaction, half of which the DDL would otherwise commit. */
  private async define(session: Session, version: TableVersion): Promise<void> {
    await session.query("ROLLBACK");
    await describeTarget(session, version, true).catch((error: SqlError) => {
      throw error.sorted(`creating ${qualifiedName(version.table)}`, "Create it by hand, and resume.");
    });
  }

  private async pass(session: Session, feed: Feed): Promise<PublishResult> {
    const progress = await Progress.load(session, feed.name);
    const batch = new Batch();
    const { packets } = batch.statements;
    const targets = new Map<TableVersion, Target>();
    const touched = new Set<string>();
    const marks = new Map<string, string>();
    let [isOpen, rowCount, lastTs] = [false, 0, 0n];
    /** The server works on one packet while the next is being written. */
    let sending: Promise<unknown> = Promise.resolve();

    async function send(): Promise<void> {
      for (const packet of packets.splice(0)) {
        await sending;
        sending = session.query(packet).catch((error: SqlError) => {
          if (DUPLICATE_KEY.includes(error.errno)) throw error;
          const tables = [...touched].slice(0, 5).join(", ");
          throw error.sorted(
            `rows of ${tables} up to commit-ts ${lastTs}`,
            "Bring the replica's table in line with the source's, and resume.",
          );
        });
        sending.catch(() => {});
      }
    }
    async function commit(): Promise<void> {
      if (!isOpen) return;
      batch.flush();
      batch.statements.seal();
      await send();
      await sending;
      await progress.commit(marks);
      feed.onCommit?.(rowCount);
      [isOpen, rowCount] = [false, 0];
      marks.clear();
      touched.clear();
    }
    async function releaseHeld(): Promise<void> {
      for (const _ of batch.releaseHeld((event) => targets.get(event.table) as Target))
        if (packets.length > 0) await send();
    }
    const learn = async (version: TableVersion): Promise<Target> => {
      // An earlier version of the same table may have rows waiting.
      batch.flush();
      const target = await this.targetOf(session, version);
      targets.set(version, target);
      return target;
    };

    try {
      for await (const steps of feed.steps(progress)) {
        for (const step of steps) {
          if ("ddl" in step) {
            await commit();
            this.targets.clear();
            targets.clear();
            await runDdl(session, progress, step.ddl, step.marks, this.env.runtime.log);
            continue;
          }
          if (!isOpen) await progress.begin();
          isOpen = true;
          lastTs = step.transaction.commitTs;
          const manner = feed.mannerOf(step.transaction);
          for (const event of step.rows) {
            if (batch.mustRelease(event)) await releaseHeld();
            const target = targets.get(event.table) ?? (await learn(event.table));
            touched.add(target.name);
            batch.add(event, target, manner, feed.cascades);
            if (packets.length > 0) await send();
          }
          rowCount += step.rows.length;
          if (!step.marks) continue;
          if (batch.mustRelease(undefined)) await releaseHeld();
          for (const [name, position] of step.marks) marks.set(name, position);
          if (rowCount >= this.config.batchRows) await commit();
        }
      }
      await commit();
      return { outcome: "flushed" };
    } catch (error) {
      if (!(error instanceof SqlError && DUPLICATE_KEY.includes(error.errno))) throw error;
      await session.query("ROLLBACK; SET foreign_key_checks = 0");
      return { outcome: "restart", failedTs: lastTs };
    } finally {
      batch.close();
    }
  }

  private async targetOf(session: Session, version: TableVersion): Promise<Target> {
    const id = JSON.stringify([version.table.database, version.table.name, version.columns]);
    const target = this.targets.get(id) ?? (await describeTarget(session, version, false));
    this.targets.set(id, target);
    return target;
  }
}
