/** Applies a feed of transactions, DDL and loads to MySQL, each exactly once. The sink, the redo log and the consumer all use it. */
import { qualifiedName } from "../../schema/table.ts";
import { type Session, SqlError } from "../../stores/mysql/session.ts";
import { withRetries } from "../retries.ts";
import type { PublishResult, SinkEnvironment } from "../sink.ts";
import type { Feed } from "./feed.ts";
import type { MysqlSinkConfig } from "./options.ts";
import { Pass, RowMissing } from "./pass.ts";
import { Overtaken, Progress } from "./progress.ts";
import { connect } from "./session.ts";
import { Creatable, createMissing, Targets } from "./target.ts";

export class Replica {
  private readonly config: MysqlSinkConfig;
  private readonly env: Pick<SinkEnvironment, "runtime" | "readSecret" | "signal">;
  private session: Session | undefined;
  private readonly targets: Targets;

  constructor(config: MysqlSinkConfig, env: Replica["env"]) {
    this.config = config;
    this.env = env;
    this.targets = new Targets(env.runtime.log);
  }

  /** Asks for a restart at a duplicate key, with everything since the last commit rolled back. */
  apply(feed: Feed): Promise<PublishResult> {
    return withRetries(
      () => this.attempt(feed),
      async () => this.close(),
      this.env,
    );
  }

  close(): void {
    this.session?.close();
    this.session = undefined;
    this.targets.clear();
  }

  private async attempt(given: Feed): Promise<PublishResult> {
    const { config, targets, env } = this;
    this.session ??= await connect(config, env.readSecret, env.signal);
    const { session } = this;
    for (let feed = given; ; ) {
      try {
        const progress = await Progress.load(session, feed.name);
        return await new Pass({ config, session, progress, targets, feed, log: env.runtime.log }).run();
      } catch (error) {
        if (error instanceof RowMissing) {
          await session.rollBack();
          feed = { ...given, mannerOf: () => "split" };
        } else if (error instanceof Creatable) await this.create(session, error);
        else if (error instanceof SqlError)
          throw error.sortedWithGrant("recording progress", "Grant all rights on database `tailrace`, and resume.");
        else if (!(error instanceof Overtaken)) throw error;
      }
    }
  }

  /** Outside the transaction, half of which the DDL would otherwise commit. */
  private async create(session: Session, { version }: Creatable): Promise<void> {
    await session.rollBack();
    await createMissing(session, version, this.env.runtime.log).catch((error: SqlError) => {
      throw error.sorted(`creating ${qualifiedName(version.table)}`, "Create it by hand, and resume.");
    });
  }
}
