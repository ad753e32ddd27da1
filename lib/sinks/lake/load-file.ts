/** In TiCDC's layout, a file for each boundary of a load. TiCDC's consumer passes over what it does not know. */
import { requireFormat } from "../../base/errors.ts";
import type { LoadEvent } from "../../schema/events.ts";
import { tableFolder } from "./layout.ts";

const FORMAT = 1;
const LOAD_KEY = /^[^/]+\/[^/]+\/meta\/load_(\d+)\.json$/;

export function loadFile({ phase, table, commitTs, beginTs }: LoadEvent): { key: string; body: Buffer } {
  const { database, name } = table;
  const body = { format: FORMAT, database, table: name, phase, commitTs: String(commitTs), beginTs: String(beginTs) };
  return { key: `${tableFolder(table)}/meta/load_${commitTs}.json`, body: Buffer.from(JSON.stringify(body)) };
}

/** The commit-ts of a boundary; `undefined` for any other key. */
export function parseLoadKey(key: string): bigint | undefined {
  const digits = LOAD_KEY.exec(key)?.[1];
  return digits === undefined ? undefined : BigInt(digits);
}

export function parseLoadFile(key: string, body: Buffer): LoadEvent {
  const { format, database, table: name, phase, commitTs, beginTs } = JSON.parse(new TextDecoder().decode(body));
  requireFormat(key, format, FORMAT);
  return { phase, table: { database, name }, commitTs: BigInt(commitTs), beginTs: BigInt(beginTs), first: false };
}
