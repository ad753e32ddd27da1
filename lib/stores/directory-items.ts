/**
 * Each item is a JSON file under its partition's folder. The sort key is cut into pieces, all but the last of which
 * are folders too, so that finding the newest of many numbered items does not list them all.
 */
import { damaged, requireFormat } from "../base/errors.ts";
import { AtomicFolder, type FolderOptions } from "./atomic-folder.ts";
import { bodyText, compareKeys } from "./keys.ts";
import type { Item, ItemKey, ItemRange, ItemStore } from "./stores.ts";

const FORMAT = 1;
const PIECE = /.{1,10}/gsu;
/** Leaves out what a file manager drops into a folder. */
const ENTRY = /^[a-z0-9_%-]+(\.json)?$/;
const EXTENSION = ".json";

export function directoryItems(directory: string, options?: FolderOptions): ItemStore {
  const folder = new AtomicFolder(directory, options);

  function parse<Body>(key: ItemKey, bytes: Buffer): Item<Body> {
    const file = `${directory}/${pathOf(key)}`;
    let stored: { format: unknown; revision: string; body: Body };
    try {
      stored = JSON.parse(bytes.toString());
    } catch {
      throw damaged(file);
    }
    requireFormat(file, stored.format, FORMAT);
    return { partition: key.partition, sort: key.sort, revision: stored.revision, body: stored.body };
  }

  function read<Body>(key: ItemKey): Item<Body> | undefined {
    const bytes = folder.readSmall(pathOf(key));
    return bytes && parse(key, bytes);
  }

  function* sortKeys(path: string, stem: string, range: ItemRange): Generator<string> {
    const { from = "", to, descending } = range;
    const entries = folder
      .entries(path)
      .filter(({ name }) => ENTRY.test(name))
      .map(({ name }) => ({
        name,
        key: stem + decodeURIComponent(name.replace(EXTENSION, "")),
        isFolder: !name.endsWith(EXTENSION),
      }))
      .filter(({ key, isFolder }) => compareKeys(key, from) >= 0 || (isFolder && from.startsWith(key)))
      .filter(({ key }) => to === undefined || compareKeys(key, to) <= 0)
      .sort((a, b) => compareKeys(a.key, b.key) || Number(a.isFolder) - Number(b.isFolder));
    for (const { name, key, isFolder } of descending ? entries.reverse() : entries) {
      if (isFolder) yield* sortKeys(`${path}/${name}`, key, range);
      else yield key;
    }
  }

  return {
    get: async (key) => read(key),
    async query<Body>(partition: string, range: ItemRange = {}) {
      const items: Item<Body>[] = [];
      if (range.limit === 0) return items;
      for (const sort of sortKeys(fileName(partition), "", range)) {
        const item = read<Body>({ partition, sort });
        if (item && items.push(item) === range.limit) break;
      }
      return items;
    },
    async put(item, expected) {
      const text = `{"format":${FORMAT},"revision":${JSON.stringify(item.revision)},"body":${bodyText(item)}}\n`;
      const written =
        expected === undefined
          ? await folder.create(pathOf(item), [Buffer.from(text)])
          : await folder.swap(pathOf(item), text, (current) => parse(item, current).revision === expected);
      return written || read(item)?.revision === item.revision ? "written" : "lost";
    },
    delete: (keys) => folder.remove(keys.map(pathOf)),
  };
}

function pathOf({ partition, sort }: ItemKey): string {
  return [partition, ...(sort.match(PIECE) ?? [])].map(fileName).join("/") + EXTENSION;
}

/** Capitals are escaped too, for file systems that ignore case. */
function fileName(text: string): string {
  return text.replace(/[^a-z0-9_-]/gu, (character) => Buffer.from(character).toString("hex").replace(/../g, "%$&"));
}
