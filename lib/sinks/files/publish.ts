/**
 * Publishes a stored round. Every write either creates or raises, so any of them can be repeated by anyone, and a
 * reader that comes between two of them finds nothing listed that is missing.
 */
import pMap from "p-map";
import { requireFormat, Stop } from "../../base/errors.ts";
import type { ObjectStore } from "../../stores/stores.ts";
import { METADATA_KEY, metadataBody, parseDataName, parseMetadata } from "../lake/layout.ts";
import { parseStaleFile } from "../lake/stale-file.ts";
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
  const { format, location, schemas, descriptions, folders, loaded = [], marked = [], cleared = [] } = round.plan;
  requireFormat(`Round ${round.number}`, format, FORMAT);
  const metadata = await store.getTagged(METADATA_KEY);
  if (location !== undefined && !metadata) throw deleted(location);
  const raiseCheckpoint = (ts: bigint) =>
    raise(store, METADATA_KEY, metadataBody(ts), parseMetadata, metadata ?? "new");

  const piecesOf = ({ parts }: PlannedFile) => pMap(parts, (part) => round.read(part), { concurrency: 4 });
  async function create(file: PlannedFile): Promise<void> {
    if ((await store.create(file.key, await piecesOf(file))) === "taken") throw conflict(file.key);
  }
  async function fill({ files, index }: PlannedFolder): Promise<void> {
    for (const file of files) await create(file);
    if (!index) return;
    const name = files.at(-1)?.key.replace(/.*\//s, "") as string;
    const numberIn = (body: Buffer) => parseDataName(body.toString())?.number;
    const isFirst = parseDataName(name)?.number === files.length;
    await raise(store, index, Buffer.from(`${name}\n`), numberIn, isFirst ? "new" : undefined);
  }

  const whole = async (file: PlannedFile) => ({ key: file.key, body: Buffer.concat(await piecesOf(file)) });
  async function describeAll(files: readonly PlannedFile[]): Promise<void> {
    if (files.length > 0) await describe(await pMap(files, whole));
  }
  async function mark(file: PlannedFile): Promise<void> {
    const { key, body } = await whole(file);
    await raise(store, key, body, (bytes) => parseStaleFile(key, bytes).version);
  }

  // TiCDC's consumer holds back new table versions only once it has seen a checkpoint.
  if (!metadata && schemas.length + descriptions.length + folders.length > 0) await raiseCheckpoint(1n);
  await pMap(marked, mark, { concurrency: workerCount });
  await pMap(schemas, create, { concurrency: workerCount });
  await describeAll(descriptions);
  const largest = folders.flatMap(({ files }) => files).reduce((bytes, file) => Math.max(bytes, sizeOf(file)), 1);
  await pMap(folders, fill, { concurrency: Math.max(1, Math.min(workerCount, Math.floor(BYTES_IN_FLIGHT / largest))) });
  await describeAll(loaded);
  await pMap(cleared, mark, { concurrency: workerCount });
  if (round.checkpointTs > 0n) await raiseCheckpoint(round.checkpointTs);
}

/** Writes `body` unless what is there already ranks as high. A `guess` at what is there saves a read. */
export async function raise(
  store: ObjectStore,
  key: string,
  body: Buffer,
  rankOf: (body: Buffer) => bigint | number | undefined,
  guess?: "new" | { body: Buffer; tag: string },
): Promise<void> {
  const first = guess === "new" ? undefined : (guess ?? (await store.getTagged(key)));
  for (let current = first; ; current = await store.getTagged(key)) {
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
    "Give this one an empty prefix. To add to a lake with `tailrace run`, use the same --state each time. " +
      "If that state is lost, `tailrace resume --from` goes on after the lake's checkpoint.",
  );
}

export function deleted(location: string): Stop {
  return new Stop(
    "sink-conflict",
    `The lake at ${location} has been deleted or moved: its \`${METADATA_KEY}\` file is gone.`,
    "Put it back and resume, or empty the prefix and write it again with `tailrace resume --from 1`.",
  );
}

function sizeOf({ parts }: PlannedFile): number {
  return parts.reduce((bytes, [, , length]) => bytes + length, 0);
}
