/**
 * Publishes a stored round. Every write either creates or raises, so any of them can be repeated by anyone, and a
 * reader that comes between two of them finds nothing listed that is missing.
 */
import pMap from "p-map";
import { requireFormat, Stop } from "../../base/errors.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { METADATA_KEY, metadataBody, parseDataName, parseMetadata } from "../lake/layout.ts";
import type { StoredRound } from "../sink.ts";
import { type FilePlan, FORMAT, type PlannedFile, type PlannedFolder } from "./plan.ts";

const BYTES_IN_FLIGHT = 96 << 20;

/** `describe` publishes the description of a hive lake's table. */
export async function publishFiles(
  store: ObjectStore,
  round: StoredRound<FilePlan>,
  workerCount: number,
  describe: (descriptions: readonly { key: string; body: Buffer }[]) => Promise<void>,
): Promise<void> {
  const { format, location, schemas, descriptions, folders } = round.plan;
  requireFormat(`Round ${round.number}`, format, FORMAT);
  const raiseCheckpoint = (ts: bigint, likelyNew: boolean) =>
    raise(store, METADATA_KEY, metadataBody(ts), parseMetadata, likelyNew);

  const piecesOf = ({ parts }: PlannedFile) => pMap(parts, (part) => round.read(part), { concurrency: 4 });
  async function create(file: PlannedFile): Promise<void> {
    if ((await store.create(file.key, await piecesOf(file))) === "taken") throw conflict(file.key);
  }
  async function fill({ files, index }: PlannedFolder): Promise<void> {
    for (const file of files) await create(file);
    if (!index) return;
    const name = files.at(-1)?.key.replace(/.*\//s, "") as string;
    const numberIn = (body: Buffer) => parseDataName(body.toString())?.number;
    await raise(store, index, Buffer.from(`${name}\n`), numberIn, parseDataName(name)?.number === files.length);
  }

  // TiCDC's consumer holds back new table versions only once it has seen a checkpoint.
  if (location === undefined && schemas.length + folders.length > 0) await raiseCheckpoint(1n, true);
  await pMap(schemas, create, { concurrency: workerCount });
  if (descriptions.length > 0) {
    await describe(
      await pMap(descriptions, async (file) => ({ key: file.key, body: Buffer.concat(await piecesOf(file)) })),
    );
  }
  const largest = folders.flatMap(({ files }) => files).reduce((bytes, file) => Math.max(bytes, sizeOf(file)), 1);
  await pMap(folders, fill, { concurrency: Math.max(1, Math.min(workerCount, Math.floor(BYTES_IN_FLIGHT / largest))) });
  if (round.checkpointTs > 0n) await raiseCheckpoint(round.checkpointTs, false);
}

/** Writes `body` unless what is there already ranks as high. */
export async function raise(
  store: ObjectStore,
  key: string,
  body: Buffer,
  rankOf: (body: Buffer) => bigint | number | undefined,
  likelyNew: boolean,
): Promise<void> {
  for (let current = likelyNew ? undefined : await store.getTagged(key); ; current = await store.getTagged(key)) {
    if (!current) {
      if ((await store.create(key, body)) === "created") return;
      continue;
    }
    const rank = rankOf(current.body);
    if (rank === undefined) throw conflict(key);
    if (rank >= (rankOf(body) ?? 0) || (await store.replace(key, body, current.tag)) === "replaced") return;
  }
}

export function conflict(key: string): Stop {
  return new Stop(
    "sink-conflict",
    `The sink already holds ${key}, written by another run or changefeed.`,
    "Give this one an empty prefix. To add to a lake with `tailrace run`, use the same --state each time.",
  );
}

function sizeOf({ parts }: PlannedFile): number {
  return parts.reduce((bytes, [, , length]) => bytes + length, 0);
}
