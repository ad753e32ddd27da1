import { hash } from "node:crypto";
import { AtomicFolder, type FolderOptions } from "./atomic-folder.ts";
import { checkedKey, compareKeys } from "./keys.ts";
import { joined, type ObjectInfo, type ObjectStore } from "./stores.ts";

/** Each object is a plain file at its key, so that any other tool can read it. */
export function directoryObjects(directory: string, options?: FolderOptions): ObjectStore {
  const folder = new AtomicFolder(directory, options);

  function* walk(path: string, prefix: string, after: string): Generator<ObjectInfo> {
    // With its slash, a folder sorts where its keys do.
    const keys = folder.entries(path).map((entry) => `${path}${entry.name}${entry.isDirectory() ? "/" : ""}`);
    for (const key of keys.filter((key) => key.startsWith(prefix)).sort(compareKeys)) {
      const isAbove = compareKeys(key, after) > 0;
      if (key.endsWith("/")) {
        if (isAbove || after.startsWith(key)) yield* walk(key, prefix, after);
      } else if (isAbove) {
        const stats = folder.stat(key);
        if (stats) yield { key, size: stats.size, modifiedMs: stats.mtimeMs };
      }
    }
  }

  return {
    get: async (key) => folder.read(checkedKey(key)),
    getRange: async (key, start, end) => folder.readRange(checkedKey(key), start, end),
    async getTagged(key) {
      const body = folder.readSmall(checkedKey(key));
      return body && { body, tag: tagOf(body) };
    },
    async create(key, body) {
      const created =
        (await folder.create(checkedKey(key), Buffer.isBuffer(body) ? [body] : body)) ||
        (await folder.read(key))?.equals(joined(body));
      return created ? "created" : "taken";
    },
    async replace(key, body, tag) {
      return (await folder.swap(checkedKey(key), body, (current) => tagOf(current) === tag)) ? "replaced" : "changed";
    },
    async *list(prefix, after = "") {
      const path = prefix.slice(0, prefix.lastIndexOf("/") + 1);
      if (path) checkedKey(path.slice(0, -1));
      yield* walk(path, prefix, after);
    },
    delete: async (keys) => folder.remove(keys.map(checkedKey)),
  };
}

function tagOf(body: Buffer): string {
  return hash("sha256", body, "base64");
}
