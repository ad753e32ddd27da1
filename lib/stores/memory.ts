/** Stores that last as long as the process: for the simulation, and for runs that keep no state. */
import { countWhile } from "../base/search.ts";
import { bodyText, checkedKey, compareKeys } from "./keys.ts";
import type { Item, ItemKey, ItemRange, ItemStore, ObjectStore } from "./stores.ts";

export function memoryObjects(nowMs: () => number = Date.now): ObjectStore {
  const objects = new Map<string, { body: Buffer; tag: string; modifiedMs: number }>();
  let writes = 0;
  // Copied on the way in and out: callers reuse their buffers.
  const write = (key: string, body: Buffer) => objects.set(key, { body, tag: String(++writes), modifiedMs: nowMs() });
  const getTagged: ObjectStore["getTagged"] = async (key) => {
    const found = objects.get(checkedKey(key));
    return found && { body: Buffer.from(found.body), tag: found.tag };
  };

  return {
    get: async (key) => (await getTagged(key))?.body,
    async getRange(key, start, end) {
      const found = objects.get(checkedKey(key));
      return found && Buffer.from(found.body.subarray(start, end));
    },
    getTagged,
    async create(key, pieces) {
      const body = Buffer.concat(Buffer.isBuffer(pieces) ? [pieces] : pieces);
      const found = objects.get(checkedKey(key));
      if (!found) write(key, body);
      return !found || found.body.equals(body) ? "created" : "taken";
    },
    async replace(key, body, tag) {
      if (objects.get(checkedKey(key))?.tag !== tag) return "changed";
      write(key, Buffer.from(body));
      return "replaced";
    },
    async *list(prefix, after = "") {
      const keys = [...objects.keys()].filter((key) => key.startsWith(prefix) && compareKeys(key, after) > 0);
      for (const key of keys.sort(compareKeys)) {
        const found = objects.get(key);
        if (found) yield { key, size: found.body.length, modifiedMs: found.modifiedMs };
      }
    },
    async delete(keys) {
      for (const key of keys) objects.delete(checkedKey(key));
    },
  };
}

export function memoryItems(): ItemStore {
  /** Each partition is kept sorted. */
  const partitions = new Map<string, Item<string>[]>();
  const locate = ({ partition, sort }: ItemKey) => {
    const items = partitions.get(partition) ?? [];
    const index = countWhile(items.length, (at) => compareKeys((items[at] as ItemKey).sort, sort) < 0);
    return { items, index, found: items[index]?.sort === sort ? items[index] : undefined };
  };
  const parsed = <Body>(item: Item<string>): Item<Body> => ({ ...item, body: JSON.parse(item.body) });

  return {
    async get<Body>(key: ItemKey) {
      const { found } = locate(key);
      return found && parsed<Body>(found);
    },
    async query<Body>(partition: string, { from = "", to, descending, limit = Infinity }: ItemRange = {}) {
      const { items, index: start } = locate({ partition, sort: from });
      const end = countWhile(
        items.length,
        (at) => to === undefined || compareKeys((items[at] as ItemKey).sort, to) <= 0,
      );
      const chosen = descending
        ? items.slice(Math.max(start, end - limit), end).reverse()
        : items.slice(start, Math.min(end, start + limit));
      return chosen.map(parsed<Body>);
    },
    async put(item, expected) {
      const { partition, sort, revision } = item;
      const body = bodyText(item);
      const { items, index, found } = locate(item);
      if (found?.revision !== expected) return found?.revision === revision ? "written" : "lost";
      items.splice(index, found ? 1 : 0, { partition, sort, revision, body });
      partitions.set(partition, items);
      return "written";
    },
    async delete(keys) {
      for (const key of keys) {
        const { items, index, found } = locate(key);
        if (found) items.splice(index, 1);
      }
    },
  };
}
