/** What a server says of itself and of its binlog. */
import type { Session } from "../../stores/mysql/session.ts";
import type { Flavor } from "./binlog/events.ts";
import { GtidSet } from "./binlog/gtid-set.ts";

export interface Server {
  readonly flavor: Flavor;
  /** Its UUID. MariaDB has none, and gives its server id. */
  readonly id: string;
  readonly hasGtids: boolean;
  /** It says at which position a snapshot stands, as MariaDB and Percona do. */
  readonly placesSnapshots: boolean;
  /** It keeps the names of tables in lower case, however a statement spells them. */
  readonly foldsNames: boolean;
  /** Of a database that is created without one. */
  readonly collation: string;
  readonly statusSql: string;
}

/** Between two events of one server's binlog. */
export interface Place {
  readonly file: string;
  readonly offset: number;
}

/** The binlog ended there, or earlier, at this time by the server's clock. */
export interface TimedPlace extends Place {
  readonly atMs: number;
}

const VARIABLES = ["version", "server_uuid", "server_id", "gtid_mode", "lower_case_table_names", "collation_server"];

export async function identifyServer(session: Session): Promise<Server> {
  const rows = await session.query("SHOW GLOBAL VARIABLES WHERE Variable_name IN (?)", [VARIABLES]);
  const variable = (name: string) => rows.find((row) => row.Variable_name === name)?.Value ?? "";
  const flavor = variable("version").includes("MariaDB") ? "mariadb" : "mysql";
  const [major = 0, minor = 0] = variable("version").split(".").map(Number);
  const hasNewWords = flavor === "mysql" && (major > 8 || (major === 8 && minor >= 2));
  return {
    flavor,
    id: variable("server_uuid") || variable("server_id"),
    hasGtids: flavor === "mariadb" || variable("gtid_mode") === "ON",
    placesSnapshots: (await session.query("SHOW STATUS LIKE 'binlog_snapshot_position'")).length > 0,
    foldsNames: variable("lower_case_table_names") === "1",
    collation: variable("collation_server"),
    statusSql: hasNewWords ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS",
  };
}

/** Every change that a read has seen lies below this. Not all that lies below it can be seen yet. */
export async function binlogEnd(session: Session, { statusSql }: Server): Promise<TimedPlace> {
  const [[now] = [], [status] = []] = await session.query<Record<string, string>[]>(
    `SELECT UNIX_TIMESTAMP(NOW(3)) AS seconds; ${statusSql}`,
  );
  if (!status) throw new Error("The source has stopped writing a binlog.");
  return {
    file: status.File as string,
    offset: Number(status.Position),
    atMs: Math.round(Number(now?.seconds) * 1000),
  };
}

/** Oldest first, each with its size. */
export async function binlogFiles(session: Session): Promise<Place[]> {
  const rows = await session.query("SHOW BINARY LOGS");
  return rows.map((row) => ({ file: row.Log_name as string, offset: Number(row.File_size) }));
}

export async function executedGtids(session: Session, { flavor }: Server): Promise<GtidSet> {
  const [row] = await session.query(
    `SELECT @@global.${flavor === "mysql" ? "gtid_executed" : "gtid_binlog_pos"} AS gtids`,
  );
  return GtidSet.parse(row?.gtids ?? "");
}

/** Those that lie before the oldest file that the server still has. */
export async function purgedGtids(session: Session, { flavor }: Server, oldestFile: string): Promise<GtidSet> {
  const [row] = await (flavor === "mysql"
    ? session.query("SELECT @@global.gtid_purged AS gtids")
    : session.query("SELECT BINLOG_GTID_POS(?, 4) AS gtids", [oldestFile]));
  // MariaDB gives NULL for a file that has just been purged, and an error here leads to another try.
  if (typeof row?.gtids !== "string") throw new Error(`The server no longer has ${oldestFile}.`);
  return GtidSet.parse(row.gtids);
}

export function fileNumber(file: string): number {
  return Number(file.slice(file.lastIndexOf(".") + 1));
}

export function comparePlaces(a: Place, b: Place): number {
  return (a.file === b.file ? 0 : fileNumber(a.file) - fileNumber(b.file)) || a.offset - b.offset;
}
