/** The lake's few files that change. Each only rises, so anyone may write one again, however late. */
import type { ObjectStore } from "../../stores/stores.ts";
import { parseDataName } from "../lake/layout.ts";
import { conflict } from "./conflicts.ts";
import type { PlannedFolder } from "./plan.ts";

/** Call it once all of the folder's files are in the lake. */
export async function raiseIndex(store: ObjectStore, { files, index }: PlannedFolder): Promise<void> {
  if (!index) return;
  const name = files.at(-1)?.key.replace(/.*\//s, "") as string;
  const numberIn = (body: Buffer) => parseDataName(body.toString())?.number;
  const isFirst = parseDataName(name)?.number === files.length;
  await raise(store, index, Buffer.from(`${name}\n`), numberIn, isFirst ? "new" : undefined);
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
