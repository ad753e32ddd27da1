/** What the check needs of the source's binlog: its present end, and the events since a time. */
import type { Runtime } from "../../base/runtime.ts";
import { dumpBinlog } from "../../sources/mysql/binlog/dump.ts";
import type { BinlogEvent } from "../../sources/mysql/binlog/events.ts";
import {
  binlogEnd,
  binlogFiles,
  fileNumber,
  identifyServer,
  type Place,
  type Server,
} from "../../sources/mysql/server.ts";
import type { Session, SqlError } from "../../stores/mysql/session.ts";

const FIRST_OFFSET = 4;
const ACCESS_DENIED = [1045, 1227];

/** A place as one number that rises. */
export function rankOf({ file, offset }: Place): bigint {
  return (BigInt(fileNumber(file)) << 38n) + BigInt(offset);
}

export class Binlog {
  private readonly session: Session;
  readonly server: Server;
  private readonly connect: () => Promise<Session>;
  private readonly runtime: Runtime;

  private constructor(session: Session, server: Server, connect: () => Promise<Session>, runtime: Runtime) {
    this.session = session;
    this.server = server;
    this.connect = connect;
    this.runtime = runtime;
  }

  /** `undefined` if the server has no binlog, or the user may not read it. */
  static async open(session: Session, connect: () => Promise<Session>, runtime: Runtime): Promise<Binlog | undefined> {
    const [settings] = await session.query("SELECT @@log_bin AND @@version NOT LIKE '%TiDB%' AS hasBinlog");
    if (!Number(settings?.hasBinlog)) return undefined;
    const binlog = new Binlog(session, await identifyServer(session), connect, runtime);
    try {
      await binlog.createdMs((await binlog.end()).file);
      return binlog;
    } catch (error) {
      if (ACCESS_DENIED.includes((error as SqlError).errno)) return undefined;
      throw error;
    }
  }

  end(): Promise<Place> {
    return binlogEnd(this.session, this.server);
  }

  /** A place before every change that was made after `ms`. `undefined` if the binlog does not go back that far. */
  async startFor(ms: number): Promise<Place | undefined> {
    const files = (await binlogFiles(this.session)).map(({ file }) => file);
    // Steps that double, since a sink is seldom more than a file behind. A file's time is cut to the second.
    for (let back = 1; back < files.length; back *= 2) {
      const file = files.at(-back) as string;
      if ((await this.createdMs(file)) + 1000 <= ms) return { file, offset: FIRST_OFFSET };
    }
    const file = files[0] as string;
    return (await this.createdMs(file)) <= ms ? { file, offset: FIRST_OFFSET } : undefined;
  }

  /** Up to the present end, on a connection of its own. */
  async *events(from: Place): AsyncGenerator<BinlogEvent[]> {
    const session = await this.connect();
    // A second dump under one id would end the first, which may be a replica's.
    const serverId = 2 ** 31 + (Number.parseInt(this.runtime.uniqueId().slice(0, 8), 16) >>> 1);
    try {
      yield* dumpBinlog(session.connection, {
        flavor: this.server.flavor,
        serverId,
        from,
        follow: false,
        heartbeatMs: 10_000,
      });
    } finally {
      session.close();
    }
  }

  private async createdMs(file: string): Promise<number> {
    for await (const events of this.events({ file, offset: FIRST_OFFSET }))
      for (const { type, timestampMs } of events) if (type === "format") return timestampMs;
    throw new Error(`The source sent nothing of its binlog ${file}.`);
  }
}
