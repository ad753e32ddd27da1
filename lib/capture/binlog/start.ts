/** Where to go on in the binlog of the server that answers now, which may not be the one that was read last. */
import { Stop } from "../../base/errors.ts";
import { GtidSet } from "../../sources/mysql/binlog/gtid-set.ts";
import {
  binlogEnd,
  binlogFiles,
  executedGtids,
  fileNumber,
  purgedGtids,
  type Server,
} from "../../sources/mysql/server.ts";
import type { Session } from "../../stores/mysql/session.ts";
import type { Cursor } from "../state/checkpoint.ts";

/** "purged": it is the same source, and no longer has the binlog that follows the cursor. */
export type Start =
  { outcome: "continues"; cursor: Cursor } | { outcome: "purged" } | { outcome: "foreign"; problem: string };

const LACKS =
  "The server lacks changes that have been read already, as after a restore or a failover to a replica that was behind.";
export const REPLACED = "The server's binlog has been reset or cut short since it was last read.";

/** With GTIDs the dump finds its own place: a reported position can be past transactions that the set still lacks. */
export async function present(session: Session, server: Server): Promise<Cursor> {
  const { file, offset, atMs } = await binlogEnd(session, server);
  const from = server.hasGtids ? { gtids: String(await executedGtids(session, server)) } : { place: { file, offset } };
  return { server: server.id, commitMs: atMs, ...from };
}

export async function findStart(session: Session, server: Server, cursor: Cursor): Promise<Start> {
  const { place, partial } = cursor;
  const isSameServer = cursor.server === server.id;
  const files = isSameServer ? await binlogFiles(session) : [];
  const file = files.find(({ file }) => file === place?.file);
  // Seeking is cheap, where a dump by GTIDs reads the whole file. The file's time is checked once the dump has begun.
  if (place && file && file.offset >= place.offset) return { outcome: "continues", cursor };
  const [oldest] = files;
  const isPurged = place && oldest && fileNumber(place.file) < fileNumber(oldest.file);
  if (isSameServer && place && !isPurged) return { outcome: "foreign", problem: REPLACED };

  if (cursor.gtids === undefined || !server.hasGtids) {
    if (isSameServer) return { outcome: "purged" };
    return {
      outcome: "foreign",
      problem: "The server is not the one that was read before, and without GTIDs its place cannot be found.",
    };
  }
  const read = GtidSet.parse(cursor.gtids);
  // All that was read went with its file. Where a later file has those GTIDs, a reset has given them out again.
  if (isPurged && !(await purgedGtids(session, server, oldest.file)).contains(read))
    return { outcome: "foreign", problem: REPLACED };
  if (partial?.gtid) read.add(partial.gtid);
  if (!isSameServer && read.isEmpty)
    return { outcome: "foreign", problem: "The server is not the one that was read before." };
  if (!(await executedGtids(session, server)).contains(read)) return { outcome: "foreign", problem: LACKS };
  return { outcome: "continues", cursor: { ...cursor, server: server.id, place: undefined, fileMs: undefined } };
}

export function foreignSource(problem: string): Stop {
  return new Stop(
    "source-changed",
    problem,
    "Point Tailrace at the right server. Or, to follow this one and load every table from it, run `tailrace reload --new-source`.",
  );
}
